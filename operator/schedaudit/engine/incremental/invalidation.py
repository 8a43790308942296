"""Which workloads' findings can differ between two snapshots. It may name too many, but never too few."""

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
    """How many nodes the change may close to any other."""


def affected(edits: Edits, before: Snapshot, old: Dependencies, placement: Placement, new: Dependencies) -> Affected:
    """`old` is the footprint of the earlier snapshot, and `new` that of `now` alone in the placement's."""
    after, nodes, workloads = placement.snapshot, placement.nodes, WorkloadIndex(placement.snapshot)
    acted = old.moves.keys() | new.moves.keys()
    movers = edits.workloads | {ref for ref in acted if old.moves.get(ref) != new.moves.get(ref)}
    versions = [(w, s) for s in (before, after) for w in map(WorkloadIndex(s).get, movers) if w]
    members = [(workload.ref, shape) for workload, snapshot in versions for shape in shapes_of(workload, snapshot)]
    shapes = [shape for _, shape in members]
    found = set(movers)
    for namespace in {ref.namespace for ref in movers}:
        found.update(_near_a_quota(namespace, workloads, old, new))
    found.update(RelationGraph(placement, members).related_workloads(movers))
    if edits.has_budgets:  # They steer only preemption, which entangles.
        found.update(*old.coupled)

    stood = {pod.node for workload, _ in versions if workload.ref in acted for pod in workload.pods}
    spots = [node for ref in movers for moves in (old.moves, new.moves) for node in moves.get(ref, ())]
    disturbed = nodes.mask(node for node in spots if node >= 0) | nodes.named(stood | edits.nodes)
    waiting = -sum(node for node in spots if node < 0)
    moves_volumes = edits.has_attachments or _have_volumes(shapes)
    lost = waiting + int(np.count_nonzero(disturbed if moves_volumes else _fuller(old, new, placement)))
    if waiting:  # A pod that waits takes whatever a trigger frees within its reach.
        disturbed = disturbed | _reach(shapes, placement)
    room = _RoomChange(old, new, disturbed, shapes if waiting else (), placement)
    for ref in old.margins.narrower_than(lost, without_own=bool(waiting)) if lost or disturbed.any() else ():
        if ref not in found and (workload := workloads.get(ref)):
            shares_volumes = moves_volumes and _have_volumes(shapes_of(workload, after))
            if shares_volumes or room.bears_on(workload):
                found.add(ref)
    return Affected(found, lost)


def _near_a_quota(namespace: str, workloads: WorkloadIndex, old: Dependencies, new: Dependencies) -> Iterator[Ref]:
    """Those that a quota may refuse a pod, before or after a change in its use."""
    snapshot, quotas = workloads.snapshot, (old.quotas, new.quotas)
    used, is_refusing = new.quotas.used_in(namespace), namespace in old.refused or namespace in new.refused
    stirs = is_refusing or any(ref.namespace == namespace for ref in (*old.moves, *new.moves))
    if not used or (used == old.quotas.used_in(namespace) and not stirs):
        return
    for workload in workloads.in_namespace(namespace):
        ref, ample = workload.ref, most_pods(workload)
        if (
            workload.is_daemon
            or is_refusing
            or any(ref in side.moves or ref in side.tie_dependent for side in (old, new))
            or any(side.room(shape, ample) < ample for shape in shapes_of(workload, snapshot) for side in quotas)
        ):
            yield ref


def _fuller(old: Dependencies, new: Dependencies, placement: Placement) -> Mask:
    nodes = placement.nodes.nowhere
    for resource, left in new.free.items():
        nodes = nodes | (left < old.free.get(resource, placement.nodes.allocatable(resource)))
    return nodes


class _RoomChange:
    """What is left on the disturbed nodes, before and after."""

    def __init__(
        self, old: Dependencies, new: Dependencies, disturbed: Mask, waiting: Collection[PodShape], placement: Placement
    ) -> None:
        self._placement = placement
        self._moved = old.moves.keys() | new.moves.keys()
        self._chancy = old.tie_dependent
        self._rivals_shield_others = new.competitors_shield_others
        self._highest_waiting = max((shape.priority for shape in waiting), default=None)
        self._nodes = np.flatnonzero(disturbed)
        self._left = {
            resource: np.array(
                [f.free.get(resource, placement.nodes.allocatable(resource))[self._nodes] for f in (old, new)]
            )
            for resource in {"pods", *old.free, *new.free}
        }

    def bears_on(self, workload: Workload) -> bool:
        """Whether a disturbed node is its own and, unless any amount counts, takes another number of its pods."""
        shapes = shapes_of(workload, self._placement.snapshot)
        near = _reach(shapes, self._placement)[self._nodes]
        requests = shapes[0].demands.requests
        if not near.any():
            return False
        if workload.ref in self._chancy or any(s.demands.requests != requests for s in shapes_in_use(workload)):
            return True
        if workload.is_daemon and not self._rivals_shield_others:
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
        return bool((slots[0] != slots[1])[near].any())

    def _keeps_its_places(self, workload: Workload, shape: PodShape) -> bool:
        """A DaemonSet's next pod takes the place of its last, unless the node is overfull or a rival may keep it."""
        obj, competitor = workload.obj, self._highest_waiting
        if not isinstance(obj, DaemonSet) or workload.ref in self._moved or obj.surge_and_unavailable(1)[0]:
            return False
        outranks = competitor is None or (shape.priority > competitor and shape.spec.preemption_policy != "Never")
        return outranks and all((left >= 0).all() for left in self._left.values())


def most_pods(workload: Workload) -> int:
    """The most that it can want."""
    return max(
        workload.controller.stated_pods if workload.controller else 1, len(workload.pods), workload.max_replicas, 1
    )


def _have_volumes(shapes: Iterable[PodShape]) -> bool:
    return any(shape.demands.has_volumes for shape in shapes)


def _reach(shapes: Iterable[PodShape], placement: Placement) -> Mask:
    return reduce(or_, map(placement.nodes.reach, shapes), placement.nodes.nowhere)
