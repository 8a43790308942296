from collections.abc import Hashable, Iterator, Sequence

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import HOSTNAME
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.diagnosis.culprits import MOST_CULPRITS, Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.graph import Conflict
from schedaudit.diagnosis.lint_context import LintContext, StaticFinding
from schedaudit.fixes import pod_affinity, rollout_strategy
from schedaudit.fixes.manual_steps import SLOW_RETRY
from schedaudit.rules.base import Rule, is_now
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.inter_pod_affinity import ANTI_AFFINITY_FIELD
from schedaudit.text import doing, listing

_HEAD = MOST_CULPRITS + 1
"""Enough of a term's holders to name ten, though one is the victim."""
RETRY_NOTE = f"{SLOW_RETRY}; deleting the Pending pod saves the wait."


def _sides(diagnosis: Diagnosis) -> list[tuple[set[Ref], str]]:
    """Those that repel the victim, and those that it only avoids, each with the labels at issue."""
    repelling = diagnosis.led_by(Cause.EXISTING_ANTI_AFFINITY, own=False)
    repellers = set(map(diagnosis.owner_of, repelling))
    avoided = [o for o in diagnosis.led_by(Cause.ANTI_AFFINITY, own=False) if diagnosis.owner_of(o) not in repellers]
    return [(set(map(diagnosis.owner_of, side)), listing(o.label for o in side)) for side in (repelling, avoided)]


class RepelledLabel(Rule):
    name = "repelled-label"
    title = "An anti-affinity keeps it from another workload's nodes"
    finds = (
        "A workload that carries a label which another workload's required anti-affinity repels, or that itself "
        "avoids a label which another carries. It is Potential where the two could share nodes and it only costs some."
    )
    hurts = (
        "Anti-affinity works both ways, so the victim may have no rule of its own. "
        "The scheduler names neither the label nor the workload that repels it."
    )
    example = "Three services keep away from app=platform-core. A fourth is given that label, and stays Pending."
    way_out = "Change the victim's label, or narrow the selector to the pods that it was meant for."

    causes = (Cause.EXISTING_ANTI_AFFINITY, Cause.ANTI_AFFINITY)
    fix_generators = (
        pod_affinity.relabel,
        pod_affinity.narrow_anti_affinity,
        pod_affinity.prefer_anti_affinity,
        rollout_strategy.stop_old_pods_first,
        rollout_strategy.want_fewer_pods,
    )

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.led_by(*self.causes, own=False))

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        return sorted(
            super().culprits(diagnosis), key=lambda b: b.owner == diagnosis.victim.ref or b.owner.kind == "Node"
        )

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, clauses = diagnosis.victim.ref, []
        (repellers, carried), (carriers, avoided) = diagnosis.memo.get(RepelledLabel, lambda: _sides(diagnosis))
        if owners := [blame.owner for blame in culprits if blame.owner in repellers]:
            clauses.append(f"{doing(owners, victim, 'repels', 'repel')} {carried}, which {victim.name} carries")
        if owners := [blame.owner for blame in culprits if blame.owner in carriers]:
            clauses.append(f"{victim.name} avoids {avoided}, which {doing(owners, victim, 'carries', 'carry')}")
        return f"{', and '.join(clauses)}: {diagnosis.closure(*self.causes)}"

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        if is_now(diagnosis) and diagnosis.led_by(Cause.EXISTING_ANTI_AFFINITY):
            yield RETRY_NOTE

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        known: dict[Hashable, list[Blame]] = {}  # Victims that reach the same nodes lose the same ones to a term.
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
            heads = {b.owner: b for blames, _ in ranked for b in blames[:_HEAD] if b.owner != victim.ref}
            if heads:
                blames = sorted(heads.values(), key=_most_nodes)
                more = sum(_beyond_the_head(all_, victim.ref, is_holder) for all_, is_holder in ranked)
                who = doing([blame.owner for blame in blames], victim.ref, "repels", "repel", more)
                labels = listing(blame.label for blame in blames)
                summary = f"{who} {labels}, which {victim.ref.name} carries, so it has fewer nodes to choose from"
                yield StaticFinding(victim, summary, blames, more)


def _beyond_the_head(blames: list[Blame], victim: Ref, is_holder: bool) -> int:
    """How many more hold the term. The list is shared by all its victims, and is too long to walk for each."""
    is_among_them = is_holder and all(blame.owner != victim for blame in blames[:_HEAD])
    return max(0, len(blames) - _HEAD - is_among_them)


def _most_nodes(blame: Blame) -> tuple[int, Ref]:
    return -blame.nodes, blame.owner


def _cost(ref: Ref, term: Term, shape: PodShape, context: LintContext) -> Blame | None:
    """How many of the shape's nodes one holder of a term takes; None if their nodes can never overlap."""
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
    return Blame(ref, field, taken, str(term.pods), f"repels {term.pods} per {term.topology_key}")


def _exclude_each_other(one: PodShape, other: PodShape) -> bool:
    labels = dict(one.demands.node_rule.labels)
    return any(labels.get(key, value) != value for key, value in other.demands.node_rule.labels)
