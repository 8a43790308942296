"""The CLI and the operator call this one function to play a scenario."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding, Skipped, WaitingPods
from schedaudit.api.policy import PolicySpec
from schedaudit.api.scenario import Apply, ScenarioSpec
from schedaudit.api.scenario_result import Outcome, ScenarioResult
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import Node
from schedaudit.diagnosis.evictions import budgets_of, never_allow
from schedaudit.engine.evaluation import selection, suppressions
from schedaudit.engine.evaluation.coverage_warnings import lacks_nodes_or_pods, nodes_left_out
from schedaudit.engine.evaluation.evaluator import worst_first
from schedaudit.engine.scenario import headline
from schedaudit.engine.scenario.certainty import ScenarioCertainty
from schedaudit.engine.scenario.explainer import Account, Explainer
from schedaudit.engine.scenario.exploration import Exploration
from schedaudit.engine.scenario.fixes import ScenarioFixes
from schedaudit.engine.scenario.losses import losses_and_replay
from schedaudit.engine.scenario.warnings import warnings_of
from schedaudit.limits import DEFAULT_LIMITS, Limits
from schedaudit.memo import Memo
from schedaudit.rules.operations.short_during_scenario import ShortDuringScenario
from schedaudit.scenario.harm import Harm, HarmKind
from schedaudit.scenario.run import Run
from schedaudit.scenario.scenario import Scenario
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.runner import Progress
from schedaudit.snapshot.snapshot import ClusterObject, Snapshot
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing

_ALREADY_SHORT = "the workload is short before the scenario begins; `schedaudit audit` says why"


def simulate(
    snapshot: Snapshot,
    spec: ScenarioSpec,
    policy: PolicySpec,
    now: datetime,
    *,
    manifests: Callable[[Apply], Sequence[ClusterObject]] = lambda _: (),
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> ScenarioResult:
    """`manifests` returns the objects of an `apply` step. A step that names or selects nothing raises SourceError."""
    known = Memo(size=4)

    def subjects(state: SimulationState) -> Collection[Ref]:
        def find() -> frozenset[Ref]:
            selected = selection.subjects(state, policy, None)
            return frozenset(each.ref for each in selected if not suppressions.is_idle(each, state.snapshot))

        return known.get(state.snapshot, find)

    clock = Clock(now, snapshot.coverage.taken_at)
    exploration = Exploration(Scenario(snapshot, spec, manifests, policy, clock, limits, subjects), progress)
    return _Judgement(exploration).result()


class _Judgement:
    def __init__(self, exploration: Exploration) -> None:
        self._exploration = exploration
        self._scenario = scenario = exploration.scenario
        self._rules = selection.ReportedRules(scenario.policy)
        self._explainer = Explainer(scenario.policy, scenario.limits)
        self._certainty = ScenarioCertainty(exploration)
        self._accounts: dict[tuple[Ref, bool], Account] = {}
        """A victim has one for a forced deletion, and one for any other harm."""
        self._dips: dict[Ref, tuple[Workload, Finding]] = {}
        self._skipped: dict[Ref, str] = {}
        self._in_scope: set[Ref] = set()
        self._short_elsewhere: set[Ref] = set()

    def _note(self, harm: Harm, run: Run) -> None:
        ref, key = harm.victim.ref, (harm.victim.ref, harm.is_forced)
        if harm.kind is HarmKind.DIP:
            if ref not in self._dips or self._dips[ref][1].missing_pods < harm.missing:
                self._dips[ref] = harm.victim, self._explainer.dip(harm, run)
        elif key not in self._accounts and (not harm.moment.is_after_stop or _could_come_first(harm, run)):
            self._accounts[key] = self._explainer.account(harm, run)

    def _play(self) -> None:
        for run in self._exploration.runs():
            for harm in self._exploration.harms(run):
                self._note(harm, run)
            self._certainty.note_ending(run, [ref for ref, _ in self._accounts if ref in run.subjects])
            if len(self._exploration.played) == 1:
                self._skipped = run.cluster.setting.skipped
                self._in_scope = {
                    each.ref for each in selection.subjects(run.cluster.state, self._scenario.policy, None)
                }
            self._short_elsewhere |= run.others_short - self._in_scope

    def _outcome(self) -> Outcome:
        placement = self._scenario.first_setting.at_start.placement
        may_be_certain = not (nodes_left_out(placement) or lacks_nodes_or_pods(placement.snapshot))
        for account in self._accounts.values():
            finding = account.finding
            finding.certain = may_be_certain and self._certainty.holds(account)
            if not finding.certain and self._certainty.might_be_helped(finding.victim.ref):
                finding.assumptions.append("autoscalers add no more nodes than they did in the simulation")
        if not self._exploration.failed:
            return Outcome.COMPLETES
        failing = [account for (_, is_forced), account in self._accounts.items() if not is_forced]
        return Outcome.FAILS if may_be_certain and self._certainty.always_fails(failing) else Outcome.MAY_FAIL

    def _reported(self) -> list[Account]:
        """A forced deletion gives way to a shortage under the same rule."""
        by_id = {
            each.finding.id: each for each in sorted(self._accounts.values(), key=lambda each: not each.harm.is_forced)
        }
        return [
            account
            for account in sorted(by_id.values(), key=lambda each: worst_first(each.finding))
            if (account.harm.victim.ref in self._in_scope or not account.harm.victim.ref.namespace)
            and self._rules.reports(account.finding.rule, *account.finding.symptom_rules)
        ]

    def _headline(self, outcome: Outcome) -> tuple[Harm | None, str]:
        """Return the harm at which the scenario stops, and the first line."""
        scenario, shown = self._scenario, self._exploration.shown
        if (failure := shown.first_failure) is None:
            forced = list(self._accounts.values())
            return None, headline.success_summary(forced, scenario, len(self._skipped), self._short_elsewhere)
        account = self._accounts[failure.victim.ref, False]
        if failure.moment.procedure:
            return failure, headline.stop_summary(outcome, failure, account.finding, len(scenario.spec.steps))
        at_the_end = [
            each
            for (ref, _), each in self._accounts.items()
            if ref in shown.victims and each.harm.moment.procedure is None and each is not account
        ]
        worst = max([account, *at_the_end], key=headline.severity)
        stop = replace(failure, victim=worst.harm.victim)
        return stop, headline.shortage_summary(outcome, worst.finding, len(shown.victims) - 1)

    def result(self) -> ScenarioResult:
        self._play()
        exploration, scenario, outcome = self._exploration, self._scenario, self._outcome()
        accounts, warnings = self._reported(), list(warnings_of(exploration))
        if scenario.policy.suggest_fixes:
            ScenarioFixes(exploration).add_to(accounts)
        victims = {ref for ref, _ in self._accounts}
        found = [(each.harm.victim, each.finding) for each in accounts]
        if ShortDuringScenario.name in self._rules.potential:
            found += (dip for ref, dip in self._dips.items() if ref not in victims)
        for victim, finding in found:
            finding.waived = suppressions.waiver_for(
                [finding.rule, *finding.symptom_rules],
                victim,
                scenario.policy,
                scenario.clock,
                lambda ref, text: warnings.append(f"{ref}: {text}"),
            )
        skipped = sorted(self._skipped.keys() & self._in_scope)
        failure, summary = self._headline(outcome)
        short_before = sorted((scenario.short_before or {}).items())
        return ScenarioResult(
            outcome=outcome,
            summary=summary,
            stop=failure and headline.stop_of(failure),
            steps=[_description(position, exploration) for position in range(len(scenario.spec.steps))],
            runs=len(exploration.played),
            failed_runs=len(exploration.failed),
            notes=list(headline.notes_about(outcome, exploration, victims, self._short_elsewhere)),
            findings=sorted((finding for _, finding in found), key=worst_first),
            skipped=[Skipped(subject=ObjectRef.of(ref), reason=self._skipped[ref]) for ref in skipped],
            waiting=[
                WaitingPods(subject=ObjectRef.of(ref), pods=pods, reason=_ALREADY_SHORT)
                for ref, pods in short_before
                if ref in self._in_scope
            ],
            judged=len(self._in_scope) - len(skipped),
            workloads=len(self._in_scope),
            nodes=len(scenario.snapshot.table(Node)),
            triggers=[Trigger.SCENARIO],
            warnings=list(dict.fromkeys(warnings)),
            **losses_and_replay(exploration, self._in_scope),
        )


def _could_come_first(harm: Harm, run: Run) -> bool:
    """Return whether a drain that comes after the stop would be the stop in another order of the same nodes."""
    first, procedure = run.stop, harm.moment.procedure
    if harm.kind is not HarmKind.REFUSED or not (first and procedure) or first.step != harm.moment.step:
        return False
    return procedure.order == "any" and never_allow(budgets_of(harm.refused[0], run.cluster.state))


def _description(position: int, exploration: Exploration) -> str:
    apply = exploration.scenario.spec.steps[position].apply
    return f"Apply {listing(apply.files)}" if apply else exploration.steps[position].description
