"""An occasion is one instance of a trigger: this pod is replaced, that node is drained."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.node import ZONE
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.bare_pod import BarePodModel
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.deployment import DeploymentModel
from schedaudit.simulation.controllers.job import CronJobModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


@dataclass(frozen=True, eq=False)
class TriggerCase:
    trigger: Trigger
    description: str
    start: Callable[[SimulationState], None]
    subject: Workload | None = None
    """The workload to which it happens, unless it happens to nodes."""
    closes: Mask | None = None
    """The nodes to which it happens."""


def now(unsettled: Iterable[Workload]) -> TriggerCase:
    by_ref = {workload.ref: workload for workload in unsettled}
    leaving: dict[SimulationState, list[Pod]] = {}

    def start(state: SimulationState) -> None:
        if state not in leaving:
            leaving[state] = _terminating(state) + _expelled(state)
        for pod in leaving[state]:
            if pod.terminating:
                state.undo.put(state.terminating, pod, None)
            elif pod in state.placement.node_of:
                state.delete(pod)
        for ref in by_ref if state.participants is None else sorted(ref for ref in state.participants if ref in by_ref):
            state.wake(state.model(by_ref[ref]))

    return TriggerCase(Trigger.NOW, "", start)


def _terminating(state: SimulationState) -> list[Pod]:
    def in_namespace(name: str) -> list[Pod]:
        return [pod for pod in state.snapshot.table(Pod, name).values() if pod.terminating]

    found = state.snapshot.gathered(_terminating, in_namespace)
    return [pod for pods in found.values() for pod in pods if pod in state.placement.node_of]


def _expelled(state: SimulationState) -> list[Pod]:
    """The pods that a NoExecute taint is about to evict. An outage's taints often pass, and evict none here."""
    placement = state.placement
    found: dict[Pod, None] = {}
    for taint, nodes in placement.nodes.tainted.items():
        for node in nodes if taint.effect == "NoExecute" and not taint.is_transient else ():
            for pod in placement.pods_on(node):
                lasting = [t for t in pod.shape.spec.tolerations if t.toleration_seconds is None]
                if not (pod.terminating or pod.is_static or taint.tolerated_by(lasting)):
                    found[pod] = None
    return list(found)


def restarts(model: ControllerModel) -> Iterator[TriggerCase]:
    workload, placement = model.workload, model.state.placement
    if isinstance(model, CronJobModel):
        yield TriggerCase(Trigger.RESTART, "it next runs", partial(_run_again, workload), workload)
    elif not isinstance(model, BarePodModel):
        distinct = {(pod.shape, placement.node_of[pod]): pod for pod in model.bound() if pod in placement.node_of}
        for (_, node), pod in distinct.items():
            description = f"its pod on {placement.nodes.names[node]} is replaced"
            yield TriggerCase(Trigger.RESTART, description, partial(_replace, workload, pod, node), workload)


def _run_again(workload: Workload, state: SimulationState) -> None:
    model = state.model(workload)
    assert isinstance(model, CronJobModel)
    model.run_again()
    state.wake(model)


def _replace(workload: Workload, pod: Pod, node: int, state: SimulationState) -> None:
    """In a search, `now` may have ended otherwise, and then the likest pod stands in."""
    node_of, model = state.placement.node_of, state.model(workload)
    bound = [other for other in ([pod] if pod in model.pods and pod.uid else model.bound()) if other in node_of]
    if bound:
        state.delete(min(bound, key=lambda other: (other != pod, other.shape is not pod.shape, node_of[other] != node)))


def rollout(workload: Workload) -> TriggerCase:
    def start(state: SimulationState) -> None:
        model = state.model(workload)
        model.start_rollout()
        state.wake(model)

    return TriggerCase(Trigger.ROLLOUT, "it is rolled out", start, workload)


def scale(workload: Workload, replicas: int, is_deterministic: bool = False) -> TriggerCase:
    """`is_deterministic`: its pods' slots are all that matters, so if they run out it is clear where the pods end."""

    def start(state: SimulationState) -> None:
        model = state.model(workload)
        if is_deterministic and isinstance(model, DeploymentModel) and state.participants is None:
            pod = model.next_pods()[0]
            slots = Capacity(state.feasibility(pod)).slots
            if (
                0 < (total := int(slots.sum())) < replicas - model.wanted
                and state.quotas.room(pod.shape, total) == total
            ):
                model.fill(slots)
        model.scale_to(replicas)
        state.wake(model)

    return TriggerCase(Trigger.SCALE, f"it is scaled to {replicas} replicas", start, workload)


def is_drained(pod: Pod) -> bool:
    """Whether `kubectl drain --ignore-daemonsets` evicts it."""
    return not (pod.terminating or pod.is_static or (pod.owner and pod.owner.kind == "DaemonSet"))


def drained_pods(state: SimulationState, node: int) -> list[Pod]:
    return list(filter(is_drained, state.placement.pods_on(node)))


def drain(state: SimulationState, node: int) -> TriggerCase:
    closes = state.placement.nodes.mask([node])

    def start(state: SimulationState) -> None:
        state.placement.cordon(closes)
        state.undo.assign(state, "to_evict", tuple(drained_pods(state, node)))

    return TriggerCase(Trigger.DRAIN, f"{state.placement.nodes.names[node]} is drained", start, closes=closes)


def zone_losses(state: SimulationState) -> Iterator[TriggerCase]:
    zones = state.placement.nodes.topology(ZONE)
    for number, zone in sorted(enumerate(zones.values), key=lambda pair: pair[1]) if zones.size > 1 else ():
        closes = zones.ids == number
        yield TriggerCase(Trigger.ZONE_LOSS, f"the zone {zone} is lost", partial(_lose, closes), closes=closes)


def _lose(closes: Mask, state: SimulationState) -> None:
    state.placement.cordon(closes)
    for node in np.flatnonzero(closes).tolist():
        state.lose(drained_pods(state, node))
    state.finish(state.terminating)
    state.queue.retry_all()
