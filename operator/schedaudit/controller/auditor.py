"""Audits one policy again and again, and knows when the clock alone calls for the next time."""

import logging
import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import AuditResult, Skipped
from schedaudit.api.policy import PolicySpec
from schedaudit.audit.run import audit, audit_changes
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.snapshot import Snapshot
from schedaudit.controller.messages import Policy
from schedaudit.controller.outcome import Outcome, summarise

log = logging.getLogger(__name__)

UNEXPLAINED_RULE = "unexplained-pending"
UNEXPLAINED_PATIENCE = timedelta(minutes=10)
"""The audit goes by a pod's age, but room may have opened a moment ago, and the scheduler can take five minutes."""
LONGEST_REST = timedelta(minutes=10)
AFTER_FAILURE = timedelta(seconds=30)
LARGE_CLUSTER_NODES = 100
"""From this size on, only what changes affect is judged again between whole audits,"""
WHOLE_AUDIT_SPACING = 20
"""which lie this many times their own duration apart."""


class _LastAudit(NamedTuple):
    policy: Policy
    result: AuditResult
    next_whole: datetime


def with_operator_defaults(spec: PolicySpec) -> PolicySpec:
    if spec.rules.potential is not None:
        return spec
    return spec.model_copy(update={"rules": spec.rules.model_copy(update={"potential": ["repelled-label"]})})


class Auditor:
    def __init__(self) -> None:
        self._unexplained_since: dict[str, datetime] = {}
        self._warnings: list[str] = []
        self._last: _LastAudit | None = None
        self.due: datetime | None = None

    def run(self, policy: Policy, snapshot: Snapshot, undecodable: Mapping[Ref, str], now: datetime) -> Outcome | str:
        try:
            return self._run(policy, snapshot, undecodable, now)
        except Exception as error:
            log.exception("the audit failed", extra={"policy": policy.name})
            self._last = None
            snapshot.caches.clear()  # It may have stopped half way through an update of one.
            self.due = now + AFTER_FAILURE
            return f"{type(error).__name__}: {error}"

    def _audit(self, policy: Policy, snapshot: Snapshot, now: datetime) -> tuple[AuditResult, datetime]:
        """Also says when the next whole audit is due."""
        spec, last, started = with_operator_defaults(policy.spec), self._last, time.monotonic()
        if last and last.policy == policy and now < last.next_whole:
            self._last = last._replace(result=audit_changes(snapshot, spec, now, last.result))
            return self._last.result, last.next_whole
        result = audit(snapshot, spec, now)
        took = timedelta(seconds=time.monotonic() - started)
        next_whole = now + min(took * WHOLE_AUDIT_SPACING, LONGEST_REST)
        self._last = _LastAudit(policy, result, next_whole) if result.nodes >= LARGE_CLUSTER_NODES else None
        return result, now + LONGEST_REST

    def _run(self, policy: Policy, snapshot: Snapshot, undecodable: Mapping[Ref, str], now: datetime) -> Outcome:
        result, whole_due = self._audit(policy, snapshot, now)
        result.skipped += [Skipped(subject=ObjectRef.of(ref), reason=why) for ref, why in undecodable.items()]
        for warning in result.warnings:
            if warning not in self._warnings:
                log.warning("%s", warning, extra={"policy": policy.name})
        self._warnings = result.warnings

        self._unexplained_since = {
            finding.id: self._unexplained_since.get(finding.id, now)
            for finding in result.findings
            if finding.rule == UNEXPLAINED_RULE
        }
        withheld = {
            finding_id: since + UNEXPLAINED_PATIENCE
            for finding_id, since in self._unexplained_since.items()
            if now < since + UNEXPLAINED_PATIENCE
        }
        self.due = min(filter(None, [whole_due, result.valid_until, *withheld.values()]))
        return summarise(policy.name, policy.spec, snapshot, result, now, frozenset(withheld))
