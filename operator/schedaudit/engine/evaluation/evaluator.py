"""The evaluator simulates the triggers, diagnoses each shortage, and then adds the static findings."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import AuditResult, Failure, Finding, Skipped, Verdict, finding_id
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.autoscaler.advice import NodeAdvisor, is_overdue
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.graph import RelationGraph
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.engine.evaluation import coverage_warnings, finding_builder, selection, suppressions
from schedaudit.engine.evaluation.suppressions import waiver_for
from schedaudit.fixes.candidate import Candidate
from schedaudit.limits import Limits
from schedaudit.memo import Memo
from schedaudit.rules import RULES, rule_for
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.runner import Progress, Simulation
from schedaudit.simulation.shortage import Shortage
from schedaudit.snapshot.workload import Workload


@dataclass
class FindingGroup:
    """A group holds a finding and the shortages behind it. A static finding has none."""

    victim: Workload
    finding: Finding
    occurrences: list[tuple[Shortage, Finding]] = field(default_factory=list)
    candidates: list[Candidate] | None = None
    """These are the candidate fixes, or None if none were collected."""


class Evaluator:
    def __init__(
        self, placement: Placement, policy: PolicySpec, now: datetime, limits: Limits, is_verdict_only: bool
    ) -> None:
        self._policy = policy
        self._is_verdict_only = is_verdict_only
        self._profiles = Profiles(policy.scheduler_configuration)
        self.simulation = Simulation(placement, self._profiles, limits)
        self._state = self.simulation.state
        self._clock = Clock(now, placement.snapshot.coverage.taken_at)
        self._node_advisor = NodeAdvisor(placement.snapshot, policy.autoscaler)
        self._rules, self._potential = selection.reported_rules(policy)
        self._short_now: set[Ref] = set()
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

    def run(self, victims: Collection[Ref] | None = None, progress: Progress | None = None) -> AuditResult:
        state, placement = self._state, self._state.placement
        subjects = selection.subjects(state, self._policy, victims)
        self.in_scope = {workload.ref for workload in subjects}
        active = [workload for workload in subjects if not suppressions.is_idle(workload, state.snapshot)]
        triggers = [trigger for trigger in Trigger if trigger is Trigger.NOW or trigger in self._policy.triggers]
        absent = coverage_warnings.missing_nodes(placement)
        warnings = [
            *coverage_warnings.warnings_about(state.snapshot, bool(placement.nodes.size), absent),
            *self._profiles.warnings,
        ]
        related = [] if self._is_verdict_only else active  # The trial of a fix reports no Potential findings.
        graph = RelationGraph.of(placement, related)
        suspects = {w.ref: conflicts for w in related if (conflicts := graph.suspected_conflicts(w.ref))}
        if placement.nodes.size:
            # The suspects go first, so that they come first for the limited search for fixes. The rest are judged too.
            ordered = sorted(active, key=lambda workload: workload.ref not in suspects)
            for shortage in self.simulation.shortages(ordered, triggers, progress):
                self._note(shortage)
            for group in self.groups.values():
                self._conclude(group, may_be_certain=not absent and not self._is_verdict_only)
            skipped = self.simulation.skipped + self._unexplained
        else:
            skipped = [(workload, Trigger.NOW, coverage_warnings.NO_NODES) for workload in active]
        unjudged = {workload for workload, trigger, _ in skipped if trigger is None}
        context = LintContext(
            state, [w for w in active if w not in unjudged], self._short_now, self._clock, graph, suspects
        )
        self._add_static_findings(context, warnings)
        state.memo = Memo()  # The shortages keep the state alive during the search for fixes, but need none of this.
        blocked = {group.victim for group in self.groups.values() if group.finding.verdict is Verdict.BLOCKING}
        for group in self.groups.values():
            group.finding.waived = waiver_for(group.finding.rule, group.victim, self._policy, self._clock, self._warn)
        return AuditResult(
            findings=sorted((group.finding for group in self.groups.values()), key=worst_first),
            skipped=[
                Skipped(subject=ObjectRef.of(w.ref), trigger=t, reason=reason)
                for w, t, reason in dict.fromkeys(skipped)
            ],
            judged=len(subjects) - len(unjudged),
            workloads=len(subjects),
            nodes=placement.nodes.size,
            triggers=triggers if placement.nodes.size else [],
            warnings=[*dict.fromkeys(warnings), *self._warning_subjects],
            warning_subjects=self._warning_subjects,
            awaiting_retry=[ObjectRef.of(w.ref) for w in context.pending_but_fitting if w not in blocked],
            failures=self._failures,
            valid_until=self._clock.valid_until,
        )

    def _warn(self, subject: Ref, problem: str) -> None:
        self._warning_subjects[f"{subject}: {problem}"] = ObjectRef.of(subject)

    def _note(self, shortage: Shortage) -> None:
        if shortage.case.trigger is Trigger.NOW:
            self._short_now.add(shortage.victim.ref)
        try:
            diagnosis = Diagnosis(shortage)
            finding = self._diagnose(diagnosis)
        except Exception as error:  # A failing rule must neither abort the audit nor make the victim look healthy.
            reason, victim = f"it is short of pods, but a rule failed: {error!r}", shortage.victim
            self._unexplained.append((victim, None, reason))
            self._failures.append(Failure(message=reason, subject=ObjectRef.of(victim.ref)))
            return
        if finding:
            group = self.groups.setdefault(finding.id, FindingGroup(shortage.victim, finding))
            self._gather_candidates(group, diagnosis)
            group.occurrences.append((shortage, finding))

    def _gather_candidates(self, group: FindingGroup, diagnosis: Diagnosis) -> None:
        """Collect candidates once per trigger, while the simulation state still shows the shortage."""
        trigger = diagnosis.shortage.case.trigger
        if (
            self._policy.suggest_fixes
            and not group.occurrences
            and len(self.groups) <= self._state.limits.findings_with_fixes
        ):
            group.candidates = []
        if group.candidates is not None and all(seen.case.trigger is not trigger for seen, _ in group.occurrences):
            try:
                rule = RULES[group.finding.rule]
                found = list(rule.candidates(diagnosis))
                local = list(rule.candidates(diagnosis.for_tenant())) if self._policy.hide_other_namespaces else []
                group.candidates += [candidate._replace(is_local=candidate in local) for candidate in found]
            except Exception as error:
                self._warn(group.victim.ref, f"the search for fixes failed: {error!r}")

    def _diagnose(self, diagnosis: Diagnosis) -> Finding | None:
        shortage = diagnosis.shortage
        overdue = is_overdue(shortage, self._clock)
        autoscaled = self._node_advisor.by_autoscaler(shortage, overdue)
        if autoscaled and not overdue:
            return None
        rule = rule_for(diagnosis)
        if rule.name not in self._rules or suppressions.is_transient(diagnosis, rule, self._clock):
            return None
        if self._is_verdict_only:
            return finding_builder.verdict_only(rule, shortage)
        new_nodes = autoscaled or self._node_advisor.by_hand(shortage, overdue)
        finding = finding_builder.from_diagnosis(rule, diagnosis, new_nodes)
        if self._policy.hide_other_namespaces:
            finding.for_tenant = finding_builder.from_diagnosis(rule, diagnosis.for_tenant(), new_nodes)
        return finding

    def _conclude(self, group: FindingGroup, may_be_certain: bool) -> None:
        """Choose the occurrence to report: the first certain one, or else the first."""
        certain: dict[Trigger, Finding] = {}
        for shortage, finding in group.occurrences if may_be_certain else ():
            trigger = shortage.case.trigger
            if trigger not in certain and self.simulation.certainty.holds(
                group.victim, shortage.case, shortage.involved
            ):
                certain[trigger] = finding
        possible = {shortage.case.trigger: finding for shortage, finding in reversed(group.occurrences)}
        self.worst_cases.append(_representative(possible, is_certain=False))
        self.worst_cases[-1].missing_pods = max(shortage.missing for shortage, _ in group.occurrences)
        group.finding = (
            self.worst_cases[-1] if self._is_verdict_only else _representative(certain or possible, bool(certain))
        )

    def _add_static_findings(self, context: LintContext, warnings: list[str]) -> None:
        tenants = replace(context, is_for_tenants=True)
        for rule in RULES.values():
            if rule.name not in (self._rules if rule.static_verdict is Verdict.BLOCKING else self._potential):
                continue
            try:
                for found in rule.static_findings(context):
                    if finding_id(found.victim.ref, rule.name) not in self.groups:
                        finding = finding_builder.from_static_finding(rule, found, context)
                        self.groups[finding.id] = FindingGroup(found.victim, finding)
                        self.worst_cases += [] if finding.verdict is Verdict.POTENTIAL else [finding]
                for found in rule.static_findings(tenants) if self._policy.hide_other_namespaces else ():
                    finding = finding_builder.from_static_finding(rule, found, tenants)
                    shown = self.groups[finding.id].finding
                    shown.for_tenant = shown.for_tenant or finding
            except Exception as error:
                warnings.append(f"the rule {rule.name} failed, and its findings are missing: {error!r}")
                self._failures.append(Failure(message=warnings[-1], rule=rule.name))


def _representative(seen: dict[Trigger, Finding], is_certain: bool) -> Finding:
    triggers = [trigger for trigger in Trigger if trigger in seen]
    return seen[triggers[0]].model_copy(update={"certain": is_certain, "triggers": triggers})


def worst_first(finding: Finding) -> tuple[object, ...]:
    return finding.rank, finding.victim.namespace, finding.victim.name, finding.victim.kind, finding.rule
