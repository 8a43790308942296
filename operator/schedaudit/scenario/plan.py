"""A plan resolves a scenario's steps against a snapshot. It holds every node that the steps will add."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count as counter
from typing import NamedTuple

from msgspec import structs

from schedaudit.api.scenario import AddNodes, NodeChanges, NodeSelection, ReplaceNodes, Scale, Step
from schedaudit.autoscaler.node_templates import identifying_labels, startup_keys
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import COPY_OF, ZONE, Node
from schedaudit.cluster.storage import CSINode
from schedaudit.cluster.taints import Taint
from schedaudit.cluster.workloads.base import Replicated, resolve
from schedaudit.errors import SourceError
from schedaudit.scenario.new_nodes import changed, copy_of, likely_mistakes
from schedaudit.scenario.procedures import REMOVAL, Procedure, procedure_for
from schedaudit.scenario.selection import selected_nodes, unknown_node
from schedaudit.scenario.stages import Drains, Failing, Joining, Scaling, Stage
from schedaudit.simulation.controllers.base import wanted_replicas
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex
from schedaudit.text import count, listing


class PlannedStep(NamedTuple):
    description: str
    surge: int = 0
    replaced: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Plan:
    def __init__(self, snapshot: Snapshot, steps: Iterable[tuple[int, Step]]) -> None:
        """Each step comes with its position in the scenario. None of them applies manifests."""
        self.nodes = sorted(snapshot.table(Node).values(), key=lambda node: node.name)
        """The snapshot's nodes come first, in the order of a placement."""
        self.first_new = len(self.nodes)
        self.unchanged: dict[int, Node] = {}
        """These new nodes would look like this without the changes in `with`."""
        self.stages: list[Stage] = []
        self.steps: dict[int, PlannedStep] = {}
        self._startup = startup_keys(snapshot)
        self._identifying = identifying_labels(self.nodes)
        self._taken = {node.name for node in self.nodes}
        self._present = {node.name: number for number, node in enumerate(self.nodes)}
        self._removed: dict[str, int] = {}
        self._replicas: dict[Ref, int] = {}
        self._added: set[int] = set()
        for position, step in steps:
            try:
                planned = self._add_step(position, step, snapshot)
                self.steps[position] = planned._replace(
                    warnings=[f"step {position + 1} of the scenario: {each}" for each in planned.warnings]
                )
            except SourceError as error:
                raise SourceError(f"step {position + 1} of the scenario: {error}") from None
        self.snapshot = snapshot.apply(self._csi_nodes(snapshot))

    @cached_property
    def drained(self) -> frozenset[int]:
        """Some stage drains each of these nodes."""
        return frozenset(node for stage in self.stages if isinstance(stage, Drains) for node in stage.old)

    @property
    def scaled(self) -> Set[Ref]:
        """Some stage scales each of these workloads."""
        return self._replicas.keys()

    def _add_step(self, position: int, step: Step, snapshot: Snapshot) -> PlannedStep:
        if step.replace_nodes:
            return self._replace(position, step.replace_nodes)
        if step.add_nodes:
            return self._add(position, step.add_nodes)
        if step.scale:
            return PlannedStep(self._scale(position, step.scale, snapshot))
        selection = step.remove_nodes or step.fail_nodes
        assert selection is not None
        numbers = self._select(selection)
        added = [number for number in numbers if number in self._added and selection.selector]
        warnings = [f"the selector also matches {self._named(added)}, which an earlier step has added"] if added else []
        if step.fail_nodes:
            self.stages.append(Failing(position, numbers))
            description = f"{self._named(numbers)} {'become' if numbers[1:] else 'becomes'} unreachable"
            return PlannedStep(description, warnings=warnings)
        self.stages.append(Drains(position, numbers, REMOVAL))
        self._forget(numbers)
        self._removed |= {self.nodes[number].name: number for number in numbers}
        return PlannedStep(f"Cordon, drain and delete {self._named(numbers)}", warnings=warnings)

    def _select(self, selection: NodeSelection) -> tuple[int, ...]:
        nodes = [self.nodes[number] for _, number in sorted(self._present.items())]
        if removed := [name for name in selection.names if name in self._removed]:
            raise SourceError(f"an earlier step has removed the node {removed[0]}")
        return tuple(self._present[node.name] for node in selected_nodes(selection, nodes))

    def _forget(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            del self._present[self.nodes[number].name]

    def _named(self, numbers: Sequence[int]) -> str:
        names = listing((self.nodes[number].name for number in numbers), 3 if numbers[4:] else 4)
        return f"{len(numbers)} nodes ({names})" if numbers[4:] else names

    def _new_node(self, like: int, suffix: str, changes: NodeChanges) -> int:
        stem = f"{self.nodes[like].name}-{suffix}"
        name = next(name for n in counter(1) if (name := stem if n == 1 else f"{stem}-{n}") not in self._taken)
        self._taken.add(name)
        copy = copy_of(self.nodes[like], name, self._startup, self._identifying)
        self.nodes.append(changed(copy, changes))
        if self.nodes[-1] != copy:
            self.unchanged[len(self.nodes) - 1] = copy
        return len(self.nodes) - 1

    def _keep(self, numbers: Iterable[int]) -> None:
        self._present |= {self.nodes[number].name: number for number in numbers}

    def _add(self, position: int, step: AddNodes) -> PlannedStep:
        like = (self._removed | self._present).get(step.like)
        if like is None:
            raise unknown_node(step.like, self._present)
        added = tuple(self._new_node(like, f"copy-{number}", step.changes) for number in range(1, step.count + 1))
        self.stages.append(Joining(position, (added,)))
        self._keep(added)
        self._added.update(added)
        description = f"Add {count(step.count, 'node')} like {step.like}{_described(step.changes)}"
        return PlannedStep(description, warnings=self._checked(step.changes, [like]))

    def _checked(self, changes: NodeChanges, originals: Sequence[int]) -> list[str]:
        return list(likely_mistakes(changes, [self.nodes[number] for number in originals]))

    def _replace(self, position: int, step: ReplaceNodes) -> PlannedStep:
        procedure, old = procedure_for(step), self._select(step)
        if procedure.order != "listed":
            old = tuple(sorted(old, key=lambda number: self.nodes[number].name))
        by_zone = sorted({self.nodes[number].labels.get(ZONE): number for number in reversed(old)}.values())
        surge, unavailable, at_once = _sizes(procedure, len(old), len(by_zone))
        new = {number: self._new_node(number, "new", step.changes) for number in old}
        drains = Drains(position, old, procedure, surge, at_once, new, step.changes)
        if procedure.surge_nodes == "extra" and surge:
            choices = tuple(
                tuple(self._new_node(by_zone[(first + n) % len(by_zone)], "surge", step.changes) for n in range(surge))
                for first in range(len(by_zone))
            )
            surplus = tuple(number for choice in choices for number in choice)
            removal = Drains(position, surplus, replace(procedure, order="name"), at_once=surge, is_surplus=True)
            self.stages += [Joining(position, choices), replace(drains, surge=0), removal]
        else:
            self.stages.append(drains)
        self._forget(old)
        self._keep(new.values())
        settings = (
            f"maxSurge {surge}, maxUnavailable {unavailable}{' in each zone' * procedure.zone_by_zone}, "
            f"cordon {procedure.cordon}, order {procedure.order}"
        )
        how = f" as {procedure.title} does" if step.procedure else ""
        description = f"Replace {self._named(old)}{how}: {settings}{_described(step.changes)}"
        return PlannedStep(
            description, surge, [self.nodes[number].name for number in old], self._checked(step.changes, old)
        )

    def _scale(self, position: int, step: Scale, snapshot: Snapshot) -> str:
        chosen = [
            workload
            for workload in WorkloadIndex(snapshot)
            if any(fnmatchcase(workload.ref.namespace, pattern) for pattern in step.namespaces or ["*"])
            and (step.selector is None or step.selector.matches(workload.labels))
        ]
        replicas = {each.ref: wanted for each in chosen if (wanted := self._scaled(each, step.to)) is not None}
        where = f" in {listing(step.namespaces)}" if step.namespaces else ""
        if not replicas:
            what = (
                "a HorizontalPodAutoscaler or ScaledObject that can grow" if step.to == "max" else "replicas to scale"
            )
            raise SourceError(f"no {'selected ' * bool(step.selector)}workload{where} has {what}")
        self.stages.append(Scaling(position, replicas))
        self._replicas |= replicas
        target = "the maximum of its autoscaler" if step.to == "max" else f"{step.to} of its replicas"
        target = count(step.to, "replica") if isinstance(step.to, int) else target
        return f"Scale {'each of ' * (len(replicas) > 1)}{count(len(replicas), 'workload')}{where} to {target}"

    def _scaled(self, workload: Workload, to: int | str) -> int | None:
        """An autoscaler would undo a number outside its range."""
        if not isinstance(workload.obj, Replicated) or workload.is_suspended:
            return None
        if to == "max":
            return workload.max_replicas or None
        now = self._replicas.get(workload.ref, wanted_replicas(workload, workload.obj.spec.replicas))
        return wanted_replicas(workload, resolve(to, now, round_up=True))

    def _csi_nodes(self, snapshot: Snapshot) -> Iterable[CSINode]:
        """A new node gets the storage drivers of its old one, with the same limits."""
        for node in self.nodes[self.first_new :]:
            if known := snapshot.table(CSINode).get(node.annotation(COPY_OF)):
                yield structs.replace(known, metadata=structs.replace(known.metadata, name=node.name))


def _sizes(procedure: Procedure, nodes: int, zones: int) -> tuple[int, int, int]:
    """Return maxSurge, maxUnavailable, and how many nodes are drained at once."""
    size = -(-nodes // zones) if procedure.zone_by_zone else nodes
    surge, unavailable = resolve(procedure.surge, size, round_up=True), resolve(procedure.unavailable, size, False)
    if procedure.surge_per_zone:
        surge = max(procedure.surge_per_zone * zones, unavailable)
    if not surge and not unavailable:
        unavailable = 1  # Only maxSurge was set to 0, or a percentage has rounded down.
    surge = min(surge, nodes)
    if procedure.drained_at_once is not None:
        return surge, unavailable, max(1, resolve(procedure.drained_at_once, size, round_up=True))
    return surge, unavailable, max(1, unavailable) if procedure.surge_nodes == "by zone" else surge + unavailable


def _described(changes: NodeChanges) -> str:
    labels = changes.labels | dict.fromkeys(changes.remove_labels)
    parts = [f"{amount} {resource}" for resource, amount in changes.allocatable.items()]
    parts += [f"no label {key}" if value is None else f"the label {key}={value}" for key, value in labels.items()]
    if changes.taints is not None:
        parts += [f"the taint {Taint(each.key, each.effect, each.value)}" for each in changes.taints] or ["no taints"]
    return f"; the new nodes have {listing(parts, len(parts))}" if parts else ""
