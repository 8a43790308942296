from collections.abc import Hashable, Iterator

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import HOSTNAME
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.diagnosis.diagnosis import MOST_CULPRITS, Culprit, Diagnosis
from schedaudit.diagnosis.graph import Conflict
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes import pod_affinity, replicas
from schedaudit.fixes.manual_steps import SLOW_RETRY
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule, SharedCause, StaticFinding, is_now
from schedaudit.scheduler.filters.base import Cause, Obstacle
from schedaudit.scheduler.filters.inter_pod_affinity import ANTI_AFFINITY_FIELD
from schedaudit.scheduler.state.long_lists import MANY_TERMS
from schedaudit.text import listing

_HEAD = MOST_CULPRITS + 1
"""This many holders of a term are enough to name ten, even if one of them is the victim."""
RETRY_NOTE = f"{SLOW_RETRY}. Delete the Pending pod to skip the wait."


def _repellers_and_avoided(diagnosis: Diagnosis) -> list[tuple[set[Ref], list[Obstacle]]]:
    """Return the workloads that repel the victim and those that it only avoids, with one obstacle per label."""
    repelling = diagnosis.led_by(Cause.EXISTING_ANTI_AFFINITY, own=False)
    repellers = set(map(diagnosis.owner_of, repelling))
    avoided = [o for o in diagnosis.led_by(Cause.ANTI_AFFINITY, own=False) if diagnosis.owner_of(o) not in repellers]
    return [
        (set(map(diagnosis.owner_of, side)), list({o.label: o for o in side}.values())) for side in (repelling, avoided)
    ]


class RepelledLabel(Rule):
    name = "repelled-label"
    title = "An anti-affinity keeps the pod off another workload's nodes"
    description = (
        "The workload carries a label that another workload's required anti-affinity selects, or the reverse. The "
        "finding is Potential if this only reduces the number of nodes that the workload can use."
    )
    impact = (
        "Anti-affinity works both ways, so the victim may have no rule of its own. "
        "The scheduler names neither the label nor the workload that repels it."
    )
    example = "Three services keep away from app=platform-core. A fourth is given that label, and stays Pending."
    remediation = "Change the victim's label, or narrow the selector to the pods that it was meant for."

    causes = (Cause.EXISTING_ANTI_AFFINITY, Cause.ANTI_AFFINITY)
    fix_generators = (
        pod_affinity.relabel,
        pod_affinity.narrow_topology,
        pod_affinity.narrow_anti_affinity,
        pod_affinity.prefer_anti_affinity,
        replicas.run_fewer_pods,
    )

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.led_by(*self.causes, own=False))

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        return sorted(
            super().culprits(diagnosis),
            key=lambda each: each.owner == diagnosis.victim.ref or each.owner.kind == "Node",
        )

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        name, audience, clauses = diagnosis.victim.ref.name, diagnosis.audience, []
        sides = diagnosis.memo.get(RepelledLabel, lambda: _repellers_and_avoided(diagnosis))
        (repellers, carried), (carriers, avoided) = ((refs, listing(map(audience.label, side))) for refs, side in sides)
        if owners := [culprit.owner for culprit in culprits if culprit.owner in repellers]:
            clauses.append(f"{audience.clause(owners, 'repels', 'repel')} {carried}, which {name} carries")
        if owners := [culprit.owner for culprit in culprits if culprit.owner in carriers]:
            clauses.append(f"{name} avoids {avoided}, which {audience.clause(owners, 'carries', 'carry')}")
        return (
            f"{', and '.join(clauses)}: this rules out "
            f"{phrases.some_nodes(diagnosis, diagnosis.held_by_others(*self.causes))}"
        )

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        """Each victim of a long list of terms may meet another term, so the list itself is their cause."""
        is_repelled = bool(culprits) and culprits[0].cause is Cause.EXISTING_ANTI_AFFINITY
        holder = diagnosis.state.workloads.get(culprits[0].owner) if is_repelled else None
        if holder is None or len(shapes_of(holder, diagnosis.state.snapshot)[0].anti_affinity) <= MANY_TERMS:
            return super().cause(diagnosis, culprits)
        clause = f"{diagnosis.audience.name(holder.ref)} repels other pods with a long list of anti-affinity terms"
        return SharedCause((self.name, holder.ref), clause)

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        if is_now(diagnosis) and diagnosis.led_by(Cause.EXISTING_ANTI_AFFINITY):
            yield RETRY_NOTE

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        known: dict[Hashable, list[Culprit]] = {}  # Victims that reach the same nodes lose the same ones to a term.
        for victim in context.suspected_of(Conflict.REPELLED):
            shape, ranked = context.shape(victim), []
            for term in context.graph.terms_repelling(victim.ref):
                holders = context.graph.holders(term)
                if len(holders) > (victim.ref in holders) and context.state.placement.selects(term.pods, shape):
                    key = term, shape.demands.node_rule, shape.spec.tolerations
                    if key not in known:
                        found = (_cost(holder, term, shape, context) for holder in holders)
                        known[key] = sorted(filter(None, found), key=_most_nodes)
                    ranked.append((known[key], victim.ref in holders))
            heads = {
                each.owner: each for culprits, _ in ranked for each in culprits[:_HEAD] if each.owner != victim.ref
            }
            if heads:
                culprits = sorted(heads.values(), key=_most_nodes)
                more = sum(_unlisted_holders(all_, victim.ref, is_holder) for all_, is_holder in ranked)
                audience = context.audience(victim)
                who = audience.clause([culprit.owner for culprit in culprits], "repels", "repel", more)
                labels = listing(map(audience.label, culprits))
                summary = f"{who} {labels}, which {victim.ref.name} carries, so it has fewer nodes to choose from"
                yield StaticFinding(victim, summary, culprits, more)


def _unlisted_holders(culprits: list[Culprit], victim: Ref, is_holder: bool) -> int:
    """Count the further holders of a term. All its victims share the list, which is too long to scan for each."""
    is_among_them = is_holder and all(culprit.owner != victim for culprit in culprits[:_HEAD])
    return max(0, len(culprits) - _HEAD - is_among_them)


def _most_nodes(culprit: Culprit) -> tuple[int, Ref]:
    return -culprit.nodes, culprit.owner


def _cost(ref: Ref, term: Term, shape: PodShape, context: LintContext) -> Culprit | None:
    """Return one holder of a term with the number of nodes that it rules out, or None if it can never overlap."""
    state = context.state
    holder, nodes = state.workloads.get(ref), state.placement.nodes
    assert holder is not None
    theirs = next(s for s in shapes_of(holder, state.snapshot) if term in s.anti_affinity)
    topology = nodes.topology(term.topology_key)
    own_nodes = nodes.memo.get(
        (_cost, topology, shape.demands.node_rule, shape.spec.tolerations),
        lambda: topology.sum(context.reach(shape))[:-1],
    )
    held = {
        topology.ids[state.placement.node_of[p]]
        for p in holder.pods
        if p in state.placement.node_of and term in p.shape.anti_affinity
    }
    taken = int(own_nodes[[domain for domain in held if domain < topology.size]].sum())
    if not taken:
        wants_pods = state.peek(holder).wanted or holder.is_like(CronJob) or not nodes.size
        if not wants_pods or (nodes.size and not (own_nodes * topology.sum(context.reach(theirs))[:-1]).any()):
            return None
        if not nodes.size and _exclude_each_other(shape, theirs) and term.topology_key == HOSTNAME:
            return None
    field = holder.field(f"spec.{ANTI_AFFINITY_FIELD}[{theirs.anti_affinity.index(term)}]")
    detail = f"repels {term.pods} per {term.topology_key}"
    return Culprit(ref, field, taken, str(term.pods), detail, Cause.EXISTING_ANTI_AFFINITY, term.pods)


def _exclude_each_other(one: PodShape, other: PodShape) -> bool:
    labels = dict(one.demands.node_rule.labels)
    return any(labels.get(key, value) != value for key, value in other.demands.node_rule.labels)
