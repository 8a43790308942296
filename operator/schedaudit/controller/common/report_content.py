"""What goes into one AuditReport."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding
from schedaudit.api.report import Headline, ReportStatus
from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.redaction import HIDDEN


class ReportDraft(NamedTuple):
    """A report's status, ready to be compared and written."""

    status: bytes
    verdict: str
    finding_ids: frozenset[str]
    gist: str
    """Changes with what a reader acts on, and not with evidence that drifts as pods come and go."""
    cut: bool


def short_hash(*parts: object, length: int = 8) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:length]


def hashed_name(stem: str, digest: str) -> str:
    """A valid object name of at most 63 characters."""
    return f"{re.sub('[^a-z0-9]+', '-', stem.lower())[: 62 - len(digest)].strip('-')}-{digest}"


def report_name(policy: str, victim: Ref) -> str:
    return hashed_name(f"{victim.kind}-{victim.name}", short_hash(policy, victim.group, victim.kind, victim.name))


def sorted_json(status: object) -> bytes:
    return msgspec.json.encode(status, order="sorted")


def clip(text: str, max_bytes: int) -> str:
    encoded = text.encode()
    return text if len(encoded) <= max_bytes else encoded[: max_bytes - 3].decode(errors="ignore") + "..."


def by_severity(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.waived is not None, -finding.verdict.severity))


def draft(
    policy: str, findings: Sequence[Finding], max_bytes: int, skipped: str | None = None, omitted: Sequence[str] = ()
) -> ReportDraft:
    findings = by_severity(findings)
    status = ReportStatus(
        policy=policy,
        victim=findings[0].victim,
        headline=_headline(findings[0]),
        findings=findings,
        omitted=list(omitted),
        skipped=skipped and clip(skipped, 300),
    )
    cuts = _cuts(findings)
    while len(encoded := sorted_json(status.to_wire())) > max_bytes and (cut := next(cuts, None)):
        what, kept = cut
        if kept != status.findings:
            status.findings, status.omitted = kept, list(dict.fromkeys([*status.omitted, what]))
    gist = [
        (
            f.id,
            f.verdict,
            f.certain,
            f.triggers,
            f.missing_pods,
            f.waived,
            len(f.fixes),
            sorted(c.ref for c in f.culprits),
        )
        for f in findings
    ]
    ids = frozenset(finding.id for finding in findings)
    return ReportDraft(
        encoded, findings[0].verdict.value, ids, short_hash(gist, skipped, max_bytes), bool(status.omitted)
    )


def bare(finding: Finding, max_culprits: int) -> Finding:
    """The finding without its evidence, and with bounded text."""
    culprits = [
        culprit.model_copy(update={key: clip(getattr(culprit, key), 200) for key in ("field", "detail", "label")})
        for culprit in finding.culprits[:max_culprits]
    ]
    kept = {"id", "rule", "verdict", "certain", "triggers", "victim", "missing_pods"}
    return Finding(
        **{field: getattr(finding, field) for field in kept},
        summary=clip(finding.summary, 600),
        culprits=culprits,
        more_culprits=finding.more_culprits + len(finding.culprits) - len(culprits),
        waived=finding.waived and finding.waived.model_copy(update={"reason": clip(finding.waived.reason, 200)}),
    )


def _cuts(findings: list[Finding]) -> Iterator[tuple[str, list[Finding]]]:
    """Ever smaller versions of the findings. What `schedaudit explain` can show again goes first."""
    findings = [finding.model_copy(update={"nodes": []}) for finding in findings]
    yield "the groups of nodes", findings
    findings = [finding.model_copy(update={"fixes": finding.fixes[:1]}) for finding in findings]
    yield "all fixes but the first", findings
    yield "the fixes, advice and messages", [bare(finding, 10) for finding in findings]
    findings = [bare(finding, 1) for finding in findings]
    yield "all culprits but the first", findings
    for count in range(len(findings) - 1, 0, -1):
        yield "the least severe findings", findings[:count]


def _headline(finding: Finding) -> Headline:
    more = len(finding.culprits) + finding.more_culprits - 1
    culprit = _culprit_name(finding.culprits[0], finding.victim) if finding.culprits else ""
    return Headline(
        verdict=finding.verdict,
        shown_verdict=f"{finding.verdict} (waived)" if finding.waived else finding.verdict.value,
        trigger=",".join(finding.triggers),
        missing_pods=finding.missing_pods,
        rule=finding.rule,
        culprit=clip(culprit, 100) + (f" (+{more})" if more > 0 else ""),
        certain=finding.certain,
        waived=finding.waived is not None,
        summary=clip(finding.summary, 300),
    )


def _culprit_name(culprit: ObjectRef, victim: ObjectRef) -> str:
    near = culprit.namespace in ("", victim.namespace, HIDDEN)
    return culprit.name if near else f"{culprit.namespace}/{culprit.name}"
