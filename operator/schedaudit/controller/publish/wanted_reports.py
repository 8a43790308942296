"""This module decides which AuditReports a policy should have after an audit."""

from pydantic import ValidationError

from schedaudit.api.report import ReportStatus
from schedaudit.controller.common.audit_summary import AuditSummary
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.names import report_name
from schedaudit.controller.common.redaction import redacted
from schedaudit.controller.common.report_content import ReportDraft, draft
from schedaudit.controller.publish.report_cache import Key, StoredReport


def wanted_reports(policy: Policy, summary: AuditSummary, own: dict[Key, StoredReport]) -> dict[Key, ReportDraft]:
    """Return the audit's drafts, plus the reported findings that the audit could not confirm as ended."""
    wanted = {(victim.namespace, report_name(policy.name, victim)): each for victim, each in summary.drafts.items()}
    unconfirmed, spec = summary.unconfirmed, policy.spec
    # Only a report that may hold an unconfirmed finding is parsed, because searching its bytes is much cheaper.
    markers = [marker.encode() for marker in unconfirmed.ids | unconfirmed.rules | unconfirmed.scenarios]
    skipped_keys = {(victim.namespace, report_name(policy.name, victim)) for victim in unconfirmed.skipped}
    for key, stored in own.items():
        if not (unconfirmed.everywhere or key in skipped_keys or any(each in stored.content for each in markers)):
            continue
        try:
            earlier = ReportStatus.model_validate_json(stored.content)
        except ValidationError:
            continue
        fresh = wanted.get(key)
        kept = [f for f in earlier.findings if unconfirmed.covers(f) and not (fresh and f.id in fresh.finding_ids)]
        if kept and (fresh or len(wanted) < spec.reports.max_count):
            if spec.hide_other_namespaces:
                kept = list(map(redacted, kept))
            found = ReportStatus.model_validate_json(fresh.content).findings if fresh else []
            skipped = unconfirmed.skip_reason(kept[0])
            if skipped and spec.hide_other_namespaces:
                skipped = "the AuditPolicy's status gives the reason"
            wanted[key] = draft(policy.name, [*found, *kept], spec.reports.max_bytes, skipped, earlier.omitted)
    return wanted
