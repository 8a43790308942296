"""This module groups the findings that share a cause, so that the cause is shown once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from schedaudit.api.findings import Finding

MIN_GROUP_SIZE = 3  # Fewer victims than this are each shown in full, with their own fixes.


def group_by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Return the groups in the order of their first findings."""
    causes = [_cause(finding) for finding in findings]
    sizes = Counter(causes)
    groups = defaultdict(list)
    for index, (cause, finding) in enumerate(zip(causes, findings, strict=True)):
        groups[cause if sizes[cause] >= MIN_GROUP_SIZE else index].append(finding)
    return list(groups.values())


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
