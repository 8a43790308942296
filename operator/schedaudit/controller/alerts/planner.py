"""The planner decides what to send to one receiver next."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from schedaudit.api.alerts import Alerts, Receiver
from schedaudit.controller.alerts import alertmanager, chat, digest
from schedaudit.controller.alerts.message import AlertInput, FindingCounts, Message
from schedaudit.controller.alerts.state import SENT_BYTES, ReceiverState
from schedaudit.controller.alerts.transport import Destination, post_message
from schedaudit.controller.common.report_content import short_hash

_HASH_LENGTH = 32


@dataclass(frozen=True)
class Delivery:
    """`send` delivers the message, if there is one, and `after` is the receiver's state once it has arrived."""

    after: ReceiverState
    send: Callable[[Destination], Awaitable[None]] | None = None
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
        request = (
            short_hash(self.alert_input.request, length=_HASH_LENGTH) if self.alert_input.request else state.request
        )
        requested = request != state.request
        if self.receiver.type == "alertmanager":
            stale = last_delivery is None or self.now - last_delivery >= alertmanager.REFRESH
            return self._firing(state, request, refresh=stale or requested)
        if requested or state.due <= self.now:
            return self._digest(state, request)
        return self._immediate(state) if self.receiver.immediate else Delivery(state)

    def _digest(self, state: ReceiverState, request: str) -> Delivery:
        found = digest.for_digest(state.sent, self.alert_input, self.receiver, self._max_bytes)
        baseline = state.last_digest is None
        update: dict[str, Any] = {"since": self.now, "request": request, "sent": found.sent}
        update["due"] = self.alerts.next_digest(self.now)
        has_content = found.new or found.still_open or found.resolved or self.alert_input.problem
        if not (has_content or baseline or self.receiver.send_empty or request != state.request):
            return Delivery(state.model_copy(update=update))
        after = state.model_copy(update={**update, "last_digest": self.now, "digests": state.digests + 1})
        identity = f"{state.since.isoformat()} {state.digests} {request}"
        return Delivery(after, self._sender("digest", identity, found, baseline=baseline))

    def _immediate(self, state: ReceiverState) -> Delivery:
        found = digest.for_immediate_alert(state.sent, self.alert_input, self.receiver, self._max_bytes)
        if not found.new:
            return Delivery(state.model_copy(update={"sent": found.sent}))
        identity = f"{state.since.isoformat()} {state.immediate_alerts} {[finding.id for finding in found.new]}"
        after = state.model_copy(update={"sent": found.sent, "immediate_alerts": state.immediate_alerts + 1})
        return Delivery(after, self._sender("immediate", identity, found), immediate=True)

    def _firing(self, state: ReceiverState, request: str, *, refresh: bool) -> Delivery:
        firing = alertmanager.Firing.of(state.sent, self.alert_input, self.receiver, self._max_bytes)
        if not refresh and firing.sent == state.sent:
            return Delivery(state)
        source = {"cluster": self._cluster, "policy": self.policy}
        return Delivery(
            state.model_copy(update={"sent": firing.sent, "request": request}),
            lambda destination: alertmanager.send(destination, firing, state.sent, source, self.now),
        )

    def _sender(
        self, kind: Literal["digest", "immediate"], identity: str, found: digest.Changes, *, baseline: bool = False
    ) -> Callable[[Destination], Awaitable[None]]:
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
            counts=FindingCounts(new=len(found.new), open=len(found.still_open), resolved=len(found.resolved)),
            new=found.new,
            open=found.still_open,
            resolved=found.resolved,
        )
        send = chat.send if self.receiver.type == "apprise" else post_message
        return lambda destination: send(destination, message)

    @property
    def _cluster(self) -> str:
        return self.alerts.cluster_name or self.alert_input.cluster

    @property
    def _max_bytes(self) -> int:
        return SENT_BYTES // len(self.alerts.receivers)
