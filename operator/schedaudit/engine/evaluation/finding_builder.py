"""Writes a diagnosis or a hazard down as a finding."""

import hashlib
from collections.abc import Sequence
from typing import Any

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding, NewNodes, Verdict
from schedaudit.api.trigger import Trigger
from schedaudit.autoscaler.advice import new_nodes_advice
from schedaudit.cluster.meta import Ref
from schedaudit.diagnosis.culprits import MOST_CULPRITS, Blame, as_culprit, location, unlisted
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.lint_context import StaticFinding
from schedaudit.diagnosis.node_breakdown import refusing_groups
from schedaudit.rules.base import Rule
from schedaudit.scheduler.fit_error import filter_message
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.shortage import Shortage
from schedaudit.snapshot.workload import Workload


def finding_id(victim: Ref, rule: str) -> str:
    return hashlib.sha256("\0".join((victim.group, *victim[:3], rule)).encode()).hexdigest()[:16]


def _finding(
    rule: Rule, victim: Workload, blames: Sequence[Blame], more: int, state: SimulationState, **fields: Any
) -> Finding:
    return Finding(
        id=finding_id(victim.ref, rule.name),
        rule=rule.name,
        certain=False,
        victim=ObjectRef.of(victim.ref),
        culprits=[as_culprit(blame, state) for blame in blames[:MOST_CULPRITS]],
        more_culprits=more + max(0, len(blames) - MOST_CULPRITS),
        managed_by=[ObjectRef.of(ref) for ref in victim.managed_by],
        location=location(victim.origin),
        **fields,
    )


def from_hazard(rule: Rule, static_finding: StaticFinding, state: SimulationState) -> Finding:
    return _finding(
        rule,
        static_finding.victim,
        static_finding.culprits,
        static_finding.more_culprits,
        state,
        verdict=rule.hazard_verdict,
        triggers=[Trigger.NOW] if rule.hazard_verdict is Verdict.BLOCKING else [],
        summary=static_finding.summary,
        advice=list(static_finding.advice),
        missing_pods=static_finding.missing,
        scheduler_message=static_finding.scheduler_message,
    )


def verdict_only(rule: Rule, shortage: Shortage) -> Finding:
    return _finding(rule, shortage.victim, (), 0, shortage.model.state, summary=rule.title, **_extent(shortage))


def _extent(shortage: Shortage) -> dict[str, Any]:
    trigger = shortage.case.trigger
    verdict = Verdict.BLOCKING if trigger is Trigger.NOW else Verdict.LATENT
    return {"verdict": verdict, "triggers": [trigger], "missing_pods": shortage.missing}


def from_diagnosis(rule: Rule, diagnosis: Diagnosis, new_nodes: NewNodes) -> Finding:
    shortage, victim = diagnosis.shortage, diagnosis.victim
    blames, denial, case = rule.culprits(diagnosis), shortage.denial, shortage.case
    subject = case.subject.ref.seen_from(victim.ref.namespace) if case.subject and case.subject is not victim else ""
    advice = list(rule.advice(diagnosis))
    if on_nodes := new_nodes_advice(new_nodes):
        advice.append(on_nodes)
    is_made = victim.controller and not shortage.pod.uid
    return _finding(
        rule,
        victim,
        blames,
        unlisted(diagnosis, blames),
        diagnosis.state,
        **_extent(shortage),
        summary=rule.summary(diagnosis, blames),
        scheduler_message=None if denial or diagnosis.shape.spec.node_name else filter_message(diagnosis.feasibility),
        refusal=denial.message if denial else None,
        occasion=case.describe(subject),
        nodes=[] if denial else refusing_groups(diagnosis.feasibility, diagnosis.state.workloads),
        assumptions=list(diagnosis.model.admitted().assumptions) if is_made else [],
        new_nodes=new_nodes,
        advice=advice,
    )
