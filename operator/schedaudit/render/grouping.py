"""This module groups the findings that share a root cause, so that every format shows the cause once."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from schedaudit.api.findings import Culprit, Finding, Fix, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.render.phrases import Note, name_of
from schedaudit.text import count, listing

_NAMES_SHOWN = 4
_NOTES_SHOWN = 4
_SENTENCE_END = re.compile(r"(?<=\.) ")
_MANY_VICTIMS = 10
"""Beyond this many, one fix for most of them comes before gentler fixes that each victim would need for itself."""


class FirstFix(NamedTuple):
    """These findings have the same first fix. `fix` is None for those that have no fix."""

    fix: Fix | None
    findings: list[Finding]

    @property
    def further_notes(self) -> list[Note]:
        """These are the trade-offs and manual steps that `fix`, which is the first finding's, does not mention."""
        victims = defaultdict(list)
        for finding in self.findings if self.fix else ():
            for note in _victims_notes(finding.fixes[0], self.findings[0].fixes[0]):
                victims[note].append(finding)
        notes = [
            Note(note.label + _for_victims(findings), note.message)
            for note, findings in victims.items()
            if findings[0] is not self.findings[0]
        ]
        if rest := notes[_NOTES_SHOWN:]:
            notes[_NOTES_SHOWN:] = [Note("Also", f"single victims have {count(len(rest), 'more note')} on this fix")]
        return notes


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

    @cached_property
    def culprits(self) -> list[Culprit]:
        """These make up the root cause for any victim, or else stand in the way of all. Node counts are per victim."""
        named = [{(culprit.ref, culprit.field) for culprit in finding.culprits} for finding in self.findings]
        common = set.intersection(*named)
        causes = (culprit for finding in self.findings for culprit in _root_cause(finding))
        shared = (culprit for culprit in self.worst.culprits if (culprit.ref, culprit.field) in common)
        distinct: dict[Ref, Culprit] = {}
        for culprit in (*causes, *shared):
            distinct.setdefault(culprit.ref, culprit)
        return [culprit.model_copy(update={"nodes": 0, "node_names": []}) for culprit in distinct.values()]

    @property
    def more_culprits(self) -> int:
        """At least this many culprits are not listed."""
        most = max(len(_root_cause(finding)) + finding.more_culprits for finding in self.findings)
        return max(0, most - len(self.culprits))

    @property
    def first_fixes(self) -> list[FirstFix]:
        """Each distinct first fix occurs once, starting with those for the worst verdict. A missing fix comes last."""
        distinct: dict[Hashable, FirstFix] = {}
        for finding in self.findings:
            fix = next(iter(finding.fixes), None)
            distinct.setdefault(_change(fix) if fix else None, FirstFix(fix, [])).findings.append(finding)

        def order(each: FirstFix) -> tuple[bool, int, bool, bool, int]:
            helps_most = len(each.findings) > max(_MANY_VICTIMS, len(self.findings) / 2)
            is_last_resort = bool(each.fix and each.fix.last_resort)
            return not each.fix, -each.findings[0].verdict.severity, not helps_most, is_last_resort, -len(each.findings)

        return sorted(distinct.values(), key=order)

    def notes(self, notes_of: Callable[[Finding], list[Note]]) -> list[Note]:
        """Return the worst finding's notes, each labelled with the victims to which it applies."""
        found = [(finding, notes_of(finding)) for finding in self.findings]
        return [
            Note(note.label + self.for_victims([finding for finding, notes in found if note in notes]), note.message)
            for note in notes_of(self.worst)
        ]

    def for_victims(self, findings: Sequence[Finding]) -> str:
        """Return a phrase such as " for Deployment shop/web", or "" if these are all the group's findings."""
        return _for_victims(findings) if len(findings) < len(self.findings) else ""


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


def _root_cause(finding: Finding) -> list[Culprit]:
    """Return the first culprit and those that obstruct in the same way, such as the other nodes of its zone."""
    root = finding.culprits[:1]
    return root + [
        culprit
        for culprit in finding.culprits[1:]
        if (culprit.kind, culprit.detail) == (root[0].kind, root[0].detail) and culprit.ref != finding.victim.ref
    ]


def _change(fix: Fix) -> Hashable:
    """Identify a fix by what it changes, since each victim's finding may word it differently."""
    patches = frozenset(patch.model_dump_json() for patch in fix.patches)
    return (patches, tuple(fix.commands)) if patches or fix.commands else fix.summary


def _victims_notes(fix: Fix, shown: Fix) -> list[Note]:
    steps, said = [Note("Manual step", step) for step in fix.manual_steps], _SENTENCE_END.split(shown.gives_up)
    unsaid = " ".join(sentence for sentence in _SENTENCE_END.split(fix.gives_up) if sentence not in said)
    return [Note("Trade-off", unsaid), *steps] if unsaid else steps


def _for_victims(findings: Sequence[Finding]) -> str:
    return f" for {listing((name_of(finding.victim) for finding in findings), _NAMES_SHOWN)}"
