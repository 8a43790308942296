"""This module keeps the audit of a changing cluster up to date. Each step gives its verdicts before its fixes."""

import math
from bisect import bisect_right
from datetime import datetime

from schedaudit.api.findings import FIX_SEARCH_RUNS, AuditResult, Finding
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.verification.fix_search import FixSearch
from schedaudit.limits import DEFAULT_LIMITS, Limits
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex


class IncrementalAudit:
    """A step is `judge`, followed by `search_fixes` until it has ended. `result` can be read in between.

    An incremental step audits the workloads that the changes affect, and resyncs the next few namespaces. The resync
    refreshes the messages and fixes of findings that no change has affected.
    """

    def __init__(self, policy: PolicySpec, cache: AuditCache, limits: Limits = DEFAULT_LIMITS) -> None:
        self._policy = policy
        self._cache = cache
        self._limits = limits
        self._snapshot = Snapshot.of()
        self._verdicts = self._result = AuditResult()
        self._search: FixSearch | None = None
        self._known: dict[tuple[object, ...], Finding] = {}
        """These findings of the last step have fixes that the changes have not outdated."""
        self._last_resynced = ""
        self._credit = 0.0
        self.stale = 0
        """The resync has this many namespaces still to reach since the last change."""
        self.was_whole = True
        """This is true if the last step judged every workload."""

    def judge(self, snapshot: Snapshot, now: datetime, share: float | None) -> None:
        """`share` is the fraction of all namespaces to resync.

        With None, everything is audited anew, and the last step's search for fixes need not have ended.
        """
        findings = list(self._known.values()) if self._search else self._result.findings
        earlier, self._snapshot = self._snapshot, snapshot
        outdated = {finding.victim.ref for finding in findings if _is_outdated(finding, earlier, snapshot)}
        self._known = {_fingerprint(f): f for f in findings if f.victim.ref not in outdated}
        settings = AuditSettings(self._policy, now, self._limits, self._cache)
        if share is None:
            run, self.stale = self._cache.keep(AuditRun.of(snapshot, settings)), 0
            due = run.result.findings
        else:
            self.stale = self.stale if snapshot is earlier else len(snapshot.scopes)
            run, due = self._judge_affected(settings, outdated, self._next_namespaces(share))
        self.was_whole = run.rejudged is None
        self._verdicts, self._search = run.result, FixSearch(due, run)

    def _judge_affected(
        self, settings: AuditSettings, outdated: set[Ref], resynced: set[str]
    ) -> tuple[AuditRun, list[Finding]]:
        """Return the run, and the findings whose fixes are to be searched."""
        workloads = WorkloadIndex(self._snapshot)
        also = outdated | {workload.ref for name in resynced for workload in workloads.in_namespace(name)}
        if last := self._cache.last_run(self._policy):
            also.update(last.dependencies.margins.due_for_refresh())
        run = self._cache.keep(AuditRun.from_cache(self._snapshot, settings, also))
        findings = run.result.findings
        due = [f for f in findings if _fingerprint(f) not in self._known or f.victim.namespace in resynced]
        # A new Pending pod may take what a fix counts on.
        if last and run.dependencies.competitors - last.dependencies.competitors:
            first = {finding.id for finding in due}
            due += [f for f in findings if f.id in run.groups and f.id not in first]
        return run, due

    def search_fixes(self, work: float = math.inf) -> bool:
        """Spend about this much on the fixes, and return whether the search has ended."""
        if self._search and self._search.advance(work):
            self._result, self._search, self._known = self.result(has_ended=True), None, {}
            if self.was_whole and any(finding.is_fix_search_cut for finding in self._result.findings):
                self.stale = len(self._snapshot.scopes)
        return self._search is None

    def result(self, has_ended: bool = False) -> AuditResult:
        """While the search runs, a finding has its earlier fixes, or else says that it may yet get some."""
        verdicts, search = self._verdicts, self._search
        if search is None:
            return self._result.model_copy(update={"skipped": list(verdicts.skipped)})
        fresh = {finding.id: finding for finding in search.findings()}

        def with_fixes(finding: Finding) -> Finding:
            found, earlier = fresh.get(finding.id), self._known.get(_fingerprint(finding))
            if earlier and not (found and has_ended):
                return finding.with_fixes(earlier.fixes, earlier.is_fix_search_cut, earlier.rejected_fixes)
            assert found is not None
            if has_ended or not found.is_fix_search_cut:
                return found
            return finding.model_copy(update={"advice": [*finding.advice, FIX_SEARCH_RUNS]})

        own = {"skipped": list(verdicts.skipped), "warnings": verdicts.warnings + search.warnings}
        return verdicts.model_copy(update=own | {"findings": list(map(with_fixes, verdicts.findings))})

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
