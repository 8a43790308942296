"""A rule keeps its detection, its wording and its reference page in one file."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import ClassVar, NamedTuple

from schedaudit.api.findings import StalledRollout, Verdict
from schedaudit.api.trigger import Trigger
from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes.candidate import Candidate, FixGenerator
from schedaudit.scheduler.filters.base import Cause
from schedaudit.snapshot.workload import Workload

BETWEEN_PODS = (Cause.PORT, Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY, Cause.SPREAD, Cause.AFFINITY)
_MOST_CANDIDATES = 30
"""One function may propose this many fixes. Some propose one for each entry of a list, however long it is."""


def is_now(diagnosis: Diagnosis) -> bool:
    """Return whether the shortage exists now. A summary must not state simulated events as facts."""
    return diagnosis.shortage.case.trigger is Trigger.NOW


class SharedCause(NamedTuple):
    key: tuple[object, ...]
    """The findings of one root cause have keys that print alike."""
    clause: str


class StaticFinding(NamedTuple):
    """A rule reports this finding by itself, without a pod that the scheduler or the API server refuses."""

    victim: Workload
    summary: str
    culprits: Sequence[Culprit] = ()
    """The worst culprit comes first, and only the first ten are shown."""
    more_culprits: int = 0
    """This counts the culprits that `culprits` leaves out."""
    missing: int = 0
    scheduler_message: str | None = None
    trigger: Trigger | None = None
    """With `now` the finding is Blocking, with another trigger Latent, and with none Potential."""
    is_certain: bool = False
    occasion: str = ""
    refused_evictions: int = 0
    stalled_rollout: StalledRollout | None = None
    cause: SharedCause | None = None
    """Without this, the first culprit describes the cause."""
    advice: Sequence[str] = ()
    candidates: Sequence[Candidate] = ()


def ranked_culprits(rule: "Rule", diagnosis: Diagnosis) -> list[Culprit]:
    """Return the rule's culprits, with the owner of the root cause first."""
    culprits, owner = rule.culprits(diagnosis), diagnosis.suspect and diagnosis.suspect.owner
    if owner is None or not culprits or culprits[0].owner == owner:
        return culprits
    return sorted(culprits, key=lambda culprit: culprit.owner != owner)


class Rule:
    """A rule explains shortages, reports static findings, or does both."""

    name: ClassVar[str]
    title: ClassVar[str]
    description: ClassVar[str]
    impact: ClassVar[str]
    example: ClassVar[str]
    remediation: ClassVar[str]

    causes: ClassVar[tuple[Cause, ...]] = ()
    """The rule explains these causes, and lists their culprits first."""
    fix_generators: ClassVar[tuple[FixGenerator, ...]] = ()
    """These functions propose the candidate fixes."""
    is_queueing: ClassVar[bool] = False
    """Set this if a Job that is short for this reason is only queuing."""
    is_conclusive: ClassVar[bool] = False
    """Set this if the symptom is the root cause, unless a node's state, a stale pod or admission is behind it."""
    static_verdict: ClassVar[Verdict] = Verdict.POTENTIAL
    """This is the verdict of its `static_findings`."""

    def explains(self, diagnosis: Diagnosis) -> bool:
        """Return whether the rule describes the symptom. It is asked only if no rule of higher precedence does."""
        return bool(diagnosis.led_by(*self.causes))

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        """Return whether a finding with the root cause `diagnosis.suspect` belongs under this rule."""
        suspect = diagnosis.suspect
        return bool(suspect and suspect.is_refusal_by(*self.causes) and self.explains(diagnosis))

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        return minimal_culprits(diagnosis, self.causes)

    def unlisted_culprits(self, diagnosis: Diagnosis) -> int:
        """Count the culprits that `culprits` leaves out to save work."""
        return 0

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        """Write one sentence. Name every other object and every pod selector through `diagnosis.audience`."""
        return self.title

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        """Describe the root cause for all its victims. Return None to have it described by the first culprit."""
        return None

    def advice(self, diagnosis: Diagnosis) -> Iterable[str]:
        return ()

    def candidates(self, diagnosis: Diagnosis) -> Iterable[Candidate]:
        """Propose fixes in any order. Only those that are safe and pass a simulation are offered."""
        return (
            candidate
            for generator in self.fix_generators
            for candidate in islice(generator(diagnosis), _MOST_CANDIDATES)
        )

    def stuck_findings(self, context: LintContext) -> Iterable[StaticFinding]:
        """Report pods that are stuck although nothing refuses them. The state is the one in which `now` ends."""
        return ()

    def static_findings(self, context: LintContext) -> Iterable[StaticFinding]:
        """Report what the snapshot shows as it is. This runs last, and also if there are no nodes."""
        return ()
