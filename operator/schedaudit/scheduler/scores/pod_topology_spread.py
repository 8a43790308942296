"""Prefers domains with few of the pods that the soft spread constraints select."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from schedaudit.cluster.node import HOSTNAME
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.placement import Placement
from schedaudit.scheduler.scores.base import MAX_SCORE, Score
from schedaudit.scheduler.spreading import DefaultSpreads, counted_nodes
from schedaudit.scheduler.topology import Counts, Indices


class PodTopologySpread(Score):
    default_weight = 2

    def __init__(self, args: Mapping[str, Any]) -> None:
        super().__init__(args)
        self._defaults = DefaultSpreads(args, "ScheduleAnyway")

    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        spreads = pod.shape.soft_spreads or self._defaults.of(pod, placement)
        if not spreads:
            return None
        needs_every_key = bool(pod.shape.soft_spreads) or not self._defaults.are_system
        keys = [spread.topology_key for spread in spreads] if needs_every_key else []
        eligible = np.ones(len(nodes), dtype=bool)
        for key in keys:
            eligible &= placement.nodes.topology(key).has[nodes]
        scored = nodes[eligible] if keys else nodes
        result = np.zeros(len(nodes), dtype=np.int64)
        if not len(scored):
            return result
        raw = np.zeros(len(scored))
        for spread in spreads:
            topology = placement.nodes.topology(spread.topology_key)
            ids, per_node = topology.ids[scored], spread.topology_key == HOSTNAME
            domains = len(scored) if per_node else np.count_nonzero(np.bincount(ids))
            counts = np.zeros(len(scored), dtype=np.int64)
            if spread.counts_pods:
                tally = placement.selected(spread.pods, with_terminating=False)
                if per_node:
                    counts = tally.by_domain(placement.nodes.each_alone)[scored]
                else:
                    counts = tally.by_domain(counted_nodes(spread, keys, pod.shape, placement))[ids]
            raw += (counts * math.log(domains + 2) + (spread.max_skew - 1)) * (ids < topology.size)
        rounded = (raw + 0.5).astype(np.int64)
        lowest, highest = int(rounded.min()), int(rounded.max())
        result[eligible] = MAX_SCORE * (highest + lowest - rounded) // highest if highest else MAX_SCORE
        return result
