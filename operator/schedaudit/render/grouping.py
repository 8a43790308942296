"""This module groups the findings that share a root cause, so that every format shows the cause once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from schedaudit.api.findings import Culprit, Finding, Fix, Verdict
from schedaudit.render.phrases import Note, name_of, rejections_and_advice
from schedaudit.text import count, listing

_NAMES_SHOWN = 4


class FirstFix(NamedTuple):
    """These findings have the same first fix. `fix` is None for those that have no fix."""

    fix: Fix | None
    findings: list[Finding]


@dataclass(frozen=True)
class CauseGroup:
    findings: list[Finding]
    """The worst finding comes first."""

    @property
    def worst(self) -> Finding:
        return self.findings[0]

    @property
    def is_shared(self) -> bool:
        return len(self.findings) > 1

    @property
    def victim_counts(self) -> str:
        """This counts each victim under its worst verdict, as in "3 victims: 2 Blocking, 1 Latent"."""
        verdicts = Counter({finding.victim.ref: finding.verdict for finding in reversed(self.findings)}.values())
        parts = (f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict])
        return f"{count(verdicts.total(), 'victim')}: {', '.join(parts)}"

    @property
    def culprits(self) -> list[Culprit]:
        """These are the root cause and the worst finding's culprits that every other finding names too."""
        named = [{(culprit.ref, culprit.field) for culprit in finding.culprits} for finding in self.findings]
        common = set.intersection(*named)
        return [
            culprit
            for culprit in self.worst.culprits
            if _obstacle(culprit) == _obstacle(self.worst.culprits[0]) or (culprit.ref, culprit.field) in common
        ]

    @property
    def more_culprits(self) -> int:
        """The unlisted culprits are counted only if no listed one was left out, since they may be the victim's own."""
        return self.worst.more_culprits if self.culprits == self.worst.culprits else 0

    @property
    def first_fixes(self) -> list[FirstFix]:
        """Each distinct first fix occurs once. Last resorts come after the others, and a missing fix comes last."""
        distinct: dict[str, FirstFix] = {}
        for finding in self.findings:
            fix = next(iter(finding.fixes), None)
            distinct.setdefault(fix.model_dump_json() if fix else "", FirstFix(fix, [])).findings.append(finding)
        return sorted(distinct.values(), key=lambda each: (not each.fix, bool(each.fix and each.fix.last_resort)))

    @property
    def notes(self) -> list[Note]:
        """These are the worst finding's rejected fixes and advice, labelled with the victims to which they apply."""
        found = [(finding, rejections_and_advice(finding)) for finding in self.findings]
        return [
            Note(note.label + self.for_victims([finding for finding, notes in found if note in notes]), note.message)
            for note in rejections_and_advice(self.worst)
        ]

    def for_victims(self, findings: Sequence[Finding]) -> str:
        """Return a phrase such as " for Deployment shop/web", or "" if these are all the group's findings."""
        if len(findings) == len(self.findings):
            return ""
        return f" for {listing((name_of(finding.victim) for finding in findings), _NAMES_SHOWN)}"


def group_by_cause(findings: Sequence[Finding]) -> list[CauseGroup]:
    """Return the groups with the worst verdict first and, among those, the one with most such findings."""
    groups = defaultdict(list)
    for index, finding in enumerate(sorted(findings, key=lambda finding: finding.rank)):
        # Each waiver has a reason of its own, and a mere risk must not be counted among an outage's victims.
        is_alone = finding.waived or not finding.cause_id
        groups[index if is_alone else (finding.cause_id, finding.verdict is Verdict.POTENTIAL)].append(finding)
    return sorted(map(CauseGroup, groups.values()), key=_urgency)


def _urgency(group: CauseGroup) -> tuple[bool, int, int]:
    worst = group.worst
    as_bad = sum(finding.verdict is worst.verdict for finding in group.findings)
    return worst.waived is not None, -worst.verdict.severity, -as_bad


def _obstacle(culprit: Culprit) -> tuple[str, str, str]:
    return culprit.kind, culprit.field, culprit.label
