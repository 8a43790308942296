"""What a rule is: its detection, its wording and its page in the reference, all in one file."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from schedaudit.api.findings import Verdict
from schedaudit.api.trigger import Trigger
from schedaudit.diagnosis.culprits import Blame, minimal_blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.lint_context import LintContext, StaticFinding
from schedaudit.fixes.candidate import Candidate, FixGenerator
from schedaudit.scheduler.filters.base import Cause

BETWEEN_PODS = (Cause.PORT, Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY, Cause.SPREAD, Cause.AFFINITY)


def is_now(diagnosis: Diagnosis) -> bool:
    """Otherwise the shortage is only rehearsed, and a summary must not tell its events as facts."""
    return diagnosis.shortage.case.trigger is Trigger.NOW


class Rule:
    """A rule explains shortages, finds hazards, or does both."""

    name: ClassVar[str]
    title: ClassVar[str]
    finds: ClassVar[str]
    hurts: ClassVar[str]
    example: ClassVar[str]
    way_out: ClassVar[str]

    causes: ClassVar[tuple[Cause, ...]] = ()
    """The causes that it is about, whose culprits it lists first."""
    fix_generators: ClassVar[tuple[FixGenerator, ...]] = ()
    """The sources of its candidates for fixes."""
    is_queueing: ClassVar[bool] = False
    """Whether a Job that is short for this reason merely waits its turn."""
    hazard_verdict: ClassVar[Verdict] = Verdict.POTENTIAL

    def explains(self, diagnosis: Diagnosis) -> bool:
        """Asked only if no rule of higher precedence does."""
        return bool(diagnosis.led_by(*self.causes))

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        return minimal_blame(diagnosis, self.causes)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        return self.title

    def advice(self, diagnosis: Diagnosis) -> Iterable[str]:
        return ()

    def candidates(self, diagnosis: Diagnosis) -> Iterable[Candidate]:
        """In any order. Only those that are safe and pass a rehearsal are offered."""
        return (candidate for generator in self.fix_generators for candidate in generator(diagnosis))

    def static_findings(self, context: LintContext) -> Iterable[StaticFinding]:
        return ()
