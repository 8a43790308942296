"""Required pod affinity, and required anti-affinity in both directions."""

from collections.abc import Iterator

from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.podspec import REQUIRED
from schedaudit.scheduler.filters.base import LABELS, Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import REPELS
from schedaudit.scheduler.state.topology import Mask

AFFINITY_FIELD = f"affinity.podAffinity.{REQUIRED}"
ANTI_AFFINITY_FIELD = f"affinity.podAntiAffinity.{REQUIRED}"


class InterPodAffinity(Filter):
    """A refusal's subject is a Term."""

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        shape, topology = pod.shape, placement.nodes.topology
        for term, met in zip(shape.affinity, self._affinity_met(pod, placement), strict=True):
            yield Refusal(self, Cause.AFFINITY, "node(s) didn't match pod affinity rules", ~met, term, True)
        for term in shape.anti_affinity:
            avoided = placement.selected(term.pods).present(topology(term.topology_key))
            yield Refusal(self, Cause.ANTI_AFFINITY, "node(s) didn't match pod anti-affinity rules", avoided, term)
        if placement.assumed and self._is_skipped(pod, placement):
            return
        for term in placement.terms_matching(REPELS, shape):
            held = placement.holding((REPELS, term)).present(topology(term.topology_key))
            yield Refusal(
                self,
                Cause.EXISTING_ANTI_AFFINITY,
                "node(s) didn't satisfy existing pods anti-affinity rules",
                held,
                term,
            )

    def _is_skipped(self, pod: Pod, placement: Placement) -> bool:
        """Upstream decides that it has nothing to check before it looks at nominees, whose terms then go unheeded."""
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

    def _affinity_met(self, pod: Pod, placement: Placement) -> list[Mask]:
        terms = pod.shape.affinity
        if not terms:
            return []
        partners = placement.selected(*(term.pods for term in terms))  # One pod must answer every term.
        topologies = [placement.nodes.topology(term.topology_key) for term in terms]
        met = [partners.present(topology) for topology in topologies]
        is_first = not any(nodes.any() for nodes in met) and all(placement.selects(t.pods, pod.shape) for t in terms)
        return [topology.has for topology in topologies] if is_first else met

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        term: Term = refusal.subject
        key, label = term.topology_key, str(term.pods)
        if refusal.cause is Cause.AFFINITY:
            field = f"{AFFINITY_FIELD}[{pod.shape.affinity.index(term)}]"
            yield Obstacle(Cause.AFFINITY, None, field, label, f"needs a pod with {label} in the same {key}")
        elif refusal.cause is Cause.ANTI_AFFINITY:
            for other in placement.counted_near(placement.selected(term.pods), key, node):
                yield Obstacle(
                    Cause.ANTI_AFFINITY, other, LABELS, label, f"carries {label}, which is avoided per {key}"
                )
        else:
            for other in placement.counted_near(placement.holding((REPELS, term)), key, node):
                field = f"{ANTI_AFFINITY_FIELD}[{other.shape.anti_affinity.index(term)}]"
                yield Obstacle(Cause.EXISTING_ANTI_AFFINITY, other, field, label, f"repels {label} per {key}")
