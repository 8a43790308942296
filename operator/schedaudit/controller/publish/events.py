"""Events on the victim and on each culprit workload."""

from collections.abc import Container
from datetime import datetime

from schedaudit.api.findings import Finding, Verdict
from schedaudit.api.report import POLICY_LABEL
from schedaudit.controller.common.client import MANAGED_BY, Body, Client, namespace_is_going, resource_path
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.redaction import redacted
from schedaudit.controller.common.report_content import clip, hashed_name, report_name, short_hash
from schedaudit.controller.publish.notification_state import Notice, Target
from schedaudit.kube.connection import ApiError
from schedaudit.text import count

MESSAGE_BYTES = 1024
_VICTIM_REASONS = {Verdict.BLOCKING: "SchedulingBlocked", Verdict.LATENT: "SchedulingAtRisk"}
_CULPRIT_REASONS = {Verdict.BLOCKING: "BlocksScheduling", Verdict.LATENT: "EndangersScheduling"}
RESOLVED_REASON = "SchedulingConflictResolved"
_SLOW_RETRY = " The scheduler can take five minutes to retry a Pending pod."


def events_for(notice: Notice, policy: Policy, namespaces: Container[str]) -> list[Body]:
    return [_event(notice, target, policy, namespaces) for target in notice.told.targets]


async def record(client: Client, event: Body) -> None:
    """Creates the event or refreshes it. To do so twice is harmless."""
    metadata = event["metadata"]
    collection = resource_path("v1", "events", metadata["namespace"])
    if event["count"] > 1:
        refreshed = {field: event[field] for field in ("count", "lastTimestamp", "message")}
        try:
            await client.write("PATCH", f"{collection}/{metadata['name']}", refreshed, resource="events")
            return
        except ApiError as error:
            if error.status != 404:
                raise
    try:
        await client.write("POST", collection, event, resource="events")
    except ApiError as error:
        if error.status != 409 and not namespace_is_going(error):
            raise


def _event(notice: Notice, target: Target, policy: Policy, namespaces: Container[str]) -> Body:
    finding, told = notice.finding, notice.told
    if target.ref == finding.victim.ref:
        reason, message = _VICTIM_REASONS[told.verdict], _to_victim(notice, policy, namespaces)
    else:
        reason, message = _CULPRIT_REASONS[told.verdict], _to_culprit(notice, target, policy, namespaces)
    digest = short_hash(policy.uid, told.key, notice.resolved, target.uid, length=16)
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "name": hashed_name(target.name, digest),
            "namespace": target.namespace,
            "labels": MANAGED_BY | {POLICY_LABEL: policy.name},
        },
        "involvedObject": {key: value for key, value in target.to_wire().items() if key != "group"},
        "type": "Normal" if notice.resolved else "Warning",
        "reason": RESOLVED_REASON if notice.resolved else reason,
        "message": clip(message, MESSAGE_BYTES),
        "source": {"component": "schedaudit"},
        "reportingComponent": "schedaudit",
        "firstTimestamp": _timestamp(told.first),
        "lastTimestamp": _timestamp(told.last),
        "count": 1 if notice.resolved else told.count,
    }


def _to_victim(notice: Notice, policy: Policy, namespaces: Container[str]) -> str:
    finding = notice.finding
    if notice.resolved:
        delay = _SLOW_RETRY if notice.told.verdict == Verdict.BLOCKING else ""
        return f"AuditPolicy {policy.name} no longer finds this workload {_plight(notice.told.verdict)}.{delay}"
    summary = (redacted(finding, namespaces) if policy.spec.hide_other_namespaces else finding).summary
    report = report_name(policy.name, finding.victim.ref)
    return f"{_shortage(finding, 'This workload')} ({finding.rule}): {summary.rstrip('.')}. See AuditReport {report}."


def _to_culprit(notice: Notice, target: Target, policy: Policy, namespaces: Container[str]) -> str:
    finding = notice.finding
    victim, hiding = finding.victim, policy.spec.hide_other_namespaces
    hidden = hiding and victim.namespace != target.namespace
    subject = "a workload in another namespace" if hidden else f"{victim.kind} {victim.ref.seen_from(target.namespace)}"
    if notice.resolved:
        return f"AuditPolicy {policy.name} no longer finds {subject} {_plight(notice.told.verdict)}."
    position = [culprit.ref for culprit in finding.culprits].index(target.ref)
    culprit = (redacted(finding, namespaces) if hiding else finding).culprits[position]
    message = f"{_shortage(finding, subject)} ({finding.rule}). This workload "
    message += culprit.detail if culprit.detail and not hidden else "is in the way"
    if culprit.nodes:
        message += f", which closes {count(culprit.nodes, 'node')} to it"
    return message + (f": see {culprit.field}." if culprit.field else ".")


def _shortage(finding: Finding, subject: str) -> str:
    pods = count(finding.missing_pods, "pod") if finding.missing_pods else "pods"
    subject = subject[0].upper() + subject[1:]
    if finding.verdict is Verdict.BLOCKING:
        return f"{subject} is short of {pods}"
    return f"{subject} would be short of {pods} on {' or '.join(finding.triggers)}"


def _plight(verdict: Verdict) -> str:
    return "short of pods" if verdict is Verdict.BLOCKING else "at risk of being short of pods"


def _timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
