"""This module describes the difference between two snapshots in terms of workloads and nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import Namespace, PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import PersistentVolume, VolumeAttachment
from schedaudit.cluster.workloads.base import Controller
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.snapshot.snapshot import ClusterObject, Snapshot
from schedaudit.snapshot.workload import WorkloadIndex

_PARTS_OF_A_WORKLOAD = ("HorizontalPodAutoscaler", "Pod", "ScaledObject", "VerticalPodAutoscaler")
_OF_ONE_NAMESPACE = (
    "Event",
    "LimitRange",
    "NetworkPolicy",
    "PersistentVolumeClaim",
    "ResourceClaimTemplate",
    "ResourceQuota",
    "Service",
    "ServiceAccount",
)


@dataclass
class Edits:
    workloads: set[Ref] = field(default_factory=set)
    """These were changed, or depend on a changed object."""
    nodes: set[str] = field(default_factory=set)
    """The pods or volumes of these nodes have changed."""
    has_attachments: bool = False
    has_pdbs: bool = False


def edits_between(before: Snapshot, after: Snapshot) -> Edits | None:
    """Return None if something changed that any workload may depend on, such as a node."""
    edits, touched, whole = Edits(), set[str](), set[str]()
    for obj in _differences(before, after):
        if obj.kind in _PARTS_OF_A_WORKLOAD or (isinstance(obj, Controller) and not isinstance(obj, DaemonSet)):
            touched.add(obj.namespace)
            edits.nodes.update([obj.node] if isinstance(obj, Pod) else [])
        elif isinstance(obj, PodDisruptionBudget):
            edits.has_pdbs = True
            whole.update([] if _has_only_status_changed(obj, before, after) else [obj.namespace])
        elif isinstance(obj, VolumeAttachment):
            edits.has_attachments = True
            edits.nodes.add(obj.spec.node_name)
        elif (namespace := _only_namespace(obj, before)) is not None:
            whole.add(namespace)
        else:
            return None
    old, new = WorkloadIndex(before), WorkloadIndex(after)
    for name in touched | whole:
        one, other = ({*index.in_namespace(name), *index.ending_in_namespace(name)} for index in (old, new))
        edits.workloads.update(workload.ref for workload in (one | other if name in whole else one ^ other))
    return edits if before.coverage == after.coverage else None


def _differences(before: Snapshot, after: Snapshot) -> Iterator[ClusterObject]:
    """Yield both versions of each object that differs."""
    for name in before.scopes | after.scopes:
        if before.scopes.get(name) is after.scopes.get(name):
            continue
        old, new = before.scope(name).tables, after.scope(name).tables
        for kind in old | new:
            one, other = old.get(kind, {}), new.get(kind, {})
            if one is not other:
                yield from (obj for key, obj in one.items() if other.get(key) is not obj)
                yield from (obj for key, obj in other.items() if one.get(key) is not obj)


def _has_only_status_changed(pdb: PodDisruptionBudget, before: Snapshot, after: Snapshot) -> bool:
    old, new = (each.table(PodDisruptionBudget, pdb.namespace).get(pdb.name) for each in (before, after))
    return bool(old and new and (old.metadata, old.spec) == (new.metadata, new.spec))


def _only_namespace(obj: ClusterObject, before: Snapshot) -> str | None:
    """Return the only namespace whose workloads can depend on the object, if there is just one."""
    if isinstance(obj, PersistentVolume):
        return obj.spec.claim_ref.namespace if obj.spec.claim_ref else None
    if isinstance(obj, Namespace):  # Its labels affect others only through its pods.
        return None if before.table(Pod, obj.name) or WorkloadIndex(before).in_namespace(obj.name) else obj.name
    return obj.namespace if obj.kind in _OF_ONE_NAMESPACE else None
