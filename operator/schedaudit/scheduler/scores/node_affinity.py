"""This plugin prefers nodes that match the pod's preferred node affinity."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.filters.node_affinity import added_affinity
from schedaudit.scheduler.scores.base import Score, share_of_highest
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Indices


class NodeAffinity(Score):
    default_weight = 2

    def __init__(self, args: Mapping[str, Any]) -> None:
        super().__init__(args)
        self._added = added_affinity(args).preferred

    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        terms, table = pod.shape.node_affinity.preferred + self._added, placement.nodes
        if not terms:
            return None

        def weights() -> Counts:
            return np.asarray(sum(term.weight * table.matching_term(term.preference) for term in terms))

        return share_of_highest(table.memo.get(terms, weights)[nodes])
