"""This filter refuses cordoned nodes."""

from collections.abc import Iterator

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.taints import tolerates_cordon
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal, StaticFilter
from schedaudit.scheduler.state.placement import Placement


class NodeUnschedulable(StaticFilter):
    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        cordoned = placement.cordoned
        if np.count_nonzero(cordoned) and not tolerates_cordon(pod.shape.spec.tolerations):
            yield self.static_refusal(Cause.CORDON, "node(s) were unschedulable", cordoned)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        yield Obstacle(Cause.CORDON, placement.nodes.nodes[node].ref, "spec.unschedulable", "", "is cordoned")
