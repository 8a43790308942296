"""A finding group holds a finding while an audit works on it."""

from dataclasses import dataclass, field

from schedaudit.api.findings import FURTHER_PROOF_CUT, PROOF_CUT, Finding
from schedaudit.api.trigger import Trigger
from schedaudit.fixes.candidate import Candidate
from schedaudit.simulation.proof.certainty import Certainty
from schedaudit.simulation.shortage import Shortage
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing


@dataclass
class FindingGroup:
    """A group holds a finding and the shortages behind it. A static finding has none."""

    victim: Workload
    finding: Finding
    occurrences: list[tuple[Shortage, Finding]] = field(default_factory=list)
    symptoms: set[str] = field(default_factory=set)
    """These rules describe the symptoms of its occurrences."""
    doubted: set[Shortage] = field(default_factory=set)
    """Something that the snapshot cannot show might end these shortages, so they are not certain."""
    candidates: list[Candidate] | None = None
    """These are the candidate fixes, or None if none were collected."""

    def proved(self, certainty: Certainty) -> dict[Trigger, Finding]:
        """Return the first certain occurrence of each trigger."""
        certain: dict[Trigger, Finding] = {}
        for shortage, finding in self.occurrences:
            trigger, is_guess = shortage.case.trigger, shortage.denial and shortage.denial.is_guess
            if (
                trigger not in certain
                and not is_guess
                and shortage not in self.doubted
                and certainty.holds(self.victim, shortage.case, shortage.involved)
            ):
                certain[trigger] = finding
        return certain

    def worst_case(self) -> Finding:
        """Return the finding with every possible trigger and the most missing pods."""
        worst = _representative(self._first_occurrences(), is_certain=False)
        worst.missing_pods = max(shortage.missing for shortage, _ in self.occurrences)
        return worst

    def conclude(self, certainty: Certainty | None, is_verdict_only: bool) -> None:
        """Report the first certain occurrence, or else the first. Without `certainty`, none is certain."""
        certain = self.proved(certainty) if certainty else {}
        shown = certain or self._first_occurrences()
        self.finding = self.worst_case() if is_verdict_only else _representative(shown, bool(certain))
        unproved = [each.value for each in Trigger if each in self._first_occurrences() and each not in certain]
        if certainty and unproved and self.victim.ref in certainty.cut:
            note = FURTHER_PROOF_CUT.format(listing(unproved)) if certain else PROOF_CUT
            self.finding.assumptions = [*self.finding.assumptions, note]
        self.finding.symptom_rules = sorted(self.symptoms - {self.finding.rule})

    def _first_occurrences(self) -> dict[Trigger, Finding]:
        return {shortage.case.trigger: finding for shortage, finding in reversed(self.occurrences)}


def _representative(seen: dict[Trigger, Finding], is_certain: bool) -> Finding:
    triggers = [trigger for trigger in Trigger if trigger in seen]
    return seen[triggers[0]].model_copy(update={"certain": is_certain, "triggers": triggers})
