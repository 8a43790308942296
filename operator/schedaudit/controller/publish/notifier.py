"""Turns one policy's audits into events and alerts, by way of its ledger."""

import asyncio
import base64
import logging
import time
from datetime import UTC, datetime, timedelta

from schedaudit.api.findings import Finding
from schedaudit.controller.alerts.dispatcher import Dispatcher
from schedaudit.controller.alerts.situation import Situation
from schedaudit.controller.common import metrics
from schedaudit.controller.common.audit_summary import Outcome
from schedaudit.controller.common.client import Client, resource_path
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.rate_limit import Allowance, Backoff
from schedaudit.controller.publish import events
from schedaudit.controller.publish.notification_state import MAX_OWED, Notice
from schedaudit.controller.publish.notification_store import LedgerStore
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError

log = logging.getLogger(__name__)

TIMER_SAVE_SECONDS = 5
"""Timers are saved no more often than this. A crash in between merely restarts a grace period."""
LONGEST_REST = timedelta(seconds=30)
"""How often the ledger is searched for events to refresh."""
GIVE_UP = timedelta(hours=1)
"""An event that has been refused for this long would have expired."""


class Announcer:
    def __init__(self, client: Client, allowance: Allowance, store: LedgerStore, policy: str, namespace: str) -> None:
        self._client = client
        self._allowance = allowance
        self._store = store
        self._namespace = namespace
        self._ledger = store.ledger
        self._outcome: Outcome | None = None
        self._parsed: dict[bytes, Finding] = {}
        self._announced = self._ledger.announced([])
        self._waiting: list[Finding] = []
        self._observe_at = datetime.now(UTC)
        self.untracked = 0
        """How many findings the ledger has no room for."""
        self._unsaved = False
        self._saved_at = 0.0
        self._stored_notices = list(self._ledger.owed)
        self._refusals: dict[str, tuple[Backoff, str]] = {}
        self.dispatcher = Dispatcher(
            policy,
            store.alerts,
            read_secret=self._read_secret,
            save=store.save_alerts,
            on_delivery=lambda receiver_type, ok: metrics.DELIVERIES.labels(
                receiver_type, metrics.result_label(ok)
            ).inc(),
        )

    @property
    def refusal(self) -> str:
        """Why an event that is owed could not be written."""
        return next((message for _, message in self._refusals.values()), "")

    async def observe(self, policy: Policy, outcome: Outcome) -> None:
        if outcome is not self._outcome or datetime.now(UTC) >= self._observe_at:
            # With thousands of findings this takes long enough to hold up admission.
            await asyncio.to_thread(self._observe, policy, outcome)

    def _observe(self, policy: Policy, outcome: Outcome) -> None:
        def in_doubt(finding: Finding) -> bool:
            return finding.id in outcome.overflow or outcome.doubts.about(finding)

        ledger, now, grace = self._ledger, datetime.now(UTC), policy.spec.grace
        self._outcome = outcome
        self._parsed = {text: self._parsed.get(text) or Finding.model_validate_json(text) for text in outcome.findings}
        findings, known = list(self._parsed.values()), set(ledger.entries)
        self._store.shed(ledger.admit(findings, in_doubt, self._store.fullness))
        self._unsaved |= known != ledger.entries.keys()
        self.untracked = len(outcome.overflow) + sum(finding.id not in ledger.entries for finding in findings)
        self._unsaved |= ledger.advance(findings, in_doubt, outcome.identities, now, grace)
        self._announced = ledger.announced(findings)
        self._waiting = [f for f in findings if (entry := ledger.entries.get(f.id)) and not entry.announced]
        more_is_owed = len(ledger.owed) >= MAX_OWED
        self._observe_at = now if more_is_owed else min(filter(None, [ledger.next_due(grace), now + LONGEST_REST]))

    async def write_events(self, policy: Policy) -> None:
        if self._outcome is None:
            return
        if self._unsaved and (
            self._ledger.owed != self._stored_notices or time.monotonic() > self._saved_at + TIMER_SAVE_SECONDS
        ):
            await self._save()
        for notice in list(self._ledger.owed):
            refusal = self._refusals.get(notice.told.key)
            if refusal and refusal[0].waiting:
                continue
            if not self._allowance.take(len(notice.told.targets)):
                break
            if await self._record(notice, policy, self._outcome):
                self._ledger.owed.remove(notice)
                self._unsaved = True
        if self._ledger.owed != self._stored_notices:
            await self._save()

    async def send_alerts(self, policy: Policy, cluster: str, problem: str) -> None:
        outcome = self._outcome
        situation = Situation(
            cluster=cluster,
            findings=self._announced,
            namespace_labels=outcome.namespace_labels if outcome else {},
            judged=outcome.counts.judged if outcome else 0,
            workloads=outcome.counts.workloads if outcome else 0,
            problem=problem,
            request=policy.request,
            waiting=self._waiting,
        )
        await self.dispatcher.tick(policy.spec.alerts, situation, datetime.now(UTC))

    async def _save(self) -> None:
        await self._store.save_ledger()
        self._unsaved, self._saved_at, self._stored_notices = False, time.monotonic(), list(self._ledger.owed)

    async def _record(self, notice: Notice, policy: Policy, outcome: Outcome) -> bool:
        """Returns whether the notice is done with. A refusal in one namespace keeps no event from another."""
        key, refusal = notice.told.key, ""
        for event in events.events_for(notice, policy, outcome.namespace_labels):
            try:
                await events.record(self._client, event)
            except ApiError as error:
                refusal = f"cannot write an event: {error}"
        details = {"policy": policy.name, "victim": str(notice.finding.victim.ref), "rule": notice.finding.rule}
        if not refusal:
            log.info("resolved" if notice.resolved else "announced", extra=details | {"verdict": notice.told.verdict})
        else:
            log.warning("%s", refusal, extra=details)
            if datetime.now(UTC) - notice.told.last < GIVE_UP:
                backoff = self._refusals[key][0] if key in self._refusals else Backoff(first=1, longest=60)
                backoff.fail()
                self._refusals[key] = backoff, refusal
                return False
        self._refusals.pop(key, None)
        return True

    async def _read_secret(self, name: str, key: str) -> str:
        where = f"Secret {self._namespace}/{name}"
        try:
            secret = await self._client.find(resource_path("v1", "secrets", self._namespace, name))
        except SourceError as error:
            raise LookupError(f"cannot read {where}: {error}") from error
        if secret is None:
            raise LookupError(f"{where} does not exist")
        if key not in (secret.get("data") or {}):
            raise LookupError(f"{where} has no key {key}")
        return base64.b64decode(secret["data"][key]).decode(errors="replace")
