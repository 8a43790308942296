"""What the rules about full nodes have in common."""

from schedaudit.diagnosis.culprits import Blame, minimal_blame, top_consumers
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


def scarcest(diagnosis: Diagnosis) -> tuple[str, int]:
    """The resource that most of the full nodes lack, and the pod's request."""
    refusal = max(
        diagnosis.refusals(Cause.RESOURCES), key=lambda refusal: int((refusal.nodes & diagnosis.only_full).sum())
    )
    resource, amount = refusal.subject
    return resource, amount


class CapacityRule(Rule):
    is_queueing = True

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        users = top_consumers(diagnosis)
        named = {blame.owner for blame in users}
        return users + [blame for blame in minimal_blame(diagnosis) if blame.owner not in named]
