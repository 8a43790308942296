"""This module compares findings, to see what a change adds, worsens and resolves."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from schedaudit.api.findings import PROOF_CUT, Finding, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending


class Comparison(NamedTuple):
    harmed: list[Finding]
    """These were added or worsened, as the `change` of each says."""
    resolved: list[Finding]


def compare(before: Iterable[Finding], after: Iterable[Finding], unjudged: Collection[Ref] = ()) -> Comparison:
    """The findings of workloads that are `unjudged` afterwards do not count as resolved."""
    before = list(before)
    known = {finding.id for finding in before}
    # The scheduler has not seen the change, so a pod that it refuses, and that now fits, is not unexplained.
    after = [finding for finding in after if finding.rule != UnexplainedPending.name or finding.id in known]
    old, new = by_victim(before), by_victim(after)
    changes = ((finding, _change(finding, old.get(finding.victim.ref, []))) for finding in after)
    return Comparison(
        [finding.model_copy(update={"change": change}) for finding, change in changes if change],
        [f for f in before if f.victim.ref not in unjudged and not _counterparts(f, new.get(f.victim.ref, []))],
    )


def by_victim(findings: list[Finding]) -> dict[Ref, list[Finding]]:
    grouped: dict[Ref, list[Finding]] = {}
    for finding in findings:
        grouped.setdefault(finding.victim.ref, []).append(finding)
    return grouped


def _counterparts(finding: Finding, others: list[Finding]) -> list[Finding]:
    """Find the victim's findings on the other side that stand for this one, under whatever rule."""
    if finding.verdict is Verdict.POTENTIAL:
        # Most static checks skip a victim that is short now.
        return [other for other in others if other.id == finding.id] or [
            other for other in others if other.verdict is Verdict.BLOCKING
        ]
    return [
        other
        for other in others
        if other.verdict is not Verdict.POTENTIAL
        and other.is_about_drain == finding.is_about_drain
        # Its other triggers are not simulated either, so a Blocking finding stands for any Latent one.
        and (other.id == finding.id or other.verdict != finding.verdict or set(other.triggers) & set(finding.triggers))
    ]


def _change(finding: Finding, earlier: list[Finding]) -> Literal["added", "worsened"] | None:
    olds = _counterparts(finding, earlier)
    if not olds:
        return "added"
    worst = max(old.verdict.severity for old in olds)
    if finding.verdict.severity != worst:
        return "worsened" if finding.verdict.severity > worst else None
    if finding.verdict is Verdict.POTENTIAL:
        return "worsened" if _culprit_count(finding) > max(map(_culprit_count, olds)) else None
    sure = [old for old in olds if old.certain or PROOF_CUT in old.assumptions] if finding.certain else olds
    known = {trigger for old in sure for trigger in old.triggers}
    is_worse = not known.issuperset(finding.triggers) or finding.missing_pods > max(old.missing_pods for old in olds)
    # An uncertain finding lists every possible trigger, and a certain one only the certain.
    return "worsened" if is_worse and (finding.certain or not any(old.certain for old in olds)) else None


def _culprit_count(finding: Finding) -> int:
    return len(finding.culprits) + finding.more_culprits
