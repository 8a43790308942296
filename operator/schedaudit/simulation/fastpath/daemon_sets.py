"""A DaemonSet needs one place on each of its nodes, so it has a capacity bound of its own."""

from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.node_ports import port_holders
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.fastpath.headroom import Headroom


def daemon_pods_fit(model: DaemonSetModel, headroom: Headroom, keep_own: bool) -> bool:
    """Return True if every node surely takes a new pod, beside the old one (`keep_own`) or in its place."""
    capacity = headroom.capacities[0]
    shape = capacity.pod.shape
    if not (headroom.is_admitted and headroom.quota_admits_replacing(1) and capacity.has_independent_slots):
        return False
    if headroom.is_contested:  # A Pending pod may take the place, and must then be preempted.
        outranks = all(other.priority < shape.priority for other in model.state.queue.unschedulable)
        if (
            not outranks
            or shape.spec.preemption_policy == "Never"
            or not headroom.competitors.are_the_only_pods_preempted_by(shape)
        ):
            return False
    if not (model.eligible & ~capacity.feasibility.feasible).any():
        return True
    if not keep_own and not (model.eligible & _may_refuse_in_place(headroom)).any():
        return True
    return not model.refusing_nodes(keep_own).any()


def _may_refuse_in_place(headroom: Headroom) -> Mask:
    """Find the nodes that refuse a new pod for more than the resources and the ports that an old one holds."""
    placement = headroom.state.placement
    if placement.nominees or not headroom.is_alike:
        return placement.nodes.everywhere
    own, refusing = headroom.own_counts, placement.nodes.nowhere
    for refusal in headroom.capacities[0].feasibility.refusals:
        persists = placement.nodes.everywhere
        if refusal.cause is Cause.RESOURCES:
            persists = (own == 0) | (placement.free[refusal.subject[0]] < 0)
        elif refusal.cause is Cause.PORT:
            persists = port_holders(refusal.subject, placement).by_domain(placement.nodes.each_alone)[:-1] > own
        refusing = refusing | (refusal.nodes & persists)
    return refusing
