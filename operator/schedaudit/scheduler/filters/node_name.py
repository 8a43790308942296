"""This filter checks `spec.nodeName`."""

from collections.abc import Iterator

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal, StaticFilter
from schedaudit.scheduler.state.placement import Placement


class NodeName(StaticFilter):
    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        if name := pod.shape.spec.node_name:
            reason = "node(s) didn't match the requested node name"
            yield self.static_refusal(Cause.NODE_NAME, reason, ~placement.nodes.named([name]), name)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        yield Obstacle(Cause.NODE_NAME, None, "nodeName", refusal.subject, f"names the node {refusal.subject}")
