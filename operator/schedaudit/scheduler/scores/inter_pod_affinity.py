"""This plugin weighs the pod's preferred affinity terms, and the terms of bound pods that select it."""

import numpy as np

from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.scores.base import MAX_SCORE, Score
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_counts import PodCounts
from schedaudit.scheduler.state.pod_index import ATTRACTS, PREFERS, SCORED_TERMS
from schedaudit.scheduler.state.topology import Counts, Indices


def _weights_of_holders(placement: Placement, relation: str, term: Term) -> PodCounts:
    def weight(shape: PodShape) -> int:
        if relation == ATTRACTS:
            return shape.affinity[:SCORED_TERMS].count(term)
        return sum(each for other, each in shape.preferences[:SCORED_TERMS] if other == term)

    holders = placement.index.holders
    return placement.pod_counts.get(("weights", relation, term), lambda: holders.get((relation, term), ()), weight)


class InterPodAffinity(Score):
    default_weight = 2

    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        shape = pod.shape
        if self.args.get("ignorePreferredTermsOfExistingPods") and not shape.preferences:
            return None
        parts = [(term, weight, placement.selected(term.pods)) for term, weight in shape.preferences[:SCORED_TERMS]]
        for relation, weight in ((PREFERS, 1), (ATTRACTS, self.args.get("hardPodAffinityWeight", 1))):
            terms = placement.terms_matching(relation, shape)
            parts += [(term, weight, _weights_of_holders(placement, relation, term)) for term in terms]
        placement.work += 2 * len(parts)
        parts = [part for part in parts if part[2].by_node]
        if not parts:
            return None
        raw = np.zeros(len(nodes), dtype=np.int64)
        for term, weight, counted in parts:
            topology = placement.nodes.topology(term.topology_key)
            by_domain = weight * counted.by_domain(topology)
            by_domain[-1] = 0
            raw += by_domain[topology.ids[nodes]]
        lowest, highest = int(raw.min()), int(raw.max())
        return (MAX_SCORE * ((raw - lowest) / max(highest - lowest, 1))).astype(np.int64)
