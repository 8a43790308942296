"""This module finds the workloads whose findings can differ after a change. It may name too many, but never too few."""

from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from schedaudit.apiserver.workload_shapes import shapes_in_use, shapes_of
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.diagnosis.graph import RelationGraph
from schedaudit.engine.incremental.snapshot_diff import Edits
from schedaudit.scheduler.capacity import pods_that_fit
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.dependencies import Dependencies
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex


class Affected(NamedTuple):
    workloads: set[Ref]
    lost: int
    """The change may close this many nodes to any other workload."""
    relieved: set[Ref]
    """These workloads are edited, or no longer have Pending pods that compete with others."""


def affected(
    edits: Edits, before: Snapshot, old: Dependencies, placement: Placement, new: Dependencies, victims: set[Ref]
) -> Affected:
    """`old` comes from the audit of the earlier snapshot, and `new` from `now` alone in the placement's snapshot.

    The certainty of the findings of `victims` must stay right too.
    """
    after, nodes, workloads = placement.snapshot, placement.nodes, WorkloadIndex(placement.snapshot)
    old = old.renumbered(nodes)
    acted = old.outcomes.keys() | new.outcomes.keys()
    changed = edits.workloads | {ref for ref in acted if old.outcomes.get(ref) != new.outcomes.get(ref)}
    versions = [(w, s) for s in (before, after) for w in map(WorkloadIndex(s).get, changed) if w]
    members = [(workload.ref, shape) for workload, snapshot in versions for shape in shapes_of(workload, snapshot)]
    shapes = [shape for _, shape in members]
    found = changed | (old.proved_with_others & victims)
    for namespace in {ref.namespace for ref in changed}:
        found.update(_near_a_quota(namespace, workloads, old, new))
    found.update(RelationGraph(placement, members).related_workloads(changed))
    if edits.has_pdbs:  # They only steer preemption, and preemption couples workloads.
        found.update(*old.coupled)

    if not changed.isdisjoint(acted):  # Its new pods may land anywhere, and so change where a pod preempts.
        found.update(*(group & victims for group in old.coupled))
        if old.has_preemption or new.has_preemption:  # The certainty of any finding may then change.
            found.update(victims, old.margins.narrower_than(1, without_own=False))
    ends = [side[ref] for ref in changed for side in (old.outcomes, new.outcomes) if ref in side]
    disturbed = nodes.named(edits.nodes.union(*(end.added + end.removed for end in ends)))
    waiting = sum(end.missing for end in ends)
    moves_volumes = edits.has_attachments or _have_volumes_or_devices(shapes)
    lost = waiting + int(np.count_nonzero(disturbed if moves_volumes else _fuller(old, new, placement)))
    if edits.changed_nodes:
        lost += len(edits.changed_nodes)
        found.update(old.with_spread, old.margins.narrower_than(lost + 1, without_own=bool(waiting)))
        found.update(workload.ref for workload in workloads if workload.is_daemon)
    if waiting:  # A pod that waits takes whatever a trigger frees within its reach.
        disturbed = disturbed | _reach(shapes, placement)
    capacity = _CapacityChange(old, new, disturbed, shapes if waiting else (), placement)
    for ref in old.margins.narrower_than(lost, without_own=bool(waiting)) if lost or disturbed.any() else ():
        if ref not in found and (workload := workloads.get(ref)):
            shares_volumes = moves_volumes and _have_volumes_or_devices(shapes_of(workload, after))
            if shares_volumes or capacity.affects(workload):
                found.add(ref)
    return Affected(found, lost, edits.workloads | (old.competitors - new.competitors))


def _near_a_quota(namespace: str, workloads: WorkloadIndex, old: Dependencies, new: Dependencies) -> Iterator[Ref]:
    """Find the workloads whose pods a quota may refuse, before or after a change in its use."""
    snapshot, quotas = workloads.snapshot, (old.quotas, new.quotas)
    used, is_refusing = new.quotas.used_in(namespace), namespace in old.refused or namespace in new.refused
    is_active = is_refusing or any(ref.namespace == namespace for ref in (*old.outcomes, *new.outcomes))
    if not used or (used == old.quotas.used_in(namespace) and not is_active):
        return
    for workload in workloads.in_namespace(namespace):
        ref, most = workload.ref, most_pods(workload)
        if (
            workload.is_daemon
            or is_refusing
            or any(ref in side.outcomes or ref in side.tie_dependent for side in (old, new))
            or any(side.allowed(shape, most) < most for shape in shapes_of(workload, snapshot) for side in quotas)
        ):
            yield ref


def _fuller(old: Dependencies, new: Dependencies, placement: Placement) -> Mask:
    nodes = placement.nodes.nowhere
    for resource, left in new.free.items():
        nodes = nodes | (left < old.free.get(resource, placement.nodes.allocatable(resource)))
    return nodes


class _CapacityChange:
    """This compares the free resources of the changed nodes before and after, at the end of `now` and at best."""

    def __init__(
        self, old: Dependencies, new: Dependencies, disturbed: Mask, waiting: Collection[PodShape], placement: Placement
    ) -> None:
        self._placement = placement
        self._moved = old.outcomes.keys() | new.outcomes.keys()
        self._tie_dependent = old.tie_dependent
        self._competitors_shield_others = new.competitors_shield_others
        self._highest_waiting = max((shape.priority for shape in waiting), default=None)
        self._nodes = np.flatnonzero(disturbed)
        sides = (old.free, new.free, old.free_at_best, new.free_at_best)
        self._left = {
            resource: np.array(
                [free.get(resource, placement.nodes.allocatable(resource))[self._nodes] for free in sides]
            )
            for resource in {"pods", *old.free, *new.free}
        }

    def affects(self, workload: Workload) -> bool:
        """Return True if the change can alter how many of this workload's pods fit on a node that it can use."""
        shapes = shapes_of(workload, self._placement.snapshot)
        near = _reach(shapes, self._placement)[self._nodes]
        requests = shapes[0].demands.requests
        if not near.any():
            return False
        if workload.ref in self._tie_dependent or any(s.demands.requests != requests for s in shapes_in_use(workload)):
            return True
        if workload.is_daemon and not self._competitors_shield_others:
            return True
        if self._keeps_its_places(workload, shapes[0]):
            return False
        if self._highest_waiting is not None:
            return True
        is_one_per_node = workload.is_daemon or bool(shapes[0].demands.ports)
        needs = [(resource, amount) for resource, amount in requests.items() if amount and resource in self._left]
        slots = pods_that_fit(
            needs, self._left, np.minimum(self._left["pods"], 1 if is_one_per_node else most_pods(workload))
        )
        return bool((slots[0::2] != slots[1::2])[:, near].any())

    def _keeps_its_places(self, workload: Workload, shape: PodShape) -> bool:
        """A DaemonSet's new pod takes the old one's place, unless the node is overfull or a Pending pod may keep it."""
        obj, competitor = workload.obj, self._highest_waiting
        if not isinstance(obj, DaemonSet) or workload.ref in self._moved or obj.surge_and_unavailable(1)[0]:
            return False
        outranks = competitor is None or (shape.priority > competitor and shape.spec.preemption_policy != "Never")
        return outranks and all((left >= 0).all() for left in self._left.values())


def most_pods(workload: Workload) -> int:
    """Return the most pods that the workload can want."""
    stated = workload.controller.stated_pods if workload.controller else 1
    return max(stated, len(workload.pods), bounds.most if (bounds := workload.replica_range) else 0, 1)


def _have_volumes_or_devices(shapes: Iterable[PodShape]) -> bool:
    """Such pods compete for something that `Placement.free` does not count."""
    return any(shape.demands.has_volumes or shape.demands.may_use_devices for shape in shapes)


def _reach(shapes: Iterable[PodShape], placement: Placement) -> Mask:
    return reduce(or_, map(placement.nodes.allowed_for, shapes), placement.nodes.nowhere)
