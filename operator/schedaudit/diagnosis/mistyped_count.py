"""A replica count that is far beyond what fits is likely a typo. It is then the root cause, and not the requests."""

import math
from typing import NamedTuple

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload

_MANY_REPLICAS, _FAR_TOO_MANY_REPLICAS = 20, 100


class MistypedCount(NamedTuple):
    workload: Workload
    wanted: int
    fitting: int
    displacing: int
    """This many of the pods that fit take room that pods of lower priority lack."""

    def blamed(self, culprit: Culprit) -> Culprit:
        """Point the workload's culprit at its replicas."""
        return culprit._replace(
            field="spec.replicas", detail=f"wants {self.wanted} pods, of which {self.fitting} fit", is_from_limit=False
        )

    def advice(self, audience: Audience) -> str:
        name = audience.name(self.workload.ref)
        return f"Before you add nodes, check that {name} is meant to have {self.wanted} replicas."


def mistyped_count(workload: Workload | None, diagnosis: Diagnosis) -> MistypedCount | None:
    """Return None also if an autoscaler sets the count, or if the trigger may be why so few pods fit."""
    if not (workload and isinstance(workload.obj, Replicated)) or workload.obj.spec.wanted < 2 * _MANY_REPLICAS:
        return None
    state, case = diagnosis.state, diagnosis.shortage.case
    is_untouched = case.trigger is Trigger.NOW or case.subject not in (None, workload)
    if workload.replica_range or not is_untouched or diagnosis.audience.hides(workload.ref):
        return None
    # Hundreds of victims may ask.
    return state.memo.get((MistypedCount, workload.ref, state.digest), lambda: _find(workload, state))


def _find(workload: Workload, state: SimulationState) -> MistypedCount | None:
    model = state.peek(workload)
    wanted, fitting = model.wanted, model.wanted - model.missing()
    is_far_beyond = wanted >= 2 * fitting >= 2 * _MANY_REPLICAS or wanted >= max(_FAR_TOO_MANY_REPLICAS, 10 * fitting)
    if not (is_far_beyond and fitting > 0) or model.preempted_by or not all(map(model.is_current, model.bound())):
        return None
    return MistypedCount(workload, wanted, fitting, _displacing(model.next_pods()[0].shape, state))


def _displacing(shape: PodShape, state: SimulationState) -> int:
    """Count in the resource that the shape runs out of first."""
    placement, nodes = state.placement, state.placement.nodes.allowed_for(shape)
    needs = {"pods": 1} | {resource: amount for resource, amount in shape.demands.requests.items() if amount}
    scarce = min(needs, key=lambda each: (placement.free[each][nodes] // needs[each]).sum())
    lacking = 0
    for model in state.models.values():
        other = next((pod.shape for pod in model.pending), None)
        if other and other.priority < shape.priority:
            amount, shared = (
                other.demands.requests.get(scarce, int(scarce == "pods")),
                placement.nodes.allowed_for(other),
            )
            if (nodes & shared & (placement.nodes.allocatable(scarce) >= amount)).any():
                lacking += model.missing() * amount
    return math.ceil(lacking / needs[scarce])
