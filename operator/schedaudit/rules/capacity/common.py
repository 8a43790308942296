"""The rules about full nodes share this base class."""

from typing import ClassVar

from schedaudit.diagnosis.culprits import minimal_culprits, top_consumers
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import requests_and_quotas, rollout_strategy
from schedaudit.fixes.candidate import FixGenerator
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


def scarcest(diagnosis: Diagnosis) -> tuple[str, int]:
    """Return the resource that most of the full nodes lack, and the pod's request for it."""
    refusal = max(
        diagnosis.refusals(Cause.RESOURCES), key=lambda refusal: int((refusal.nodes & diagnosis.full_nodes).sum())
    )
    resource, amount = refusal.subject
    return resource, amount


class CapacityRule(Rule):
    fix_generators: ClassVar[tuple[FixGenerator, ...]] = (
        requests_and_quotas.state_requests,
        requests_and_quotas.lower_request,
        rollout_strategy.run_fewer_pods,
    )
    is_queueing = True

    def unlisted_culprits(self, diagnosis: Diagnosis) -> int:
        return max((total - len(listed) for _, listed, total in diagnosis.top_consumers), default=0)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        return minimal_culprits(diagnosis, own=top_consumers(diagnosis))
