"""The upper bound proves a shortage without a search: the victim needs more capacity than it can ever have."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import CLAIM, DEVICE_USERS, REPELS, index_keys
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.controllers.stateful_set import StatefulSetModel
from schedaudit.simulation.core.eviction import is_drained
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.fastpath.headroom import schedule_alike
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.snapshot.workload import Workload

_LASTING = (Cause.CORDON, Cause.TAINT, Cause.SELECTOR, Cause.VOLUME_LOCATION)


def exceeds_upper_bound(
    state: SimulationState, victim: Workload, case: TriggerCase, departed: Collection[Pod], most_removed: int | None
) -> bool:
    """`departed` are the pods that leave in `now`, and those that the victim can preempt may leave too.

    If these are more than `most_removed`, or that is None, the bound assumes that all other workloads' pods leave.
    """
    if not case.has_upper_bound:
        return False
    with state.undo.fork():
        model, placement = state.model(victim), state.placement
        if case.closes is not None:
            placement.cordon(case.closes)
        elif case.subject:
            case.start(state)
        pods = model.next_pods()
        if not pods or model.may_pause or model.creates_old_pods or (len(pods) > 1 and victim.obj is None):
            return False
        if case.closes is not None:
            _remove(_lost_with(case.closes, model, pods[0]), state)
        leaving = None if most_removed is None else _may_leave(pods[0], departed, most_removed, state)
        if leaving is None:
            _free_what_others_use(model, pods[0])
            own = {pod.shape for pod in model.pods}
            state.undo.assign(placement, "ignores", partial(_depends_on_others, own, placement))
            leaving = [pod for pod in departed if pod.shape in own]
        return _exceeds(model, pods, case, leaving)


def _may_leave(pod: Pod, departed: Collection[Pod], most: int, state: SimulationState) -> list[Pod] | None:
    placement, priority = state.placement, pod.shape.priority
    lower = sum(count for other, count in placement.priorities.items() if other < priority)
    if not lower or not can_preempt(state.feasibility(pod)):
        return list(departed) if len(departed) <= most else None
    if len(departed) + lower > most:
        return None
    return [*departed, *(other for other in placement.node_of if other.shape.priority < priority)]


def _free_what_others_use(model: ControllerModel, pod: Pod) -> None:
    placement, requests = model.state.placement, pod.shape.demands.requests_with_pod_slot
    bound = [each for each in model.pods if each in placement.node_of]
    nodes = np.array([placement.node_of[each] for each in bound], dtype=np.intp)
    for resource, amount in requests.items():
        free = placement.nodes.allocatable(resource).copy()
        # A pod that requests more than the template may be preempted, and come back smaller.
        used = [min(amount, each.shape.demands.requests_with_pod_slot.get(resource, 0)) for each in bound]
        np.subtract.at(free, nodes, np.array(used, dtype=free.dtype))
        placement.undo.put(placement.free, resource, free)


def _depends_on_others(own: set[PodShape], placement: Placement, refusal: Refusal) -> bool:
    if refusal.depends_on is None or refusal.cause is Cause.RESOURCES:
        return False
    is_own_rule = refusal.cause in (Cause.SPREAD, Cause.ANTI_AFFINITY)
    return not (is_own_rule and own.issuperset(refusal.depends_on.bound_shapes(placement)))


def loses_its_only_nodes(state: SimulationState, victim: Workload, case: TriggerCase) -> bool:
    """Return whether a pod is lost with the only nodes that could ever take it, whatever other workloads do."""
    if case.closes is None or case.evicts or victim.controller is None or victim.is_daemon:
        return False
    with state.undo.fork():
        model, placement = state.model(victim), state.placement
        lost = {pod.name for pod in model.pods if pod in placement.node_of and case.closes[placement.node_of[pod]]}
        if not lost or model.may_pause or not model.is_settled():
            return False
        placement.cordon(case.closes)
        pods = model.next_pods()
        for pod in (pod for pod in pods if pod.name in lost or not isinstance(model, StatefulSetModel)):
            # A claim that is not bound may get another volume, and a bound one never does.
            lasting = (r.nodes for r in state.feasibility(pod).refusals if not r.depends_on and r.cause in _LASTING)
            if placement.nodes.union(lasting).all():
                return True
    return False


def _lost_with(closes: Mask, model: ControllerModel, pod: Pod) -> list[Pod]:
    """Find the pods that are lost with these nodes and that matter to the workload's pod on other nodes."""
    placement, shape = model.state.placement, pod.shape
    index = placement.index
    shapes = {own.shape for own in model.pods}
    for rule in shape.anti_affinity + shape.needs_others:
        shapes.update(other for other in index.shapes.candidates(rule.pods) if placement.selects(rule.pods, other))
    for key in (*((REPELS, term) for term in placement.terms_matching(REPELS, shape)), *index_keys(shape)):
        shapes.update(index.holders.get(key, ()) if key[0] in (REPELS, CLAIM) or key == DEVICE_USERS else ())
    return [
        other for s in shapes for other, node in index.pods.get(s, {}).items() if closes[node] and is_drained(other)
    ]


def _remove(pods: Sequence[Pod], state: SimulationState) -> None:
    for pod in pods:
        if pod in state.placement.node_of:
            state.quotas.charge(pod.shape, -1)
            state.placement.remove(pod)


def _exceeds(model: ControllerModel, pods: list[Pod], case: TriggerCase, leaving: list[Pod]) -> bool:
    state, placement = model.state, model.state.placement
    shape = pods[0].shape
    staying = [pod for pod in model.pods if pod in placement.node_of and model.is_current(pod)]
    old = [pod for pod in model.pods if pod in placement.node_of and not model.is_current(pod)]
    old_counts = np.bincount([placement.node_of[pod] for pod in old], minlength=placement.nodes.size)
    unavailable = model.surge_and_unavailable()[1]
    going = [*leaving, *([] if model.keeps_old_pods else old)]
    # While they are still there, such pods can open nodes that are closed once they have gone.
    if any(placement.selects(rule.pods, pod.shape) for rule in shape.needs_others for pod in going):
        return False
    _remove(going, state)
    for pod in model.pending:
        state.quotas.charge(pod.shape, -1)
    for nominee in list(placement.nominees):
        state.undo.drop(placement.nominees, nominee)
    if len(pods) > 1:  # For a StatefulSet with volumes, only what its pods have in common gives an upper bound.
        pods = [model.new_pod(PodShape(shape.namespace, shape.labels, model.admitted().spec))]
    capacity = state.capacity(pods[0])
    needed = model.wanted - len(staying)
    if isinstance(model, DaemonSetModel):
        served = placement.nodes.mask(placement.node_of[pod] for pod in staying if pod in placement.node_of)
        return state.quotas.allowed(shape, int(np.count_nonzero(model.eligible & capacity.open & ~served))) < needed
    is_last_beside_old = case.trigger is Trigger.ROLLOUT and not unavailable and not model.keeps_old_pods
    if is_last_beside_old and (capacity.slots >= old_counts).all():
        # The last new pod must fit beside an old one, which takes just as much capacity.
        olds = {pod.shape for pod in old} | {model.admitted().shape()}
        needed += not capacity.skews and all(schedule_alike(other, shape, state) for other in olds)
    # Others' pods that are lost with their nodes free quota too.
    return (
        capacity.at_most()
        if case.closes is not None or placement.ignores
        else state.quotas.allowed(shape, capacity.at_most())
    ) < needed
