from collections.abc import Iterator

from schedaudit.cluster.meta import Ref
from schedaudit.diagnosis.culprits import culprits_of
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.rules.base import Rule, SharedCause
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.filters.dynamic_resources import UnusableClaim
from schedaudit.text import listing


def _refusal(diagnosis: Diagnosis) -> Refusal | None:
    rejection = diagnosis.feasibility.rejection
    return rejection if rejection and rejection.cause is Cause.DEVICE_CLAIM else None


class UnusableDeviceClaim(Rule):
    name = "unusable-device-claim"
    title = "A pod's ResourceClaim cannot be used"
    description = (
        "The ResourceClaim, the ResourceClaimTemplate or the DeviceClass that a pod needs does not exist, or the "
        "allocation ends in an error, as it does when a selector reads an attribute that a device lacks."
    )
    impact = "Running pods keep their devices. A pod whose claim is missing gets no event and no message at all."
    example = "A ResourceClaimTemplate is deleted while its Deployment runs, and the next pod stays Pending."
    remediation = "Create the missing object or correct its name. In a selector, test an attribute with `has()` first."
    causes = (Cause.DEVICE_CLAIM,)
    is_conclusive = True

    def explains(self, diagnosis: Diagnosis) -> bool:
        return _refusal(diagnosis) is not None

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        refusal = _refusal(diagnosis)
        assert refusal is not None
        return culprits_of(diagnosis, ((obstacle, 0) for obstacle in diagnosis.feasibility.obstacles(refusal, 0)))

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        return f"{diagnosis.victim.ref.name} {culprits[0].detail}"

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        missing = self._missing(diagnosis)
        return missing and SharedCause((self.name, missing), f"the {missing.kind} {missing.name} does not exist")

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        if missing := self._missing(diagnosis):
            others = diagnosis.state.snapshot.scope(missing.namespace).tables.get(missing.kind, {})
            existing = f", or use one that exists: {listing(sorted(others))}" if others else ""
            yield f"Create the {missing.kind} {missing.name}{existing}."

    def _missing(self, diagnosis: Diagnosis) -> Ref | None:
        refusal = _refusal(diagnosis)
        return refusal.subject.missing if refusal and isinstance(refusal.subject, UnusableClaim) else None
