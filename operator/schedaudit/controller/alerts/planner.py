"""The planner compares the current findings with those that a receiver was sent, and decides what to send next."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from schedaudit.api.alerts import Alerts, Receiver
from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding, Verdict
from schedaudit.controller.alerts import alertmanager, chat
from schedaudit.controller.alerts.message import AlertInput, FindingCounts, Message, Resolved, causes_of
from schedaudit.controller.alerts.state import (
    SENT_BYTES,
    ReceiverState,
    SentFinding,
    first_that_fit,
    is_urgent,
    migrated,
    shared_causes,
)
from schedaudit.controller.alerts.transport import Destination, post_message
from schedaudit.controller.common.id_changes import match_rule_changes
from schedaudit.controller.common.names import short_hash

_HASH_LENGTH = 32
Sender = Callable[[Destination], Awaitable[None]]


@dataclass(frozen=True)
class Delivery:
    """`send` delivers the message, if there is one, and `after` is the receiver's state once it has arrived."""

    after: ReceiverState
    send: Sender | None = None
    immediate: bool = False


@dataclass(frozen=True)
class DeliveryPlanner:
    policy: str
    alerts: Alerts
    receiver: Receiver
    alert_input: AlertInput
    now: datetime

    def scheduled(self, state: ReceiverState | None) -> ReceiverState:
        """Return the state of a new receiver, or apply a changed schedule. An overdue digest stays due."""
        schedule = f"{self.alerts.schedule} {self.alerts.time_zone}"
        if state is None or state.type != self.receiver.type:
            due = self.alerts.next_digest(self.now)
            return ReceiverState(type=self.receiver.type, since=self.now, schedule=schedule, due=due)
        if state.schedule == schedule or state.due <= self.now:
            return state
        return state.model_copy(update={"schedule": schedule, "due": self.alerts.next_digest(self.now)})

    def next_delivery(self, state: ReceiverState, last_delivery: datetime | None) -> Delivery:
        annotation = self.alert_input.request
        request = short_hash(annotation, length=_HASH_LENGTH) if annotation else state.request
        requested = request != state.request
        if self.receiver.type == "alertmanager":
            stale = last_delivery is None or self.now - last_delivery >= alertmanager.REFRESH
            return self._firing(state, request, refresh=stale or requested)
        findings = self.alert_input.findings
        sent = migrated(state.sent, findings, lambda finding: self.alert_input.passes(finding, self.receiver))
        state = state.model_copy(update={"sent": sent})
        if requested or state.due <= self.now:
            delivery = self._digest(state, request)
        else:
            delivery = self._immediate(state) if self.receiver.immediate else Delivery(state)
        delivery.after.causes = shared_causes(delivery.after.sent, state.causes, findings)
        return delivery

    def _digest(self, state: ReceiverState, request: str) -> Delivery:
        findings, problem = self.alert_input.findings_for(self.receiver), self.alert_input.problem
        earlier, ended = self._match(state.sent)
        unconfirmed, resolved = (ended, []) if problem else ([], [_resolved(each, state.causes) for each in ended])
        sent = first_that_fit([*(SentFinding.of(f, digested=True) for f in findings), *unconfirmed], self._max_bytes)

        new: list[Finding] = []
        still_open: list[Finding] = []
        for rank, finding in enumerate(findings):
            before = earlier.get(finding.id)
            known = before is not None and before.digested and before.verdict.severity >= finding.verdict.severity
            # A finding that does not fit in the stored state would otherwise be new in every digest.
            (still_open if known or rank >= len(sent) else new).append(finding)
        listed = {finding.id for finding in findings}
        for finding in self.alert_input.findings:
            before = earlier.get(finding.id)
            if before and finding.id not in listed and finding.verdict.severity < before.verdict.severity:
                resolved.append(_resolved(before, state.causes, remains=finding.verdict))

        due, baseline = self.alerts.next_digest(self.now), state.last_digest is None
        after = state.model_copy(update={"since": self.now, "due": due, "request": request, "sent": sent})
        scenarios = self.alert_input.scenarios_for(self.receiver)
        has_news = findings or resolved or problem or not all(each.is_healthy for each in scenarios)
        if not (has_news or baseline or self.receiver.send_empty or request != state.request):
            return Delivery(after)
        after.last_digest, after.digests = self.now, state.digests + 1
        identity = f"{state.since.isoformat()} {state.digests} {request}"
        return Delivery(after, self._sender("digest", identity, baseline, new=new, open=still_open, resolved=resolved))

    def _immediate(self, state: ReceiverState) -> Delivery:
        """Alert on the victims that have become certainly Blocking. A victim that recovers can alert again."""
        blocked = {finding.victim.ref for finding in self.alert_input.findings if finding.verdict is Verdict.BLOCKING}
        sent = state.sent
        if not self.alert_input.problem:
            sent = [each if each.victim in blocked else each._replace(blocking=False) for each in sent]
        known = {each.victim for each in sent if each.blocking}
        new = [f for f in self.alert_input.findings_for(self.receiver) if is_urgent(f) and f.victim.ref not in known]
        if new:
            earlier, _ = self._match(sent)
            replaced = {earlier[finding.id].id for finding in new if finding.id in earlier}
            updated = [*(each for each in sent if each.id not in replaced), *map(SentFinding.of, new)]
            stored = first_that_fit(sorted(updated, key=lambda each: not each.blocking), self._max_bytes)
            # An alert that cannot be stored would be sent repeatedly, so it is left to the digest.
            if any(each.id == new[0].id for each in stored):
                identity = f"{state.since.isoformat()} {state.immediate_alerts} {[finding.id for finding in new]}"
                after = state.model_copy(update={"sent": stored, "immediate_alerts": state.immediate_alerts + 1})
                return Delivery(after, self._sender("immediate", identity, baseline=False, new=new), immediate=True)
        return Delivery(state.model_copy(update={"sent": sent}))

    def _match(self, sent: list[SentFinding]) -> tuple[dict[str, SentFinding], list[SentFinding]]:
        """Return what was sent for each current finding, by its id, and the sent findings that have ended."""
        present = {finding.id for finding in self.alert_input.findings}
        earlier = {each.id: each for each in sent if each.id in present}
        new = sorted((f for f in self.alert_input.findings if f.id not in earlier), key=lambda f: -f.verdict.severity)
        replaced, ended = match_rule_changes(((each.victim, each) for each in sent if each.id not in present), new)
        return earlier | replaced, ended

    def _firing(self, state: ReceiverState, request: str, *, refresh: bool) -> Delivery:
        firing = alertmanager.Firing.of(state.sent, self.alert_input, self.receiver, self._max_bytes, self.now)
        if not refresh and firing.sent == state.sent:
            return Delivery(state)
        source = {"cluster": self._cluster, "policy": self.policy}
        return Delivery(
            state.model_copy(update={"sent": firing.sent, "request": request}),
            lambda destination: alertmanager.send(destination, firing, state.sent, source, self.now),
        )

    def _sender(self, kind: Literal["digest", "immediate"], identity: str, baseline: bool, **lists: Any) -> Sender:
        """`lists` holds the message's new, open and resolved findings."""
        message = Message(
            type=kind,
            key=short_hash(self._cluster, self.policy, self.receiver.name, kind, identity, length=_HASH_LENGTH),
            cluster=self._cluster,
            policy=self.policy,
            receiver=self.receiver.name,
            time=self.now,
            baseline=baseline,
            judged=self.alert_input.judged,
            workloads=self.alert_input.workloads,
            problem=self.alert_input.problem,
            waiting=self.alert_input.waiting_for(self.receiver),
            scenarios=self.alert_input.scenarios_for(self.receiver) if kind == "digest" else [],
            counts=FindingCounts(**{name: len(findings) for name, findings in lists.items()}),
            causes=causes_of(lists["new"], lists.get("open", [])),
            **lists,
        )
        if self.receiver.type == "apprise":
            return lambda destination: asyncio.to_thread(chat.notify, destination, message)
        return lambda destination: post_message(destination, message)

    @property
    def _cluster(self) -> str:
        return self.alerts.cluster_name or self.alert_input.cluster

    @property
    def _max_bytes(self) -> int:
        return SENT_BYTES // len(self.alerts.receivers)


def _resolved(sent: SentFinding, causes: Mapping[str, str], remains: Verdict | None = None) -> Resolved:
    return Resolved(
        id=sent.id,
        rule=sent.rule,
        verdict=sent.verdict,
        victim=ObjectRef.of(sent.victim),
        remains=remains,
        cause_id=sent.cause_id,
        cause=causes.get(sent.cause_id, ""),
    )
