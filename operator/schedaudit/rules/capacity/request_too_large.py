from collections.abc import Sequence

from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import Blame, largest_request, minimal_blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import requests_and_quotas
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


def _oversized(diagnosis: Diagnosis) -> list[tuple[str, int, int]]:
    """Each resource that some usable node has too little of even when empty: the request, and the most on offer."""
    found, nodes = [], diagnosis.usable if diagnosis.usable.any() else diagnosis.targeted
    for refusal in diagnosis.refusals(Cause.RESOURCES):
        resource, amount = refusal.subject
        offered = diagnosis.nodes.allocatable(resource)[nodes]
        if (offered < amount).any():
            found.append((resource, amount, int(offered.max())))
    return sorted(found, key=lambda entry: entry[2] / entry[1])


class RequestTooLarge(Rule):
    name = "request-too-large"
    title = "No node could hold it, even when empty"
    finds = (
        "A request above the allocatable amount of every node that the pod may use, or for a resource that none has."
    )
    hurts = "Waiting, preempting and adding more of the same nodes all change nothing."
    example = "A container requests cpu: 500, where 500m was meant."
    way_out = "Correct the amount, or add a larger kind of node."

    fix_generators = (requests_and_quotas.correct_unit, requests_and_quotas.lower_request)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.is_shut_out

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        resource, amount, _ = _oversized(diagnosis)[0]
        field, from_limit = largest_request(diagnosis.pod, resource, diagnosis.state)
        detail = f"requests {format_amount(resource, amount)} {resource}" + (" through its limit" if from_limit else "")
        own = Blame(
            diagnosis.victim.ref, field, int((diagnosis.targeted & diagnosis.too_small).sum()), resource, detail
        )
        return [own, *minimal_blame(diagnosis)]

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        resource, amount, most = _oversized(diagnosis)[0]
        if most >= amount:
            offer = "each node that has so much is too small in another resource"
        elif most:
            offer = f"the largest node that it may use has {format_amount(resource, most)}"
        else:
            offer = "no node that it may use has any"
        return f"{diagnosis.victim.ref.name} {culprits[0].detail}, and {offer}"
