"""This module describes the difference between two snapshots in terms of workloads and nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import Namespace, PodDisruptionBudget
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import CSINode, PersistentVolume, VolumeAttachment
from schedaudit.cluster.workloads.base import Controller
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.snapshot.provider import is_managed
from schedaudit.snapshot.snapshot import ClusterObject, Snapshot
from schedaudit.snapshot.version import cluster_version
from schedaudit.snapshot.workload import WorkloadIndex

_PARTS_OF_A_WORKLOAD = ("HorizontalPodAutoscaler", "Pod", "ScaledObject", "VerticalPodAutoscaler")
_OF_AUTOSCALERS = ("ComputeClass", "ConfigMap", "EC2NodeClass", "NodePool")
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
    changed_nodes: set[str] = field(default_factory=set)
    """These nodes were added or removed, or may accept other pods than before."""
    alters_node_pools: bool = False
    """Nodes have changed, or what an autoscaler would add. That can matter to any workload that is short of room."""
    has_attachments: bool = False
    has_pdbs: bool = False


def edits_between(before: Snapshot, after: Snapshot) -> Edits | None:
    """Return None if something changed that any workload may depend on, such as a PriorityClass."""
    edits, touched, whole = Edits(), set[str](), set[str]()
    for obj in _differences(before, after):
        if obj.kind in _PARTS_OF_A_WORKLOAD or isinstance(obj, Controller):
            touched.add(obj.namespace)
            edits.nodes.update([obj.node] if isinstance(obj, Pod) else [])
            edits.alters_node_pools |= isinstance(obj, DaemonSet) and not _has_only_status_changed(obj, before, after)
        elif isinstance(obj, Node | CSINode):
            edits.nodes.add(obj.name)
            edits.changed_nodes.update([] if _has_only_images_changed(obj, before, after) else [obj.name])
        elif obj.kind in _OF_AUTOSCALERS:
            edits.alters_node_pools = True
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
    if edits.changed_nodes:
        edits.alters_node_pools = True
        if (cluster_version(before), is_managed(before)) != (cluster_version(after), is_managed(after)):
            return None
        residents = (pod for pod in after.every(Pod) if pod.node in edits.changed_nodes)
        edits.workloads.update(workload.ref for workload in map(new.of, residents) if workload)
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


def _has_only_status_changed(obj: PodDisruptionBudget | DaemonSet, before: Snapshot, after: Snapshot) -> bool:
    old, new = (each.table(type(obj), obj.namespace).get(obj.name) for each in (before, after))
    return bool(old and new and replace(old, status=new.status) == new)


def _has_only_images_changed(obj: Node | CSINode, before: Snapshot, after: Snapshot) -> bool:
    """A node's images change with every pull, and only affect the scores."""
    old, new = (each.table(Node).get(obj.name) for each in (before, after))
    if not (isinstance(obj, Node) and old and new):
        return False
    return replace(old, status=replace(old.status, images=new.status.images)) == new


def _only_namespace(obj: ClusterObject, before: Snapshot) -> str | None:
    """Return the only namespace whose workloads can depend on the object, if there is just one."""
    if isinstance(obj, PersistentVolume):
        return obj.spec.claim_ref.namespace if obj.spec.claim_ref else None
    if isinstance(obj, Namespace):  # Its labels affect others only through its pods.
        return None if before.table(Pod, obj.name) or WorkloadIndex(before).in_namespace(obj.name) else obj.name
    return obj.namespace if obj.kind in _OF_ONE_NAMESPACE else None
