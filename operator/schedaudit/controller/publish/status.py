"""This module computes a policy's status and decides all of its conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import filter as matching
from typing import NamedTuple

from schedaudit.api.policy import PolicySpec
from schedaudit.api.policy_status import MOST_INCOMPLETE_NAMESPACES, Condition, PolicyStatus
from schedaudit.controller.common.audit_summary import MAX_LISTED, AuditSummary
from schedaudit.controller.common.wording import clip
from schedaudit.sources.policy import kind_warnings
from schedaudit.text import listing

OPEN_REPORTS_CONDITION = "OpenReportsWritten"


class OpenReportsState(NamedTuple):
    kind: str
    problem: str


@dataclass(kw_only=True)
class StatusInput:
    """Each error string is empty if that error has not occurred."""

    generation: int
    invalid_spec: str = ""
    stale_cache: str = ""
    failed_audit: str = ""
    refused_write: str = ""
    summary: AuditSummary | None = None
    scope_warnings: Sequence[str] = ()
    request: str = ""
    refused_reports: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """This maps a report's namespace and name to the error."""
    open_reports: OpenReportsState | None = None
    """This is None if the operator does not write OpenReports."""
    cut_reports: int = 0
    untracked_findings: int = 0
    failed_deliveries: Mapping[str, str] = field(default_factory=dict)
    receivers_checked: bool = True
    """This is false just after a start, when reporting "no failure" could hide an existing one."""
    last_digest: datetime | None = None


def next_status(previous: PolicyStatus, inputs: StatusInput, now: datetime) -> PolicyStatus:
    """Return the new status. If there is no new audit, the counts of the last one are kept."""
    status = previous.model_copy(update={"observed_generation": inputs.generation})
    if summary := inputs.summary:
        status.last_audit_time, status.counts = summary.audited_at, summary.counts
        status.skipped, status.waiting = summary.skipped, summary.waiting
        before = {each.name: each for each in previous.scenarios}
        status.scenarios = [
            known for name, each in summary.scenarios.played.items() if (known := each or before.get(name))
        ]
        status.warnings = [*(clip(warning, 500) for warning in inputs.scope_warnings), *summary.warnings][:MAX_LISTED]
        incomplete = summary.capped_namespaces.union(namespace for namespace, _ in inputs.refused_reports)
        status.incomplete_namespaces = sorted(incomplete)[:MOST_INCOMPLETE_NAMESPACES]
        status.last_handled_request = clip(inputs.request, 1000) or previous.last_handled_request
    if inputs.last_digest:
        status.last_digest_time = inputs.last_digest.replace(microsecond=0)
    earlier = {condition.type: condition for condition in previous.conditions}

    def condition(name: str, healthy: tuple[str, str], **failures: str) -> Condition:
        failure = next(((reason, message) for reason, message in failures.items() if message), None)
        reason, message = failure or healthy
        before = earlier.get(name)
        unchanged = before is not None and (before.status == "True") == (failure is None)
        return Condition(
            type=name,
            status="False" if failure else "True",
            reason=reason,
            message=clip(message, 1000),
            last_transition_time=before.last_transition_time if before and unchanged else now.replace(microsecond=0),
            observed_generation=inputs.generation,
        )

    judged = f"judged {status.counts.judged} of {status.counts.workloads} workloads" if status.counts else ""
    is_empty = summary and inputs.scope_warnings and not summary.counts.workloads
    conditions = [
        condition(
            "Ready",
            ("NothingInScope" if is_empty else "Audited", "; ".join([judged, *inputs.scope_warnings])),
            InvalidSpec=inputs.invalid_spec,
            MirrorStale=inputs.stale_cache and f"{inputs.stale_cache}; existing reports are kept",
            AuditFailed=inputs.failed_audit and f"{inputs.failed_audit}; existing reports are kept",
            WriteRefused=inputs.refused_write,
        ),
        condition(
            "MirrorSynced", ("Synced", "every kind that audits need is being watched"), MirrorStale=inputs.stale_cache
        ),
    ]
    if summary:
        complete = ("Complete", "every finding is in a report")
        refused = listing(inputs.refused_reports.values(), most=1)
        conditions.append(
            condition("ReportsComplete", complete, Refused=refused, Capped=_what_was_cut(summary, inputs))
        )
    if inputs.open_reports is None:
        earlier.pop(OPEN_REPORTS_CONDITION, None)
    elif any(inputs.open_reports):
        written = ("Written", f"each report has a copy in {inputs.open_reports.kind}")
        conditions.append(condition(OPEN_REPORTS_CONDITION, written, NotWritten=inputs.open_reports.problem))
    if not inputs.invalid_spec and (inputs.receivers_checked or inputs.failed_deliveries):
        errors = "; ".join(f"receiver {name}: {why}" for name, why in inputs.failed_deliveries.items())
        conditions.append(condition("AlertsDelivered", ("Delivered", "no delivery is failing"), DeliveryFailed=errors))
    status.conditions = list((earlier | {each.type: each for each in conditions}).values())
    return status


def _what_was_cut(summary: AuditSummary, inputs: StatusInput) -> str:
    cuts = {
        "victims without a report, beyond spec.reports.maxCount": summary.counts.omitted_reports,
        "reports cut down to spec.reports.maxBytes": inputs.cut_reports,
        "findings that are too many for events and alerts to track": inputs.untracked_findings,
    }
    return "; ".join(f"{what}: {count}" for what, count in cuts.items() if count)


def scope_warnings(spec: PolicySpec, summary: AuditSummary) -> list[str]:
    """Name the parts of the scope that match nothing. They are not errors, because the objects may be created later."""
    namespaces, selector = summary.namespace_labels, spec.namespaces.selector
    warnings = kind_warnings(spec) + [
        f"spec.namespaces.include: {pattern!r} matches no namespace"
        for pattern in spec.namespaces.include
        if pattern not in namespaces and not matching(namespaces, pattern)
    ]
    if selector and not any(map(selector.matches, namespaces.values())):
        warnings.append("spec.namespaces.selector matches no namespace")
    narrowed = [
        f"spec.{part}" for part in ("namespaces", "workloads") if getattr(spec, part).model_dump(exclude_defaults=True)
    ]
    if narrowed and not (summary.counts.workloads or warnings):
        warnings.append(f"no workload matches {' and '.join(narrowed)}")
    return warnings
