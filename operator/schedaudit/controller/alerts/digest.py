"""Compares today's findings with what a receiver was told."""

from collections import defaultdict
from dataclasses import dataclass

from schedaudit.api.alerts import Receiver
from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.controller.alerts.message import Resolved
from schedaudit.controller.alerts.situation import Situation
from schedaudit.controller.alerts.state import Told, fitting, is_urgent


@dataclass(frozen=True)
class Changes:
    new: list[Finding]
    still_open: list[Finding]
    resolved: list[Resolved]
    told: list[Told]
    """What the receiver knows once it has these changes."""


def for_digest(told: list[Told], situation: Situation, receiver: Receiver, room: int) -> Changes:
    findings = situation.findings_for(receiver)
    earlier, gone = _paired(told, situation)
    unconfirmed = gone if situation.problem else []
    remembered = fitting([*(Told.of(finding, digested=True) for finding in findings), *unconfirmed], room)

    new: list[Finding] = []
    still_open: list[Finding] = []
    for rank, finding in enumerate(findings):
        before = earlier.get(finding.id)
        known = before is not None and before.digested and before.verdict.severity >= finding.verdict.severity
        # What there is no room to remember would be new every night.
        (still_open if known or rank >= len(remembered) else new).append(finding)

    resolved = [] if situation.problem else [_resolved(one) for one in gone]
    listed = {finding.id for finding in findings}
    for finding in situation.findings:
        before = earlier.get(finding.id)
        if before and finding.id not in listed and finding.verdict.severity < before.verdict.severity:
            resolved.append(_resolved(before, remains=finding.verdict))
    return Changes(new, still_open, resolved, remembered)


def for_immediate_alert(told: list[Told], situation: Situation, receiver: Receiver, room: int) -> Changes:
    """The victims that have become certainly short. One that recovers may be alerted again."""
    short = {finding.victim.ref for finding in situation.findings if finding.verdict is Verdict.BLOCKING}
    if not situation.problem:
        told = [one._replace(blocking=False) if one.blocking and one.victim not in short else one for one in told]
    known = {one.victim for one in told if one.blocking}
    new = [f for f in situation.findings_for(receiver) if is_urgent(f) and f.victim.ref not in known]
    if not new:
        return Changes([], [], [], told)

    earlier, _ = _paired(told, situation)
    replaced = {earlier[finding.id].id for finding in new if finding.id in earlier}
    kept = [one for one in told if one.id not in replaced]
    remembered = fitting(sorted([*kept, *map(Told.of, new)], key=lambda one: not one.blocking), room)
    if not any(one.id == new[0].id for one in remembered):
        return Changes([], [], [], told)  # It would be sent again and again; the digest counts it.
    return Changes(new, [], [], remembered)


def _paired(told: list[Told], situation: Situation) -> tuple[dict[str, Told], list[Told]]:
    """What was told of each of today's findings, by id, and the told ones that are gone.

    A finding that appears on a victim as another disappears is the same trouble under another rule.
    """
    present = {finding.id for finding in situation.findings}
    earlier = {one.id: one for one in told if one.id in present}
    gone: dict[Ref, list[Told]] = defaultdict(list)
    for one in told:
        if one.id not in present:
            gone[one.victim].append(one)
    for finding in sorted(situation.findings, key=lambda finding: -finding.verdict.severity):
        if finding.id not in earlier and gone.get(finding.victim.ref):
            earlier[finding.id] = gone[finding.victim.ref].pop(0)
    return earlier, [one for ones in gone.values() for one in ones]


def _resolved(told: Told, remains: Verdict | None = None) -> Resolved:
    return Resolved(id=told.id, rule=told.rule, verdict=told.verdict, victim=ObjectRef.of(told.victim), remains=remains)
