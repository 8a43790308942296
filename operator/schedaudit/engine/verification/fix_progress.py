"""This module records which candidates of one finding have been tried, and with what result."""

from schedaudit.api.findings import Finding, Fix, RejectedFix
from schedaudit.fixes.candidate import Candidate, FixKind

MOST_REJECTED = 3
_MANY_PODS = 100


def key_of(candidate: Candidate) -> str:
    """Candidates with equal keys make the same changes."""
    effects = candidate.effects and (candidate.summary, hash(tuple(each.ref for each in candidate.effects)))
    return repr((sorted(candidate.edits, key=lambda edit: edit.ref), effects))


class FixProgress:
    def __init__(self, finding: Finding, candidates: list[Candidate]) -> None:
        self.finding = finding
        self.candidates: dict[str, Candidate] = {}
        """They are in the order of trial, in which the best comes first unless it is costly."""
        changing = (each for each in candidates if each.edits or each.effects)
        for each in sorted(changing, key=lambda each: (self.is_costly(each), each.rank)):
            self.candidates.setdefault(key_of(each), each)
        self.untried = dict(self.candidates)
        self.passed: dict[FixKind, tuple[Candidate, Fix]] = {}
        self.failed: dict[FixKind, RejectedFix] = {}

    def is_costly(self, candidate: Candidate) -> bool:
        """Replacing all pods of a workload that lacks hundreds could use up the budget before any fix is found."""
        return candidate.kind is FixKind.LOWER_REQUEST and self.finding.missing_pods > _MANY_PODS

    def prefer(self, key: str) -> None:
        """Give up the other candidates of this one's kind, so that all the victims of a cause get the same fix."""
        if chosen := self.candidates.get(key):
            self.untried = {k: each for k, each in self.untried.items() if k == key or each.kind is not chosen.kind}

    def adopt_fixes_of_culprit(self, other: "FixProgress") -> None:
        """If the culprit is short itself, as after a mistyped replica count, its own fix may help its victims too."""
        culprit, victim = other.finding.victim, self.finding.victim
        is_blamed = bool(self.finding.culprits) and self.finding.culprits[0].ref == culprit.ref
        for each, _ in other.passed.values() if culprit.ref != victim.ref else ():
            if is_blamed or each.kind is FixKind.FEWER_REPLICAS:  # It may also have used up a quota that is blamed.
                adopted = each._replace(is_local=each.is_local and culprit.namespace == victim.namespace)
                key = key_of(each)
                if self.candidates.setdefault(key, adopted) is adopted or key in self.untried:
                    self.untried = {key: self.candidates[key]} | self.untried

    @property
    def is_cut(self) -> bool:
        return bool(self.untried) and not self.passed

    @property
    def fixes(self) -> list[Fix]:
        return [fix for _, fix in sorted(self.passed.values(), key=lambda pair: pair[0].rank)]

    @property
    def rejected(self) -> list[RejectedFix]:
        return [each for kind, each in self.failed.items() if not kind.is_last_resort][:MOST_REJECTED]
