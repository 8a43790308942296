"""Keeps a large cluster's audit up to date in short steps."""

import math
from bisect import bisect_right
from datetime import datetime

from schedaudit.api.findings import AuditResult, Finding
from schedaudit.api.policy import PolicySpec
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.verification.verifier import with_fixes
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex


class IncrementalAudit:
    """A step judges again what the changes affect, and the next namespaces of a round through them all.

    The round renews the wording and the fixes of findings that no change has affected.
    """

    def __init__(self, snapshot: Snapshot, policy: PolicySpec, result: AuditResult, cache: AuditCache) -> None:
        """`result` comes from a whole audit that was just made with this cache."""
        self._snapshot = snapshot
        self._policy = policy
        self._cache = cache
        self._findings = result.findings
        self._last_renewed = ""
        self._credit = 0.0
        self.stale = len(snapshot.scopes) * any(finding.is_fix_search_cut for finding in result.findings)
        """How many namespaces the round has still to reach since the last change."""
        self.was_whole = True
        """Whether the last step had to judge every workload."""

    def step(self, snapshot: Snapshot, now: datetime, share: float) -> AuditResult:
        """`share` is how much of a round to make."""
        earlier = self._snapshot
        if snapshot is not earlier:
            self._snapshot, self.stale = snapshot, len(snapshot.scopes)
        renewed, workloads = self._next_namespaces(share), WorkloadIndex(snapshot)
        also = {workload.ref for name in renewed for workload in workloads.in_namespace(name)}
        outdated = {finding.victim.ref for finding in self._findings if _is_outdated(finding, earlier, snapshot)}
        also |= outdated
        if last := self._cache.last_run(self._policy):
            also.update(last.dependencies.margins.half_spent())
        audit_run = self._cache.keep(
            AuditRun.from_cache(snapshot, AuditSettings(self._policy, now, cache=self._cache), also)
        )
        self.was_whole = audit_run.rejudged is None

        result, warnings = audit_run.result, list(audit_run.result.warnings)
        known = {_gist(f): f for f in self._findings if f.victim.ref not in outdated}
        due = [f for f in result.findings if _gist(f) not in known or f.victim.namespace in renewed]
        if (
            last and audit_run.dependencies.competitors - last.dependencies.competitors
        ):  # One may take the room that a fix counts on.
            first = {finding.id for finding in due}
            due += [f for f in result.findings if f.id in audit_run.groups and f.id not in first]
        fresh = {finding.id: finding for finding in with_fixes(due, audit_run, warnings)}
        self._findings = [fresh.get(f.id) or _with_fixes_of(known[_gist(f)], f) for f in result.findings]
        own = {"findings": self._findings, "skipped": list(result.skipped), "warnings": warnings}
        return result.model_copy(update=own)

    def _next_namespaces(self, share: float) -> set[str]:
        names = sorted(self._snapshot.scopes)
        self._credit = min(self._credit + share * len(names), self.stale)
        count, start = math.floor(self._credit), bisect_right(names, self._last_renewed)
        chosen = (names[start:] + names[:start])[:count]
        self._credit, self.stale = self._credit - count, self.stale - count
        self._last_renewed = chosen[-1] if chosen else self._last_renewed
        return set(chosen) - {""}


def _gist(finding: Finding) -> tuple[object, ...]:
    return finding.id, *finding.triggers, frozenset((culprit.ref, culprit.field) for culprit in finding.culprits)


def _is_outdated(finding: Finding, old: Snapshot, new: Snapshot) -> bool:
    """Whether the victim, or an object that a fix patches, has been edited."""
    refs = {finding.victim.ref, *(patch.ref for fix in finding.fixes for patch in fix.patches)}
    return any(getattr(old.get(*ref[:3]), "spec", None) != getattr(new.get(*ref[:3]), "spec", None) for ref in refs)


def _with_fixes_of(earlier: Finding, finding: Finding) -> Finding:
    return finding.with_fixes(earlier.fixes, earlier.is_fix_search_cut)
