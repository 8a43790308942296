"""This module writes a diagnosis or a static finding as a Finding."""

import hashlib
from collections.abc import Sequence
from typing import Any

from schedaudit.api import findings
from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import HIDDEN, Finding, Location, NewNodes, Verdict, finding_id
from schedaudit.api.trigger import Trigger
from schedaudit.autoscaler.advice import new_nodes_advice
from schedaudit.cluster.meta import Origin, Ref
from schedaudit.cluster.node import Node
from schedaudit.cluster.workloads import WORKLOAD_KINDS
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.diagnosis import MOST_CULPRITS, MOST_NODE_NAMES, Culprit, Diagnosis
from schedaudit.diagnosis.node_breakdown import refusing_groups
from schedaudit.diagnosis.replica_count import mistyped_count
from schedaudit.diagnosis.timeline import stalled_rollout, timeline
from schedaudit.rules.base import Rule, SharedCause, StaticFinding, ranked_culprits
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.fit_error import filter_message
from schedaudit.simulation.shortage import Shortage
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload
from schedaudit.text import quoted_commands


def _location(origin: Origin | None) -> Location | None:
    return Location(file=origin.file, line=origin.line) if origin else None


def _finding(rule: Rule, victim: Workload, **fields: Any) -> Finding:
    return Finding(
        id=finding_id(victim.ref, rule.name),
        rule=rule.name,
        certain=False,
        victim=ObjectRef.of(victim.ref),
        managed_by=[ObjectRef.of(ref) for ref in victim.managed_by],
        location=_location(victim.origin),
        **fields,
    )


def reassign(finding: Finding, victim: Workload) -> None:
    """Make this the finding of a workload that is not short itself, but is held up by the one that is."""
    finding.id, finding.victim = finding_id(victim.ref, finding.rule), ObjectRef.of(victim.ref)
    finding.managed_by, finding.location = [ObjectRef.of(ref) for ref in victim.managed_by], _location(victim.origin)
    finding.missing_pods, finding.stalled_rollout = 0, None


def _excluded_nodes(culprit: Culprit, snapshot: Snapshot) -> list[str]:
    if culprit.owner.kind in ("Node", "CSINode"):
        return [culprit.owner.name]
    nodes = snapshot.table(Node)
    if culprit.nodes == len(nodes) and len(culprit.node_names) < min(len(nodes), MOST_NODE_NAMES):
        return snapshot.scope("").memo.get(_excluded_nodes, lambda: sorted(nodes))[:MOST_NODE_NAMES]
    return list(culprit.node_names)


def _culprit_fields(culprits: Sequence[Culprit], more: int, audience: Audience, snapshot: Snapshot) -> dict[str, Any]:
    listed = []
    for culprit in culprits[:MOST_CULPRITS]:
        ref = culprit.owner._replace(namespace=HIDDEN, name=HIDDEN) if audience.hides(culprit.owner) else culprit.owner
        words = {"label": audience.label(culprit), "detail": audience.detail(culprit)}
        location = _location(obj.origin) if (obj := snapshot.get(*ref[:3])) else None
        nodes = {"nodes": culprit.nodes, "node_names": _excluded_nodes(culprit, snapshot)}
        listed.append(findings.Culprit.of(ref, field=culprit.field, location=location, **nodes, **words))
    return {"culprits": listed, "more_culprits": more + len(culprits) - len(listed)}


def _by_first_culprit(
    rule: Rule, victim: Ref, culprits: Sequence[Culprit], summary: str, audience: Audience
) -> SharedCause:
    if not culprits:
        return SharedCause((rule.name, victim), summary)
    first = culprits[0]
    if first.owner == victim:
        return SharedCause((rule.name, victim), f"{victim.name} {audience.detail(first)}")
    kind = "" if first.owner.kind in (*WORKLOAD_KINDS, "Node") else f"the {first.owner.kind} "
    clause = f"{kind}{audience.name(first.owner)} {audience.detail(first)}"
    if first.selector:  # Many workloads may repel one label, and each victim then meets a different one first.
        pods = first.selector
        alike = sorted(each.owner for each in culprits if (each.selector, each.cause) == (pods, first.cause))
        if alike[1:] and first.cause is Cause.EXISTING_ANTI_AFFINITY:
            clause = f"{audience.clause(alike, 'repels', 'repel')} {audience.label(first)}"
        return SharedCause((rule.name, pods, sorted(pods.namespaces), pods.namespace_labels), clause)
    return SharedCause((rule.name, first.owner, first.label), clause)


def _cause_fields(shared: SharedCause, victim: Ref, culprits: Sequence[Culprit], audience: Audience) -> dict[str, str]:
    # A tenant could guess what is hidden, and confirm the guess with the hash.
    key = (victim, shared.clause) if culprits and audience.hides(culprits[0].owner) else shared.key
    return {"cause_id": hashlib.sha256("\0".join(map(str, key)).encode()).hexdigest()[:16], "cause": shared.clause}


def from_static_finding(rule: Rule, found: StaticFinding, audience: Audience, snapshot: Snapshot) -> Finding:
    victim = found.victim.ref
    verdict = _verdict(found.trigger) if found.trigger else Verdict.POTENTIAL
    shared = found.cause or _by_first_culprit(rule, victim, found.culprits, found.summary, audience)
    if not (found.cause and found.trigger):  # A risk is not shown together with a shortage of the same cause.
        shared = shared._replace(key=(verdict, *shared.key))
    return _finding(
        rule,
        found.victim,
        **_cause_fields(shared, victim, found.culprits, audience),
        verdict=verdict,
        triggers=[found.trigger] if found.trigger else [],
        summary=found.summary,
        missing_pods=found.missing,
        refused_evictions=found.refused_evictions,
        stalled_rollout=found.stalled_rollout,
        occasion=found.occasion,
        scheduler_message=found.scheduler_message,
        advice=list(found.advice),
        quoted_commands=quoted_commands(found.advice),
        **_culprit_fields(found.culprits, found.more_culprits, audience, snapshot),
    )


def _verdict(trigger: Trigger) -> Verdict:
    return Verdict.BLOCKING if trigger is Trigger.NOW else Verdict.LATENT


def verdict_only(rule: Rule, shortage: Shortage) -> Finding:
    return _finding(rule, shortage.victim, summary=rule.title, **_extent(shortage))


def _extent(shortage: Shortage) -> dict[str, Any]:
    trigger = shortage.case.trigger
    return {"verdict": _verdict(trigger), "triggers": [trigger], "missing_pods": shortage.missing}


def with_tenants_version(rule: Rule, diagnosis: Diagnosis, new_nodes: NewNodes, is_wanted: bool) -> Finding:
    finding = from_diagnosis(rule, diagnosis, new_nodes)
    finding.for_tenant = from_diagnosis(rule, diagnosis.for_tenant(), new_nodes) if is_wanted else None
    return finding


def from_diagnosis(rule: Rule, diagnosis: Diagnosis, new_nodes: NewNodes) -> Finding:
    shortage, victim, audience, state = diagnosis.shortage, diagnosis.victim, diagnosis.audience, diagnosis.state
    culprits, denial, case = ranked_culprits(rule, diagnosis), shortage.denial, shortage.case
    summary = rule.summary(diagnosis, culprits)
    shared = rule.cause(diagnosis, culprits) or _by_first_culprit(rule, victim.ref, culprits, summary, audience)
    steps = timeline(diagnosis, shared.clause)
    if case.place and state.is_large and shared.key[:1] != (case.trigger,):  # It may have hundreds of such victims.
        clause = f"{case.describe('')}, and {rule.title[0].lower()}{rule.title[1:]}"
        shared = SharedCause((case.trigger, case.place, rule.name), clause)
    sampled = (diagnosis.nodes.index[each.owner.name] for each in culprits if each.owner.kind == "Node" and each.cause)
    unlisted = rule.unlisted_culprits(diagnosis) + sum(len(diagnosis.samples.get(node, [node])) - 1 for node in sampled)
    return _finding(
        rule,
        victim,
        **_extent(shortage),
        **_culprit_fields(culprits, unlisted, audience, state.snapshot),
        **_cause_fields(shared, victim.ref, culprits, audience),
        summary=summary
        if new_nodes.failure in summary
        else f"{summary}; no node is added, because {new_nodes.failure}",
        stalled_rollout=stalled_rollout(shortage),
        timeline=steps,
        scheduler_message=None if denial or diagnosis.shape.spec.node_name else filter_message(diagnosis.feasibility),
        refusal=denial.message if denial else None,
        occasion=case.describe(audience.name(case.subject.ref) if case.subject and case.subject is not victim else ""),
        nodes=[]
        if denial or diagnosis.is_crowded_out
        else refusing_groups(diagnosis.feasibility, state.workloads, audience),
        assumptions=list(diagnosis.model.admitted().assumptions) if victim.controller and not shortage.pod.uid else [],
        new_nodes=new_nodes,
        advice=_advice(rule, diagnosis, new_nodes),
    )


def _advice(rule: Rule, diagnosis: Diagnosis, new_nodes: NewNodes) -> list[str]:
    """Whatever rule limits a mistyped count, nobody should be told to add thousands of nodes without a warning."""
    advice = list(rule.advice(diagnosis))
    if about_nodes := new_nodes_advice(new_nodes):
        typo = new_nodes.cures and mistyped_count(diagnosis.victim, diagnosis)
        advice += [typo.advice(diagnosis.audience), about_nodes] if typo else [about_nodes]
    return list(dict.fromkeys(advice))
