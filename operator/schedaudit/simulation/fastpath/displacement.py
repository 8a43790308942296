"""This module plays a drain or the loss of a zone on a large cluster, and moves most pods by arithmetic.

The pods move in the order of their priorities. At each priority, those with rules or volumes are simulated first. The
plain ones then go to the emptiest nodes that fit. This is one possible course of events, so it shows every certain
shortage, and a plain workload that arithmetic leaves short is confirmed by the filters. Arithmetic cannot decide a
preemption, so a priority whose pods must preempt is simulated whole.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby

import numpy as np

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import settle
from schedaudit.simulation.fastpath.packer import Packer
from schedaudit.simulation.fastpath.plain_workloads import Plain, PlainWorkloads
from schedaudit.simulation.room_elsewhere import RoomElsewhere
from schedaudit.simulation.shortage import Crowding, Shortage
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.snapshot.workload import Workload


def displace(pods: Iterable[Pod], case: TriggerCase, state: SimulationState) -> None:
    """Let those of the pods leave that are on the case's closed nodes."""
    node_of, closes = state.placement.node_of, case.closes
    leaving = [pod for pod in pods if pod in node_of and closes is not None and closes[node_of[pod]]]
    if case.evicts:
        state.undo.assign(state, "to_evict", (*state.to_evict, *leaving))
    else:
        state.lose(leaving)


def pods_on_closed_nodes(case: TriggerCase, state: SimulationState) -> int:
    assert case.closes is not None
    return sum(len(state.placement.residents[node]) for node in np.flatnonzero(case.closes).tolist())


def possible_preemptors(case: TriggerCase, involved: Iterable[Workload], state: SimulationState) -> list[Ref]:
    """A displaced pod that found room may find none if those of lower priority happen to move first."""
    if case.closes is None:
        return []
    placement, found, moving = state.placement, [], pods_on_closed_nodes(case, state)
    with state.undo.fork():
        placement.cordon(case.closes)
        for workload in (w for w in involved if w.pods and placement.has_pods_below(w.pods[0].shape.priority)):
            capacities = map(state.capacity, state.peek(workload).next_pods()[:1])
            if any(each.sure_nodes < moving and can_preempt(each.feasibility) for each in capacities):
                found.append(workload.ref)
    return found


class Displacement:
    def __init__(self, case: TriggerCase, state: SimulationState, plain: PlainWorkloads, work_limit: float) -> None:
        assert case.closes is not None
        self._case, self._state, self._closes, self._work_limit = case, state, case.closes, work_limit
        self._pods: dict[Workload | None, list[Pod]] = defaultdict(list)
        self._room = RoomElsewhere(case.closes, state)
        for pod in self._room.displaced:
            self._pods[state.workloads.of(pod)].append(pod)
        self.involved = tuple(sorted(filter(None, self._pods), key=lambda workload: workload.ref))
        self._plain = {
            workload: found
            for workload in self.involved
            if (found := plain.get(workload)) and (not case.evicts or plain.is_evictable(workload))
        }
        self.is_crowded = False
        """`endings` sets this if arithmetic finds no room for some plain pod, whether or not that is wanted."""

    def seems_harmless(self) -> bool:
        """Return whether every pod finds room without preempting another, in one order and with one choice of nodes."""
        with closing(self.endings(lambda _: True)) as endings:
            touched = (model for _ in endings for model in self._state.touched.values())
            if any(model.missing() or model.preempted_by for model in touched):
                return False
        # A drain evicts pods of any priority first, whereas `endings` moves the higher priorities first.
        lowest = min(map(self._priority, self.involved), default=0)
        higher = (workload for workload in self.involved if self._priority(workload) > lowest)
        return not possible_preemptors(self._case, higher, self._state)

    def endings(self, is_wanted: Callable[[Ref], bool]) -> Generator[Crowding | None, None, None]:
        """Yield while the state shows the simulated workloads' shortages, and then once for each wanted plain one."""
        state = self._state
        with state.undo.fork():
            state.placement.cordon(self._closes)
            if self._case.evicts:
                self._move(self._counted_by_others())
            else:
                self._lose_all_but_plain_pods()
            by_priority = sorted(self.involved, key=self._priority, reverse=True)
            *higher, lowest = [list(level) for _, level in groupby(by_priority, self._priority)] or [[]]
            # A pod of the lowest displaced priority may still preempt pods that are not displaced.
            if lowest and state.placement.has_pods_below(self._priority(lowest[0])):
                higher, lowest = [*higher, lowest], []
            for level in higher:
                self._move_preemptors(level)
            self._simulate(lowest)
            yield None
            for workload, pods in list(self._pack(lowest)):
                self.is_crowded = self.is_crowded or self._crowding(self._plain[workload]) is not None
                if is_wanted(workload.ref):
                    with state.undo.fork():
                        state.undo.assign(state, "touched", {})
                        state.continue_with([state.model(workload)])
                        self._move({workload: pods})
                        yield self._crowding(self._plain[workload])

    def with_crowding(self, shortage: Shortage) -> Shortage:
        """Give a shortage that was simulated the same totals that `endings` gives the others."""
        if shortage.denial or shortage.crowding:
            return shortage
        if not shortage.preempted_by and (plain := self._plain.get(shortage.victim)):
            return replace(shortage, crowding=self._crowding(plain))
        return self._room.with_totals(shortage)

    def _lose_all_but_plain_pods(self) -> None:
        """Rules stop counting a lost zone's pods at once, but each controller waits for its turn in `_move`."""
        state = self._state
        state.lose([pod for w, pods in self._pods.items() if not (w and self._is_plain(w)) for pod in pods])
        state.finish(state.terminating)
        for workload in self.involved:
            state.undo.drop(state.unsynced, workload.ref)

    def _counted_by_others(self) -> dict[Workload, list[Pod]]:
        """Another displaced workload's affinity or spread constraint counts these pods, so it matters who is first."""
        shapes = {w: self._pods[w][0].shape for w in self.involved if w not in self._plain}
        rules = [(owner, rule.pods) for owner, shape in shapes.items() for rule in shape.needs_others]
        return {
            workload: self._pods[workload]
            for workload, shape in shapes.items()
            if any(owner is not workload and self._state.placement.selects(pods, shape) for owner, pods in rules)
        }

    def _priority(self, workload: Workload) -> int:
        return self._pods[workload][0].shape.priority

    def _is_plain(self, workload: Workload) -> bool:
        return workload in self._plain and workload.ref not in self._state.models  # It may have been preempted.

    def _move_preemptors(self, workloads: list[Workload]) -> None:
        with self._state.undo.fork():
            must_preempt = any(self._pack(workloads))
        self._simulate(workloads, with_plain=must_preempt)
        if not must_preempt:
            self._move(dict(self._pack(workloads)))

    def _simulate(self, workloads: list[Workload], with_plain: bool = False) -> None:
        """A workload with rules that is not at risk is left out, as if its pods were the last to move."""
        at_risk = self._case.at_risk
        wanted = (w for w in workloads if (with_plain if self._is_plain(w) else at_risk is None or w.ref in at_risk))
        self._move({workload: self._pods[workload] for workload in wanted}, retries=not self._case.evicts)

    def _move(self, displaced: dict[Workload, list[Pod]], retries: bool = False) -> None:
        state = self._state
        displace((pod for pods in displaced.values() for pod in pods), self._case, state)
        for workload in displaced:
            state.wake(state.model(workload))
        if retries:
            state.queue.retry_all()
        settle(state, self._work_limit)

    def _pack(self, workloads: list[Workload]) -> Iterator[tuple[Workload, list[Pod]]]:
        """Take the plain workloads' requests from the free resources, and yield the pods that find no room."""
        plain = [workload for workload in workloads if self._is_plain(workload)]
        if not plain:
            return
        packer = Packer(self._state.placement, ~self._closes)
        for workload in plain:
            pods = self._pods[workload]
            if left := packer.place(self._plain[workload], len(pods)):
                yield workload, pods[:left]

    def _crowding(self, plain: Plain) -> Crowding | None:
        """Return None if the workload would be short even if the other nodes were empty."""
        table = self._state.placement.nodes
        suitable = plain.nodes & ~self._closes & ~table.mask(plain.own_nodes or ())
        for resource, amount in plain.needs:
            suitable &= table.allocatable(resource) >= amount
        return self._room.crowding(plain.nodes, is_only_obstacle=True) if suitable.any() else None
