"""On the leader, one reconciler writes the reports, Events, alerts and status of each policy."""

import logging
import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from schedaudit.api.policy_status import PolicyStatus
from schedaudit.controller.cache.policies import Policies, StoredPolicy
from schedaudit.controller.common.audit_summary import AuditSummary
from schedaudit.controller.common.client import Client
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.metrics import PolicyMetrics
from schedaudit.controller.common.rate_limit import Backoff, TokenBucket
from schedaudit.controller.common.report_content import ReportDraft
from schedaudit.controller.publish.notification_store import NotificationStore
from schedaudit.controller.publish.notifier import Notifier
from schedaudit.controller.publish.open_reports import OpenReports, OpenReportWriter
from schedaudit.controller.publish.report_cache import Key, ReportCache
from schedaudit.controller.publish.reports import ReportWriter
from schedaudit.controller.publish.status import OpenReportsState, StatusInput, next_status, scope_warnings
from schedaudit.controller.publish.wanted_reports import wanted_reports
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError
from schedaudit.text import printable_json

log = logging.getLogger(__name__)

STATUS_LAG = timedelta(minutes=1)
"""A status in which only the audit time or the workload counts changed is written at most this often."""


@dataclass(frozen=True)
class ReconcilerContext:
    """The reconcilers of all policies share these objects."""

    client: Client
    policies: Policies
    reports: ReportCache
    write_limit: TokenBucket
    namespace: str
    open_reports: OpenReports | None


class PolicyReconciler:
    def __init__(self, context: ReconcilerContext) -> None:
        self._context = context
        self._reports = ReportWriter(context.client, context.reports, context.write_limit)
        self._copies = context.open_reports and OpenReportWriter(
            context.client, context.open_reports, context.write_limit
        )
        self._summary: AuditSummary | None = None
        self._wanted: dict[Key, ReportDraft] = {}
        self._notifier: Notifier | None = None
        self._backoff = Backoff()
        self._status_limit = TokenBucket(per_second=0.5, burst=10)
        self._counts_limit = TokenBucket(per_second=1 / STATUS_LAG.total_seconds(), burst=10)
        self._status_written_at = -math.inf
        self._last_status: tuple[str, PolicyStatus] | None = None
        self._findings: dict[tuple[str, str], int] = {}
        self.metrics: PolicyMetrics | None = None

    async def close(self) -> None:
        if self._notifier:
            await self._notifier.dispatcher.close()

    async def reconcile(
        self,
        stored: StoredPolicy,
        audit: AuditSummary | str | None,
        why_stale: str,
        cluster: str,
        early: AuditSummary | None = None,
    ) -> None:
        """`audit` is None if there is no valid audit. Unless `why_stale` gives a reason, one will arrive shortly.

        The reports follow the `early` verdicts of a later audit, and everything else waits for its fixes.
        """
        generation = stored.body["metadata"]["generation"]
        inputs = StatusInput(generation=generation, invalid_spec=stored.error, stale_cache=why_stale)
        if policy := stored.policy:
            if newest := early or (audit if isinstance(audit, AuditSummary) else None):
                await self._write_reports(policy, newest)
            if audit is None and not why_stale:
                return
            inputs.request = policy.request
            if isinstance(audit, AuditSummary):
                inputs.summary, self._findings = audit, audit.by_verdict_and_rule
                inputs.scope_warnings = scope_warnings(policy.spec, audit)
            elif audit:
                inputs.failed_audit = f"the audit failed with {audit}"
            await self._write_events(policy, inputs.summary)
            if self._notifier:
                await _send_alerts(self._notifier, policy, inputs, cluster)
            inputs.refused_write = inputs.refused_write or self._reports.write_error or self._backoff.error
            inputs.refused_reports = self._reports.refusals
            inputs.cut_reports = sum(wanted.cut for wanted in self._wanted.values())
            if self._copies and inputs.summary:  # The copies get only the writes that reports and events leave.
                await self._copies.write(policy, self._wanted, inputs.summary)
        if self._copies:
            inputs.open_reports = OpenReportsState(self._copies.written_kind, self._copies.problem)
        await self._write_status(stored, inputs)

    async def _write_reports(self, policy: Policy, summary: AuditSummary) -> None:
        if summary is not self._summary:
            own = self._context.reports.of_policy(policy.name)
            self._summary, self._wanted = summary, wanted_reports(policy, summary, own)
        await self._reports.write(policy, self._wanted)

    async def _write_events(self, policy: Policy, summary: AuditSummary | None) -> None:
        """Catch API errors here, so that they block neither the reports nor the status that describes them."""
        if self._backoff.waiting:
            return
        context = self._context
        try:
            if self._notifier is None:
                store = await NotificationStore.load(context.client, context.namespace, policy.name, policy.uid)
                self._notifier = Notifier(context.client, context.write_limit, store, policy.name)
            if summary:
                await self._notifier.write_events(policy, summary)
            self._backoff.reset()
        except SourceError as error:
            self._backoff.fail(f"cannot store the notification state: {error}")
            log.warning("%s", self._backoff.error, extra={"policy": policy.name})

    async def _write_status(self, stored: StoredPolicy, inputs: StatusInput) -> None:
        previous = self._stored_status(stored)
        status = next_status(previous, inputs, datetime.now(UTC))
        self.metrics = PolicyMetrics(stored.name, status, self._findings, len(inputs.failed_deliveries))
        if not self._is_worth_writing(previous, status) or not self._status_limit.take():
            return
        try:
            wire = status.model_dump(mode="json", by_alias=True, exclude_none=True)
            version = await self._context.policies.write_status(stored, printable_json(wire))
            self._last_status, self._status_written_at = (version, status), time.monotonic()
        except ApiError as error:
            if error.status not in (404, 409):  # These mean that the policy has changed, and it will be listed again.
                log.warning("cannot write the policy's status: %s", error, extra={"policy": stored.name})

    def _stored_status(self, stored: StoredPolicy) -> PolicyStatus:
        # Compare with what was written, because an older CRD may have pruned fields from the stored copy.
        if self._last_status and self._last_status[0] == stored.body["metadata"]["resourceVersion"]:
            return self._last_status[1]
        try:
            return PolicyStatus.model_validate(stored.body.get("status") or {})
        except ValidationError:
            return PolicyStatus()

    def _is_worth_writing(self, previous: PolicyStatus, status: PolicyStatus) -> bool:
        if _fingerprint(status) != _fingerprint(previous):
            return True
        then, now = previous.last_audit_time, status.last_audit_time
        if then is None or now is None or status.model_copy(update={"last_audit_time": then}) != previous:
            return status != previous and self._counts_limit.take()
        is_due = time.monotonic() - self._status_written_at >= STATUS_LAG.total_seconds()
        return now != then and is_due and datetime.now(UTC) - then >= STATUS_LAG


async def _send_alerts(notifier: Notifier, policy: Policy, inputs: StatusInput, cluster: str) -> None:
    # An optional kind can be unreadable for a moment before the cache counts as stale.
    partial = "some kinds cannot be read" if inputs.summary and inputs.summary.unconfirmed.everywhere else ""
    await notifier.send_alerts(policy, cluster, inputs.stale_cache or inputs.failed_audit or partial)
    inputs.refused_write, inputs.untracked_findings = notifier.write_error, notifier.untracked
    inputs.failed_deliveries = notifier.dispatcher.failures()
    inputs.receivers_checked = notifier.dispatcher.has_checked_every_receiver
    inputs.last_digest = notifier.dispatcher.last_digest


def _fingerprint(status: PolicyStatus) -> object:
    findings = status.counts and status.counts.model_dump(exclude={"workloads", "judged", "skipped", "waiting"})
    conditions = [(condition.type, condition.status, condition.reason) for condition in status.conditions]
    return (
        status.observed_generation,
        status.last_handled_request,
        status.last_digest_time,
        findings,
        conditions,
        status.scenarios,
        status.incomplete_namespaces,
    )
