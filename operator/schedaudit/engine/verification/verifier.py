"""A candidate becomes a fix only once it passes a simulation. The search has a work limit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce

from schedaudit.api.findings import Finding, Fix, RejectedFix, Verdict
from schedaudit.api.policy import Namespaces, PolicySpec, Rules, Workloads
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.workloads import behaves_like
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.verification.trial import Trial
from schedaudit.engine.verification.trial_result import STILL_SHORT, Outcome, TrialResult, shortages_by_victim
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.rules import RULES
from schedaudit.scheduler.filters.base import Cause
from schedaudit.simulation.core.steps import WorkLimitError
from schedaudit.snapshot.apply import apply_manifests

MOST_FIXES = 3
MOST_REJECTED = 3
_STRATEGY_KINDS = (FixKind.ONE_UNAVAILABLE, FixKind.RECREATE)


def with_fixes(findings: Sequence[Finding], audit_run: AuditRun, warnings: list[str]) -> list[Finding]:
    """Return copies of the findings with fixes. The worst get their first fix before any gets a second."""
    if not audit_run.settings.policy.suggest_fixes:
        return list(findings)
    verifier, groups = _Verifier(audit_run), audit_run.groups
    shortages = [f for f in findings if f.verdict is not Verdict.POTENTIAL and f.id in groups]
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
    return [
        f.with_fixes(fixes.get(f.id, []), f.id in unfinished, verifier.rejected(f)) if f.id in ranked else f
        for f in findings
    ]


def unrestricted(policy: PolicySpec) -> PolicySpec:
    """Return the policy under which the harm of a fix is looked for."""
    everything = {"namespaces": Namespaces(), "workloads": Workloads(), "rules": Rules(potential=[])}
    return policy.model_copy(update=everything | {"suggest_fixes": False, "hide_other_namespaces": False})


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    first: dict[str, Candidate] = {}
    ranked = sorted((each for each in candidates if each.edits or each.effects), key=lambda each: each.rank)
    return [each for each in ranked if first.setdefault(_key(each), each) is each]


def _key(candidate: Candidate) -> str:
    effects = candidate.effects and (candidate.summary, hash(tuple(each.ref for each in candidate.effects)))
    return repr((sorted(candidate.edits, key=lambda edit: edit.ref), effects))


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
        self._rejected: dict[str, dict[FixKind, RejectedFix]] = {}

    @cached_property
    def _before(self) -> AuditRun:
        """A fix must do no harm anywhere, whatever the policy leaves out of its reports."""
        asked, policy = self._asked, self._asked.settings.policy
        whole = unrestricted(policy)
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
        rejected = self._rejected[finding.id] = {}
        is_repelled = any(
            Cause.EXISTING_ANTI_AFFINITY in RULES[rule].causes for rule in (finding.rule, *finding.symptom_rules)
        )
        for candidate in candidates:
            if candidate.kind in taken:
                continue
            trial, outcome = self._verified(finding, candidate, candidates)
            if not outcome.failing:
                taken.add(candidate.kind)
                rejected.pop(candidate.kind, None)
                yield trial.fix(is_repelled, outcome.side_effects)
            elif reason := next(iter(outcome.failing.values())):
                # A change that has no effect is worth a mention only if it is the first thing that one would try.
                is_obvious = not (taken or candidate.is_workaround or candidate.kind >= FixKind.LOOSEN)
                if is_obvious or STILL_SHORT not in reason:
                    rejected.setdefault(candidate.kind, RejectedFix(summary=candidate.summary, reason=reason))

    def rejected(self, finding: Finding) -> list[RejectedFix]:
        tried = self._rejected.get(finding.id, {})
        return [each for kind, each in tried.items() if not kind.is_last_resort][:MOST_REJECTED]

    def _verified(self, finding: Finding, candidate: Candidate, others: list[Candidate]) -> tuple[Trial, Outcome]:
        """Try the candidate alone and then, since old pods keep their rules, with a rollout that stops one first."""
        if passed := self._passed.get((finding.id, _key(candidate))):
            return passed, Outcome({}, [])
        victim = finding.victim.ref
        alone = trial, outcome = self._try(finding, candidate)
        involved = {victim, *(each.current.ref for each in trial.edited)}
        if (
            not (outcome.failing and trial.is_safe and trial.edited and outcome.failing.keys() <= involved)
            or candidate.kind in _STRATEGY_KINDS
        ):
            return alone
        strategies = (other for other in others if other.kind is FixKind.ONE_UNAVAILABLE)
        if victim in outcome.failing and any(not self._verified(finding, each, [])[1].failing for each in strategies):
            return alone  # The victim's own strategy is a fix by itself, so anything added to it is needless.
        changes = list(filter(None, map(trial.strategy_change, sorted(outcome.failing))))
        return self._try(finding, reduce(Candidate.joined, changes, candidate)) if changes else alone

    def _try(self, finding: Finding, candidate: Candidate) -> tuple[Trial, Outcome]:
        victim, key = finding.victim.ref, _key(candidate)
        trial_result = self._results.get(key)
        if self._left <= 0 and not (trial_result and trial_result.is_known):
            raise WorkLimitError
        trial = Trial(candidate, self._snapshot, victim)
        if not trial.is_safe:
            return trial, Outcome({victim: trial.objection}, [])
        trial_result = self._results[key] = trial_result or TrialResult(trial, self._before, self._shortages)
        already_paid = trial_result.work
        try:
            return trial, trial_result.outcome(finding)
        except WorkLimitError:
            self._left -= self._limits.trial_work
            raise
        finally:
            self._left -= trial_result.work - already_paid
