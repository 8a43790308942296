"""A candidate becomes a fix only once it passes a simulation."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from schedaudit.api.findings import Finding, RejectedFix
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.workloads import behaves_like
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.engine.evaluation.selection import unrestricted
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.verification.fix_progress import FixProgress, key_of
from schedaudit.engine.verification.trial import Trial
from schedaudit.engine.verification.trial_result import STILL_SHORT, TrialOutcome, TrialResult, shortages_by_victim
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.rules import RULES
from schedaudit.scheduler.filters.base import Cause
from schedaudit.simulation.core.steps import WorkLimitError
from schedaudit.snapshot.apply import apply_manifests

_STRATEGY_KINDS = (FixKind.ONE_UNAVAILABLE, FixKind.RECREATE)


class Verifier:
    def __init__(self, audit_run: AuditRun) -> None:
        self._asked = audit_run
        self._snapshot = audit_run.snapshot
        self._cache = audit_run.settings.cache
        self._trials: dict[str, Trial] = {}
        self._results: dict[str, TrialResult] = {}
        """Trials and results are shared, because one culprit's patch is a candidate for each of its victims."""
        self._passed: dict[tuple[str, str], Trial] = {}
        self._stalled: dict[str, list[Ref]] = {}
        """A shared candidate leaves these patched workloads unable to roll out, whichever victim it is tried for."""
        self.work = 0
        """The trials have taken this much, in the units of `Placement.work`."""
        self._work_limit: float = 0

    @cached_property
    def _before(self) -> AuditRun:
        """A fix must do no harm anywhere, whatever the policy leaves out of its reports."""
        asked, policy = self._asked, self._asked.settings.policy
        whole = unrestricted(policy).model_copy(update={"suggest_fixes": False})
        is_whole = (policy.namespaces, policy.workloads) == (whole.namespaces, whole.workloads)
        if asked.is_complete and is_whole and not policy.rules.include and not policy.rules.exclude:
            return asked.for_trials(whole)
        run = AuditRun.from_cache(self._snapshot, replace(asked.settings, policy=whole))
        return run.settings.cache.keep(run).for_trials(whole)

    @cached_property
    def _shortages(self) -> dict[Ref, list[Finding]]:
        return shortages_by_victim(self._before.result.findings)

    @contextmanager
    def _counting_work(self) -> Iterator[None]:
        before = self._cache.work
        try:
            yield
        finally:
            self.work += self._cache.work - before

    def is_about_own_strategy(self, finding: Finding, candidate: Candidate) -> bool:
        """A settled Deployment's strategy affects only its own rollout, so one simulation can try many."""
        return (
            candidate.kind in _STRATEGY_KINDS
            and behaves_like(finding.victim.kind, Deployment)
            and finding.triggers == [Trigger.ROLLOUT]
            and self._asked.settings.limits.incremental
            and finding.victim.ref not in self._before.dependencies.outcomes
        )

    def try_strategies(self, strategies: list[tuple[Finding, Candidate]], most_work: float) -> None:
        """Try them together. Each must be `is_about_own_strategy`."""
        trials = {
            finding.victim.ref: (finding, Trial(candidate, self._snapshot, finding.victim.ref))
            for finding, candidate in strategies
        }
        if len(trials) < 2:
            return
        before = self._before
        patched = apply_manifests(
            self._snapshot, (each.wanted for _, trial in trials.values() for each in trial.edited)
        )
        with self._counting_work():
            after = before.limited_to(most_work).only(set(trials), patched)
        doubtful = {ref for o in (before, after) for group in o.dependencies.coupled for ref in group}
        doubtful |= shortages_by_victim(after.result.findings).keys() | after.unjudged
        for ref, (finding, trial) in trials.items():
            if ref not in doubtful and trial.is_safe:
                self._passed[finding.id, key_of(trial.candidate)] = trial

    def find_fix(self, progress: FixProgress, most_work: float) -> bool:
        """Try the untried candidates until one passes, and return whether one did.

        Once a trial is too much for `most_work`, only results that other findings have paid for are used.
        """
        self._work_limit = self.work + most_work
        for key, candidate in list(progress.untried.items()):
            try:
                has_passed = candidate.kind not in progress.passed and self._record(progress, candidate)
            except WorkLimitError:
                self._work_limit = self.work  # The trials of its other candidates would cost about as much.
                continue
            del progress.untried[key]
            if has_passed:
                return True
        return False

    def try_until_one_passes(self, progress: FixProgress, keys: Iterable[str], most_work: float) -> str:
        """Return the key of the candidate that passes, or "". `find_fix` then has the results for all its victims."""
        self._work_limit = self.work + most_work
        with suppress(WorkLimitError):
            for key in keys:
                _, outcome = self._verified(progress.finding, progress.candidates[key], progress.candidates.values())
                if not outcome.failing:
                    return key
        return ""

    def _record(self, progress: FixProgress, candidate: Candidate) -> bool:
        finding = progress.finding
        trial, outcome = self._verified(finding, candidate, progress.candidates.values())
        if not outcome.failing:
            rules = (RULES[rule] for rule in (finding.rule, *finding.symptom_rules))
            is_repelled = any(Cause.EXISTING_ANTI_AFFINITY in rule.causes for rule in rules)
            progress.passed[candidate.kind] = candidate, trial.fix(is_repelled, outcome.side_effects)
            progress.failed.pop(candidate.kind, None)
        elif reason := next(iter(outcome.failing.values())):
            # A change that has no effect is worth a mention only if it is the first thing that one would try.
            is_obvious = not (progress.passed or candidate.is_workaround or candidate.kind >= FixKind.LOOSEN)
            if is_obvious or STILL_SHORT not in reason:
                progress.failed.setdefault(candidate.kind, RejectedFix(summary=candidate.summary, reason=reason))
        return not outcome.failing

    def _verified(
        self, finding: Finding, candidate: Candidate, others: Collection[Candidate]
    ) -> tuple[Trial, TrialOutcome]:
        """Try the candidate alone and then, if a patched workload cannot roll out, with a change that lets it."""
        victim, key = finding.victim.ref, key_of(candidate)
        if passed := self._passed.get((finding.id, key)):
            return passed, TrialOutcome({}, [])
        if self.work >= self._work_limit and key in self._stalled:
            return self._try(finding, self._trials[key].for_victim(candidate, victim).completed(self._stalled[key]))
        tried = trial, outcome = self._try(finding, candidate)
        involved = {victim, *(each.current.ref for each in trial.edited)}
        if (
            not (outcome.failing and trial.is_safe and trial.edited and outcome.failing.keys() <= involved)
            or candidate.kind in _STRATEGY_KINDS
        ):
            return tried
        strategies = (other for other in others if other.kind is FixKind.ONE_UNAVAILABLE)
        if victim in outcome.failing and any(not self._verified(finding, each, [])[1].failing for each in strategies):
            return tried  # The victim's own strategy is a fix by itself, so anything added to it is needless.
        if stalled := [ref for ref in outcome.failing if ref != victim]:
            self._stalled[key] = stalled
        for refs in (stalled, outcome.failing):  # The victim may have been short only because the others stalled.
            if tried[1].failing and (completed := trial.completed(refs)) is not candidate:
                tried = self._try(finding, completed)
        return tried

    def _try(self, finding: Finding, candidate: Candidate) -> tuple[Trial, TrialOutcome]:
        victim, key, work_left = finding.victim.ref, key_of(candidate), self._work_limit - self.work
        result = self._results.get(key)
        if work_left <= 0 and not (result and result.is_known(finding)):
            raise WorkLimitError
        known = self._trials.get(key)
        trial = known.for_victim(candidate, victim) if known else Trial(candidate, self._snapshot, victim)
        self.work += 0 if known else sum(each.work for each in trial.edited)
        if not trial.is_safe:
            return trial, TrialOutcome({victim: trial.objection}, [])
        self._trials[key] = trial
        result = self._results[key] = result or TrialResult(trial, self._before, self._shortages)
        with self._counting_work():
            return trial, result.outcome(finding, work_left)
