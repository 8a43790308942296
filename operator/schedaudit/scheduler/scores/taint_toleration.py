"""This plugin prefers nodes with few untolerated PreferNoSchedule taints."""

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.scores.base import MAX_SCORE, Score, share_of_highest
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Indices


class TaintToleration(Score):
    default_weight = 3

    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        if not placement.nodes.has_soft_taints:
            return np.full(len(nodes), MAX_SCORE)
        untolerated = placement.nodes.repelling(pod.shape.spec.tolerations, ("PreferNoSchedule",))
        return MAX_SCORE - share_of_highest(untolerated[nodes])
