"""All that the leader writes and sends for one policy."""

import logging
import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from schedaudit.api.policy_status import PolicyStatus
from schedaudit.controller.cache.policies import Policies, StoredPolicy
from schedaudit.controller.common.audit_summary import Outcome
from schedaudit.controller.common.client import Client
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.metrics import PolicyFigures
from schedaudit.controller.common.rate_limit import Allowance, Backoff
from schedaudit.controller.publish.notification_store import LedgerStore
from schedaudit.controller.publish.notifier import Announcer
from schedaudit.controller.publish.report_cache import ReportIndex
from schedaudit.controller.publish.report_writer import ReportWriter
from schedaudit.controller.publish.scope_warnings import scope_warnings
from schedaudit.controller.publish.status import Facts, next_status
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError

log = logging.getLogger(__name__)

STATUS_LAG = timedelta(minutes=1)
"""How often a status is written for the time of the last audit alone, or for workloads that keep coming and going."""


@dataclass(frozen=True)
class Desk:
    """What the publishers of all policies share."""

    client: Client
    policies: Policies
    reports: ReportIndex
    allowance: Allowance
    namespace: str


class Publisher:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._reports = ReportWriter(desk.client, desk.reports, desk.allowance)
        self._announcer: Announcer | None = None
        self._ledger_refusal = ""
        self._ledger_backoff = Backoff()
        self._status_allowance = Allowance(per_second=0.5, burst=10)
        self._figures_allowance = Allowance(per_second=1 / STATUS_LAG.total_seconds(), burst=10)
        self._status_written_at = -math.inf
        self._last_status: tuple[str, PolicyStatus] | None = None
        self._findings: dict[tuple[str, str], int] = {}
        self.figures: PolicyFigures | None = None

    async def close(self) -> None:
        if self._announcer:
            await self._announcer.dispatcher.close()

    async def publish(self, stored: StoredPolicy, audit: Outcome | str | None, stale: str, cluster: str) -> None:
        """`audit` is None while there is none to trust. Unless `stale` says why, one is about to come."""
        facts = Facts(generation=stored.body["metadata"]["generation"], invalid_spec=stored.error, stale_mirror=stale)
        if policy := stored.policy:
            if audit is None and not stale:
                return
            facts.request = policy.request
            if isinstance(audit, Outcome):
                facts.outcome, self._findings = audit, audit.by_verdict_and_rule
                facts.scope_warnings = scope_warnings(policy.spec, audit)
                await self._reports.write(policy, audit)
            else:
                facts.failed_audit = f"the audit failed with {audit}" if audit else ""
            await self._announce(policy, facts, cluster)
            facts.refused_write = facts.refused_write or self._reports.refusal or self._ledger_refusal
            facts.cut_reports = self._reports.cut
        await self._write_status(stored, facts)

    async def _announce(self, policy: Policy, facts: Facts, cluster: str) -> None:
        """Trouble with the ledger holds up neither the reports nor the status that tells of it."""
        desk = self._desk
        try:
            if not self._ledger_backoff.waiting:
                if self._announcer is None:
                    store = await LedgerStore.load(desk.client, desk.namespace, policy.name, policy.uid)
                    self._announcer = Announcer(desk.client, desk.allowance, store, policy.name, desk.namespace)
                if facts.outcome:
                    await self._announcer.observe(policy, facts.outcome)
                    await self._announcer.write_events(policy)
                self._ledger_refusal, self._ledger_backoff = "", Backoff()
        except SourceError as error:
            self._ledger_backoff.fail()
            self._ledger_refusal = f"cannot keep the ledger of what was announced: {error}"
            log.warning("%s", self._ledger_refusal, extra={"policy": policy.name})
        if announcer := self._announcer:
            # An optional kind may be unreadable for a moment before the mirror calls itself stale.
            partial = "some kinds cannot be read" if facts.outcome and facts.outcome.doubts.everywhere else ""
            await announcer.send_alerts(policy, cluster, facts.stale_mirror or facts.failed_audit or partial)
            facts.refused_write, facts.untracked_findings = announcer.refusal, announcer.untracked
            facts.failed_deliveries = announcer.dispatcher.failures()
            facts.receivers_known = announcer.dispatcher.knows_every_receiver
            facts.last_digest = announcer.dispatcher.last_digest

    async def _write_status(self, stored: StoredPolicy, facts: Facts) -> None:
        previous = self._stored_status(stored)
        status = next_status(previous, facts, datetime.now(UTC))
        self.figures = PolicyFigures(stored.name, status, self._findings, len(facts.failed_deliveries))
        if not self._is_worth_writing(previous, status) or not self._status_allowance.take():
            return
        try:
            wire = status.model_dump(mode="json", by_alias=True, exclude_none=True)
            version = await self._desk.policies.write_status(stored, wire)
            self._last_status, self._status_written_at = (version, status), time.monotonic()
        except ApiError as error:
            if error.status not in (404, 409):  # The policy has changed meanwhile, and is being read again.
                log.warning("cannot write the policy's status: %s", error, extra={"policy": stored.name})

    def _stored_status(self, stored: StoredPolicy) -> PolicyStatus:
        # What we wrote is the measure, as an older CRD may have pruned what was stored.
        if self._last_status and self._last_status[0] == stored.body["metadata"]["resourceVersion"]:
            return self._last_status[1]
        try:
            return PolicyStatus.model_validate(stored.body.get("status") or {})
        except ValidationError:
            return PolicyStatus()

    def _is_worth_writing(self, previous: PolicyStatus, status: PolicyStatus) -> bool:
        if _gist(status) != _gist(previous):
            return True
        then, now = previous.last_audit_time, status.last_audit_time
        if then is None or now is None or status.model_copy(update={"last_audit_time": then}) != previous:
            return status != previous and self._figures_allowance.take()
        rested = time.monotonic() - self._status_written_at >= STATUS_LAG.total_seconds()
        return now != then and rested and datetime.now(UTC) - then >= STATUS_LAG


def _gist(status: PolicyStatus) -> object:
    findings = status.counts and status.counts.model_dump(exclude={"workloads", "judged", "skipped"})
    conditions = [(condition.type, condition.status, condition.reason) for condition in status.conditions]
    return status.observed_generation, status.last_handled_request, status.last_digest_time, findings, conditions
