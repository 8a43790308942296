"""This module repeatedly posts the firing alerts to Alertmanager, which does its own grouping."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from schedaudit.api.alerts import Receiver
from schedaudit.api.findings import Finding, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.controller.alerts.message import AlertInput, by_cause, command_line
from schedaudit.controller.alerts.state import SentFinding, first_that_fit
from schedaudit.controller.alerts.transport import Destination, post
from schedaudit.controller.common.wording import impact
from schedaudit.text import listing, printable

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
    def of(
        cls, sent: list[SentFinding], alert_input: AlertInput, receiver: Receiver, max_bytes: int, now: datetime
    ) -> "Firing":
        worst: dict[Ref, Finding] = {}
        for finding in alert_input.findings_for(receiver):
            worst.setdefault(finding.victim.ref, finding)
        findings = list(worst.values())
        unconfirmed = [each for each in sent if alert_input.problem and each.victim not in worst]
        starts = {_identity(each): each.starts_at for each in sent}
        firing = [
            each._replace(starts_at=starts.get(_identity(each)) or int(now.timestamp()))
            for each in map(SentFinding.of, findings)
        ]
        stored = first_that_fit([*firing, *unconfirmed][:_MAX_VICTIMS], max_bytes)
        return cls(findings[: len(stored)], len(findings[len(stored) :]), stored)


async def send(
    destination: Destination, firing: Firing, before: list[SentFinding], source: dict[str, str], now: datetime
) -> None:
    """`source` holds the labels that name the cluster and the policy."""

    def alert(sent: SentFinding, annotations: dict[str, str], ends_at: datetime) -> dict[str, Any]:
        # Without startsAt, Alertmanager takes endsAt for it.
        starts_at = min(now, datetime.fromtimestamp(sent.starts_at, UTC)) if sent.starts_at else now
        return {"labels": source | _labels(sent), "annotations": annotations, "startsAt": starts_at, "endsAt": ends_at}

    by_id, current = {each.id: each for each in firing.sent}, set(map(_identity, firing.sent))
    alerts: list[dict[str, Any]] = []
    for findings in by_cause(firing.findings).values():
        victims = listing((str(finding.victim.ref) for finding in findings), most=_VICTIMS_PER_CAUSE)
        alerts += [alert(by_id[finding.id], _annotations(finding, victims), now + _LIFETIME) for finding in findings]
    alerts += [alert(each, {"rule": each.rule}, now) for each in before if _identity(each) not in current]
    if firing.left_out:
        summary = f"{firing.left_out} more workloads have findings: kubectl get auditreports -A"
        labels = source | {"alertname": "SchedulingConflictsLeftOut", "severity": "warning"}
        alerts.append(
            {"labels": labels, "annotations": {"summary": summary}, "startsAt": now, "endsAt": now + 5 * REFRESH}
        )

    url = destination.http_url()
    if not url.path.endswith(_PATH):
        url = (url / _PATH).with_query(url.query)
    await post(url, destination.authorization, json.dumps(alerts, default=datetime.isoformat).encode(), {})


def _identity(sent: SentFinding) -> tuple[str, ...]:
    return tuple(_labels(sent).values())


def _labels(sent: SentFinding) -> dict[str, str]:
    severities = {Verdict.BLOCKING: "critical", Verdict.LATENT: "warning"} if sent.certain else {}
    return {
        "alertname": "SchedulingConflict",
        "namespace": sent.namespace,
        "workload_kind": printable(sent.kind),
        "workload": printable(sent.name),
        "verdict": sent.verdict,
        "severity": severities.get(sent.verdict, "info"),
    }


def _annotations(finding: Finding, victims: str) -> dict[str, str]:
    """The cause is an annotation, because Alertmanager would take a changed label for a new alert."""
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
    return {name: printable(value)[:_ANNOTATION_CHARACTERS] for name, value in annotations.items() if value}
