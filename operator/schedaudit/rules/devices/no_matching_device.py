from collections.abc import Iterator

import numpy as np

from schedaudit.cluster.devices import ExactRequest
from schedaudit.diagnosis.culprits import culprits_of
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.rules.base import Rule
from schedaudit.scheduler.devices.allocator import tolerates
from schedaudit.scheduler.devices.availability import Availability
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.dynamic_resources import describe_claims
from schedaudit.text import listing


def _availability(diagnosis: Diagnosis) -> Availability:
    available: Availability = diagnosis.refusals(Cause.NO_DEVICE)[0].subject
    return available


def _shortfall(request: ExactRequest, available: Availability, diagnosis: Diagnosis) -> str:
    """Say at which step the usable nodes run out of devices for the request, or return "" if one has enough."""
    nodes = [node for node in diagnosis.placement.devices.pools if diagnosis.usable[node]]
    name = request.device_class_name
    if not any(available.suitable(ExactRequest(name), node) for node in nodes):
        return "no ResourceSlice offers such a device on a node that it can use"
    suitable = [available.suitable(request, node) for node in nodes]
    if not any(suitable):
        return f"none of them meets the selector {' && '.join(each.cel.expression for each in request.selectors)}"
    most = max(sum(tolerates(request, device) for device in devices) for devices in suitable)
    if most < max(map(len, suitable)) and most < request.count:
        return "the devices have taints that it does not tolerate"
    return f"no node that it can use has more than {most}" if most < request.count and not request.takes_all else ""


class NoMatchingDevice(Rule):
    name = "no-matching-device"
    title = "No node has the devices that a pod claims"
    description = "Even with every device free, no node that the pod can use could satisfy all its ResourceClaims."
    impact = "The scheduler says only that it cannot allocate all claims, as it does when the devices are in use."
    example = "A claim selects GPUs with 80Gi of memory, and the cluster's have 40Gi. Or the DRA driver is down."
    remediation = "Correct the claim's selectors or count, add nodes with such devices, or repair the DRA driver."
    causes = (Cause.NO_DEVICE,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.refuses_all(Cause.NO_DEVICE)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        refusal, nodes = diagnosis.refusals(Cause.NO_DEVICE)[0], np.flatnonzero(diagnosis.usable).tolist()
        found = culprits_of(
            diagnosis, ((each, nodes[0]) for each in diagnosis.feasibility.obstacles(refusal, nodes[0]))
        )
        detail = f"needs {describe_claims(refusal.subject.open_claims)}"
        return [found[0]._replace(detail=detail).ruling_out(diagnosis.usable, diagnosis.nodes)]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        available = _availability(diagnosis)
        requests = (request for claim in available.open_claims for request in claim.requests)
        by_request = ([_shortfall(each, available, diagnosis) for each in r.alternatives] for r in requests)
        why = next((reasons[0] for reasons in by_request if all(reasons)), "")
        constraints = listing(each.match_attribute for claim in available.open_claims for each in claim.constraints)
        why = why or "no node can supply them together" + (f" with equal {constraints}" if constraints else "")
        return f"{diagnosis.victim.ref.name} {culprits[0].detail}, but {why}"

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        if not diagnosis.placement.devices.pools:
            yield "No ResourceSlice offers any device. Check that the pods of the DRA driver run."
