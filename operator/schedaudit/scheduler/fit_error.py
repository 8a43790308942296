"""This module builds kube-scheduler's message for a pod that fits no node, word for word."""

from collections import Counter

from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause, Stage
from schedaudit.scheduler.preemption import Preemption

GATED = "Scheduling is blocked due to non-empty scheduling gates"


def _listing(nodes: int, reasons: Counter[str]) -> str:
    entries = ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items()))
    return f"0/{nodes} nodes are available:" + (f" {entries}." if entries else "")


def filter_message(feasibility: Feasibility) -> str:
    """Return the part of the message that comes before the result of preemption."""
    placement, nodes = feasibility.placement, feasibility.placement.node_count
    if not nodes:
        return "no nodes available to schedule pods"
    if rejection := feasibility.rejection:
        return rejection.reason if rejection.is_error else f"0/{nodes} nodes are available: {rejection.reason}."
    reasons = feasibility.reasons()
    if not placement.supports(Feature.PRE_FILTER_NODES_IN_MESSAGE):
        for refusal in feasibility.refusals:
            if refusal.stage is Stage.NARROW:
                del reasons[refusal.reason]
    return _listing(nodes, reasons)


def whole_message(feasibility: Feasibility, preemption: Preemption | None) -> str:
    """Return the whole message. `preemption` is None if the profile disables it."""
    message, placement = filter_message(feasibility), feasibility.placement
    is_error = feasibility.rejection is not None and feasibility.rejection.is_error
    if (preemption and preemption.candidates) or not placement.nodes.size or is_error:
        return message
    tails = []
    if feasibility.profile.frees_resource_claims and placement.supports(Feature.DYNAMIC_RESOURCES_IN_MESSAGE):
        rejection = feasibility.rejection
        if rejection and rejection.cause is not Cause.DEVICE_CLAIM:
            return f"{message} not found"  # DynamicResources misses the state that its PreFilter never wrote.
        has_claims = any(refusal.cause is Cause.DEVICE for refusal in feasibility.refusals)
        tails.append("still not schedulable" if has_claims else "no new claims to deallocate")
    if preemption:
        tails.append(f"preemption: {preemption.ineligible or _listing(placement.nodes.size, preemption.failures)}")
    return f"{message} {', '.join(tails)}".rstrip()
