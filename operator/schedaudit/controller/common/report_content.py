"""This module orders and trims findings, and drafts an AuditReport that fits its size limit."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import HIDDEN, Finding
from schedaudit.api.report import Headline, ReportStatus
from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.names import short_hash
from schedaudit.controller.common.wording import clip, impact
from schedaudit.text import printable_json


class ReportDraft(NamedTuple):
    """A draft holds a report's content in the encoding in which it is compared and written."""

    content: bytes
    verdict: str
    finding_ids: frozenset[str]
    """These include the symptom ids, under which a stored report may list the same shortages."""
    fingerprint: str
    """This hash covers what a reader acts on, but not the evidence, which changes as pods come and go."""
    cut: bool
    victim: Ref


def sorted_json(status: object) -> bytes:
    return msgspec.json.encode(status, order="sorted")


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort the findings for reports, alerts and admission warnings. Equally bad findings keep their order."""
    return sorted(findings, key=lambda finding: finding.rank)


def draft(
    policy: str, findings: Sequence[Finding], max_bytes: int, skipped: str | None = None, omitted: Sequence[str] = ()
) -> ReportDraft:
    findings = worst_first(findings)
    status = ReportStatus(
        policy=policy,
        victim=findings[0].victim,
        headline=_headline(findings[0]),
        findings=findings,
        omitted=list(omitted),
        skipped=skipped and clip(skipped, 300),
    )
    cuts = _cuts(findings)
    while len(encoded := sorted_json(printable_json(status.to_wire()))) > max_bytes and (cut := next(cuts, None)):
        what, kept = cut
        if kept != status.findings:
            status.findings, status.omitted = kept, list(dict.fromkeys([*status.omitted, what]))
    fingerprint = short_hash([_essentials(finding) for finding in findings], skipped, max_bytes)
    ids = frozenset(each for finding in findings for each in (finding.id, *finding.symptom_ids))
    return ReportDraft(encoded, findings[0].verdict.value, ids, fingerprint, bool(status.omitted), status.victim.ref)


def _essentials(f: Finding) -> object:
    culprits = sorted(culprit.ref for culprit in f.culprits)
    extent = f.verdict, f.certain, f.triggers, f.missing_pods, f.refused_evictions, f.stalled_rollout
    return f.id, f.cause_id, extent, f.waived, [fix.last_resort for fix in f.fixes], culprits


def trimmed(finding: Finding, max_culprits: int = 10) -> Finding:
    """Return a copy of the finding that has no evidence and whose text is of bounded length."""
    culprits = []
    for culprit in finding.culprits[:max_culprits]:
        texts = {key: clip(getattr(culprit, key), 200) for key in ("field", "detail", "label")}
        culprits.append(culprit.model_copy(update={**texts, "node_names": []}))
    kept = {"id", "rule", "verdict", "certain", "triggers", "victim", "missing_pods"}
    kept |= {"symptom_rules", "cause_id", "stalled_rollout", "refused_evictions", "scenario"}
    return Finding(
        **{field: getattr(finding, field) for field in kept},
        summary=clip(finding.summary, 600),
        cause=clip(finding.cause, 300),
        culprits=culprits,
        more_culprits=finding.more_culprits + len(finding.culprits) - len(culprits),
        waived=finding.waived and finding.waived.model_copy(update={"reason": clip(finding.waived.reason, 200)}),
    )


def _without_nodes(finding: Finding) -> Finding:
    culprits = [culprit.model_copy(update={"node_names": []}) for culprit in finding.culprits]
    return finding.model_copy(update={"nodes": [], "culprits": culprits})


def _cuts(findings: list[Finding]) -> Iterator[tuple[str, list[Finding]]]:
    """Yield ever smaller copies of the findings, first dropping what `schedaudit explain` can show again."""
    findings = list(map(_without_nodes, findings))
    yield "the groups of nodes", findings
    findings = [finding.model_copy(update={"rejected_fixes": [], "timeline": []}) for finding in findings]
    yield "the rejected fixes and timelines", findings
    findings = [finding.model_copy(update={"fixes": finding.fixes[:1]}) for finding in findings]
    yield "all fixes but the first", findings
    yield "the fixes, advice and messages", [trimmed(finding) for finding in findings]
    findings = [trimmed(finding, 1) for finding in findings]
    yield "all culprits but the first", findings
    for length in range(len(findings) - 1, 0, -1):
        yield "the least severe findings", findings[:length]


def _headline(finding: Finding) -> Headline:
    more = len(finding.culprits) + finding.more_culprits - 1
    culprit = _culprit_name(finding.culprits[0], finding.victim) if finding.culprits else ""
    return Headline(
        verdict=finding.verdict,
        shown_verdict=f"{finding.verdict} (waived)" if finding.waived else finding.verdict.value,
        trigger=",".join(finding.triggers),
        missing_pods=finding.missing_pods,
        impact=impact(finding),
        rule=finding.rule,
        culprit=clip(culprit, 100) + (f" (+{more})" if more > 0 else ""),
        certain=finding.certain,
        waived=finding.waived is not None,
        summary=clip(finding.summary, 300),
    )


def _culprit_name(culprit: ObjectRef, victim: ObjectRef) -> str:
    near = culprit.namespace in ("", victim.namespace, HIDDEN)
    return culprit.name if near else f"{culprit.namespace}/{culprit.name}"
