"""This module repeatedly posts the firing alerts to Alertmanager, which does its own grouping."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from schedaudit.api.alerts import Receiver
from schedaudit.api.findings import Finding, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.controller.alerts.message import AlertInput, by_cause, command_line
from schedaudit.controller.alerts.state import SentFinding, first_that_fit
from schedaudit.controller.alerts.transport import Destination, post
from schedaudit.controller.common.report_content import impact
from schedaudit.text import listing

REFRESH = timedelta(minutes=2)
"""Alerts are posted again this often, because Alertmanager forgets them when it restarts."""
_LIFETIME = timedelta(hours=25)  # An operator that is down for a night must not make alerts look resolved.
_MAX_VICTIMS = 500
_ANNOTATION_CHARACTERS = 600
_VICTIMS_PER_CAUSE = 5
_PATH = "api/v2/alerts"


@dataclass(frozen=True)
class Firing:
    """Each victim has one alert, for its worst finding, so that a change of rule does not resolve it."""

    findings: list[Finding]
    left_out: int
    sent: list[SentFinding]

    @classmethod
    def of(cls, sent: list[SentFinding], alert_input: AlertInput, receiver: Receiver, max_bytes: int) -> "Firing":
        worst: dict[Ref, Finding] = {}
        for finding in alert_input.findings_for(receiver):
            worst.setdefault(finding.victim.ref, finding)
        findings = list(worst.values())
        unconfirmed = [each for each in sent if alert_input.problem and each.victim not in worst]
        stored = first_that_fit([*map(SentFinding.of, findings), *unconfirmed][:_MAX_VICTIMS], max_bytes)
        return cls(findings[: len(stored)], len(findings[len(stored) :]), stored)


async def send(
    destination: Destination, firing: Firing, before: list[SentFinding], source: dict[str, str], now: datetime
) -> None:
    """`source` holds the labels that name the cluster and the policy."""
    current = [_labels(each) for each in firing.sent]
    alerts: list[dict[str, Any]] = []
    for findings in by_cause(firing.findings).values():
        victims = listing((str(finding.victim.ref) for finding in findings), most=_VICTIMS_PER_CAUSE)
        for finding in findings:
            labels, annotations = source | _labels(SentFinding.of(finding)), _annotations(finding, victims)
            alerts.append({"labels": labels, "annotations": annotations, "endsAt": now + _LIFETIME})
    alerts += [
        {"labels": source | _labels(each), "annotations": {"rule": each.rule}, "endsAt": now}
        for each in before
        if _labels(each) not in current
    ]
    if firing.left_out:
        summary = f"{firing.left_out} more workloads have findings: kubectl get auditreports -A"
        labels = source | {"alertname": "SchedulingConflictsLeftOut", "severity": "warning"}
        alerts.append({"labels": labels, "annotations": {"summary": summary}, "endsAt": now + 5 * REFRESH})

    url = destination.http_url()
    if not url.path.endswith(_PATH):
        url = (url / _PATH).with_query(url.query)
    await post(url, destination.authorization, json.dumps(alerts, default=datetime.isoformat).encode(), {})


def _labels(sent: SentFinding) -> dict[str, str]:
    severities = {Verdict.BLOCKING: "critical", Verdict.LATENT: "warning"} if sent.certain else {}
    return {
        "alertname": "SchedulingConflict",
        "namespace": sent.namespace,
        "workload_kind": sent.kind,
        "workload": sent.name,
        "verdict": sent.verdict,
        "severity": severities.get(sent.verdict, "info"),
    }


def _annotations(finding: Finding, victims: str) -> dict[str, str]:
    """The cause is no label, because Alertmanager would treat a victim whose cause changes as a new alert."""
    fix = finding.recommended_fix
    command = command_line(fix) if fix else ""
    annotations = {
        "cause": finding.cause,
        "cause_id": finding.cause_id,
        "victims": victims,
        "impact": impact(finding),
        "summary": finding.summary,
        "description": finding.scheduler_message or finding.refusal or "",
        "rule": finding.rule,
        "triggers": ", ".join(finding.triggers),
        "culprits": ", ".join(f"{culprit.kind} {culprit.name}" for culprit in finding.culprits),
        "fix": fix.summary if fix else "",
        "command": command if len(command) <= _ANNOTATION_CHARACTERS else "",
    }
    return {name: value[:_ANNOTATION_CHARACTERS] for name, value in annotations.items() if value}
