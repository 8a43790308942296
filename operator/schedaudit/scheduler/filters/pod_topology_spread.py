"""This filter checks the topology spread constraints whose `whenUnsatisfiable` is DoNotSchedule."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from schedaudit.cluster.affinity_terms import Spread
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filters.base import LABELS, Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.spread_domains import DefaultSpreads, Skew, counted_nodes, deciding_spreads
from schedaudit.scheduler.state.topology import Topology

_REASON = "node(s) didn't match pod topology spread constraints"


class PodTopologySpread(Filter):
    """A refusal's subject is a Skew."""

    is_incremental = True

    def __init__(self, args: Mapping[str, Any]) -> None:
        super().__init__(args)
        self._defaults = DefaultSpreads(args, "DoNotSchedule")

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        spreads = deciding_spreads(pod.shape.hard_spreads or self._defaults.of(pod, placement), placement)
        keys = [spread.topology_key for spread in spreads]
        for spread in spreads:
            skew = self._skew(spread, counted_nodes(spread, keys, pod.shape, placement), pod, placement)
            every = placement.nodes.topology(spread.topology_key)
            if not every.is_everywhere:
                yield self.static_refusal(Cause.TOPOLOGY_KEY, f"{_REASON} (missing required label)", ~every.has, skew)
            crowded = skew.counts > skew.most
            crowded[-1] = False
            pods = Dependency(is_local=False, selector=spread.pods, arrival_helps=True, domains=every)
            yield Refusal(self, Cause.SPREAD, _REASON, every.by_node(crowded), skew, pods)

    def _skew(self, spread: Spread, topology: Topology, pod: Pod, placement: Placement) -> Skew:
        if spread.counts_pods:
            counts = placement.selected(spread.pods, with_terminating=False).by_domain(topology).copy()
        else:
            counts = np.zeros(topology.size + 1, dtype=np.int64)
        for other, node, sign in placement.assumed:  # kube-scheduler counts these even if they are terminating.
            if (other.terminating or not spread.counts_pods) and placement.selects(spread.pods, other.shape):
                counts[topology.ids[node]] += sign
        topology = placement.without_absent_nodes(topology)
        least = int(counts[:-1][topology.populated].min()) if topology.domains >= max(1, spread.min_domains) else 0
        return Skew(spread, topology, counts, least, placement.selects(spread.pods, pod.shape))

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        skew: Skew = refusal.subject
        spread, key = skew.spread, skew.spread.topology_key
        if refusal.cause is Cause.TOPOLOGY_KEY:
            yield Obstacle(refusal.cause, None, skew.field, key, f"spreads over {key}, a label that the node lacks")
            return
        detail = f"allows a skew of {spread.max_skew} over {key}, where the emptiest domain holds {skew.least}"
        selector = str(spread.pods)
        yield Obstacle(Cause.SPREAD, None, skew.field, selector, detail)
        detail = f"carries {selector}, which the spread over {key} counts"
        for counted in placement.counted_near(placement.selected(spread.pods, with_terminating=False), key, node):
            if skew.topology.has[placement.node_of[counted]]:
                yield Obstacle(Cause.SPREAD, counted, LABELS, selector, detail)

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        for refusal in (r for r in refusals if r.cause is Cause.SPREAD):
            if refusal.subject.selects_itself and refusal.subject.spread.counts_pods:
                capacity.limit_by_spread(refusal)
            else:
                capacity.limit_unpredictably()
