"""The evaluator simulates the triggers, diagnoses each shortage, and then adds the static findings."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from functools import partial

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import AuditResult, Failure, Finding, NewNodes, Skipped, Verdict, WaitingPods
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import AUDIT_TRIGGERS, Trigger
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.autoscaler.advice import NodeAdvisor, Prospect, is_overdue
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.graph import RelationGraph
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.diagnosis.root_cause.ranking import RANKING_CUT, CauseFinder
from schedaudit.engine.evaluation import coverage_warnings, finding_builder, selection, suppressions
from schedaudit.engine.evaluation.autoscaler_cause import with_autoscaler
from schedaudit.engine.evaluation.candidates import Explained, candidates_for
from schedaudit.engine.evaluation.doubts import doubts_about
from schedaudit.engine.evaluation.finding_group import FindingGroup
from schedaudit.engine.evaluation.static_findings import groups_from
from schedaudit.engine.evaluation.suppressions import waiver_for
from schedaudit.engine.evaluation.waiting import ExcusedShortage, left_behind, waiting_pods
from schedaudit.limits import Limits
from schedaudit.memo import Memo
from schedaudit.rules import RULES, symptom_of
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.core.steps import WorkLimitError
from schedaudit.simulation.runner import Progress, Simulation
from schedaudit.simulation.shortage import Shortage
from schedaudit.snapshot.workload import Workload

_WORK_OF_A_FINDING = 400
"""Writing one costs this much, in the units of `Placement.work`, apart from the simulations that it needs."""


class Evaluator:
    def __init__(
        self,
        placement: Placement,
        policy: PolicySpec,
        now: datetime,
        limits: Limits,
        is_verdict_only: bool,
        undiagnosed: Collection[Ref],
    ) -> None:
        self._policy = policy
        self._is_verdict_only = is_verdict_only
        self._undiagnosed = undiagnosed
        self._profiles = Profiles(policy.scheduler_configuration)
        self._clock = Clock(now, placement.snapshot.coverage.taken_at)
        self.simulation = Simulation(placement, self._profiles, limits, self._clock)
        self._state = self.simulation.state
        self._node_advisor = NodeAdvisor(placement.snapshot, policy.autoscaler, self._clock)
        self._rules = selection.ReportedRules(policy)
        self._causes = CauseFinder(limits)
        self._causes_with_fixes: set[str] = set()
        self._short_now: set[Ref] = set()
        self._excused: dict[Ref, ExcusedShortage] = {}
        self._unexplained: list[tuple[Workload, Trigger | None, str]] = []
        self._failures: list[Failure] = []
        self._warning_subjects: dict[str, ObjectRef] = {}
        self.in_scope: set[Ref] = set()
        self.groups: dict[str, FindingGroup] = {}
        """The key is the finding's id."""
        self.worst_cases: list[Finding] = []
        """These are the Blocking and Latent findings with every possible trigger and the most missing pods.

        The trial of a fix needs no more. With `is_verdict_only` they are the result, and have no evidence.
        """

    def run(self, subset: selection.Subset | None = None, progress: Progress | None = None) -> AuditResult:
        state, placement = self._state, self._state.placement
        victims = subset.victims if subset else None
        subjects = selection.subjects(state, self._policy, victims)
        self.in_scope = {workload.ref for workload in subjects}
        active = [workload for workload in subjects if not suppressions.is_idle(workload, state.snapshot)]
        triggers = [each for each in AUDIT_TRIGGERS if each is Trigger.NOW or each in self._policy.triggers]
        left_out = coverage_warnings.nodes_left_out(placement)
        warnings = [
            *coverage_warnings.warnings_about(state.snapshot, bool(placement.nodes.size), left_out),
            *coverage_warnings.broken_nodes(state),
            *self._profiles.warnings,
        ]
        others = selection.others_than(self.in_scope, state, self._policy) if subset and subset.lints_others else []
        related = [] if self._is_verdict_only else active + others  # The trial of a fix reports no Potential findings.
        graph = RelationGraph.of(placement, related)
        suspects = {w.ref: conflicts for w in related if (conflicts := graph.suspected_conflicts(w.ref))}
        context = LintContext(state, active, self._short_now, graph, suspects, triggers)
        may_be_certain = not (
            left_out or self._is_verdict_only or coverage_warnings.lacks_nodes_or_pods(state.snapshot)
        )
        if placement.nodes.size:
            # The suspects go first, so that they come first for the limited search for fixes. The rest are judged too.
            ordered = sorted(active, key=lambda workload: workload.ref not in suspects)
            self.simulation.other_tie_searches = subset.other_tie_searches if subset else 0
            if subset and subset.is_users_choice:
                idle = [w.ref for w in subjects if suppressions.is_placeholder(shapes_of(w, state.snapshot)[0])]
                warnings += coverage_warnings.placeholders(idle)
                self.simulation.preemptors = selection.preemptors_of(active, state, self._policy)
            find_stuck = partial(self._add_stuck_findings, context, may_be_certain, warnings)
            for shortage in self.simulation.shortages(ordered, triggers, progress, find_stuck):
                self._note(shortage)
            if may_be_certain:
                self._prove()
            for group in (group for group in self.groups.values() if group.occurrences):
                self.worst_cases.append(group.worst_case())
                group.conclude(self.simulation.certainty if may_be_certain else None, self._is_verdict_only)
            skipped = [each for each in self.simulation.skipped + self._unexplained if each[0].ref in self.in_scope]
            warnings += self._gaps_of_the_simulation()
        else:
            skipped = [(workload, Trigger.NOW, coverage_warnings.NO_NODES) for workload in active]
        unjudged = {workload for workload, trigger, _ in skipped if trigger is None}
        judged = dict.fromkeys(workload for workload in active if workload not in unjudged)
        context = replace(context, subjects=list(judged), unjudged=[w for w in subjects if w not in judged])
        self._add_static_findings(replace(context, subjects=[*judged, *others]) if others else context, warnings)
        for workload in judged if Trigger.ROLLOUT in triggers else ():
            if workload.controller and (gap := workload.controller.rollout_gap):
                self._warn(workload.ref, gap)
        blocked = {
            g.victim for g in self.groups.values() if g.finding.verdict is Verdict.BLOCKING and g.finding.missing_pods
        }
        covered = blocked | {workload for workload, trigger, _ in skipped if trigger in (None, Trigger.NOW)}
        waiting: list[WaitingPods] = []
        if not self._is_verdict_only:
            uncovered = (workload for workload in subjects if workload not in covered)
            waiting += waiting_pods(uncovered, self._excused, self.simulation.dependencies.outcomes, context)
            waiting += left_behind(selection.deleted_but_present(state, self._policy, victims), context.dead_nodes)
        state.memo = Memo()  # The shortages keep the state alive during the search for fixes, but need none of this.
        for group in self.groups.values():
            group.finding.waived = waiver_for(
                [group.finding.rule, *group.finding.symptom_rules], group.victim, self._policy, self._clock, self._warn
            )
        return AuditResult(
            findings=sorted((group.finding for group in self.groups.values()), key=worst_first),
            skipped=[
                Skipped(subject=ObjectRef.of(w.ref), trigger=t, reason=reason)
                for w, t, reason in dict.fromkeys(skipped)
            ],
            waiting=waiting,
            judged=len(subjects) - len(unjudged),
            workloads=len(subjects),
            nodes=placement.nodes.size,
            triggers=triggers if placement.nodes.size else [],
            warnings=[*dict.fromkeys(warnings), *sorted(self._warning_subjects)],
            passed_over=state.snapshot.coverage.passed_over,
            warning_subjects=self._warning_subjects,
            awaiting_retry=[ObjectRef.of(w.ref) for w in context.pending_but_fitting if w not in blocked],
            failures=self._failures,
            valid_until=self._clock.valid_until,
        )

    def _gaps_of_the_simulation(self) -> list[str]:
        """Warn about each workload whose search of ties was cut, and return the warnings that have no subject."""
        simulation, cut = self.simulation, self.simulation.ties.out_of_work
        for subject in filter(None, (case.subject for case in cut)):
            self._warn(subject.ref, coverage_warnings.TIES_CUT)
        unplayed = [workload.ref for workload, _, _ in simulation.skipped if workload.ref not in self.in_scope]
        return [
            *coverage_warnings.crowded_zones(simulation.crowded_zones),
            *coverage_warnings.unsearched_places([case.place for case in cut if case.place]),
            *coverage_warnings.unjudged_preemptors(unplayed),
        ]

    def _warn(self, subject: Ref, problem: str) -> None:
        self._warning_subjects[f"{subject}: {problem}"] = ObjectRef.of(subject)

    def _note(self, shortage: Shortage) -> None:
        if shortage.case.trigger is Trigger.NOW:
            self._short_now.add(shortage.victim.ref)
        try:
            if reason := self._diagnose(Diagnosis(shortage)):
                self.simulation.reported.dismiss(shortage)
                if shortage.case.trigger is Trigger.NOW:
                    self._excused[shortage.victim.ref] = ExcusedShortage(shortage.missing, reason)
        except WorkLimitError:
            raise
        except Exception as error:  # A failing rule must neither abort the audit nor make the victim look healthy.
            reason, victim = f"it is short of pods, but a rule failed: {error!r}", shortage.victim
            self._unexplained.append((victim, None, reason))
            self._failures.append(Failure(message=reason, subject=ObjectRef.of(victim.ref)))

    def _diagnose(self, diagnosis: Diagnosis) -> str:
        """Add the shortage to a finding and return "", or return why it gives none."""
        shortage = diagnosis.shortage
        overdue = is_overdue(shortage, self._clock)
        if not overdue and (reason := self._node_advisor.awaited_nodes(shortage)):
            return reason
        symptom = Explained(symptom_of(diagnosis), diagnosis)
        if reason := suppressions.why_transient(diagnosis, symptom.rule):
            return reason
        if symptom.rule.name in self._rules.excluded:
            return _left_out(symptom.rule)
        if self._is_verdict_only or shortage.victim.ref in self._undiagnosed:
            self._group_of(shortage, finding_builder.verdict_only(symptom.rule, shortage))
            return ""
        self._state.placement.work += _WORK_OF_A_FINDING
        is_cut = self._causes.is_exhausted
        root = symptom if diagnosis.is_crowded_out else symptom.traced(self._causes)
        is_shown = diagnosis.is_crowded_out or (root.diagnosis.root and root.diagnosis.root.taken_nodes is not None)
        prospect = self._prospect(root.diagnosis, overdue)
        root = with_autoscaler(root, prospect, self._node_advisor)
        if is_reported := self._rules.reports(root.rule.name, symptom.rule.name):
            finding = finding_builder.with_tenants_version(
                *root, prospect.new_nodes, self._policy.hide_other_namespaces
            )
            if is_cut and not is_shown and not symptom.rule.is_conclusive:
                finding.assumptions += [RANKING_CUT]
            group = self._group_of(shortage, finding)
            # Pods that have long been Pending show that nothing unseen is about to help them.
            if not overdue and (
                doubts := [*self._node_advisor.doubts(shortage), *dict.fromkeys(doubts_about(diagnosis))]
            ):
                group.doubted.add(shortage)
                for version in filter(None, (finding, finding.for_tenant)):
                    version.assumptions += doubts
            group.symptoms.add(symptom.rule.name)
            self._gather_candidates(group, root, symptom)
        return "" if is_reported else _left_out(root.rule)

    def _prospect(self, diagnosis: Diagnosis, is_overdue: bool) -> Prospect:
        # If every node of its pool is out of service, then whoever or whatever did that would do so to a new one.
        if diagnosis.suspect and diagnosis.suspect.cause is Cause.CORDON and not diagnosis.usable.any():
            return Prospect(NewNodes(cures=False))
        is_crowded = diagnosis.is_crowded_out or diagnosis.shortfall
        if is_crowded and not any(group.autoscaled for group in self._node_advisor.groups):
            return Prospect(NewNodes(cures=True))  # How many depends on all the displaced pods, as the advice says.
        return self._node_advisor.prospect(diagnosis.shortage, is_overdue)

    def _group_of(self, shortage: Shortage, finding: Finding) -> FindingGroup:
        group = self.groups.setdefault(finding.id, FindingGroup(shortage.victim, finding))
        group.occurrences.append((shortage, finding))
        return group

    def _gather_candidates(self, group: FindingGroup, root: Explained, symptom: Explained) -> None:
        """Collect candidates once per trigger, while the simulation state still shows the shortage."""
        *earlier, trigger = (shortage.case.trigger for shortage, _ in group.occurrences)
        if self._policy.suggest_fixes and not earlier:
            is_early, cause = len(self.groups) <= self._state.limits.findings_with_fixes, group.finding.cause_id
            if is_early or (trigger is Trigger.NOW and cause in self._causes_with_fixes):
                group.candidates = []
                self._causes_with_fixes.add(cause)
        if group.candidates is None or trigger in earlier:
            return
        try:
            group.candidates += candidates_for(root, symptom, self._causes, self._policy.hide_other_namespaces)
        except Exception as error:
            self._warn(group.victim.ref, f"the search for fixes failed: {error!r}")

    def _prove(self) -> None:
        """The proofs share a budget, so those of the reported shortages go first."""
        for group in self.groups.values():
            group.proved(self.simulation.certainty)
        for shortage in self.simulation.further_certain_shortages():
            self._note(shortage)

    def _add_stuck_findings(self, context: LintContext, may_be_certain: bool, warnings: list[str]) -> list[Workload]:
        """Run the rules about stuck pods, and return the workloads that they find short."""
        skipped, short = {workload for workload, _, _ in self.simulation.skipped}, []
        context = replace(context, subjects=[workload for workload in context.subjects if workload not in skipped])
        for rule in RULES.values():
            for group in self._detected(rule, "stuck_findings", context, may_be_certain, warnings):
                finding = group.finding
                if is_reported := self._rules.reports(rule.name, *finding.symptom_rules):
                    self._add(group)
                if finding.verdict is Verdict.BLOCKING and finding.missing_pods:
                    short.append(group.victim)
                    self._short_now.add(group.victim.ref)
                    if not is_reported:
                        self._excused[group.victim.ref] = ExcusedShortage(finding.missing_pods, _left_out(rule))
        return short

    def _add_static_findings(self, context: LintContext, warnings: list[str]) -> None:
        symptoms = {each for group in self.groups.values() for each in group.finding.symptom_ids}
        for rule in RULES.values():
            if rule.name in (self._rules.wanted if rule.static_verdict is Verdict.BLOCKING else self._rules.potential):
                for group in self._detected(rule, "static_findings", context, False, warnings):
                    if group.finding.id not in self.groups and group.finding.id not in symptoms:
                        self._add(group)

    def _detected(
        self, rule: Rule, method: str, context: LintContext, may_be_certain: bool, warnings: list[str]
    ) -> list[FindingGroup]:
        try:
            return groups_from(rule, getattr(rule, method), context, self._policy, may_be_certain)
        except Exception as error:
            warnings.append(f"the rule {rule.name} failed, and its findings are missing: {error!r}")
            self._failures.append(Failure(message=warnings[-1], rule=rule.name))
            return []

    def _add(self, group: FindingGroup) -> None:
        self.groups[group.finding.id] = group
        self.worst_cases += [] if group.finding.verdict is Verdict.POTENTIAL else [group.finding]


def _left_out(rule: Rule) -> str:
    return f"the workload is short under the rule {rule.name}, which the policy leaves out"


def worst_first(finding: Finding) -> tuple[object, ...]:
    return finding.rank, finding.victim.namespace, finding.victim.name, finding.victim.kind, finding.rule
