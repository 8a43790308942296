from collections import Counter
from collections.abc import Iterator

from schedaudit.apiserver.denial import Denier
from schedaudit.apiserver.resource_quota import claim_usage
from schedaudit.cluster.quantity import format_milli_units
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import quotas, units
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, path_of
from schedaudit.rules.admission.common import RefusalRule, denial_of, refuses
from schedaudit.rules.base import SharedCause


class ClaimRefused(RefusalRule):
    name = "claim-refused"
    title = "A ResourceQuota or LimitRange refuses the pod's PersistentVolumeClaim"
    description = (
        "A claim that a StatefulSet or a manifest is about to create would exceed the namespace's storage quota, or is "
        "outside the sizes that a LimitRange allows."
    )
    impact = (
        "A StatefulSet creates no pod. Any other workload's pod stays Pending, waiting for a claim that does not exist."
    )
    example = "A namespace may request 20Gi, which two members of a database have used up when a third is added."
    remediation = "Raise the quota, delete the claims that are no longer used, or request another size."
    denier = Denier.CLAIM
    fix_generators = (units.correct_refusing_object,)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        detail = f"refuses the PersistentVolumeClaim {denial_of(diagnosis).subject.name}"
        return [culprit._replace(detail=detail) for culprit in super().culprits(diagnosis)]

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause:
        by = culprits[0].owner
        return SharedCause((self.name, by), f"the {by.kind} {by.name} refuses new PersistentVolumeClaims")

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        denial, by = denial_of(diagnosis), culprits[0].owner
        claim = f"the PersistentVolumeClaim {denial.subject.name}, which {diagnosis.victim.ref.name} needs"
        return f"the {by.kind} {by.name} {refuses(diagnosis)} {claim}: {denial.message.partition(': ')[2]}"

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        yield from super().candidates(diagnosis)
        denial, storage = denial_of(diagnosis), diagnosis.placement.storage
        assert denial.owner is not None
        if denial.owner.kind == "LimitRange":
            size = format_milli_units("storage", denial.subject.spec.size)
            yield Candidate(
                FixKind.CHANGE_ADMISSION,
                f"Let the LimitRange {denial.owner.name} allow claims of {size}",
                [Edit(denial.owner, (*path_of(denial.field), "storage"), size)],
                f"The change applies to every claim in {denial.owner.namespace}.",
            )
        for quota, used in diagnosis.state.quotas.of_claims(diagnosis.pod.namespace).items():
            totals = Counter(used)
            for use in storage.claims(diagnosis.pod) if quota.ref == denial.owner else ():
                if use.claim and not use.claim.is_live:
                    times = diagnosis.shortage.missing if use.name in diagnosis.shape.new_claims else 1
                    needs = claim_usage(use.claim.spec.size, storage.class_name(use.claim))
                    totals.update({name: times * amount for name, amount in needs.items()})
            yield quotas.raised_to(quota, totals, used)
