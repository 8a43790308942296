"""A rotation takes the nodes of one stage through their drains, as the stage's procedure would."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial
from heapq import nsmallest
from itertools import islice

from schedaudit.cluster.node import ZONE
from schedaudit.cluster.taints import Taint
from schedaudit.scenario.cluster import Cluster
from schedaudit.scenario.drift import objections
from schedaudit.scenario.stages import Drains
from schedaudit.simulation.core.steps import Step


class Rotation:
    """It changes only through the undo log. All its collections hold the numbers of old nodes."""

    def __init__(self, stage: Drains, cluster: Cluster, order: Sequence[int]) -> None:
        self.stage = stage
        self._cluster, self._undo, self._procedure = cluster, cluster.undo, stage.procedure
        self._zones = cluster.placement.nodes.topology(ZONE).ids.tolist()
        self.total = len(order)
        self._unpicked = dict.fromkeys(order)
        self._picked: tuple[int, ...] = ()
        """These nodes are the next to be drained."""
        self.draining: tuple[int, ...] = ()
        self._emptied: dict[int, None] = {}
        self._owed: tuple[int, ...] = ()
        """These nodes have been deleted, and their replacements have not joined."""
        self._unreplaced = dict.fromkeys(sorted(order) if stage.new else ())
        self._ahead: dict[int, None] = {}
        """These nodes are still there, and their replacements have joined."""
        self.passed_over: tuple[int, ...] = ()
        self._has_progressed = False
        """This is true if a node has been deleted since the first was passed over."""
        self.positions: dict[int, int] = {}
        """This numbers the nodes in the order in which their drains began."""

    def begin(self) -> None:
        cluster, stage, nodes = self._cluster, self.stage, list(self._unpicked)
        if stage.changes:
            names = {cluster.placement.nodes.names[node] for node in nodes}
            cluster.autoscalers.note_upgrade(names, stage.changes, stage is cluster.setting.plan.stages[0])
        if self._procedure.soft_taint and not stage.is_surplus:
            cluster.taint(nodes, Taint(self._procedure.soft_taint, "PreferNoSchedule"))
        if self._procedure.cordon == "all":
            cluster.state.observer.acted("cordon", nodes)
            cluster.cordon(nodes)

    @property
    def is_finished(self) -> bool:
        return not (self._unpicked or self._picked or self.draining or self._emptied or self._owed or self.passed_over)

    def status(self, node: int) -> Hashable:
        """Return all that the rotation knows of an old node."""
        places = (self._unpicked, self.draining, self._emptied, self._owed, self._ahead)
        return *(node in place for place in places), node in self._picked and self._picked.index(node) + 1

    def actions(self) -> Iterator[Step]:
        """Yield what may happen next, once the cluster is at rest. There is nothing if the rotation is held up."""
        held = set(self._cluster.refused().values())
        if emptied := [node for node in self.draining if node not in held]:
            yield partial(self._finish, emptied)
        elif self._owed:
            yield partial(self._add, self._owed)
        elif (first := next(self._candidates(), None)) is not None:
            yield partial(self._pick, first)
            yield from [partial(self._pick, node) for node in self._candidates() if node != first]
        elif surging := self._surging():
            yield partial(self._add, surging)
        elif self._picked:
            yield self._drain
        elif self._emptied and not self.draining:
            yield partial(self._delete, list(self._emptied))
        elif self.passed_over and self._has_progressed and not self.draining:
            yield self._try_again

    def _candidates(self) -> Iterator[int]:
        busy = (*self.draining, *self._picked)
        if len(busy) >= self.stage.at_once:
            return iter(())
        nodes: Iterable[int] = self._unpicked
        if self._procedure.order != "any":  # An undo changes the order of a dict.
            nodes = filter(self._unpicked.__contains__, self.stage.old)
        if self._procedure.zone_by_zone and (busy or self.positions):
            zone = self._zones[busy[-1] if busy else max(self.positions, key=self.positions.__getitem__)]
            if busy or any(self._zones[node] == zone for node in self._unpicked):
                nodes = (node for node in nodes if self._zones[node] == zone)
        return iter(nodes) if self._procedure.order == "any" else islice(nodes, 1)

    def _surging(self) -> list[int]:
        """List the nodes whose replacements are due."""
        due = self.stage.surge - len(self._ahead)
        if due <= 0:
            return []
        if self._procedure.surge_nodes != "by zone" and not self._procedure.deletes_last:
            return [node for node in self._picked if node in self._unreplaced][:due]
        in_zone, ranked = Counter(self._zones[node] for node in self._ahead), []
        for node in sorted(self._unreplaced):
            ranked.append((in_zone[self._zones[node]], node))
            in_zone[self._zones[node]] += 1
        return [node for _, node in nsmallest(due, ranked)]

    def _pick(self, node: int) -> None:
        self._undo.drop(self._unpicked, node)
        is_left_alone = False
        if self._procedure.checks_first:
            with objections(self._cluster, node, self.stage) as found:
                is_left_alone = any(found)
        if is_left_alone:
            self._undo.assign(self, "_has_progressed", self._has_progressed and bool(self.passed_over))
            self._undo.assign(self, "passed_over", (*self.passed_over, node))
        else:
            self._undo.assign(self, "_picked", (*self._picked, node))

    def _try_again(self) -> None:
        self._undo.assign(self, "_unpicked", dict.fromkeys(self.passed_over))
        self.give_up()

    def give_up(self) -> None:
        """Leave the nodes that were passed over as they are."""
        self._undo.assign(self, "passed_over", ())
        self._undo.assign(self, "_has_progressed", False)

    def _add(self, nodes: Sequence[int]) -> None:
        for node in nodes:
            self._undo.drop(self._unreplaced, node)
            if node not in self._owed:
                self._undo.put(self._ahead, node, None)
        self._undo.assign(self, "_owed", ())
        self._cluster.join([self.stage.new[node] for node in nodes])

    def _drain(self) -> None:
        nodes = self._picked
        for node in nodes:
            self._undo.put(self.positions, node, len(self.positions) + 1)
        self._undo.assign(self, "draining", self.draining + nodes)
        self._undo.assign(self, "_picked", ())
        self._cluster.drain(nodes)

    def _finish(self, nodes: Sequence[int]) -> None:
        self._undo.assign(self, "draining", tuple(node for node in self.draining if node not in nodes))
        for node in nodes if self._procedure.deletes_last else ():
            self._undo.put(self._emptied, node, None)
        if not self._procedure.deletes_last:
            self._delete(nodes)

    def _delete(self, nodes: Sequence[int]) -> None:
        for node in nodes:
            self._undo.drop(self._emptied, node)
            self._undo.drop(self._ahead, node)
        self._undo.assign(self, "_owed", tuple(node for node in nodes if node in self._unreplaced))
        self._undo.assign(self, "_has_progressed", True)
        self._cluster.delete(nodes, self.stage.new)
