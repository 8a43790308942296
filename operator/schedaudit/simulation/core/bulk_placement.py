"""A controller may want thousands of equal pods. This module places them in one step, on nodes that surely fit."""

from collections.abc import Callable, Iterable

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.preemption_candidates import PreemptionCandidates
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.state import SimulationState


def bulk_step(pod: Pod, state: SimulationState) -> Callable[[], None] | None:
    """Return a step that places this pod with those that would follow it, or None if they are few or hard to place."""
    queued, model = state.queue.pods[pod.shape], _model_of(pod, state)
    uncreated = model.uncreated_like(pod) if model else 0
    if model and not uncreated and len(state.queue.pods) > state.limits.pods_placed_singly:
        queued = model.queued_like(pod)
    if len(queued) + uncreated <= state.limits.pods_placed_singly:
        return None
    demands, placement = pod.shape.demands, state.placement
    if demands.may_use_devices or placement.nominees:
        return None
    if demands.has_volumes and (len(queued) > 1 or state.quotas.of_claims(pod.namespace)):
        return None
    nodes = state.capacity(pod).nodes_for(len(queued) + state.quotas.allowed(pod.shape, uncreated))
    if len(nodes) < 2:
        return None

    def step() -> None:
        waiting = queued[: len(nodes)]
        if model and len(nodes) > len(waiting):
            model.fill(nodes[len(waiting) :].tolist())
        for each, node in zip(waiting, nodes.tolist(), strict=False):
            state.bind(each, node)

    return step


def refused_alike(pod: Pod, state: SimulationState) -> Iterable[PodShape]:
    """Return the shape of a pod that fits no node, and those of a large workload's other queued pods of its kind."""
    model = _model_of(pod, state)
    if model is None or model.wanted <= state.limits.pods_placed_singly or state.placement.nominees:
        return [pod.shape]
    if model.kind_of(pod) is pod.shape:
        return [pod.shape]
    return [each.shape for each in model.queued_like(pod)]


def _model_of(pod: Pod, state: SimulationState) -> ControllerModel | None:
    workload = state.workloads.of(pod)
    return state.models.get(workload.ref) if workload else None


def oversized_model(pod: Pod, state: SimulationState) -> ControllerModel | None:
    """Return the pod's controller if it wants more such pods than the nodes have slots, and only room limits them."""
    model, demands, placement = _model_of(pod, state), pod.shape.demands, state.placement
    uncreated = state.quotas.allowed(pod.shape, model.uncreated_like(pod)) if model else 0
    if model is None or uncreated <= state.limits.pods_placed_singly:
        return None
    if uncreated + len(model.pods) - len(model.pending) < placement.nodes.allocatable("pods").sum():
        return None
    if demands.has_volumes or demands.may_use_devices or placement.nominees or state.feasibility(pod).dependencies:
        return None
    return model


def bulk_preemption(pod: Pod, candidates: PreemptionCandidates, state: SimulationState) -> Callable[[], None] | None:
    """Return a step in which this pod and those that would follow it preempt on all the cheapest nodes."""
    if not (model := oversized_model(pod, state)):
        return None
    cheapest, most = candidates.cheapest_by_priority(), state.quotas.allowed(pod.shape, model.uncreated_like(pod))

    def step() -> None:
        state.evict_for(pod, [each for node in cheapest for each in candidates.evicted_from(node)])
        first, *others = state.capacity(pod).nodes_for(most).tolist()
        model.fill(others)
        state.bind(pod, first)

    return step
