"""Which workloads' findings can differ between two snapshots. It may name too many, but never too few."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from schedaudit.audit.shapes import outward, selectors_of, shapes_of
from schedaudit.cluster.controllers import Controller
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.policies import PodDisruptionBudget, ResourceQuota
from schedaudit.cluster.shape import Shape
from schedaudit.cluster.snapshot import ClusterObject, Snapshot
from schedaudit.cluster.terms import PodSelector
from schedaudit.cluster.workload import Workload, Workloads
from schedaudit.rehearsal.footprint import Footprint
from schedaudit.scheduler.placement import Placement
from schedaudit.scheduler.pod_index import ShapeIndex
from schedaudit.scheduler.topology import Mask

_OF_ONE_NAMESPACE = frozenset(
    {
        "Event",
        "HorizontalPodAutoscaler",
        "LimitRange",
        "NetworkPolicy",
        "PersistentVolumeClaim",
        "Pod",
        "ResourceQuota",
        "Service",
        "VerticalPodAutoscaler",
    }
)


class Edits(NamedTuple):
    workloads: set[Ref]
    """Those that were changed, or that rest on a changed object."""
    nodes: set[str]
    """The nodes of changed pods."""


class Affected(NamedTuple):
    workloads: set[Ref]
    lost: int
    """How many nodes the change may close to any other."""


def differences(before: Snapshot, after: Snapshot) -> Iterator[ClusterObject]:
    """Both versions of each object that differs."""
    for name in before.scopes | after.scopes:
        old, new = before.scope(name).tables, after.scope(name).tables
        for kind in () if old is new else old | new:
            one, other = old.get(kind, {}), new.get(kind, {})
            if one is not other:
                yield from (obj for key, obj in one.items() if other.get(key) is not obj)
                yield from (obj for key, obj in other.items() if one.get(key) is not obj)


def edits_between(before: Snapshot, after: Snapshot) -> Edits | None:
    """None where something changed that any workload may rest on, such as a node."""
    edits, namespaces = Edits(set(), set()), set()
    for obj in differences(before, after):
        if isinstance(obj, Controller) and obj.kind != "DaemonSet" and not obj.metadata.controller:
            edits.workloads.add(obj.ref)
        elif obj.kind in _OF_ONE_NAMESPACE or (isinstance(obj, Controller) and obj.kind != "DaemonSet"):
            namespaces.add(obj.namespace)
            edits.nodes.update([obj.node] if isinstance(obj, Pod) else [])
        else:
            return None
    for workloads in (Workloads(before), Workloads(after)):
        edits.workloads.update(workload.ref for name in namespaces for workload in workloads.in_namespace(name))
    return edits if before.coverage == after.coverage else None


def affected(edits: Edits, before: Snapshot, old: Footprint, placement: Placement, new: Footprint) -> Affected:
    """`old` is the footprint of the earlier snapshot, and `new` that of `now` alone in the placement's."""
    after, nodes, workloads = placement.snapshot, placement.nodes, Workloads(placement.snapshot)
    acted = old.moves.keys() | new.moves.keys()
    movers = edits.workloads | {ref for ref in acted if old.moves.get(ref) != new.moves.get(ref)}
    versions = [(w, s) for s in (before, after) for w in map(Workloads(s).get, movers) if w]
    shapes = [shape for workload, snapshot in versions for shape in shapes_of(workload, snapshot)]
    found = set(movers)
    for namespace in {ref.namespace for ref in movers}:
        if after.table(ResourceQuota, namespace):
            found.update(workload.ref for workload in workloads.in_namespace(namespace))
    found |= set(_related(shapes, found, placement))

    stood = {pod.node for workload, _ in versions if workload.ref in acted for pod in workload.pods}
    spots = [node for ref in movers for moves in (old.moves, new.moves) for node in moves.get(ref, ())]
    disturbed = nodes.mask(node for node in spots if node >= 0) | nodes.named(stood | edits.nodes)
    waiting = -sum(node for node in spots if node < 0)
    lost = int(disturbed.sum()) + waiting
    if waiting:  # A pod that waits takes whatever a trigger frees within its reach.
        disturbed = disturbed | _reach(shapes, placement)
    binds_volumes, room = any(map(_has_volumes, shapes)), _RoomChange(old, new, disturbed, placement)
    for ref, margin in old.margins.items() if lost else ():
        workload = workloads.get(ref) if (waiting or margin < lost) and ref not in found else None
        if workload and margin - (len(workload.pods) if waiting else 0) < lost:
            shares_volumes = binds_volumes and any(map(_has_volumes, shapes_of(workload, after)))
            if shares_volumes or room.bears_on(workload, by_any_amount=bool(waiting) or ref in old.chancy):
                found.add(ref)
    return Affected(found, lost)


class _RoomChange:
    """What is left on the disturbed nodes, before and after."""

    def __init__(self, old: Footprint, new: Footprint, disturbed: Mask, placement: Placement) -> None:
        self._placement = placement
        self._nodes = np.flatnonzero(disturbed)
        self._left = {
            resource: np.array(
                [f.free.get(resource, placement.nodes.allocatable(resource))[self._nodes] for f in (old, new)]
            )
            for resource in {"pods", *old.free, *new.free}
        }

    def bears_on(self, workload: Workload, by_any_amount: bool) -> bool:
        """Whether a disturbed node is its own and, unless any amount counts, takes another number of its pods."""
        shapes = shapes_of(workload, self._placement.snapshot)
        near = _reach(shapes, self._placement)[self._nodes]
        requests = shapes[0].demands.requests
        if not near.any():
            return False
        if by_any_amount or any(pod.shape.demands.requests != requests for pod in workload.pods):
            return True
        is_one_per_node = workload.ref.kind == "DaemonSet" or bool(shapes[0].demands.ports)
        slots = np.minimum(self._left["pods"], 1 if is_one_per_node else most_pods(workload))
        for resource, amount in requests.items():
            if amount and resource in self._left:
                slots = np.minimum(slots, self._left[resource] // amount)
        return bool((slots[0] != slots[1])[near].any())


def most_pods(workload: Workload) -> int:
    """The most that it can want."""
    spec, autoscaler = getattr(workload.obj, "spec", None), workload.horizontal_autoscaler
    spec = spec.job_template.spec if spec and workload.ref.kind == "CronJob" else spec
    stated: int = getattr(spec, "replicas", None) or getattr(spec, "parallelism", 1)
    return max(stated, len(workload.pods), autoscaler.spec.max_replicas if autoscaler else 1)


def _has_volumes(shape: Shape) -> bool:
    return any(volume.bears_on_scheduling for volume in shape.spec.volumes)


def _reach(shapes: Iterable[Shape], placement: Placement) -> Mask:
    nodes = placement.nodes
    reach = nodes.nowhere
    for rule, tolerations in {(shape.demands.node_rule, shape.spec.tolerations) for shape in shapes}:
        reach = reach | ~(nodes.excluded_by(rule) | nodes.untolerated(tolerations))
    return reach


def _holdings(shape: Shape) -> set[object]:
    """Its host ports and claims."""
    claims = (volume.persistent_volume_claim for volume in shape.spec.volumes)
    return {port[:2] for port in shape.demands.ports} | {(shape.namespace, c.claim_name) for c in claims if c}


def _related(shapes: list[Shape], known: set[Ref], placement: Placement) -> Iterator[Ref]:
    """Other workloads that select one of these shapes, are selected by one, or share a port, claim or budget."""
    snapshot, workloads = placement.snapshot, Workloads(placement.snapshot)
    selectors = {selector for shape in shapes for selector in selectors_of(shape)}
    near = {shape.namespace for shape in shapes}
    budgets = (budget for name in near for budget in snapshot.table(PodDisruptionBudget, name).values())
    covering = (PodSelector(b.spec.selector.compile(), frozenset([b.namespace])) for b in budgets if b.spec.selector)
    index = ShapeIndex(dict.fromkeys(shapes))

    def selects_one(pods: PodSelector) -> bool:
        return any(placement.selects(pods, shape) for shape in index.candidates(pods))

    selectors.update(filter(selects_one, covering))
    holdings = {holding for shape in shapes for holding in _holdings(shape)}

    def is_related(shape: Shape) -> bool:
        return (
            any(placement.selects(selector, shape) for selector in selectors)
            or any(map(selects_one, selectors_of(shape)))
            or bool(holdings and holdings & _holdings(shape))
        )

    far = [selector for selector in selectors if selector.namespace_labels is not None or selector.namespaces - near]
    for name in filter(None, snapshot.scopes):
        is_near = name in near or any(s.reaches(name, placement.namespace_labels(name)) for s in far)
        for workload in workloads.in_namespace(name) if is_near else outward(name, workloads):
            if workload.ref not in known and any(map(is_related, shapes_of(workload, snapshot))):
                yield workload.ref
