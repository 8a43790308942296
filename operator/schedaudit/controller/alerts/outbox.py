"""Decides what one receiver is owed next."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from schedaudit.api.alerts import Alerts, Receiver
from schedaudit.controller.alerts import alertmanager, chat, digest, webhook
from schedaudit.controller.alerts.message import Message
from schedaudit.controller.alerts.situation import Situation
from schedaudit.controller.alerts.state import TOLD_BYTES, ReceiverState
from schedaudit.controller.alerts.transport import Destination
from schedaudit.controller.common.report_content import short_hash

_HASH_LENGTH = 32


@dataclass(frozen=True)
class Step:
    """Something to send, if anything, and the receiver's state once it has arrived."""

    after: ReceiverState
    send: Callable[[Destination], Awaitable[None]] | None = None
    immediate: bool = False


@dataclass(frozen=True)
class Outbox:
    policy: str
    alerts: Alerts
    receiver: Receiver
    situation: Situation
    now: datetime

    def scheduled(self, state: ReceiverState | None) -> ReceiverState:
        """The state of a new receiver, or of a known one under today's schedule. An overdue digest stays due."""
        schedule = f"{self.alerts.schedule} {self.alerts.time_zone}"
        if state is None or state.type != self.receiver.type:
            due = self.alerts.next_digest(self.now)
            return ReceiverState(type=self.receiver.type, since=self.now, schedule=schedule, due=due)
        if state.schedule == schedule or state.due <= self.now:
            return state
        return state.model_copy(update={"schedule": schedule, "due": self.alerts.next_digest(self.now)})

    def next_step(self, state: ReceiverState, last_delivery: datetime | None) -> Step:
        request = short_hash(self.situation.request, length=_HASH_LENGTH) if self.situation.request else state.request
        requested = request != state.request
        if self.receiver.type == "alertmanager":
            stale = last_delivery is None or self.now - last_delivery >= alertmanager.REFRESH
            return self._firing(state, request, refresh=stale or requested)
        if requested or state.due <= self.now:
            return self._digest(state, request)
        return self._immediate(state) if self.receiver.immediate else Step(state)

    def _digest(self, state: ReceiverState, request: str) -> Step:
        found = digest.for_digest(state.told, self.situation, self.receiver, self._room)
        baseline = state.last_digest is None
        update: dict[str, Any] = {"since": self.now, "request": request, "told": found.told}
        update["due"] = self.alerts.next_digest(self.now)
        has_news = found.new or found.still_open or found.resolved or self.situation.problem
        if not (has_news or baseline or self.receiver.send_empty or request != state.request):
            return Step(state.model_copy(update=update))
        after = state.model_copy(update={**update, "last_digest": self.now, "digests": state.digests + 1})
        identity = f"{state.since.isoformat()} {state.digests} {request}"
        return Step(after, self._sender("digest", identity, found, baseline=baseline))

    def _immediate(self, state: ReceiverState) -> Step:
        found = digest.for_immediate_alert(state.told, self.situation, self.receiver, self._room)
        if not found.new:
            return Step(state.model_copy(update={"told": found.told}))
        identity = f"{state.since.isoformat()} {state.immediate_alerts} {[finding.id for finding in found.new]}"
        after = state.model_copy(update={"told": found.told, "immediate_alerts": state.immediate_alerts + 1})
        return Step(after, self._sender("immediate", identity, found), immediate=True)

    def _firing(self, state: ReceiverState, request: str, *, refresh: bool) -> Step:
        firing = alertmanager.Firing.of(state.told, self.situation, self.receiver, self._room)
        if not refresh and firing.told == state.told:
            return Step(state)
        source = {"cluster": self._cluster, "policy": self.policy}
        return Step(
            state.model_copy(update={"told": firing.told, "request": request}),
            lambda destination: alertmanager.send(destination, firing, state.told, source, self.now),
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
            judged=self.situation.judged,
            workloads=self.situation.workloads,
            problem=self.situation.problem,
            waiting=self.situation.waiting_for(self.receiver),
        ).listing(found.new, found.still_open, found.resolved)
        send = chat.send if self.receiver.type == "apprise" else webhook.send
        return lambda destination: send(destination, message)

    @property
    def _cluster(self) -> str:
        return self.alerts.cluster_name or self.situation.cluster

    @property
    def _room(self) -> int:
        return TOLD_BYTES // len(self.alerts.receivers)
