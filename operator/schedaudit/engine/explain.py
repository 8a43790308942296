"""This module explains why a pod fits or does not: its root cause, and then each node's reasons."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from schedaudit.api import explanation as api
from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.node_breakdown import describe_obstacle, refusing_groups
from schedaudit.engine.audit import audit
from schedaudit.engine.evaluation import coverage_warnings, selection
from schedaudit.engine.recorded_message import disagreement
from schedaudit.engine.subject import workload_named
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause, Stage
from schedaudit.scheduler.fit_error import GATED, whole_message
from schedaudit.scheduler.preemption import preempt
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.scoring import Ranking
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.controllers.bare_pod import BarePodModel
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.skip_reasons import pod_skip_reason
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload


class _Stuck(NamedTuple):
    """An audit of this workload may give the explanation its root cause."""

    explanation: api.Explanation
    workload: Ref
    is_missing_now: bool
    """This is false if the pod that fits no node is only one that a rollout or a restart would create."""


def explain(
    snapshot: Snapshot, policy: PolicySpec, subject: Ref | None = None, *, audit_time: datetime | None = None
) -> api.ExplainResult:
    """Explain a pod, or a workload's Pending or next pod. Without a subject, explain each unscheduled pod alone.

    With an `audit_time`, the workloads that are stuck are also audited, for their root causes and fixes.
    """
    profiles = Profiles(policy.scheduler_configuration)
    clock = Clock(audit_time, snapshot.coverage.taken_at) if audit_time else None
    state = SimulationState(Placement(snapshot), profiles, new_model, clock=clock)
    left_out = coverage_warnings.nodes_left_out(state.placement)
    warnings = coverage_warnings.warnings_about(snapshot, bool(state.placement.nodes.size), left_out)
    result = api.ExplainResult(warnings=[*warnings, *profiles.warnings])
    stuck: list[_Stuck] = []
    for target in [_find(subject, state)] if subject else _unscheduled(state, policy):
        with state.undo.fork():
            stuck += filter(None, [_explain(target, state, result)])
    if audit_time and stuck and state.placement.nodes.size:
        _add_findings(stuck, snapshot, policy, audit_time, result)
    return result


def _add_findings(
    stuck: list[_Stuck], snapshot: Snapshot, policy: PolicySpec, now: datetime, result: api.ExplainResult
) -> None:
    # Whoever asks about a pod wants its cause, even if the policy leaves it out of reports.
    audited = audit(snapshot, selection.unrestricted(policy), now, {each.workload for each in stuck})
    worst = {
        f.victim.ref: f
        for f in reversed(audited.findings)
        if f.rule != UnexplainedPending.name and not f.is_about_drain
    }
    for explanation, workload, is_missing_now in stuck:
        if (finding := worst.get(workload)) and (finding.verdict is Verdict.BLOCKING or not is_missing_now):
            explanation.finding = finding
    failures = (failure.message for failure in audited.failures)
    result.warnings = list(dict.fromkeys((*result.warnings, *audited.warnings, *failures)))


def _unscheduled(state: SimulationState, policy: PolicySpec) -> list[Pod]:
    pods = [pod for workload in selection.subjects(state, policy, None) for pod in workload.pods]
    return sorted((pod for pod in pods if not pod.node and not pod.terminating), key=lambda pod: pod.ref)


def _find(ref: Ref, state: SimulationState) -> Pod | Workload:
    obj = state.snapshot.get(*ref[:3])
    return obj if isinstance(obj, Pod) else workload_named(ref, state.workloads)


def _explain(target: Pod | Workload, state: SimulationState, result: api.ExplainResult) -> _Stuck | None:
    answer = api.Explanation(subject=ObjectRef.of(target.ref))
    workload = target if isinstance(target, Workload) else None if target.is_live else state.workloads.of(target)
    unknown = ""
    if workload:
        model = state.peek(workload)
        waiting = sorted(filter(model.is_current, model.pending), key=lambda pod: pod.name)
        present = {each.name for each in model.pods}  # A StatefulSet's missing member matters most.
        pod = min(waiting or model.next_pods(), key=lambda each: not waiting and each.name in present)
        if not waiting and workload.obj:
            admitted = model.admitted()
            denial = model.refusal(pod, admitted)
            answer.refusal, answer.assumptions = denial and denial.message, list(admitted.assumptions)
            unknown = admitted.unknown
        missing = max(model.missing(), len(waiting))
        if missing > 1:
            answer.assumptions.append(f"only the next of its {missing} missing pods is judged; `audit` places all")
        if not waiting and (isinstance(model, DaemonSetModel | BarePodModel) or workload.is_like(StatefulSet)):
            replaced = (
                model.pods if isinstance(model, DaemonSetModel) else [p for p in model.pods if p.name == pod.name]
            )
            state.remove_pods(replaced)
            answer.assumptions += ["the pod replaces the one that runs now"] if replaced else []
    else:
        assert isinstance(target, Pod)
        pod, missing = target, int(not target.node)
        if pod in state.placement.node_of:
            state.remove_pods([pod])
            answer.assumptions.append(f"the pod runs on {pod.node}, and is judged as if it were to be placed again")
    recorded = (pod.waiting.message or None) if pod.waiting else None
    if reason := unknown or pod_skip_reason(pod, state):
        result.skipped.append(api.SkippedSubject(subject=answer.subject, reason=reason, recorded_message=recorded))
        return None
    answer.recorded_message = recorded
    result.explanations.append(answer)
    if gates := pod.shape.spec.scheduling_gates:
        answer.scheduler_message, answer.scheduling_gates = GATED, [gate.name for gate in gates]
        return None
    feasibility = state.feasibility(pod)
    _fill(answer, feasibility, state)
    if recorded and state.placement.nodes.size:
        answer.disagreement = disagreement(recorded, feasibility)
    # A pod that fits alone may not fit once the other missing pods have been placed.
    is_stuck = answer.refusal or recorded or missing > 1 or not answer.feasible_nodes
    owner = workload or state.workloads.of(pod)
    return _Stuck(answer, owner.ref, missing > 0) if is_stuck and owner else None


def _fill(answer: api.Explanation, feasibility: Feasibility, state: SimulationState) -> None:
    nodes = state.placement.nodes
    answer.feasible_nodes = nodes.names_of(feasibility.feasible)
    answer.nodes = refusing_groups(feasibility, state.workloads, Audience(feasibility.pod.namespace), most_names=None)
    answer.reasons = _reasons(feasibility)
    if answer.feasible_nodes:
        ranking = Ranking(feasibility)
        for position, node in enumerate(ranking.nodes.tolist() if ranking.by_plugin else ()):
            answer.scores[nodes.names[node]] = {
                name: int(scores[position]) for name, scores in ranking.by_plugin.items()
            }
        best = [nodes.names[node] for node in ranking.best.tolist()]
        answer.chosen_node, answer.tied_nodes = best[0], best if len(best) > 1 else []
        return
    outcome = preempt(feasibility) if feasibility.profile.preempts else None
    answer.scheduler_message = whole_message(feasibility, outcome)
    answer.nearest_miss = _nearest_miss(feasibility)
    if outcome and outcome.best:
        chosen, tied = outcome.best[0], [nodes.names[candidate.node] for candidate in outcome.best]
        answer.preemption = api.Preemption(
            node=nodes.names[chosen.node],
            evicted=[ObjectRef.of(pod.ref) for pod in chosen.evicted],
            budget_violations=chosen.violations,
            tied_nodes=tied if len(tied) > 1 else [],
        )


def _reasons(feasibility: Feasibility) -> dict[str, list[api.NodeReason]]:
    names, audience = feasibility.placement.nodes.names, Audience(feasibility.pod.namespace)
    found: dict[str, dict[str, api.NodeReason]] = {}
    for refusal in feasibility.refusals:
        for node in np.flatnonzero(refusal.nodes).tolist() if refusal.stage is not Stage.NARROW else ():
            details = [describe_obstacle(obstacle, audience) for obstacle in feasibility.obstacles(refusal, node)]
            reason = refusal.reason_at(node) if refusal.reason_at else refusal.reason
            entry = found.setdefault(names[node], {}).setdefault(
                reason, api.NodeReason(plugin=refusal.plugin.name, reason=reason)
            )
            entry.details += [detail for detail in details if detail not in entry.details]
    return {name: list(reasons.values()) for name, reasons in sorted(found.items())}


def _nearest_miss(feasibility: Feasibility) -> str | None:
    """Describe the node with the fewest reasons and, among those, the smallest lack of capacity."""
    placement = feasibility.placement
    if not placement.nodes.size or feasibility.rejection:
        return None
    distance = np.zeros(placement.nodes.size)
    for refusal in feasibility.refusals:
        if refusal.cause is Cause.RESOURCES:
            resource, amount = refusal.subject
            distance += refusal.nodes * np.minimum((amount - placement.free[resource]) / amount, 1)
        else:
            distance += refusal.nodes * (
                4 if refusal.cause in (Cause.SELECTOR, Cause.NODE_NAME) else 2 if refusal.unresolvable else 1
            )
    node, audience = int(distance.argmin()), Audience(feasibility.pod.namespace)
    refusals = (each for each in feasibility.refusals if each.nodes[node] and each.stage is not Stage.NARROW)
    obstacles = (obstacle for refusal in refusals for obstacle in feasibility.obstacles(refusal, node))
    ref = placement.nodes.nodes[node].ref
    details = dict.fromkeys(
        each.detail if each.owner == ref else describe_obstacle(each, audience) for each in obstacles
    )
    return f"{ref.name}: {'; '.join(details)}"
