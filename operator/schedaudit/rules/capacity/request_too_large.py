from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import largest_request, minimal_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import requests_and_quotas
from schedaudit.rules.base import Rule


def _oversized(diagnosis: Diagnosis) -> list[tuple[str, int, int]]:
    """List the resources that a usable node lacks even when empty, with the request and the largest allocatable."""
    found, nodes = [], diagnosis.usable if diagnosis.usable.any() else diagnosis.targeted
    for resource, amount in diagnosis.unmet_requests:
        offered = diagnosis.nodes.allocatable(resource)[nodes]
        if (offered < amount).any():
            found.append((resource, amount, int(offered.max())))
    return sorted(found, key=lambda entry: entry[2] / entry[1])


class RequestTooLarge(Rule):
    name = "request-too-large"
    title = "The pod is too large even for an empty node"
    description = (
        "A request exceeds the allocatable amount of every node that the pod may use, or no node has the resource."
    )
    impact = "Waiting, preemption and more nodes of the same size do not help."
    example = "A container requests cpu: 500, where 500m was meant."
    remediation = "Correct the amount, or add larger nodes."

    fix_generators = (requests_and_quotas.correct_unit, requests_and_quotas.lower_request)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.fits_no_empty_node

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        resource, amount, _ = _oversized(diagnosis)[0]
        field, from_limit = largest_request(diagnosis.pod, resource, diagnosis.state)
        detail = f"requests {format_amount(resource, amount)} {resource}" + (" through its limit" if from_limit else "")
        nodes = int((diagnosis.targeted & diagnosis.too_small).sum())
        return [Culprit(diagnosis.victim.ref, field, nodes, resource, detail), *minimal_culprits(diagnosis)]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        resource, amount, most = _oversized(diagnosis)[0]
        if most >= amount:
            offer = "every node that has enough of it is too small in another resource"
        elif most:
            offer = f"the largest node that it may use has {format_amount(resource, most)}"
        else:
            offer = "no node that it may use has any"
        return f"{diagnosis.victim.ref.name} {culprits[0].detail}, and {offer}"
