"""Works out a policy's status. Every condition is decided here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from schedaudit.api.policy_status import Condition, PolicyStatus
from schedaudit.controller.common.audit_summary import MAX_LISTED, Outcome
from schedaudit.controller.common.report_content import clip


@dataclass(kw_only=True)
class Facts:
    """Each string is empty where all is well."""

    generation: int
    invalid_spec: str = ""
    stale_mirror: str = ""
    failed_audit: str = ""
    refused_write: str = ""
    outcome: Outcome | None = None
    scope_warnings: Sequence[str] = ()
    request: str = ""
    cut_reports: int = 0
    untracked_findings: int = 0
    failed_deliveries: Mapping[str, str] = field(default_factory=dict)
    receivers_known: bool = True
    """False for a moment after a start, when "no failure" would hide one that lasts."""
    last_digest: datetime | None = None


def next_status(previous: PolicyStatus, facts: Facts, now: datetime) -> PolicyStatus:
    """Without a fresh audit, the last one's figures stay."""
    status = previous.model_copy(update={"observed_generation": facts.generation})
    if outcome := facts.outcome:
        status.last_audit_time, status.counts = outcome.audited_at, outcome.counts
        status.skipped = outcome.skipped
        status.warnings = [*(clip(warning, 500) for warning in facts.scope_warnings), *outcome.warnings][:MAX_LISTED]
        status.last_handled_request = clip(facts.request, 1000) or previous.last_handled_request
    if facts.last_digest:
        status.last_digest_time = facts.last_digest.replace(microsecond=0)
    earlier = {condition.type: condition for condition in previous.conditions}

    def condition(name: str, healthy: tuple[str, str], **troubles: str) -> Condition:
        trouble = next(((reason, message) for reason, message in troubles.items() if message), None)
        reason, message = trouble or healthy
        before = earlier.get(name)
        unchanged = before is not None and (before.status == "True") == (trouble is None)
        return Condition(
            type=name,
            status="False" if trouble else "True",
            reason=reason,
            message=clip(message, 1000),
            last_transition_time=before.last_transition_time if before and unchanged else now.replace(microsecond=0),
            observed_generation=facts.generation,
        )

    judged = f"judged {status.counts.judged} of {status.counts.workloads} workloads" if status.counts else ""
    is_empty = outcome and facts.scope_warnings and not outcome.counts.workloads
    conditions = [
        condition(
            "Ready",
            ("NothingInScope" if is_empty else "Audited", "; ".join([judged, *facts.scope_warnings])),
            InvalidSpec=facts.invalid_spec,
            MirrorStale=facts.stale_mirror and f"{facts.stale_mirror}; existing reports are kept",
            AuditFailed=facts.failed_audit and f"{facts.failed_audit}; existing reports are kept",
            WriteRefused=facts.refused_write,
        ),
        condition("MirrorSynced", ("Synced", "every kind is being followed"), MirrorStale=facts.stale_mirror),
    ]
    if outcome:
        complete = ("Complete", "every finding is in a report")
        conditions.append(condition("ReportsComplete", complete, Capped=_what_was_cut(outcome, facts)))
    if not facts.invalid_spec and (facts.receivers_known or facts.failed_deliveries):
        failures = "; ".join(f"receiver {name}: {why}" for name, why in facts.failed_deliveries.items())
        conditions.append(
            condition("AlertsDelivered", ("Delivered", "no delivery is failing"), DeliveryFailed=failures)
        )
    status.conditions = list((earlier | {each.type: each for each in conditions}).values())
    return status


def _what_was_cut(outcome: Outcome, facts: Facts) -> str:
    cuts = {
        "victims without a report, beyond spec.reports.maxCount": outcome.counts.omitted_reports,
        "reports cut down to spec.reports.maxBytes": facts.cut_reports,
        "findings too many for events and alerts to follow": facts.untracked_findings,
    }
    return "; ".join(f"{what}: {count}" for what, count in cuts.items() if count)
