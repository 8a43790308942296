"""Groups the findings that have one cause, so that it is said once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from schedaudit.api.findings import Finding

MANY = 3  # Fewer victims than this are each shown in full, with their own fixes.


def group_by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Groups keep the order of their first findings."""
    by_cause = defaultdict(list)
    causes = [_cause(finding) for finding in findings]
    for cause, finding in zip(causes, findings, strict=True):
        by_cause[cause].append(finding)
    groups = []
    for cause, finding in zip(causes, findings, strict=True):
        if len(by_cause[cause]) < MANY:
            groups.append([finding])
        elif by_cause[cause][0] is finding:
            groups.append(by_cause[cause])
    return groups


def _cause(finding: Finding) -> Hashable:
    kind = (finding.rule, finding.verdict, finding.certain, tuple(finding.triggers), finding.change)
    others = [culprit for culprit in finding.culprits if culprit.ref != finding.victim.ref]
    if finding.waived or (finding.culprits and not others):
        return finding.id
    if not others:
        return kind, finding.scheduler_message or finding.refusal or finding.summary
    # Among very many culprits each victim lists a different ten, but the label is the same.
    if finding.more_culprits and all(culprit.label for culprit in others):
        return kind, frozenset(culprit.label for culprit in others)
    return kind, frozenset((culprit.ref, culprit.field) for culprit in others)
