"""Delivery to Alertmanager, which wants to hear what is firing, again and again, and does its own grouping."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from schedaudit.api.alerts import Receiver
from schedaudit.api.findings import Finding, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.controller.alerts.situation import Situation
from schedaudit.controller.alerts.state import Told, fitting
from schedaudit.controller.alerts.transport import Destination, post

REFRESH = timedelta(minutes=2)
"""Alertmanager forgets its alerts when it restarts."""
_LIFETIME = timedelta(hours=25)  # An operator that is down for a night must not make alerts look resolved.
_MOST_VICTIMS = 500
_ANNOTATION_CHARACTERS = 600
_PATH = "api/v2/alerts"


@dataclass(frozen=True)
class Firing:
    """One alert per victim, for its worst finding, so that a change of rule resolves nothing."""

    findings: list[Finding]
    left_out: int
    told: list[Told]

    @classmethod
    def of(cls, told: list[Told], situation: Situation, receiver: Receiver, room: int) -> "Firing":
        worst: dict[Ref, Finding] = {}
        for finding in situation.findings_for(receiver):
            worst.setdefault(finding.victim.ref, finding)
        findings = list(worst.values())
        unconfirmed = [one for one in told if situation.problem and one.victim not in worst]
        remembered = fitting([*map(Told.of, findings), *unconfirmed][:_MOST_VICTIMS], room)
        return cls(findings[: len(remembered)], len(findings[len(remembered) :]), remembered)


async def send(
    destination: Destination, firing: Firing, before: list[Told], source: dict[str, str], now: datetime
) -> None:
    """`source` holds the labels that name the cluster and the policy."""
    current = [_labels(one) for one in firing.told]
    alerts: list[dict[str, Any]] = [
        {"labels": source | _labels(Told.of(f)), "annotations": _annotations(f), "endsAt": now + _LIFETIME}
        for f in firing.findings
    ]
    alerts += [
        {"labels": source | _labels(one), "annotations": {"rule": one.rule}, "endsAt": now}
        for one in before
        if _labels(one) not in current
    ]
    if firing.left_out:
        summary = f"{firing.left_out} more workloads have findings: kubectl get auditreports -A"
        labels = source | {"alertname": "SchedulingConflictsLeftOut", "severity": "warning"}
        alerts.append({"labels": labels, "annotations": {"summary": summary}, "endsAt": now + 5 * REFRESH})

    url = destination.http_url()
    if not url.path.endswith(_PATH):
        url = (url / _PATH).with_query(url.query)
    await post(url, destination.authorization, json.dumps(alerts, default=datetime.isoformat).encode(), {})


def _labels(told: Told) -> dict[str, str]:
    severities = {Verdict.BLOCKING: "critical", Verdict.LATENT: "warning"} if told.certain else {}
    return {
        "alertname": "SchedulingConflict",
        "namespace": told.namespace,
        "workload_kind": told.kind,
        "workload": told.name,
        "verdict": told.verdict,
        "severity": severities.get(told.verdict, "info"),
    }


def _annotations(finding: Finding) -> dict[str, str]:
    annotations = {
        "summary": finding.summary,
        "description": finding.scheduler_message or finding.refusal or "",
        "rule": finding.rule,
        "triggers": ", ".join(finding.triggers),
        "culprits": ", ".join(f"{culprit.kind} {culprit.name}" for culprit in finding.culprits),
        "fix": finding.fixes[0].summary if finding.fixes else "",
    }
    return {name: value[:_ANNOTATION_CHARACTERS] for name, value in annotations.items() if value}
