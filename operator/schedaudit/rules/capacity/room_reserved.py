from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import wants_most
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.top_consumers import request_of
from schedaudit.rules import phrases
from schedaudit.rules.capacity.common import CapacityRule
from schedaudit.scheduler.state.topology import Mask


def _own_pods_fill(nodes: Mask, diagnosis: Diagnosis) -> bool:
    """Return whether the next pod would fit on none of these nodes even if all other workloads left."""
    resource, amount = diagnosis.deciding_request
    left = diagnosis.nodes.allocatable(resource).copy()
    for pod in diagnosis.model.pods:
        if (node := diagnosis.placement.node_of.get(pod)) is not None:
            left[node] -= request_of(pod, resource)
    return bool((left[nodes] < amount).all())


class RoomReserved(CapacityRule):
    name = "room-reserved"
    title = "Other pods' requests have reserved the capacity"
    description = "Requests reserve the nodes' CPU, memory or another resource, whether or not the pods use it."
    impact = "A container with a limit and no request reserves its whole limit, so idle nodes can be full."
    example = "A test service sets only limits of 15Gi, and so reserves every node's memory."
    remediation = "Set requests that match actual usage, let a rollout stop a pod before it starts one, or add nodes."

    def explains(self, diagnosis: Diagnosis) -> bool:
        return True

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim, (resource, amount) = diagnosis.victim.ref, diagnosis.deciding_request
        need = f"{victim.name} requests {format_amount(resource, amount)} {resource}"
        if diagnosis.is_crowded_out:
            return f"{need}, which no node has left once the other pods of {diagnosis.shortage.case.place} have moved"
        lacking = diagnosis.lacking(resource)
        small = lacking & (diagnosis.nodes.allocatable(resource) < amount)
        nodes = phrases.some_nodes(diagnosis, lacking & ~small)
        nodes += f" ({small.sum()} more would be too small even if empty)" if small.any() else ""
        others = [culprit for culprit in culprits if culprit.label == resource and culprit.owner != victim]
        if culprits and culprits[0].owner == victim and wants_most(diagnosis):
            wanted, missing = diagnosis.model.wanted, diagnosis.shortage.missing
            return f"{need} for each of {wanted} pods, and only {wanted - missing} fit on {nodes}"
        if not others or culprits[0].owner == victim:
            left = "its own pods leave" if not others and _own_pods_fill(lacking, diagnosis) else "is left"
            return f"{need}, more than {left} on {nodes}: {phrases.why_one_more(diagnosis)}"
        who = diagnosis.audience.clause([culprit.owner for culprit in others], "reserves", "reserve")
        how = " through limits that became requests" if all(each.is_from_limit for each in others) else ""
        return f"{who} the {resource}{how}, and {need}, more than is left on {nodes}"
