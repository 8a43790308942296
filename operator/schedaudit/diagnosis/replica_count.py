"""This module compares a workload's replica count with the room that it has, and with the room that it takes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload

_MANY_REPLICAS, _FAR_TOO_MANY_REPLICAS = 20, 100


class ReplicaCount(NamedTuple):
    workload: Workload
    wanted: int
    fitting: int
    displacing: int
    """This many of the pods that fit take room that pods of lower priority lack."""
    is_likely_typo: bool

    def blamed(self, culprit: Culprit) -> Culprit:
        """Point the workload's culprit at its replicas."""
        detail = f"wants {self.wanted} pods, of which {self.fitting} fit"
        return culprit._replace(field="spec.replicas", detail=detail, is_from_limit=False)

    def advice(self, audience: Audience) -> str:
        name = audience.name(self.workload.ref)
        return f"Before you add nodes, check that {name} is meant to have {self.wanted} replicas."


def replica_count(workload: Workload | None, diagnosis: Diagnosis) -> ReplicaCount | None:
    """Return None if it has no such count, or if a rollout or an event on nodes may be why its pods do not fit."""
    state, case = diagnosis.state, diagnosis.shortage.case
    if not (workload and isinstance(workload.obj, Replicated)):
        return None

    def count() -> ReplicaCount | None:
        return _count(state.peek(workload))

    if case.subject not in (None, workload):
        # What happens to another workload hardly changes the answer, so hundreds of such cases share one.
        return state.memo.get((ReplicaCount, workload.ref), count)
    if case.trigger in (Trigger.NOW, Trigger.SCALE):
        return state.memo.get((ReplicaCount, workload.ref, case.trigger, state.digest), count)
    return None


def mistyped_count(workload: Workload | None, diagnosis: Diagnosis) -> ReplicaCount | None:
    """Return the count if it seems mistyped, and so is the root cause. A tenant sees none of another namespace."""
    if workload is None or diagnosis.audience.hides(workload.ref):
        return None
    if not isinstance(workload.obj, Replicated) or workload.obj.spec.wanted < 2 * _MANY_REPLICAS:
        return None  # No smaller count is taken for a typo, so its pods need not be counted.
    found = replica_count(workload, diagnosis)
    return found if found and found.is_likely_typo else None


def _count(model: ControllerModel) -> ReplicaCount | None:
    wanted, fitting = model.wanted, model.wanted - model.missing()
    if fitting <= 0 or not all(map(model.is_current, model.bound())):
        return None
    shape, state = model.next_pods()[0].shape, model.state
    others = [(other, theirs) for other, theirs in _short_on_the_nodes_of(shape, state) if other is not model]
    lower = [(other, theirs) for other, theirs in others if theirs.priority < shape.priority]
    # A typo stops no pod of its own priority. If those are short too, the cluster may have lost nodes.
    is_twice = wanted >= 2 * fitting >= 2 * _MANY_REPLICAS and len(lower) == len(others)
    is_far_beyond = is_twice or wanted >= max(_FAR_TOO_MANY_REPLICAS, 10 * fitting)
    is_typo = is_far_beyond and not (model.workload.replica_range or model.preempted_by_another)
    return ReplicaCount(model.workload, wanted, fitting, _displacing(shape, lower, state), is_typo)


def _short_on_the_nodes_of(shape: PodShape, state: SimulationState) -> Iterator[tuple[ControllerModel, PodShape]]:
    """Yield the workloads with a Pending pod for which these nodes are large enough, but all too full."""
    table, free = state.placement.nodes, state.placement.free
    for model in state.models.values():
        if theirs := next((pod.shape for pod in model.pending), None):
            large = roomy = table.allowed_for(shape) & table.allowed_for(theirs)
            for resource, amount in theirs.demands.requests_with_pod_slot.items():
                large, roomy = large & (table.allocatable(resource) >= amount), roomy & (free[resource] >= amount)
            if large.any() and not roomy.any():
                yield model, theirs


def _displacing(shape: PodShape, lower: list[tuple[ControllerModel, PodShape]], state: SimulationState) -> int:
    """Count in the resource that the shape runs out of first."""
    placement, nodes = state.placement, state.placement.nodes.allowed_for(shape)
    needs = shape.demands.requests_with_pod_slot
    scarce = min(needs, key=lambda each: (placement.free[each][nodes] // needs[each]).sum())
    lacking = sum(model.missing() * theirs.demands.requests_with_pod_slot.get(scarce, 0) for model, theirs in lower)
    return math.ceil(lacking / needs[scarce])
