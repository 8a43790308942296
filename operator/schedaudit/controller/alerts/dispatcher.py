"""The dispatcher delivers one policy's alerts and retries failed deliveries.

A message is recorded as sent only after it has arrived, and it is built again for every attempt. Nothing queues up for
a dead receiver, and a crash can repeat a message under the same key but never loses one.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from schedaudit.api.alerts import Alerts, Receiver
from schedaudit.controller.alerts import chat
from schedaudit.controller.alerts.message import AlertInput
from schedaudit.controller.alerts.planner import Delivery, DeliveryPlanner
from schedaudit.controller.alerts.state import AlertState
from schedaudit.controller.alerts.transport import DeliveryError, Destination
from schedaudit.controller.common import metrics
from schedaudit.controller.common.rate_limit import Backoff

log = logging.getLogger(__name__)

_LONGEST_RETRY_AFTER_SECONDS = 3600
_IMMEDIATE_ALERT_INTERVAL = timedelta(minutes=1)
_CHECK_INTERVAL = timedelta(minutes=1)
_CHECK_INTERVAL_AFTER_ERROR = timedelta(seconds=10)


class _SecretCheck(NamedTuple):
    """A receiver's Secrets are checked between deliveries, so that a mistake shows before the next digest is due."""

    receiver: Receiver
    expires: datetime
    error: str = ""


@dataclass
class _ReceiverStatus:
    backoff: Backoff
    task: asyncio.Task[None] | None = None
    has_retry_after: bool = False
    attempted: tuple[Receiver, str] | None = None
    """This holds the receiver's settings and the audit-now value at the last attempt."""
    last_delivery: datetime | None = None
    last_immediate: datetime | None = None
    check: _SecretCheck | None = None

    @property
    def error(self) -> str:
        return (self.check.error if self.check else "") or self.backoff.error

    @property
    def busy(self) -> bool:
        return self.task is not None and not self.task.done()


class Dispatcher:
    def __init__(
        self,
        policy_name: str,
        state: AlertState,
        *,
        read_secret: Callable[[str, str], Awaitable[str]],
        save: Callable[[AlertState], Awaitable[None]],
    ) -> None:
        self._policy = policy_name
        self._saved = state
        self._states = dict(state.receivers)
        self._read_secret = read_secret
        self._save = save
        self._statuses: dict[str, _ReceiverStatus] = {}
        self._saving = asyncio.Lock()
        self._timestamp = 0.0

    async def tick(self, alerts: Alerts, alert_input: AlertInput, now: datetime) -> None:
        """Start the deliveries and checks that are due, without waiting for any receiver."""
        self._timestamp = now.timestamp()
        self._forget_all_but({receiver.name for receiver in alerts.receivers})
        planners = [DeliveryPlanner(self._policy, alerts, receiver, alert_input, now) for receiver in alerts.receivers]
        deliveries = [self._next_delivery(planner) for planner in planners]
        # A message's key is derived from the state, which must be stored first for the next leader to reuse the key.
        await self._save_changes()
        for receiver, delivery in zip(alerts.receivers, deliveries, strict=True):
            status = self._statuses[receiver.name]
            is_checked = status.check and status.check.receiver == receiver and now < status.check.expires
            if delivery:
                status.attempted = receiver, alert_input.request
                status.task = asyncio.create_task(self._deliver(receiver, status, delivery, now))
            elif not (status.busy or is_checked):
                status.task = asyncio.create_task(self._check(receiver, status, now))

    def failures(self) -> dict[str, str]:
        """Return, by receiver, why the last delivery failed or the next one would. No message contains a URL."""
        return {name: status.error for name, status in self._statuses.items() if status.error}

    @property
    def has_checked_every_receiver(self) -> bool:
        return all(status.check or status.backoff.error for status in self._statuses.values())

    @property
    def last_digest(self) -> datetime | None:
        return max((state.last_digest for state in self._states.values() if state.last_digest), default=None)

    async def drain(self) -> None:
        await asyncio.gather(*(each.task for each in self._statuses.values() if each.task), return_exceptions=True)

    async def close(self) -> None:
        for status in self._statuses.values():
            if status.task:
                status.task.cancel()
        await self.drain()

    def _forget_all_but(self, names: set[str]) -> None:
        for name in self._statuses.keys() - names:
            if task := self._statuses.pop(name).task:
                task.cancel()
        self._states = {name: state for name, state in self._states.items() if name in names}

    def _next_delivery(self, planner: DeliveryPlanner) -> Delivery | None:
        name, now = planner.receiver.name, planner.now
        backoff = Backoff(first=2, longest=600, clock=lambda: self._timestamp)
        status = self._statuses.setdefault(name, _ReceiverStatus(backoff))
        # A user who edits the receiver or requests a digest wants to see the result now, so that ends the backoff.
        is_unchanged = status.attempted == (planner.receiver, planner.alert_input.request)
        if status.busy or (status.backoff.waiting and (is_unchanged or status.has_retry_after)):
            return None
        self._states[name] = planner.scheduled(self._states.get(name))
        delivery = planner.next_delivery(self._states[name], None if status.backoff.error else status.last_delivery)
        if delivery.send is None:
            self._states[name] = delivery.after
            return None
        is_too_soon = status.last_immediate and now - status.last_immediate < _IMMEDIATE_ALERT_INTERVAL
        return None if delivery.immediate and is_too_soon else delivery

    async def _deliver(self, receiver: Receiver, status: _ReceiverStatus, delivery: Delivery, now: datetime) -> None:
        assert delivery.send is not None
        try:
            with metrics.count_result(metrics.DELIVERIES, receiver.type):
                await delivery.send(await self._destination(receiver))
        except Exception as raised:
            error = DeliveryError.of(raised)
            seconds = status.backoff.fail(str(error), at_least=min(error.retry_after, _LONGEST_RETRY_AFTER_SECONDS))
            status.check, status.has_retry_after = None, error.retry_after > 0
            log.warning("receiver %s of policy %s: %s; retrying in %d s", receiver.name, self._policy, error, seconds)
        else:
            status.backoff.reset()
            status.check, status.last_delivery = _SecretCheck(receiver, now + _CHECK_INTERVAL), now
            if delivery.immediate:
                status.last_immediate = now
            self._states[receiver.name] = delivery.after
            await self._save_changes()

    async def _check(self, receiver: Receiver, status: _ReceiverStatus, now: datetime) -> None:
        try:
            destination = await self._destination(receiver)
            if receiver.type == "apprise":
                await asyncio.to_thread(chat.load_service, destination.url)
            else:
                destination.http_url()
            status.check = _SecretCheck(receiver, now + _CHECK_INTERVAL)
        except Exception as raised:
            if (error := str(DeliveryError.of(raised))) != status.error:
                log.warning("receiver %s of policy %s: %s", receiver.name, self._policy, error)
            status.check = _SecretCheck(receiver, now + _CHECK_INTERVAL_AFTER_ERROR, error)

    async def _destination(self, receiver: Receiver) -> Destination:
        sources = receiver.url_from, receiver.authorization_from
        return Destination(*[(await self._read_secret(each.name, each.key)).strip() for each in sources if each])

    async def _save_changes(self) -> None:
        async with self._saving:
            if self._states == self._saved.receivers:
                return
            state = AlertState(receivers=dict(self._states))
            try:
                await self._save(state)
                self._saved = state
            except Exception as error:  # Alerts must still go out while the API server is failing.
                log.warning("cannot store the alert state of policy %s, and will retry: %s", self._policy, error)
