from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import minimal_culprits, own_request
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import requests, units
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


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

    is_conclusive = True
    fix_generators = (units.correct_request, requests.lower_request)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.fits_no_empty_node

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        suspect = diagnosis.suspect
        is_own_request = suspect and suspect.is_refusal_by(Cause.RESOURCES)
        return bool(is_own_request and diagnosis.fits_no_empty_node and _oversized(diagnosis))

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        resource, amount, _ = _oversized(diagnosis)[0]
        own = own_request(diagnosis, resource, amount, diagnosis.lacking(resource) & diagnosis.too_small)
        return minimal_culprits(
            diagnosis, own=[own if own.nodes else own.ruling_out(diagnosis.targeted, diagnosis.nodes)]
        )

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        resource, amount, most = _oversized(diagnosis)[0]
        if most >= amount:
            offer = "every node that has enough of it is too small in another resource"
        elif most:
            offer = f"the largest node that it may use has {format_amount(resource, most)}"
        else:
            offer = "no node that it may use has any"
        return f"{diagnosis.victim.ref.name} {culprits[0].detail}, and {offer}"
