"""This module compares the current findings with those that a receiver was sent."""

from dataclasses import dataclass

from schedaudit.api.alerts import Receiver
from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding, Verdict
from schedaudit.controller.alerts.message import AlertInput, Resolved
from schedaudit.controller.alerts.state import SentFinding, first_that_fit, is_urgent
from schedaudit.controller.common.report_content import match_rule_changes


@dataclass(frozen=True)
class Changes:
    new: list[Finding]
    still_open: list[Finding]
    resolved: list[Resolved]
    sent: list[SentFinding]
    """This is stored once the changes have been delivered."""


def for_digest(sent: list[SentFinding], alert_input: AlertInput, receiver: Receiver, max_bytes: int) -> Changes:
    findings = alert_input.findings_for(receiver)
    earlier, gone = _paired(sent, alert_input)
    unconfirmed = gone if alert_input.problem else []
    stored = first_that_fit(
        [*(SentFinding.of(finding, digested=True) for finding in findings), *unconfirmed], max_bytes
    )

    new: list[Finding] = []
    still_open: list[Finding] = []
    for rank, finding in enumerate(findings):
        before = earlier.get(finding.id)
        known = before is not None and before.digested and before.verdict.severity >= finding.verdict.severity
        # A finding that does not fit in the stored state would otherwise be new in every digest.
        (still_open if known or rank >= len(stored) else new).append(finding)

    resolved = [] if alert_input.problem else [_resolved(each) for each in gone]
    listed = {finding.id for finding in findings}
    for finding in alert_input.findings:
        before = earlier.get(finding.id)
        if before and finding.id not in listed and finding.verdict.severity < before.verdict.severity:
            resolved.append(_resolved(before, remains=finding.verdict))
    return Changes(new, still_open, resolved, stored)


def for_immediate_alert(
    sent: list[SentFinding], alert_input: AlertInput, receiver: Receiver, max_bytes: int
) -> Changes:
    """Return the findings of victims that have become certainly Blocking. A victim that recovers can alert again."""
    short = {finding.victim.ref for finding in alert_input.findings if finding.verdict is Verdict.BLOCKING}
    if not alert_input.problem:
        sent = [each._replace(blocking=False) if each.blocking and each.victim not in short else each for each in sent]
    known = {each.victim for each in sent if each.blocking}
    new = [f for f in alert_input.findings_for(receiver) if is_urgent(f) and f.victim.ref not in known]
    if not new:
        return Changes([], [], [], sent)

    earlier, _ = _paired(sent, alert_input)
    replaced = {earlier[finding.id].id for finding in new if finding.id in earlier}
    kept = [each for each in sent if each.id not in replaced]
    stored = first_that_fit(sorted([*kept, *map(SentFinding.of, new)], key=lambda each: not each.blocking), max_bytes)
    if not any(each.id == new[0].id for each in stored):
        return Changes([], [], [], sent)  # Unstored, it would be sent repeatedly. The digest counts it.
    return Changes(new, [], [], stored)


def _paired(sent: list[SentFinding], alert_input: AlertInput) -> tuple[dict[str, SentFinding], list[SentFinding]]:
    """Return what was sent for each current finding, by its id, and the sent findings that have ended."""
    present = {finding.id for finding in alert_input.findings}
    earlier = {each.id: each for each in sent if each.id in present}
    new = (finding for finding in alert_input.findings if finding.id not in earlier)
    earlier |= match_rule_changes(((each.victim, each) for each in sent if each.id not in present), new)
    matched = set(earlier.values())
    return earlier, [each for each in sent if each not in matched]


def _resolved(sent: SentFinding, remains: Verdict | None = None) -> Resolved:
    return Resolved(id=sent.id, rule=sent.rule, verdict=sent.verdict, victim=ObjectRef.of(sent.victim), remains=remains)
