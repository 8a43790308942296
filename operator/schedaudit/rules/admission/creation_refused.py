from collections.abc import Iterable, Iterator

from schedaudit.apiserver.denial import Denier
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import units
from schedaudit.fixes.candidate import Candidate
from schedaudit.rules.admission.common import RefusalRule, denial_of, is_refused_by
from schedaudit.simulation.core.reported_failures import REFUSED_CHILD


class CreationRefused(RefusalRule):
    name = "creation-refused"
    title = "The API server refuses the next pod"
    description = (
        "The pod is not valid, names a missing PriorityClass or RuntimeClass, or contradicts one. The rule also covers "
        "any refusal that the cluster reports and no other rule explains, such as one by a policy engine."
    )
    impact = (
        "The workload is accepted but its pods are not. The reason appears only in an event or a ReplicaSet's status."
    )
    example = "A chart names the PriorityClass high, which this cluster does not have."
    remediation = "Correct what the quoted refusal names."
    denier = Denier.OTHER
    fix_generators = (units.correct_request,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.shortage.denial is not None

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        if REFUSED_CHILD.search(denial_of(diagnosis).message) and (controller := diagnosis.victim.controller):
            yield (
                f"What is refused is the {controller.child_kind} that would create the pods. No fix is offered, "
                f"because only the quoted refusal shows this. Correct what it names."
            )

    def candidates(self, diagnosis: Diagnosis) -> Iterable[Candidate]:
        return super().candidates(diagnosis) if is_refused_by(diagnosis, self.denier) else ()
