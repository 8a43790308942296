"""Delivers one policy's alerts, and keeps trying.

A message is recorded as sent only after it has arrived, and is composed afresh for every attempt. So nothing queues up
behind a dead receiver, and a crash can repeat a message, under the same key, but never lose one.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from schedaudit.api.alerts import Alerts, Receiver, SecretKey
from schedaudit.controller.alerts import chat
from schedaudit.controller.alerts.outbox import Outbox, Step
from schedaudit.controller.alerts.situation import Situation
from schedaudit.controller.alerts.state import AlertState
from schedaudit.controller.alerts.transport import DeliveryError, Destination

log = logging.getLogger(__name__)

_FIRST_BACKOFF = timedelta(seconds=2)
_LONGEST_BACKOFF = timedelta(minutes=10)
_LONGEST_RETRY_AFTER_SECONDS = 3600
_BETWEEN_IMMEDIATE_ALERTS = timedelta(minutes=1)
_BETWEEN_CHECKS = timedelta(minutes=1)
_BETWEEN_CHECKS_OF_A_FAULT = timedelta(seconds=10)


@dataclass(frozen=True)
class _Check:
    """A look at a receiver's Secrets between deliveries, so that a mistake need not wait for the night to show."""

    receiver: Receiver
    time: datetime
    fault: str

    def holds_for(self, receiver: Receiver, now: datetime) -> bool:
        rest = _BETWEEN_CHECKS_OF_A_FAULT if self.fault else _BETWEEN_CHECKS
        return receiver == self.receiver and now < self.time + rest


@dataclass
class _Line:
    """How deliveries to one receiver are going."""

    task: asyncio.Task[None] | None = None
    failure: str = ""
    backoff: timedelta = _FIRST_BACKOFF
    retry_at: datetime | None = None
    asked_to_wait: bool = False
    prompt: tuple[Receiver, str] | None = None
    """The receiver's settings and the request for a digest, as of the last attempt."""
    last_delivery: datetime | None = None
    last_immediate: datetime | None = None
    check: _Check | None = None

    @property
    def trouble(self) -> str:
        return (self.check.fault if self.check else "") or self.failure

    @property
    def busy(self) -> bool:
        return self.task is not None and not self.task.done()

    def is_backing_off(self, prompt: tuple[Receiver, str], now: datetime) -> bool:
        # Someone who has mended the receiver, or asks for a digest, wants to see the outcome now.
        return self.retry_at is not None and now < self.retry_at and (self.asked_to_wait or prompt == self.prompt)


class Dispatcher:
    def __init__(
        self,
        policy_name: str,
        state: AlertState,
        *,
        read_secret: Callable[[str, str], Awaitable[str]],
        save: Callable[[AlertState], Awaitable[None]],
        on_delivery: Callable[[str, bool], None] = lambda receiver_type, ok: None,
    ) -> None:
        self._policy = policy_name
        self._saved = state
        self._states = dict(state.receivers)
        self._read_secret = read_secret
        self._save = save
        self._on_delivery = on_delivery
        self._lines: dict[str, _Line] = {}
        self._saving = asyncio.Lock()
        self._now: datetime | None = None

    async def tick(self, alerts: Alerts, situation: Situation, now: datetime) -> None:
        """Start whatever is due. Never waits for a receiver."""
        self._now = now
        self._forget_all_but({receiver.name for receiver in alerts.receivers})
        outboxes = [Outbox(self._policy, alerts, receiver, situation, now) for receiver in alerts.receivers]
        steps = [(outbox, step) for outbox in outboxes if (step := self._next_delivery(outbox))]
        # A message's key comes from the state, which must be stored first if a successor is to use the same key.
        await self._save_changes()
        for outbox, step in steps:
            line = self._lines[outbox.receiver.name]
            line.prompt = (outbox.receiver, situation.request)
            line.task = asyncio.create_task(self._deliver(outbox.receiver, line, step, now))
        for receiver in alerts.receivers:
            line = self._lines[receiver.name]
            if not line.busy and not (line.check and line.check.holds_for(receiver, now)):
                line.task = asyncio.create_task(self._check(receiver, line, now))

    def failures(self) -> dict[str, str]:
        """Why the last delivery failed or the next one would, by receiver. No URL is in it."""
        return {name: line.trouble for name, line in self._lines.items() if line.trouble}

    @property
    def knows_every_receiver(self) -> bool:
        """Whether each has been checked or tried."""
        return all(line.check or line.failure for line in self._lines.values())

    @property
    def last_digest(self) -> datetime | None:
        return max((state.last_digest for state in self._states.values() if state.last_digest), default=None)

    async def drain(self) -> None:
        await asyncio.gather(*(line.task for line in self._lines.values() if line.task), return_exceptions=True)

    async def close(self) -> None:
        for line in self._lines.values():
            if line.task:
                line.task.cancel()
        await self.drain()

    def _forget_all_but(self, names: set[str]) -> None:
        for name in self._lines.keys() - names:
            if task := self._lines.pop(name).task:
                task.cancel()
        self._states = {name: state for name, state in self._states.items() if name in names}

    def _next_delivery(self, outbox: Outbox) -> Step | None:
        name, now = outbox.receiver.name, outbox.now
        line = self._lines.setdefault(name, _Line())
        if line.busy or line.is_backing_off((outbox.receiver, outbox.situation.request), now):
            return None
        self._states[name] = outbox.scheduled(self._states.get(name))
        step = outbox.next_step(self._states[name], None if line.failure else line.last_delivery)
        if step.send is None:
            self._states[name] = step.after
            return None
        if step.immediate and line.last_immediate and now - line.last_immediate < _BETWEEN_IMMEDIATE_ALERTS:
            return None
        return step

    async def _deliver(self, receiver: Receiver, line: _Line, step: Step, started: datetime) -> None:
        assert step.send is not None
        try:
            await step.send(await self._destination(receiver))
        except Exception as error:
            self._failed(receiver, line, DeliveryError.of(error), self._now or started)
        else:
            line.check = _Check(receiver, started, "")
            line.failure, line.retry_at, line.backoff, line.last_delivery = "", None, _FIRST_BACKOFF, started
            if step.immediate:
                line.last_immediate = started
            self._states[receiver.name] = step.after
            self._on_delivery(receiver.type, True)
            await self._save_changes()

    def _failed(self, receiver: Receiver, line: _Line, error: DeliveryError, now: datetime) -> None:
        asked = timedelta(seconds=min(error.retry_after, _LONGEST_RETRY_AFTER_SECONDS))
        wait = max(line.backoff, asked)
        line.failure, line.retry_at, line.asked_to_wait = str(error), now + wait, asked > timedelta()
        line.check = None  # The attempt knows better.
        line.backoff = min(2 * line.backoff, _LONGEST_BACKOFF)
        self._on_delivery(receiver.type, False)
        log.warning(
            "Receiver %s of policy %s: %s; trying again in %d s", receiver.name, self._policy, error, wait.seconds
        )

    async def _check(self, receiver: Receiver, line: _Line, now: datetime) -> None:
        fault = ""
        try:
            destination = await self._destination(receiver)
            if receiver.type == "apprise":
                await chat.check(destination)
            else:
                destination.http_url()
        except Exception as error:
            fault = str(DeliveryError.of(error))
            if fault != line.trouble:
                log.warning("Receiver %s of policy %s: %s", receiver.name, self._policy, fault)
        line.check = _Check(receiver, now, fault)

    async def _destination(self, receiver: Receiver) -> Destination:
        return Destination(await self._secret(receiver.url_from), await self._secret(receiver.authorization_from))

    async def _secret(self, source: SecretKey | None) -> str:
        if source is None:
            return ""
        try:
            return (await self._read_secret(source.name, source.key)).strip()
        except LookupError as error:
            raise DeliveryError(str(error)) from None

    async def _save_changes(self) -> None:
        async with self._saving:
            if self._states == self._saved.receivers:
                return
            state = AlertState(receivers=dict(self._states))
            try:
                await self._save(state)
            except Exception as error:  # Alerts matter most when the API server is in trouble.
                log.warning("Cannot store what policy %s has sent, and will try again: %s", self._policy, error)
            else:
                self._saved = state
