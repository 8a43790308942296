"""This module builds and writes the Events on a victim and on each culprit workload."""

from collections.abc import Mapping

from schedaudit.api.findings import Finding, Verdict
from schedaudit.api.report import POLICY_LABEL
from schedaudit.cluster.kinds import KINDS
from schedaudit.controller.common.client import (
    MANAGED_BY,
    Body,
    Client,
    ignore_status,
    namespace_is_terminating,
)
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.names import hashed_name, report_name, short_hash
from schedaudit.controller.common.redaction import redacted
from schedaudit.controller.common.wording import clip, stalled
from schedaudit.controller.publish.notification_state import Notification, Target
from schedaudit.kube.connection import ApiError
from schedaudit.text import count, printable

MESSAGE_BYTES = 1024
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_VICTIM_REASONS = {Verdict.BLOCKING: "SchedulingBlocked", Verdict.LATENT: "SchedulingAtRisk"}
_CULPRIT_REASONS = {Verdict.BLOCKING: "BlocksScheduling", Verdict.LATENT: "EndangersScheduling"}
RESOLVED_REASON = "SchedulingConflictResolved"
_SLOW_RETRY = " The scheduler can take five minutes to retry a Pending pod."


def events_for(notification: Notification, policy: Policy, tenant_findings: Mapping[str, bytes]) -> list[Body]:
    shown = notification.finding
    if policy.spec.hide_other_namespaces:
        current = tenant_findings.get(shown.id)
        shown = Finding.model_validate_json(current) if current else redacted(shown)
    return [_event(notification, target, policy, shown) for target in notification.series.targets]


async def record(client: Client, event: Body) -> None:
    """Create or refresh the event. Calling this twice is harmless."""
    metadata = event["metadata"]
    if event["count"] > 1:
        refreshed = {field: event[field] for field in ("count", "lastTimestamp", "message")}
        with ignore_status(404):  # The event has expired, so it is created again.
            return await client.patch(KINDS["Event"], metadata["namespace"], metadata["name"], refreshed)
    try:
        await client.save(KINDS["Event"], event)
    except ApiError as error:
        if error.status != 409 and not namespace_is_terminating(error):
            raise


def _event(notification: Notification, target: Target, policy: Policy, shown: Finding) -> Body:
    finding, series = notification.finding, notification.series
    reason = (_VICTIM_REASONS if target.ref == finding.victim.ref else _CULPRIT_REASONS)[series.verdict]
    digest = short_hash(policy.uid, series.key, notification.resolved, target.uid, length=16)
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "name": hashed_name(target.name, digest),
            "namespace": target.namespace,
            "labels": MANAGED_BY | {POLICY_LABEL: policy.name},
        },
        "involvedObject": {key: printable(value) for key, value in target.to_wire().items() if key != "group"},
        "type": "Normal" if notification.resolved else "Warning",
        "reason": RESOLVED_REASON if notification.resolved else reason,
        "message": clip(printable(_message(notification, target, policy, shown)), MESSAGE_BYTES),
        "source": {"component": "schedaudit"},
        "reportingComponent": "schedaudit",
        "firstTimestamp": series.first.strftime(_TIME_FORMAT),
        "lastTimestamp": series.last.strftime(_TIME_FORMAT),
        "count": 1 if notification.resolved else series.count,
    }


def _message(notification: Notification, target: Target, policy: Policy, shown: Finding) -> str:
    finding, hiding = notification.finding, policy.spec.hide_other_namespaces
    victim = finding.victim.ref
    on_victim, hidden = target.ref == victim, hiding and victim.namespace != target.namespace
    subject = "a workload in another namespace" if hidden else f"{victim.kind} {victim.seen_from(target.namespace)}"
    if on_victim:
        subject = "this workload"
    if notification.resolved:
        was_blocking = notification.series.verdict is Verdict.BLOCKING
        if finding.is_about_drain:
            problem = "holding up a drain" if was_blocking else "at risk of holding up a drain"
        else:
            state = "stuck in a rollout" if finding.stalled_rollout else "short of pods"
            problem = state if was_blocking else f"at risk of being {state}"
        delay = _SLOW_RETRY if was_blocking and on_victim and not finding.is_about_drain else ""
        return f"AuditPolicy {policy.name} no longer finds that {subject} is {problem}.{delay}"
    message = f"{_shortage(finding, subject)} ({finding.rule})"
    if on_victim:
        return f"{message}: {shown.summary.rstrip('.')}. See AuditReport {report_name(policy.name, victim)}."
    culprit = next(each for each in finding.culprits if each.ref == target.ref)
    detail = next((each.detail for each in shown.culprits if each.ref == target.ref and not hidden), "")
    message += f". This workload {detail or 'conflicts with it'}"
    if culprit.nodes:
        message += f", which rules out {count(culprit.nodes, 'node')}"
    return message + (f": see {culprit.field}." if culprit.field else ".")


def _shortage(finding: Finding, subject: str) -> str:
    pods = count(finding.missing_pods, "pod") if finding.missing_pods else "pods"
    subject = subject[0].upper() + subject[1:]
    is_blocking = finding.verdict is Verdict.BLOCKING
    if finding.is_about_drain:
        return f"{subject} {'holds' if is_blocking else 'would hold'} up a drain"
    if finding.stalled_rollout:
        return f"{subject} {'has' if is_blocking else 'would have'} a rollout {stalled(finding.stalled_rollout)}"
    if is_blocking:
        return f"{subject} is short of {pods}"
    when = f"in the scenario {finding.scenario}" if finding.scenario else f"on {' or '.join(finding.triggers)}"
    return f"{subject} would be short of {pods} {when}"
