"""This plugin prefers domains with few of the pods that the ScheduleAnyway spread constraints select."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from schedaudit.cluster.affinity_terms import Spread
from schedaudit.cluster.node import HOSTNAME
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.scores.base import MAX_SCORE, Score
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.spread_domains import DefaultSpreads, counted_nodes, deciding_spreads
from schedaudit.scheduler.state.topology import Counts, Indices


class PodTopologySpread(Score):
    default_weight = 2

    def __init__(self, args: Mapping[str, Any]) -> None:
        super().__init__(args)
        self._defaults = DefaultSpreads(args, "ScheduleAnyway")

    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        spreads = deciding_spreads(pod.shape.soft_spreads or self._defaults.of(pod, placement), placement)
        if not spreads:
            return None
        needs_every_key = bool(pod.shape.soft_spreads) or not self._defaults.are_system
        keys = [spread.topology_key for spread in spreads] if needs_every_key else []
        lacking = [topology for topology in map(placement.nodes.topology, keys) if not topology.is_everywhere]
        if not lacking:
            return _normalised(spreads, keys, pod, placement, nodes)
        eligible = np.logical_and.reduce([topology.has[nodes] for topology in lacking])
        result = np.zeros(len(nodes), dtype=np.int64)
        if eligible.any():
            result[eligible] = _normalised(spreads, keys, pod, placement, nodes[eligible])
        return result


def _normalised(spreads: Sequence[Spread], keys: list[str], pod: Pod, placement: Placement, nodes: Indices) -> Counts:
    raw = np.zeros(len(nodes))
    for spread in spreads:
        topology = placement.nodes.topology(spread.topology_key)
        if spread.topology_key == HOSTNAME:
            ids, domains, counted = nodes, len(nodes), placement.nodes.each_alone
        else:
            ids = topology.ids.take(nodes)
            domains = int(np.count_nonzero(np.bincount(ids)))
            counted = counted_nodes(spread, keys, pod.shape, placement)
        counts: Counts | int = 0
        if spread.counts_pods:
            counts = placement.selected(spread.pods, with_terminating=False).by_domain(counted).take(ids)
        crowding = counts * math.log(domains + 2) + (spread.max_skew - 1)
        raw += crowding if topology.is_everywhere else crowding * topology.has[nodes]
    rounded = (raw + 0.5).astype(np.int64)
    lowest, highest = int(rounded.min()), int(rounded.max())
    return MAX_SCORE * (highest + lowest - rounded) // highest if highest else np.full(len(nodes), MAX_SCORE)
