"""This module finds the root cause of each harm that a scenario does, and writes it as a finding."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from schedaudit.api.findings import Finding, NewNodes
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.job import Job
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.evictions import budgets_of, never_allow
from schedaudit.diagnosis.root_cause.node_changes import NodeChange
from schedaudit.diagnosis.root_cause.ranking import CauseFinder
from schedaudit.diagnosis.root_cause.suspect import Tier
from schedaudit.engine.evaluation import finding_builder
from schedaudit.engine.evaluation.candidates import Explained, candidates_for
from schedaudit.engine.evaluation.doubts import doubts_about
from schedaudit.engine.scenario.stranded_findings import stranded_finding
from schedaudit.fixes.candidate import Candidate
from schedaudit.limits import Limits
from schedaudit.memo import Memo
from schedaudit.rules import RULES, symptom_of
from schedaudit.rules.base import SharedCause, StaticFinding
from schedaudit.rules.nodes.new_nodes_unsuitable import changes_at_fault
from schedaudit.rules.operations.budget_blocks_drain import BudgetBlocksDrain, holding_up
from schedaudit.rules.operations.disruption_forbidden import DisruptionForbidden
from schedaudit.rules.operations.short_during_scenario import ShortDuringScenario
from schedaudit.scenario.cluster import Cluster
from schedaudit.scenario.harm import Harm, HarmKind
from schedaudit.scenario.run import Run
from schedaudit.scenario.state import Observer
from schedaudit.scheduler.fit_error import filter_message
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.eviction import may_evict
from schedaudit.simulation.shortage import Shortage
from schedaudit.simulation.triggers.base import TriggerCase


@dataclass
class Account:
    """This is one victim's finding, with what its proof and its fixes need."""

    harm: Harm
    finding: Finding
    candidates: list[Candidate] = field(default_factory=list)
    short_pod: Pod | None = None
    """No node takes this pod."""
    node_changes: list[NodeChange] = field(default_factory=list)
    is_fault_elsewhere: bool = False
    """The root cause is something broken or someone's configuration, and not a lack of room that a plan could make."""
    is_evident: bool = False
    """It needs no proof, because nothing that can differ between runs has a part in it."""
    is_doubted: bool = False


class Explainer:
    def __init__(self, policy: PolicySpec, limits: Limits) -> None:
        self._policy = policy
        self._causes = CauseFinder(limits)
        self._tables = Memo(size=1)

    def account(self, harm: Harm, run: Run) -> Account:
        cluster = run.cluster
        if harm.kind is HarmKind.REFUSED:
            account = self._refusal(harm, run)
        elif harm.kind is HarmKind.FORBIDDEN:
            account = self._static(
                harm,
                DisruptionForbidden.name,
                DisruptionForbidden().finding(harm.victim, harm.annotated, harm.moment.node),
                cluster,
            )
            account.is_evident = all(
                isinstance(each, Node) or each.uid for each in harm.annotated
            ) and not harm.victim.is_like(Job, CronJob)
        elif harm.kind is HarmKind.STRANDED:
            account = self._static(harm, *stranded_finding(harm, cluster.placement.nodes), cluster)
            account.is_evident = harm.victim.obj is not None and any(each.pod.uid for each in harm.stranded)
            account.is_doubted = harm.victim.obj is None
        else:
            account = self._shortage(harm, cluster.state.model(harm.victim), cluster)
        for finding in _versions(account.finding) if harm.moment.procedure and harm.kind is not HarmKind.SHORT else ():
            self._note_consequence(finding, harm)
        return account

    def _note_consequence(self, finding: Finding, harm: Harm) -> None:
        assert harm.moment.procedure is not None
        consequence = harm.moment.procedure.consequence
        if harm.kind is HarmKind.UNPLACEABLE:
            finding.summary = (
                f"{harm.victim.ref.name}'s pod on {harm.moment.node} would have no other node: {finding.summary}"
            )
            finding.refused_evictions, finding.missing_pods, finding.timeline = finding.missing_pods, 0, []
        finding.occasion = f"{harm.moment.node} is {'to be replaced' if harm.moment.effect == 'skip' else 'drained'}"
        if finding.timeline:
            finding.timeline += [consequence]
        else:
            finding.summary += f", so {consequence}"

    def _static(self, harm: Harm, rule: str, found: StaticFinding, cluster: Cluster) -> Account:
        """Such a finding names nothing outside its victim's namespace."""
        audience, found = Audience(harm.victim.ref.namespace), found._replace(trigger=Trigger.SCENARIO)
        finding = finding_builder.from_static_finding(RULES[rule], found, audience, cluster.state.snapshot)
        finding.for_tenant = finding.model_copy() if self._policy.hide_other_namespaces else None
        return Account(
            harm, finding, [each._replace(is_local=True) for each in found.candidates], is_fault_elsewhere=True
        )

    def _refusal(self, harm: Harm, run: Run) -> Account:
        cluster, state = run.cluster, run.cluster.state
        budgets = budgets_of(harm.refused[0], state)
        models = (state.models.get(each.ref) for each in (harm.victim, *budgets[0].workloads))
        short = next((model for model in models if model and Shortage.of(model, _case("", cluster))), None)
        if short is None or never_allow(budgets):
            found = holding_up(harm.victim, budgets, state)._replace(refused_evictions=len(harm.refused))
            account = self._static(harm, BudgetBlocksDrain.name, found, cluster)
            account.is_doubted = never_allow(budgets) and not found.is_certain
            account.is_evident = found.is_certain and _is_refused_throughout(harm.refused, cluster)
            return account
        harm = replace(harm, since=run.short_since.get(short.workload.ref, "the scenario starts"))
        account, pdb, victim = self._shortage(harm, short, cluster), budgets[0].pdb, harm.victim
        pod, name = account.short_pod, short.workload.ref.name
        replacement = (
            f"{pod.name}'s replacement"
            if pod and short.workload.is_like(StatefulSet)
            else f"a replacement pod of {name}"
        )
        if pod and pod.uid:
            replacement = f"the pod {pod.name}"
        for finding in _versions(account.finding):
            why = f"{replacement} {'is refused' if finding.refusal else 'has no node'}"
            finding.summary = f"the PodDisruptionBudget {pdb.name} allows no eviction, because {why}: {finding.summary}"
            finding.timeline[-1:] = [
                f"the drain of {harm.moment.node} may not evict {victim.ref.name}, since the missing "
                f"pod uses up the budget {pdb.name}"
            ]
            finding.refused_evictions = len(harm.refused)
            if short.workload.ref != victim.ref:
                finding_builder.reassign(finding, victim)
        return account

    def _shortage(self, harm: Harm, model: ControllerModel, cluster: Cluster) -> Account:
        policy, since = self._policy, harm.since or f"{harm.moment.node} is drained"
        with self._as_present(cluster):
            shortage = Shortage.of(model, _case(since, cluster))
            assert shortage is not None
            diagnosis = Diagnosis(shortage)
            symptom = Explained(symptom_of(diagnosis), diagnosis)
            root = symptom.traced(self._causes)
            finding = finding_builder.with_tenants_version(*root, NewNodes(cures=False), policy.hide_other_namespaces)
            doubts, suspect = list(dict.fromkeys(doubts_about(diagnosis))), root.diagnosis.suspect
            for version in _versions(finding):
                version.symptom_rules = sorted({symptom.rule.name} - {root.rule.name})
                version.assumptions += doubts
                version.new_nodes = None
                version.advice += cluster.autoscalers.advice(shortage.pod)
            candidates = (
                candidates_for(root, symptom, self._causes, policy.hide_other_namespaces)
                if policy.suggest_fixes
                else []
            )
        is_guess = bool(shortage.denial and shortage.denial.is_guess) or bool(
            model.workload.controller and model.admitted().is_guess
        )
        return Account(
            harm,
            finding,
            candidates,
            None if shortage.denial else shortage.pod,
            changes_at_fault(root.diagnosis),
            is_fault_elsewhere=bool(shortage.denial or (suspect and suspect.tier <= Tier.CONFIGURATION)),
            is_doubted=bool(doubts) or is_guess,
        )

    @contextmanager
    def _as_present(self, cluster: Cluster) -> Iterator[None]:
        """Take the labels, taints and resources off the absent nodes, so that no rule takes them for real ones."""
        state, placement, table = cluster.state, cluster.placement, cluster.placement.nodes

        def blanked() -> NodeTable:
            absent = np.flatnonzero(~placement.present).tolist()
            return table.with_states({number: Node(metadata=Metadata(table.names[number])) for number in absent})

        with state.undo.fork():
            state.undo.assign(state, "observer", Observer())
            state.undo.assign(state, "memo", Memo())
            placement.replace_nodes(self._tables.get(NodeTable, blanked, table, placement.absent))
            yield

    def dip(self, harm: Harm, run: Run) -> Finding:
        state, victim = run.cluster.state, harm.victim
        model = state.model(victim)
        has = f"only {model.goal - harm.missing} of its {model.goal} pods" if harm.missing < model.goal else "no pod"
        pod = next(iter(model.pending), None)
        found = StaticFinding(
            victim,
            f"{victim.ref.name} has {has} for a time, after {harm.since}",
            missing=harm.missing,
            occasion=harm.since,
            scheduler_message=filter_message(state.feasibility(pod)) if pod else None,
            cause=SharedCause((ShortDuringScenario.name,), "pods have no node for a part of the scenario"),
        )
        finding = finding_builder.from_static_finding(
            RULES[ShortDuringScenario.name], found, Audience(victim.ref.namespace), state.snapshot
        )
        finding.triggers = [Trigger.SCENARIO]
        finding.for_tenant = finding.model_copy() if self._policy.hide_other_namespaces else None
        return finding


def _versions(finding: Finding) -> list[Finding]:
    return [finding, finding.for_tenant] if finding.for_tenant else [finding]


def _case(occasion: str, cluster: Cluster) -> TriggerCase:
    placement = cluster.placement
    closes = placement.nodes.union([~placement.present, placement.nodes.mask(cluster.failed)])
    return TriggerCase(
        Trigger.SCENARIO,
        lambda _: occasion,
        lambda _: None,
        closes=closes if placement.drained is None else closes | placement.drained,
        unchanged_nodes={n: node for n, node in cluster.setting.plan.unchanged.items() if placement.present[n]},
    )


def _is_refused_throughout(pods: Sequence[Pod], cluster: Cluster) -> bool:
    """Return whether budgets refuse a pod of the snapshot from the start, and no step changes that."""
    state, scaled = cluster.setting.at_start, cluster.setting.plan.scaled
    for pod in (pod for pod in pods if pod.uid and pod in state.placement.node_of):
        budgets = budgets_of(pod, state)
        if (
            never_allow(budgets)
            and not may_evict(pod, state)
            and scaled.isdisjoint(each.ref for each in budgets[0].workloads)
        ):
            return True
    return False
