"""`now` lets the controllers and the scheduler finish what the snapshot leaves undone. Every trigger starts there."""

from collections.abc import Iterable

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.taints import OUT_OF_SERVICE
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.snapshot.workload import Workload


def now_case(unsettled: Iterable[Workload]) -> TriggerCase:
    by_ref = {workload.ref: workload for workload in unsettled}

    def start(state: SimulationState) -> None:
        for pod in state.memo.get(start, lambda: terminating_pods(state) + _evicted_by_taints(state)):
            if pod not in state.placement.node_of:
                continue
            if pod.terminating:
                state.undo.put(state.terminating, pod, None)
            else:
                state.delete(pod)
        for ref in by_ref if state.participants is None else sorted(r for r in state.participants if r in by_ref):
            state.wake(state.model(by_ref[ref]))

    return TriggerCase(Trigger.NOW, lambda _: "", start, has_upper_bound=True)


def is_settled(workload: Workload, state: SimulationState, model: ControllerModel | None = None) -> bool:
    """Return whether the controller has nothing to do in the snapshot. Passing its `model` saves building another."""
    depends_on_nodes = workload.is_daemon or isinstance(workload.obj, Pod)
    nodes = state.snapshot.table(Node) if depends_on_nodes else None
    return workload.memo.get(is_settled, lambda: (model or state.peek(workload)).is_settled(), nodes)


def unsettled(state: SimulationState) -> list[Workload]:
    found = state.workloads.those(unsettled, lambda workload: not is_settled(workload, state))
    return [workload for workloads in found.values() for workload in workloads]


def terminating_pods(state: SimulationState) -> list[Pod]:
    """List the pods that are terminating in the snapshot."""

    def in_namespace(name: str) -> list[Pod]:
        return [pod for pod in state.snapshot.table(Pod, name).values() if pod.terminating]

    found = state.snapshot.by_namespace(terminating_pods, in_namespace)
    return [pod for pods in found.values() for pod in pods]


def _evicted_by_taints(state: SimulationState) -> list[Pod]:
    """Find the pods that a NoExecute taint is about to evict. The taints of an outage often pass, and evict none."""
    placement = state.placement
    found: dict[Pod, None] = {}
    for taint, nodes in placement.nodes.tainted.items():
        is_lasting = not taint.is_transient or taint.key == OUT_OF_SERVICE
        for node in nodes if taint.effect == "NoExecute" and is_lasting else ():
            for pod in placement.pods_on(node):
                lasting = [t for t in pod.shape.spec.tolerations if t.toleration_seconds is None]
                if not (pod.terminating or pod.is_static or taint.tolerated_by(lasting)):
                    found[pod] = None
    return list(found)
