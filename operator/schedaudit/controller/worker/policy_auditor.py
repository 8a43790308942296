"""A policy auditor audits one policy repeatedly, and works out when the next audit is due if nothing changes."""

import logging
import time
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import AuditResult, Finding, Skipped
from schedaudit.api.policy import with_operator_defaults
from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.audit_summary import AuditSummary, ScenarioProgress, summarise
from schedaudit.controller.common.messages import Policy
from schedaudit.engine.audit import audit
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.incremental_audit import IncrementalAudit
from schedaudit.engine.result_warnings import final_warnings
from schedaudit.limits import DEFAULT_LIMITS
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending
from schedaudit.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

UNEXPLAINED_DELAY = timedelta(minutes=10)
"""The rule looks only at a pod's age, but capacity may just have been freed, and a retry can take five minutes."""
MAX_AUDIT_INTERVAL = timedelta(minutes=10)
RETRY_INTERVAL = timedelta(seconds=30)
LARGE_CLUSTER_NODES = DEFAULT_LIMITS.large_cluster_nodes
"""From this size on, every audit after the first is incremental."""
RESYNC_FACTOR = 50
"""A resync of all namespaces takes this many times as long as the first audit, up to MAX_AUDIT_INTERVAL."""
STEPS_PER_RESYNC = 20
"""A resync takes this many audits if nothing changes meanwhile."""
AUDIT_CACHE = AuditCache()
"""All policies share this cache, and the query workers inherit it."""

Scenarios = tuple[ScenarioProgress, Sequence[Finding]]
_NO_SCENARIOS: Scenarios = ScenarioProgress(), ()


class _Incremental(NamedTuple):
    audit: IncrementalAudit
    policy: Policy
    resync_period: timedelta


class PolicyAuditor:
    def __init__(self) -> None:
        self._unexplained_since: dict[str, datetime] = {}
        self._warnings: list[str] = []
        self._incremental: _Incremental | None = None
        self._audited_at: datetime | None = None
        self.due: datetime | None = None

    def run(
        self,
        policy: Policy,
        snapshot: Snapshot,
        undecodable: Mapping[Ref, str],
        now: datetime,
        scenarios: Scenarios = _NO_SCENARIOS,
    ) -> AuditSummary | str:
        try:
            return self._run(policy, snapshot, undecodable, now, scenarios)
        except Exception as error:
            log.exception("the audit failed", extra={"policy": policy.name})
            self._incremental = None
            AUDIT_CACHE.clear()  # The audit may have stopped halfway through an update of the cache.
            self.due = now + RETRY_INTERVAL
            return f"{type(error).__name__}: {error}"

    @property
    def was_whole(self) -> bool:
        """Return whether the last audit evaluated every workload."""
        return self._incremental is None or self._incremental.audit.was_whole

    def _audit(self, policy: Policy, snapshot: Snapshot, now: datetime) -> AuditResult:
        incremental, elapsed, self._audited_at = self._incremental, now - (self._audited_at or now), now
        if incremental and (incremental.policy, incremental.policy.spec) == (policy, policy.spec):
            share = min(max(elapsed / incremental.resync_period, 0), 1 / STEPS_PER_RESYNC)
            return incremental.audit.step(snapshot, now, share)
        spec, started, self._incremental = with_operator_defaults(policy.spec), time.monotonic(), None
        result = audit(snapshot, spec, now, cache=AUDIT_CACHE)
        if result.nodes >= LARGE_CLUSTER_NODES:
            period = min(timedelta(seconds=time.monotonic() - started) * RESYNC_FACTOR, MAX_AUDIT_INTERVAL)
            self._incremental = _Incremental(IncrementalAudit(snapshot, spec, result, AUDIT_CACHE), policy, period)
        return result

    def _run(
        self, policy: Policy, snapshot: Snapshot, undecodable: Mapping[Ref, str], now: datetime, scenarios: Scenarios
    ) -> AuditSummary:
        result = self._audit(policy, snapshot, now)
        result.skipped += [Skipped(subject=ObjectRef.of(ref), reason=why) for ref, why in undecodable.items()]
        warnings = final_warnings(result, policy.spec, snapshot)
        for warning in warnings:
            if warning not in self._warnings:
                log.warning("%s", warning, extra={"policy": policy.name})
        self._warnings = warnings

        self._unexplained_since = {
            finding.id: self._unexplained_since.get(finding.id, now)
            for finding in result.findings
            if finding.rule == UnexplainedPending.name
        }
        report_at = {finding_id: since + UNEXPLAINED_DELAY for finding_id, since in self._unexplained_since.items()}
        withheld = {finding_id: moment for finding_id, moment in report_at.items() if now < moment}
        interval = MAX_AUDIT_INTERVAL
        if self._incremental and self._incremental.audit.stale:
            interval = self._incremental.resync_period / STEPS_PER_RESYNC
        self.due = min(filter(None, [now + interval, result.valid_until, *withheld.values()]))
        progress, of_scenarios = scenarios
        result = result.model_copy(update={"findings": [*result.findings, *of_scenarios], "warnings": warnings})
        return summarise(policy.name, policy.spec, snapshot, result, now, frozenset(withheld), progress)
