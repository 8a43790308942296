"""A candidate becomes a fix only once it passes a simulation. The search has a work limit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from schedaudit.api.findings import Finding, Fix, Verdict
from schedaudit.api.policy import Namespaces, Rules, Workloads
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.workloads import behaves_like
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.verification.trial import Trial, TrialResult, shortages_by_victim
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.rules import RULES
from schedaudit.scheduler.filters.base import Cause
from schedaudit.simulation.core.steps import WorkLimitError
from schedaudit.snapshot.apply import apply_manifests

MOST_FIXES = 3
_STRATEGY_KINDS = (FixKind.ONE_UNAVAILABLE, FixKind.RECREATE)


def with_fixes(findings: Sequence[Finding], audit_run: AuditRun, warnings: list[str]) -> list[Finding]:
    """Return copies of the findings with fixes. The worst get their first fix before any gets a second."""
    if not audit_run.settings.policy.suggest_fixes:
        return list(findings)
    verifier, groups = _Verifier(audit_run), audit_run.groups
    shortages = [
        f for f in findings if f.verdict is not Verdict.POTENTIAL and f.id in groups and groups[f.id].occurrences
    ]
    ranked = {f.id: _ranked(groups[f.id].candidates or []) for f in shortages}
    sought = [f for f in shortages if ranked[f.id]]
    unfinished = {f.id for f in shortages if groups[f.id].candidates is None}
    fixes: dict[str, list[Fix]] = {f.id: [] for f in sought}
    searches = {f.id: verifier.fixes(f, ranked[f.id]) for f in sought}
    try:
        verifier.try_strategies([(f, ranked[f.id][0]) for f in sought])
        for _ in range(MOST_FIXES):
            for key, search in searches.items():
                try:
                    fixes[key] += filter(None, [next(search, None)])
                except WorkLimitError:
                    unfinished.update([] if fixes[key] else [key])
            verifier.spend_at_most(audit_run.settings.limits.alternative_fix_work)
    except Exception as error:  # The findings remain valid without their fixes.
        audit_run.settings.cache.clear()
        warnings.append(f"the search for fixes failed, so some are missing: {error!r}")
    return [f.with_fixes(fixes.get(f.id, []), f.id in unfinished) if f.id in ranked else f for f in findings]


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    return sorted({_key(c): c for c in candidates if c.edits}.values(), key=lambda candidate: candidate.kind)


def _key(candidate: Candidate) -> str:
    return repr(sorted(candidate.edits, key=lambda edit: edit.ref))


class _Verifier:
    def __init__(self, audit_run: AuditRun) -> None:
        self._asked = audit_run
        self._snapshot = audit_run.snapshot
        self._limits = limits = audit_run.settings.limits
        # Where each trial is a whole audit, even the first may far exceed the work limit.
        is_too_large = not audit_run.settings.is_incremental and audit_run.work > limits.whole_trial_work
        self._left = 0 if is_too_large else limits.fix_work
        self._results: dict[str, TrialResult] = {}
        """Results are shared, because one culprit's patch is a candidate for each of its victims."""
        self._passed: dict[tuple[str, str], Trial] = {}

    @cached_property
    def _before(self) -> AuditRun:
        """A fix must do no harm anywhere, whatever the policy leaves out of its reports."""
        asked, policy = self._asked, self._asked.settings.policy
        whole = policy.model_copy(
            update={
                "namespaces": Namespaces(),
                "workloads": Workloads(),
                "rules": Rules(potential=[]),
                "suggest_fixes": False,
                "hide_other_namespaces": False,
            }
        )
        is_whole = (policy.namespaces, policy.workloads) == (whole.namespaces, whole.workloads)
        most_work = self._limits.trial_work if asked.settings.is_incremental else math.inf
        if asked.is_complete and is_whole and not policy.rules.include and not policy.rules.exclude:
            return asked.for_trials(whole, most_work)
        run = AuditRun.from_cache(self._snapshot, replace(asked.settings, policy=whole))
        return run.settings.cache.keep(run).for_trials(whole, most_work)

    @cached_property
    def _shortages(self) -> dict[Ref, list[Finding]]:
        return shortages_by_victim(self._before.result.findings)

    def spend_at_most(self, work: int) -> None:
        self._left = min(self._left, work)

    def try_strategies(self, firsts: list[tuple[Finding, Candidate]]) -> None:
        """A settled Deployment's strategy affects only its own rollout, so one simulation can try many."""
        trials = {
            finding.victim.ref: (finding, Trial(candidate, self._snapshot, finding.victim.ref))
            for finding, candidate in firsts
            if candidate.kind in _STRATEGY_KINDS
            and behaves_like(finding.victim.kind, Deployment)
            and finding.triggers == [Trigger.ROLLOUT]
            and self._limits.incremental
            and finding.victim.ref not in self._before.dependencies.outcomes
        }
        if len(trials) < 2 or self._left <= 0:
            return
        before = self._before
        patched = apply_manifests(
            self._snapshot, (each.wanted for _, trial in trials.values() for each in trial.edited)
        )
        after = AuditRun.of(patched, replace(before.settings, most_work=math.inf), set(trials))
        doubtful = {ref for o in (before, after) for group in o.dependencies.coupled for ref in group}
        doubtful |= shortages_by_victim(after.result.findings).keys() | after.unjudged
        for ref, (finding, trial) in trials.items():
            if ref not in doubtful and trial.is_safe:
                self._passed[finding.id, _key(trial.candidate)] = trial

    def fixes(self, finding: Finding, candidates: list[Candidate]) -> Iterator[Fix]:
        taken: set[FixKind] = set()
        for candidate in candidates:
            if candidate.kind not in taken and (trial := self._verified(finding, candidate, candidates)):
                taken.add(candidate.kind)
                yield trial.fix(is_repelled=Cause.EXISTING_ANTI_AFFINITY in RULES[finding.rule].causes)

    def _verified(self, finding: Finding, candidate: Candidate, others: list[Candidate]) -> Trial | None:
        """Try the candidate alone and then, since old pods keep their rules, with a rollout that stops one first."""
        if passed := self._passed.get((finding.id, _key(candidate))):
            return passed
        victim = finding.victim.ref
        trial, failing = self._try(finding, candidate)
        if not failing:
            return trial
        involved = {victim, *(each.current.ref for each in trial.edited)}
        if not trial.is_safe or candidate.kind in _STRATEGY_KINDS or not failing <= involved:
            return None
        strategies = (other for other in others if other.kind is FixKind.ONE_UNAVAILABLE)
        if victim in failing and any(self._verified(finding, strategy, []) for strategy in strategies):
            return None  # The victim's own strategy is a fix by itself, so anything added to it is needless.
        changes = list(filter(None, map(trial.strategy_change, sorted(failing))))
        if not changes:
            return None
        trial, failing = self._try(finding, _joined(candidate, changes))
        return None if failing else trial

    def _try(self, finding: Finding, candidate: Candidate) -> tuple[Trial, set[Ref]]:
        """Return the trial and the workloads for which it fails."""
        victim, key = finding.victim.ref, _key(candidate)
        trial_result = self._results.get(key)
        if self._left <= 0 and not (trial_result and trial_result.is_known):
            raise WorkLimitError
        trial = Trial(candidate, self._snapshot, victim)
        if not trial.is_safe:
            return trial, {victim}
        trial_result = self._results[key] = trial_result or TrialResult(trial, self._before)
        already_paid = trial_result.work
        try:
            failing = trial_result.failing(finding, self._shortages.get(victim, []))
        except WorkLimitError:
            self._left -= self._limits.trial_work
            raise
        finally:
            self._left -= trial_result.work - already_paid
        return trial, failing


def _joined(candidate: Candidate, changes: list[Candidate]) -> Candidate:
    return candidate._replace(
        summary=", and ".join([candidate.summary, *(each.summary[0].lower() + each.summary[1:] for each in changes)]),
        edits=[*candidate.edits, *(edit for each in changes for edit in each.edits)],
        gives_up=" ".join(filter(None, (each.gives_up for each in (candidate, *changes)))),
    )
