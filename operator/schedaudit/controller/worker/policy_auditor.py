"""A policy auditor audits one policy repeatedly, and works out when the next audit is due if nothing changes."""

import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding, Skipped
from schedaudit.api.policy import with_operator_defaults
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import Node
from schedaudit.controller.common.audit_summary import AuditSummary, ScenarioProgress, summarise
from schedaudit.controller.common.messages import Policy
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.incremental_audit import IncrementalAudit
from schedaudit.engine.result_warnings import final_warnings
from schedaudit.limits import DEFAULT_LIMITS
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending
from schedaudit.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

UNEXPLAINED_DELAY = timedelta(minutes=10)
"""An `unexplained-pending` finding is withheld for this long.

The rule looks only at a pod's age, but capacity may just have been freed, and the scheduler can take five minutes to
retry the pod.
"""
MAX_AUDIT_INTERVAL = timedelta(minutes=10)
RETRY_INTERVAL = timedelta(seconds=30)
LARGE_CLUSTER_NODES = DEFAULT_LIMITS.large_cluster_nodes
"""From this size on, every audit after the first is incremental."""
RESYNC_FACTOR = 50
"""A resync of all namespaces takes this many times as long as the first audit, up to MAX_AUDIT_INTERVAL."""
STEPS_PER_RESYNC = 20
"""A resync takes this many audits if nothing changes meanwhile."""
AUDIT_CACHE = AuditCache()
"""All policies share this cache."""
REVIEW_CACHE = AuditCache()
"""Admission reviews interrupt audits, and so have a placement of their own."""
_SHORTEST_AUDIT_SECONDS = 0.1

Scenarios = tuple[ScenarioProgress, Sequence[Finding]]
_NO_SCENARIOS: Scenarios = ScenarioProgress(), ()


class PolicyAuditor:
    """An audit is `judge`, followed by `search_fixes` until it has ended. `summary` can be read in between."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._audit = self._new_audit()
        self._resync_period: timedelta | None = None
        """This is set once a large cluster has had its whole audit."""
        self._snapshot = Snapshot.of()
        self._audited_at: datetime | None = None
        self._unexplained_since: dict[str, datetime] = {}
        self._warnings: list[str] = []
        self._error = ""
        self.due: datetime | None = None
        """The next audit is due at this time, even if nothing changes."""

    def _new_audit(self) -> IncrementalAudit:
        return IncrementalAudit(with_operator_defaults(self.policy.spec), AUDIT_CACHE)

    @property
    def was_whole(self) -> bool:
        """Return whether the last audit evaluated every workload."""
        return self._audit.was_whole

    @property
    def is_incremental(self) -> bool:
        """Return whether the next audit builds on the last one, whose search for fixes must therefore end."""
        return self._resync_period is not None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.exception("the audit failed", extra={"policy": self.policy.name})
            AUDIT_CACHE.clear()  # The audit may have stopped halfway through an update of the cache.
            self._audit, self._resync_period = self._new_audit(), None
            self._error = f"{type(error).__name__}: {error}"
            self.due = self._audited_at and self._audited_at + RETRY_INTERVAL

    def judge(self, policy: Policy, snapshot: Snapshot, now: datetime) -> None:
        earlier, self.policy = self.policy, policy
        if (earlier, earlier.spec) != (policy, policy.spec):
            self._resync_period = None
            self._audit = self._audit if earlier.spec == policy.spec else self._new_audit()
        elapsed, self._audited_at = now - (self._audited_at or now), now
        self._snapshot, self._error, period, started = snapshot, "", self._resync_period, time.monotonic()
        with self._guarded():
            self._audit.judge(snapshot, now, min(max(elapsed / period, 0), 1 / STEPS_PER_RESYNC) if period else None)
            if period is None and len(snapshot.table(Node)) >= LARGE_CLUSTER_NODES:
                seconds = max(time.monotonic() - started, _SHORTEST_AUDIT_SECONDS)
                self._resync_period = min(timedelta(seconds=seconds) * RESYNC_FACTOR, MAX_AUDIT_INTERVAL)

    def search_fixes(self, work: float = math.inf) -> bool:
        """Spend about this much `Placement.work` on the fixes, and return whether the search has ended."""
        with self._guarded():
            return self._audit.search_fixes(work)
        return True

    def summary(self, undecodable: Mapping[Ref, str], scenarios: Scenarios = _NO_SCENARIOS) -> AuditSummary | str:
        """Return an error message if the audit has failed."""
        if not self._error:
            with self._guarded():
                return self._summarise(undecodable, scenarios)
        return self._error

    def _summarise(self, undecodable: Mapping[Ref, str], scenarios: Scenarios) -> AuditSummary:
        policy, snapshot, now, result = self.policy, self._snapshot, self._audited_at, self._audit.result()
        assert now is not None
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
        if self._resync_period and self._audit.stale:
            interval = self._resync_period / STEPS_PER_RESYNC
        self.due = min(filter(None, [now + interval, result.valid_until, *withheld.values()]))
        progress, of_scenarios = scenarios
        result = result.model_copy(update={"findings": [*result.findings, *of_scenarios], "warnings": warnings})
        return summarise(policy.name, policy.spec, snapshot, result, now, frozenset(withheld), progress)
