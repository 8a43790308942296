"""This module keeps a large cluster's audit up to date in short steps."""

import math
from bisect import bisect_right
from datetime import datetime

from schedaudit.api.findings import AuditResult, Finding
from schedaudit.api.policy import PolicySpec
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.verification.fix_search import with_fixes
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex


class IncrementalAudit:
    """Each step audits the workloads that the changes affect, and resyncs the next few namespaces.

    The resync refreshes the messages and fixes of findings that no change has affected.
    """

    def __init__(self, snapshot: Snapshot, policy: PolicySpec, result: AuditResult, cache: AuditCache) -> None:
        """`result` comes from a whole audit that was just made with this cache."""
        self._snapshot = snapshot
        self._policy = policy
        self._cache = cache
        self._findings = result.findings
        self._last_resynced = ""
        self._credit = 0.0
        self.stale = len(snapshot.scopes) * any(finding.is_fix_search_cut for finding in result.findings)
        """The resync has this many namespaces still to reach since the last change."""
        self.was_whole = True
        """This is true if the last step had to judge every workload."""

    def step(self, snapshot: Snapshot, now: datetime, share: float) -> AuditResult:
        """Take one step. `share` is the fraction of all namespaces to resync."""
        earlier = self._snapshot
        if snapshot is not earlier:
            self._snapshot, self.stale = snapshot, len(snapshot.scopes)
        resynced, workloads = self._next_namespaces(share), WorkloadIndex(snapshot)
        also = {workload.ref for name in resynced for workload in workloads.in_namespace(name)}
        outdated = {finding.victim.ref for finding in self._findings if _is_outdated(finding, earlier, snapshot)}
        also |= outdated
        if last := self._cache.last_run(self._policy):
            also.update(last.dependencies.margins.due_for_refresh())
        audit_run = self._cache.keep(
            AuditRun.from_cache(snapshot, AuditSettings(self._policy, now, cache=self._cache), also)
        )
        self.was_whole = audit_run.rejudged is None

        result, warnings = audit_run.result, list(audit_run.result.warnings)
        known = {_fingerprint(f): f for f in self._findings if f.victim.ref not in outdated}
        due = [f for f in result.findings if _fingerprint(f) not in known or f.victim.namespace in resynced]
        # A new Pending pod may take what a fix counts on.
        if last and audit_run.dependencies.competitors - last.dependencies.competitors:
            first = {finding.id for finding in due}
            due += [f for f in result.findings if f.id in audit_run.groups and f.id not in first]
        fresh = {finding.id: finding for finding in with_fixes(due, audit_run, warnings)}
        self._findings = [fresh.get(f.id) or _with_fixes_of(known[_fingerprint(f)], f) for f in result.findings]
        own = {"findings": self._findings, "skipped": list(result.skipped), "warnings": warnings}
        return result.model_copy(update=own)

    def _next_namespaces(self, share: float) -> set[str]:
        names = sorted(self._snapshot.scopes)
        self._credit = min(self._credit + share * len(names), self.stale)
        count, start = math.floor(self._credit), bisect_right(names, self._last_resynced)
        chosen = (names[start:] + names[:start])[:count]
        self._credit, self.stale = self._credit - count, self.stale - count
        self._last_resynced = chosen[-1] if chosen else self._last_resynced
        return set(chosen) - {""}


def _fingerprint(finding: Finding) -> tuple[object, ...]:
    return finding.id, *finding.triggers, frozenset((culprit.ref, culprit.field) for culprit in finding.culprits)


def _is_outdated(finding: Finding, old: Snapshot, new: Snapshot) -> bool:
    """Return whether the victim, or an object that a fix patches, has been edited."""
    refs = {finding.victim.ref, *(patch.ref for fix in finding.fixes for patch in fix.patches)}
    return any(getattr(old.get(*ref[:3]), "spec", None) != getattr(new.get(*ref[:3]), "spec", None) for ref in refs)


def _with_fixes_of(earlier: Finding, finding: Finding) -> Finding:
    return finding.with_fixes(earlier.fixes, earlier.is_fix_search_cut, earlier.rejected_fixes)
