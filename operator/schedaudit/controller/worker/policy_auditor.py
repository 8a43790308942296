"""Audits one policy again and again, and knows when the clock alone calls for the next time."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import AuditResult, Skipped
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.audit_summary import Outcome, summarise
from schedaudit.controller.common.messages import Policy
from schedaudit.engine.audit import audit
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.incremental_audit import IncrementalAudit
from schedaudit.limits import DEFAULT_LIMITS
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending
from schedaudit.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

UNEXPLAINED_PATIENCE = timedelta(minutes=10)
"""The audit goes by a pod's age, but room may have opened a moment ago, and the scheduler can take five minutes."""
LONGEST_REST = timedelta(minutes=10)
AFTER_FAILURE = timedelta(seconds=30)
LARGE_CLUSTER_NODES = DEFAULT_LIMITS.large_cluster_nodes
"""From this size on, the first audit is followed by rolling steps."""
ROUND_FACTOR = 50
"""A round of steps takes this many times as long as the first audit, or the longest rest."""
STEPS_PER_ROUND = 20
"""While nothing changes."""
AUDIT_CACHE = AuditCache()
"""All policies of the audit process share it, and the processes that it forks for admission inherit it."""


@dataclass
class _Rolling:
    audit: IncrementalAudit
    policy: Policy
    round: timedelta
    stepped_at: datetime


def with_operator_defaults(spec: PolicySpec) -> PolicySpec:
    if spec.rules.potential is not None:
        return spec
    return spec.model_copy(update={"rules": spec.rules.model_copy(update={"potential": ["repelled-label"]})})


class Auditor:
    def __init__(self) -> None:
        self._unexplained_since: dict[str, datetime] = {}
        self._warnings: list[str] = []
        self._rolling: _Rolling | None = None
        self.due: datetime | None = None

    def run(self, policy: Policy, snapshot: Snapshot, undecodable: Mapping[Ref, str], now: datetime) -> Outcome | str:
        try:
            return self._run(policy, snapshot, undecodable, now)
        except Exception as error:
            log.exception("the audit failed", extra={"policy": policy.name})
            self._rolling = None
            AUDIT_CACHE.clear()  # It may have stopped half way through an update of one.
            self.due = now + AFTER_FAILURE
            return f"{type(error).__name__}: {error}"

    @property
    def was_whole(self) -> bool:
        """Whether the last audit judged every workload."""
        return self._rolling is None or self._rolling.audit.was_whole

    def _audit(self, policy: Policy, snapshot: Snapshot, now: datetime) -> AuditResult:
        rolling = self._rolling
        if rolling and (rolling.policy, rolling.policy.spec) == (policy, policy.spec):
            share, rolling.stepped_at = (now - rolling.stepped_at) / rolling.round, now
            return rolling.audit.step(snapshot, now, min(max(share, 0), 1 / STEPS_PER_ROUND))
        spec, started = with_operator_defaults(policy.spec), time.monotonic()
        result = audit(snapshot, spec, now, cache=AUDIT_CACHE)
        round_ = min(timedelta(seconds=time.monotonic() - started) * ROUND_FACTOR, LONGEST_REST)
        is_large = result.nodes >= LARGE_CLUSTER_NODES
        self._rolling = (
            _Rolling(IncrementalAudit(snapshot, spec, result, AUDIT_CACHE), policy, round_, now) if is_large else None
        )
        return result

    def _run(self, policy: Policy, snapshot: Snapshot, undecodable: Mapping[Ref, str], now: datetime) -> Outcome:
        result = self._audit(policy, snapshot, now)
        result.skipped += [Skipped(subject=ObjectRef.of(ref), reason=why) for ref, why in undecodable.items()]
        for warning in result.warnings:
            if warning not in self._warnings:
                log.warning("%s", warning, extra={"policy": policy.name})
        self._warnings = result.warnings

        self._unexplained_since = {
            finding.id: self._unexplained_since.get(finding.id, now)
            for finding in result.findings
            if finding.rule == UnexplainedPending.name
        }
        withheld = {
            finding_id: since + UNEXPLAINED_PATIENCE
            for finding_id, since in self._unexplained_since.items()
            if now < since + UNEXPLAINED_PATIENCE
        }
        rolling = self._rolling
        rest = rolling.round / STEPS_PER_ROUND if rolling and rolling.audit.stale else LONGEST_REST
        self.due = min(filter(None, [now + rest, result.valid_until, *withheld.values()]))
        return summarise(policy.name, policy.spec, snapshot, result, now, frozenset(withheld))
