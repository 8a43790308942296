"""This module turns a simulated cluster back into a snapshot, so that manifests can be applied in mid-scenario."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from schedaudit.cluster.meta import Owner
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.scenario.cluster import Cluster
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.snapshot import ClusterObject, Deletion, Snapshot


def snapshot_of(cluster: Cluster) -> Snapshot:
    """Pending pods that a simulation has created are left out, since their controllers create them again."""
    state, placement = cluster.state, cluster.placement
    table, snapshot = placement.nodes, state.snapshot
    changes: list[ClusterObject | Deletion] = [
        replace(node, spec=replace(node.spec, stated_unschedulable=True if is_cordoned else None))
        if is_present
        else Deletion(node.ref)
        for node, is_present, is_cordoned in zip(table.nodes, placement.present, placement.cordoned, strict=True)
    ]
    changes += (Deletion(pod.ref) for pod in snapshot.every(Pod) if pod.node in table.index and not pod.finished)
    for model in state.models.values():
        changes += (Deletion(pod.ref) for pod in model.workload.pods if not pod.node and pod not in model.pending)
        changes += (pod for pod in model.pending if model.workload.controller is None)
    pods = [_as_placed(pod, table.names[node], state) for pod, node in placement.node_of.items()]
    sizes = Counter((pod.namespace, pod.owner.name) for pod in pods if pod.owner and not pod.terminating)
    for model in state.models.values():
        changes += _controllers(model, sizes)
    return snapshot.apply([*changes, *pods])


def _as_placed(pod: Pod, node: str, state: SimulationState) -> Pod:
    if pod.node == node:
        return pod
    workload, owner = state.workloads.of(pod), pod.owner
    for each in workload.replica_sets if workload else ():
        label = workload.revision_label if workload else ""
        if each.template.metadata.labels.get(label) == pod.labels.get(label):
            owner = Owner(each.kind, each.name, "apps/v1", each.metadata.uid, True)
    return replace(pod, node=node, owner=owner, phase="Running", ready=True, waiting=None)


def _controllers(model: ControllerModel, sizes: Counter[tuple[str, str]]) -> Iterator[ClusterObject]:
    workload = model.workload
    obj = model.state.snapshot.get(*workload.ref[:3])
    if isinstance(obj, Replicated):
        status = replace(obj.status, replicas=0)  # Otherwise it may count pods that the snapshot lacks.
        yield replace(obj, spec=replace(obj.spec, replicas=model.wanted), status=status)
    for each in workload.replica_sets:
        yield replace(each, spec=replace(each.spec, replicas=sizes[each.namespace, each.name]))
