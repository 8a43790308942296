"""The notifier turns one policy's audits into Events and alerts, using its notification state."""

import asyncio
import base64
import logging
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from schedaudit.api.findings import Finding
from schedaudit.controller.alerts.dispatcher import Dispatcher
from schedaudit.controller.alerts.message import AlertInput
from schedaudit.controller.alerts.transport import DeliveryError
from schedaudit.controller.common.audit_summary import AuditSummary
from schedaudit.controller.common.client import SECRETS, Client, is_about_the_object
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.rate_limit import Backoff, TokenBucket
from schedaudit.controller.publish import events
from schedaudit.controller.publish.notification_state import MAX_PENDING, Notification
from schedaudit.controller.publish.notification_store import NotificationStore
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError

log = logging.getLogger(__name__)

TIMER_SAVE_SECONDS = 5
"""Grace period timers are saved at most this often. A crash in between only restarts a grace period."""
REFRESH_CHECK_INTERVAL = timedelta(seconds=30)
EVENT_TTL = timedelta(hours=1)
"""The notifier gives up on an Event after this long, because it would have expired anyway."""


class Notifier:
    def __init__(self, client: Client, write_limit: TokenBucket, store: NotificationStore, policy: str) -> None:
        self._client = client
        self._write_limit = write_limit
        self._store = store
        self._state = store.state
        self._summary: AuditSummary | None = None
        self._parsed: dict[bytes, Finding] = {}
        self._announced = self._state.announced([])
        self._waiting: list[Finding] = []
        self._observe_at = datetime.now(UTC)
        self.untracked = 0
        """This counts the findings that do not fit in the notification state."""
        self._unsaved = False
        self._saved_at = 0.0
        self._saved_pending = list(self._state.pending)
        self._backoffs: defaultdict[str, Backoff] = defaultdict(lambda: Backoff(first=1, longest=60))
        self.dispatcher = Dispatcher(policy, store.alerts, read_secret=self._read_secret, save=store.save_alerts)

    @property
    def write_error(self) -> str:
        return next((backoff.error for backoff in self._backoffs.values()), "")

    def _observe(self, policy: Policy, summary: AuditSummary) -> None:
        def is_unconfirmed(finding: Finding) -> bool:
            return finding.id in summary.overflow or summary.unconfirmed.covers(finding)

        state, now, grace = self._state, datetime.now(UTC), policy.spec.grace
        self._summary = summary
        self._parsed = {text: self._parsed.get(text) or Finding.model_validate_json(text) for text in summary.findings}
        findings, known = list(self._parsed.values()), set(state.entries)
        self._unsaved |= state.migrate(findings)
        self._store.shrink(state.track(findings, is_unconfirmed, self._store.fullness))
        self._unsaved |= known != state.entries.keys()
        self.untracked = len(summary.overflow) + sum(finding.id not in state.entries for finding in findings)
        self._unsaved |= state.advance(findings, is_unconfirmed, summary.identities, now, grace)
        self._announced = state.announced(findings)
        self._waiting = [f for f in findings if (entry := state.entries.get(f.id)) and not entry.announced]
        due = min(filter(None, [state.next_due(grace), now + REFRESH_CHECK_INTERVAL]))
        self._observe_at = now if len(state.pending) >= MAX_PENDING else due

    async def write_events(self, policy: Policy, summary: AuditSummary) -> None:
        if summary is not self._summary or datetime.now(UTC) >= self._observe_at:
            # With thousands of findings, this would block the event loop long enough to delay admission.
            await asyncio.to_thread(self._observe, policy, summary)
        are_timers_due = self._unsaved and time.monotonic() > self._saved_at + TIMER_SAVE_SECONDS
        if are_timers_due or self._state.pending != self._saved_pending:
            await self._save()
        for notification in list(self._state.pending):
            if (backoff := self._backoffs.get(notification.series.key)) and backoff.waiting:
                continue
            if not self._write_limit.take(len(notification.series.targets)):
                break
            if await self._record(notification, policy, summary):
                self._state.pending.remove(notification)
        if self._state.pending != self._saved_pending:
            await self._save()

    async def send_alerts(self, policy: Policy, cluster: str, problem: str) -> None:
        summary = self._summary
        alert_input = AlertInput(
            cluster=cluster,
            findings=self._announced,
            namespace_labels=summary.namespace_labels if summary else {},
            judged=summary.counts.judged if summary else 0,
            workloads=summary.counts.workloads if summary else 0,
            problem=problem,
            # A requested digest waits for the scenarios that the same request has started.
            request="" if summary and summary.scenarios.is_outdated else policy.request,
            scenarios=list(filter(None, summary.scenarios.played.values())) if summary else [],
            waiting=self._waiting,
        )
        await self.dispatcher.tick(policy.spec.alerts, alert_input, datetime.now(UTC))

    async def _save(self) -> None:
        await self._store.save_state()
        self._unsaved, self._saved_at, self._saved_pending = False, time.monotonic(), list(self._state.pending)

    async def _record(self, notification: Notification, policy: Policy, summary: AuditSummary) -> bool:
        """Write all the Events, even if some are refused, and return whether the notification is finished."""
        finding, series, failure = notification.finding, notification.series, ""
        fields = {"policy": policy.name, "victim": str(finding.victim.ref), "rule": finding.rule}
        for event in events.events_for(notification, policy, summary.tenant_findings):
            try:
                await events.record(self._client, event)
            except ApiError as error:
                if is_about_the_object(error):  # A retry would take a place in the queue that all namespaces share.
                    log.warning("an event was refused, and is dropped: %s", error, extra=fields)
                else:
                    failure = f"cannot write an event: {error}"
        if not failure:
            log.info("resolved" if notification.resolved else "announced", extra=fields | {"verdict": series.verdict})
        else:
            log.warning("%s", failure, extra=fields)
            if datetime.now(UTC) - series.last < EVENT_TTL:
                self._backoffs[series.key].fail(failure)
                return False
        self._backoffs.pop(series.key, None)
        return True

    async def _read_secret(self, name: str, key: str) -> str:
        where = f"Secret {self._store.namespace}/{name}"
        try:
            secret = await self._client.find(SECRETS, self._store.namespace, name)
        except SourceError as error:
            raise DeliveryError(f"cannot read {where}: {error}") from error
        if secret is None:
            raise DeliveryError(f"{where} does not exist")
        if key not in (secret.get("data") or {}):
            raise DeliveryError(f"{where} has no key {key}")
        return base64.b64decode(secret["data"][key]).decode(errors="replace")
