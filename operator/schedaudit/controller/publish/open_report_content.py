"""This module turns an AuditReport into the content of an OpenReports Report or a PolicyReport."""

from collections import Counter
from datetime import datetime

import msgspec

from schedaudit.api.findings import Finding, Verdict
from schedaudit.api.report import ReportStatus
from schedaudit.controller.common.client import Body
from schedaudit.controller.common.names import short_hash
from schedaudit.controller.common.report_content import ReportDraft, sorted_json
from schedaudit.controller.common.wording import clip
from schedaudit.render import phrases
from schedaudit.text import printable_json

SOURCE = "schedaudit"
_OUTCOMES = ("pass", "fail", "warn", "error", "skip")
_SEVERITIES = {
    (Verdict.BLOCKING, True): "critical",
    (Verdict.BLOCKING, False): "high",
    (Verdict.LATENT, True): "medium",
    (Verdict.LATENT, False): "low",
}


def open_report(
    report: ReportDraft, name: str, identity: tuple[str, str] | None, stored: bytes | None, now: datetime
) -> ReportDraft:
    """`name` is the AuditReport's, and `identity` holds its victim's apiVersion and uid.

    A result that is in the `stored` content keeps its timestamp.
    """
    status, earlier = ReportStatus.model_validate_json(report.content), msgspec.json.decode(stored or b"{}")
    since = {each.get("properties", {}).get("resultID"): each.get("timestamp") for each in earlier.get("results", ())}
    results = [_result(finding, status, name) for finding in status.findings]
    for result in results:
        result["timestamp"] = since.get(result["properties"]["resultID"]) or {
            "seconds": int(now.timestamp()),
            "nanos": 0,
        }
    victim, outcomes = status.victim, Counter(result["result"] for result in results)
    scope = {"kind": victim.kind, "namespace": victim.namespace, "name": victim.name}
    if identity:
        scope["apiVersion"], scope["uid"] = identity
    content = {
        "scope": scope if identity else earlier.get("scope", {}) | scope,
        "summary": {outcome: outcomes[outcome] for outcome in _OUTCOMES},
        "results": results,
    }
    fingerprint = short_hash(report.fingerprint, content["scope"])
    return report._replace(content=sorted_json(printable_json(content)), fingerprint=fingerprint)


def _result(finding: Finding, status: ReportStatus, report_name: str) -> Body:
    outcome = "skip" if finding.waived else "fail" if finding.verdict is Verdict.BLOCKING else "warn"
    fix = finding.recommended_fix
    properties = {
        # Policy Reporter alerts once for each identity. Without this, it would hash the message, which holds counts.
        "resultID": short_hash(status.policy, finding.id, finding.verdict, outcome, length=16),
        "verdict": finding.verdict.value,
        "certain": str(finding.certain).lower(),
        "triggers": ", ".join(finding.triggers),
        "cause": finding.cause,
        "causeId": finding.cause_id,
        "culprit": phrases.name_of(finding.culprits[0]) if finding.culprits else "",
        "fix": fix.summary if fix else "",
        "waiver": phrases.waiver(finding),
        "skipped": status.skipped or "",
        "details": f"schedaudit reports -n {status.victim.namespace} {report_name}",
    }
    return {
        "source": SOURCE,
        "policy": status.policy,
        "rule": finding.rule,
        "category": "Scheduling",
        "result": outcome,
        "severity": _SEVERITIES.get((finding.verdict, finding.certain), "info"),
        "scored": True,
        "message": f"{clip(finding.summary, 1000).rstrip('.')}. {phrases.shortage(finding)}.",
        "properties": {name: clip(value, 500) for name, value in properties.items() if value},
    }
