"""This module divides the budget for fixes among the findings. Each root cause gets a fix before any gets two."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from schedaudit.api.findings import Finding, Verdict
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.verification.fix_progress import FixProgress
from schedaudit.engine.verification.verifier import Verifier
from schedaudit.rules.capacity.preempted import Preempted
from schedaudit.simulation.core.steps import WorkLimitError

MOST_FIXES = 3


def with_fixes(findings: Sequence[Finding], audit_run: AuditRun, warnings: list[str]) -> list[Finding]:
    """Return copies of the findings with fixes."""
    search = FixSearch(findings, audit_run)
    search.advance()
    warnings += search.warnings
    return search.findings()


class FixSearch:
    """The search can pause between findings, which does not change its result."""

    def __init__(self, findings: Sequence[Finding], audit_run: AuditRun) -> None:
        """The worst finding must come first."""
        self._findings = findings
        self._settings = settings = audit_run.settings
        self._verifier = Verifier(audit_run)
        groups = audit_run.groups if settings.policy.suggest_fixes else {}
        shortages = [f for f in findings if f.verdict is not Verdict.POTENTIAL and f.id in groups]
        self._progress = {f.id: FixProgress(f, groups[f.id].candidates or []) for f in shortages}
        self._existing_pods = {f.id: len(groups[f.id].victim.pods) * (f.verdict is Verdict.BLOCKING) for f in shortages}
        self._passed_over = {f.id for f in shortages if groups[f.id].candidates is None}
        self._budget = audit_run.search_work_left
        self._work_per_cause = settings.limits.cause_fix_work
        if not settings.is_incremental and self._budget > 0:  # Each trial is then a whole audit.
            is_affordable = audit_run.work <= settings.limits.whole_trial_work
            self._budget = self._work_per_cause = max(self._budget, audit_run.work) * is_affordable
        self._likely_trial_work = audit_run.work * any(each.candidates for each in self._progress.values())
        self._steps = self._search()
        self.warnings: list[str] = []

    def advance(self, work: float = math.inf) -> bool:
        """Go on until the trials have taken this much more work, and return whether the search has ended.

        A trial cannot pause, and may cost as much as the audit did. If `work` is less, the first call begins none.
        """
        likely, self._likely_trial_work = self._likely_trial_work, 0
        if work < likely:
            return False
        pause_at = self._verifier.work + work
        try:
            return all(self._verifier.work < pause_at for _ in self._steps)
        except Exception as error:  # The findings remain valid without their fixes.
            self._settings.cache.clear()
            self.warnings.append(f"the search for fixes failed, so some are missing: {error!r}")
            return True

    def findings(self) -> list[Finding]:
        """Return copies of the findings, with the fixes that have been found so far."""
        return [self._with_fixes(each) if each.id in self._progress else each for each in self._findings]

    def _with_fixes(self, finding: Finding) -> Finding:
        progress = self._progress[finding.id]
        is_cut = finding.id in self._passed_over or progress.is_cut
        return finding.with_fixes(progress.fixes, is_cut, progress.rejected)

    @property
    def _left(self) -> int:
        return self._budget - self._verifier.work

    def _search(self) -> Iterator[None]:
        verifier, limits = self._verifier, self._settings.limits
        sought = [each for each in self._progress.values() if each.candidates]
        causes: dict[str, list[FixProgress]] = {}
        for each in sought:
            causes.setdefault(each.finding.cause_id or each.finding.id, []).append(each)
        # The worst cause goes first if it has stopped pods, since the trial of strategies may take half the budget.
        ranked = list(causes.values())
        urgent = sum(victims[0].finding.verdict is Verdict.BLOCKING for victims in ranked[:1])
        for victims in ranked[:urgent]:
            yield from self._for_cause(victims)
        self._try_strategies(sought)
        for victims in ranked[urgent:]:
            yield from self._for_cause(victims)
        for each in self._progress.values():  # A victim with no candidates of its own can still adopt a fix.
            if not each.candidates and each.finding.id not in self._passed_over:
                causes.get(each.finding.cause_id, []).append(each)
        for first, *others in causes.values():
            for each in others:
                each.adopt_fixes_of_culprit(first)
                verifier.find_fix(each, 0 if first.is_cut else self._left)
                yield
        for _ in range(MOST_FIXES - 1):
            self._budget = min(self._budget, verifier.work + limits.alternative_fix_work)
            for each in sought:
                verifier.find_fix(each, self._left if each.passed else 0)
                yield

    def _try_strategies(self, sought: list[FixProgress]) -> None:
        verifier, before = self._verifier, self._verifier.work
        firsts = ((each.finding, next(iter(each.candidates.values()))) for each in sought)
        strategies = [pair for pair in firsts if verifier.is_about_own_strategy(*pair)] if self._budget > 0 else []
        extra = self._settings.limits.victim_fix_work * len(strategies)
        with suppress(WorkLimitError):
            verifier.try_strategies(strategies, max(0, self._left) / 2 + extra)
        self._budget += min(verifier.work - before, extra)

    def _for_cause(self, victims: list[FixProgress]) -> Iterator[None]:
        """Look for a fix that all the victims can use, and then for the best fix for the worst victim."""
        verifier, most_work, (first, *others) = self._verifier, self._work_per_cause, victims
        # A trial may have to delete or replace every pod that the worst victim has in the snapshot.
        own = self._settings.limits.existing_pod_fix_work * self._existing_pods[first.finding.id] * (self._budget > 0)
        self._budget, most_work = self._budget + own, most_work + own
        extra = sum(map(self._allowance, others)) * (self._budget > 0)
        users, before = Counter(key for each in others for key in each.candidates), verifier.work
        shared = [key for key, each in first.candidates.items() if users[key] and not first.is_costly(each)]
        has_many = extra > most_work
        if has_many:  # Restoring only the nodes that one victim needs would leave most of the others short.
            shared.sort(key=lambda key: -len(first.candidates[key].effects))
        passing = verifier.try_until_one_passes(first, shared, min(most_work, self._left) + extra)
        for each in victims if has_many and passing else ():
            each.prefer(passing)
        free = min(extra, verifier.work - before)
        self._budget += free
        yield
        if not first.passed:
            verifier.find_fix(first, min(most_work - (verifier.work - before - free), self._left))
            yield

    def _allowance(self, victim: FixProgress) -> int:
        """Return the work that a shared trial needs to judge this victim and to place its pods."""
        finding, limits = victim.finding, self._settings.limits
        if finding.rule == Preempted.name:  # Its pods still run in the snapshot, and a fix leaves them there.
            return 0
        pods = min(finding.missing_pods, limits.pods_placed_singly)
        return limits.victim_fix_work + limits.pod_fix_work * pods if finding.verdict is Verdict.BLOCKING else 0
