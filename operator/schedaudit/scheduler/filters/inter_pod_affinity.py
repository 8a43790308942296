"""This filter checks required pod affinity, and required anti-affinity in both directions."""

from collections.abc import Iterable, Iterator

from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.podspec import REQUIRED
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filters.base import LABELS, Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.state.long_lists import all_select, deciding_anti_affinity, one_of_each
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import REPELS, index_keys
from schedaudit.scheduler.state.topology import Mask, Topology

AFFINITY_FIELD = f"affinity.podAffinity.{REQUIRED}"
ANTI_AFFINITY_FIELD = f"affinity.podAntiAffinity.{REQUIRED}"
_AFFINITY = "node(s) didn't match pod affinity rules"
_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
_EXISTING = "node(s) didn't satisfy existing pods anti-affinity rules"


def _pods_with_term(term: Term, topology: Topology) -> Dependency:
    return Dependency(
        is_local=topology.is_per_node,
        condition=lambda shape: (REPELS, term) in index_keys(shape),
        keys=((REPELS, term),),
        lasts_while=(REPELS, term) if topology.is_per_node else None,
        one_is_enough=True,
        domains=topology,
    )


class InterPodAffinity(Filter):
    """A refusal's subject is a Term."""

    is_incremental = True

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        shape, nodes = pod.shape, placement.nodes
        for term, met in self._affinity_met(pod, placement):
            pods = Dependency(
                is_local=False, selector=term.pods, arrival_helps=True, departure_hurts=True, domains=nodes.one_domain
            )
            yield Refusal(self, Cause.AFFINITY, _AFFINITY, ~met, term, pods, unresolvable=True)
        for term in deciding_anti_affinity(shape, placement):
            topology = nodes.topology(term.topology_key)
            avoided = placement.selected(term.pods).present(topology)
            pods = Dependency(is_local=topology.is_per_node, selector=term.pods, one_is_enough=True, domains=topology)
            yield Refusal(self, Cause.ANTI_AFFINITY, _ANTI_AFFINITY, avoided, term, pods)
        if placement.assumed and self._is_skipped(pod, placement):
            return
        for term in placement.terms_matching(REPELS, shape):
            topology = nodes.topology(term.topology_key)
            held = placement.holding((REPELS, term)).present(topology)
            yield Refusal(self, Cause.EXISTING_ANTI_AFFINITY, _EXISTING, held, term, _pods_with_term(term, topology))

    def _is_skipped(self, pod: Pod, placement: Placement) -> bool:
        """Return whether kube-scheduler skips the plugin, which it decides without the terms of nominated pods."""
        shape = pod.shape
        nominees = {other for other, _, sign in placement.assumed if sign > 0 and other in placement.nominees}
        if not nominees or shape.affinity or shape.anti_affinity:
            return False
        terms = placement.terms_matching(REPELS, shape)
        holders = [holder for term in terms for holder in placement.index.holding((REPELS, term))]
        return not any(
            placement.nodes.topology(term.topology_key).has[node] and placement.selects(term.pods, shape)
            for other, node in holders + [moved[:2] for moved in placement.assumed]
            if other not in nominees
            for term in other.shape.anti_affinity
        )

    def _affinity_met(self, pod: Pod, placement: Placement) -> Iterable[tuple[Term, Mask]]:
        terms = pod.shape.affinity
        if not terms:
            return []
        matching = placement.pod_counts.get(  # One pod must match every term.
            terms, lambda: placement.index.shapes.candidates(terms[0].pods), lambda s: all_select(terms, s, placement)
        )
        listed = one_of_each(terms, lambda term: term.topology_key)
        topologies = [placement.nodes.topology(term.topology_key) for term in listed]
        met = [matching.present(topology) for topology in topologies]
        is_first = not any(nodes.any() for nodes in met) and all_select(terms, pod.shape, placement)
        return zip(listed, [topology.has for topology in topologies] if is_first else met, strict=True)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        term: Term = refusal.subject
        key, label = term.topology_key, str(term.pods)
        if refusal.cause is Cause.AFFINITY:
            field = f"{AFFINITY_FIELD}[{pod.shape.affinity.index(term)}]"
            yield Obstacle(Cause.AFFINITY, None, field, label, f"needs a pod with {label} in the same {key}", term.pods)
        elif refusal.cause is Cause.ANTI_AFFINITY:
            for other in placement.counted_near(placement.selected(term.pods), key, node):
                detail = f"carries {label}, which is avoided per {key}"
                yield Obstacle(Cause.ANTI_AFFINITY, other, LABELS, label, detail, term.pods)
        else:
            for other in placement.counted_near(placement.holding((REPELS, term)), key, node):
                field = f"{ANTI_AFFINITY_FIELD}[{other.shape.anti_affinity.index(term)}]"
                yield Obstacle(refusal.cause, other, field, label, f"repels {label} per {key}", term.pods)

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        placement = capacity.placement
        # A bound pod's term rejects this pod whether or not more like it are placed.
        for refusal in (r for r in refusals if r.cause is not Cause.EXISTING_ANTI_AFFINITY):
            capacity.has_non_local_terms |= not refusal.is_local
            if not placement.selects(refusal.subject.pods, capacity.pod.shape):
                continue
            if refusal.cause is Cause.AFFINITY:
                capacity.limit_unpredictably()
            else:
                capacity.limit_to_one_per(placement.nodes.topology(refusal.subject.topology_key))
