from collections.abc import Iterator

from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.root_cause.suspect import StalePods
from schedaudit.fixes import stuck_pods
from schedaudit.fixes.candidate import Candidate
from schedaudit.rules.base import Rule


def _stale(diagnosis: Diagnosis) -> list[Pod]:
    subject = diagnosis.suspect and diagnosis.suspect.subject
    return subject.pods if isinstance(subject, StalePods) else []


class StalePod(Rule):
    name = "stale-pod"
    title = "A Pending pod is older than the change that would let it fit"
    description = (
        "The template, or a LimitRange, RuntimeClass or VerticalPodAutoscaler that sizes its pods, has been corrected. "
        "A Pending pod still has the old spec, and its controller does not replace it."
    )
    impact = "The correction seems to have no effect. A StatefulSet waits for the Pending pod before it updates any."
    example = "A StatefulSet's selector had a typo. The template is mended, and db-0 stays Pending."
    remediation = "Delete the Pending pod."

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        return bool(_stale(diagnosis))

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        detail = "is Pending with an outdated spec"
        return minimal_culprits(diagnosis, own=[Culprit(pod.ref, "spec", 0, "", detail) for pod in _stale(diagnosis)])

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        pods = diagnosis.audience.clause([pod.ref for pod in _stale(diagnosis)], "is", "are")
        name = diagnosis.victim.ref.name
        return f"{pods} Pending with an outdated spec, which {name} does not replace by itself: a new pod would fit"

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        yield stuck_pods.delete(_stale(diagnosis))
