"""This module says why a workload cannot be judged."""

from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.namespace_objects import NAMESPACE_NAME
from schedaudit.cluster.pod import Pod
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.reported_failures import reported_denial, reports_missing_claim
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.device_skip_reasons import device_skip_reason
from schedaudit.snapshot.snapshot import Snapshot

_REQUIRED_KINDS = frozenset(name for name, kind in KINDS.items() if not kind.optional)


def may_be_partial(snapshot: Snapshot) -> bool:
    """Return whether the snapshot comes from files, which may hold only some objects of a kind."""
    return not snapshot.coverage.kinds >= _REQUIRED_KINDS


def skip_reason(model: ControllerModel) -> str:
    """Say why the workload cannot be judged, or return "" if it can."""
    workload, state = model.workload, model.state
    snapshot, obj = state.snapshot, workload.obj
    if workload.has_pods_left_out and (may_be_partial(snapshot) or not snapshot.covers("Pod")):
        return "it has pods, which the snapshot lacks"
    if may_be_partial(snapshot) and state.placement.nodes.size:
        for pod in model.pods:
            if pod.phase == "Running" and pod.node and pod not in state.placement.node_of:
                return f"it runs on the node {pod.node}, which the snapshot lacks"
    if (workload.controller or (obj and not obj.is_live)) and model.admitted().unknown:
        return "" if reported_denial(workload, model.admitted().shape(), state) else model.admitted().unknown
    has_run = any(pod.uid and pod.node for pod in model.pods)
    return next(
        filter(None, (pod_skip_reason(pod, state, has_run) for pod in (*model.next_pods(), *model.pending))), ""
    )


def pod_skip_reason(pod: Pod, state: SimulationState, has_run: bool = False) -> str:
    shape, snapshot = pod.shape, state.snapshot
    if unmodelled := state.profiles.of(shape).unmodelled:
        return unmodelled
    if shape.spec.scheduling_group or shape.spec.workload_ref:
        return "it is scheduled as part of a group of pods, which is not modelled"
    if shape.demands.may_use_devices and (reason := device_skip_reason(pod, state)):
        return reason
    for term in () if snapshot.covers("Namespace") else (*shape.affinity, *shape.anti_affinity):
        selector = term.pods.namespace_labels
        if selector and any(r.key != NAMESPACE_NAME for r in selector.requirements):
            return "it selects namespaces by label, and the snapshot holds no Namespaces"
    known, sought = snapshot.coverage.namespaces, (term.pods for term in shape.affinity)
    if known is not None and any(
        pods.namespace_labels is not None or pods.namespaces - known - {shape.namespace} for pods in sought
    ):
        return "it must run beside pods of namespaces that the snapshot lacks"
    return _pvc_skip_reason(pod, state, has_run) if shape.demands.has_volumes else ""


def _pvc_skip_reason(pod: Pod, state: SimulationState, has_run: bool) -> str:
    snapshot, storage = state.snapshot, state.placement.storage
    partial = has_run and may_be_partial(snapshot)
    for use in storage.claims(pod):
        claim = use.claim
        is_deleted = snapshot.has_deleted("PersistentVolumeClaim", pod.namespace, use.name)
        if claim is None and (is_deleted or reports_missing_claim(state.workloads.of(pod), use.name)):
            return ""
        should_exist = claim is None or (has_run and not claim.is_live and not use.is_ephemeral)
        if (should_exist and not snapshot.covers("PersistentVolumeClaim")) or (partial and claim is None):
            return f"it mounts the PersistentVolumeClaim {use.name}, which the snapshot lacks"
        if claim is None:
            continue
        if storage.is_bound(claim):
            if storage.volume_of(claim) is None and (partial or not snapshot.covers("PersistentVolume")):
                return f"it uses the PersistentVolume {claim.spec.volume_name}, which the snapshot lacks"
        elif not (
            snapshot.covers("StorageClass")
            or snapshot.has_deleted("StorageClass", "", claim.class_name or "")
            or storage.class_of(claim)
            or claim.class_name == ""
            or storage.suitable_volumes(claim)[0]
        ):
            return f"its PersistentVolumeClaim {use.name} needs a StorageClass, and the snapshot holds none"
    return ""
