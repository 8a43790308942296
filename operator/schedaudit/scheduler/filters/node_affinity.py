"""This filter checks the node selector and the required node affinity."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from schedaudit.cluster import podspec
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import ANY_NODE, NodeRule
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal, Stage, StaticFilter
from schedaudit.scheduler.state.placement import Placement

FIELD = f"affinity.nodeAffinity.{podspec.REQUIRED}"


def added_affinity(args: Mapping[str, Any]) -> podspec.NodeAffinity:
    return msgspec.convert(args.get("addedAffinity") or {}, podspec.NodeAffinity)


class NodeAffinity(StaticFilter):
    def __init__(self, args: Mapping[str, Any]) -> None:
        super().__init__(args)
        self._enforced = added_affinity(args).required

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        nodes, rule = placement.nodes, pod.shape.demands.node_rule
        named = rule.required.named_nodes() if rule.required else None
        if named:
            reason = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
            yield self.static_refusal(Cause.SELECTOR, reason, ~nodes.named(named), rule, Stage.NARROW)
        elif named is not None:
            reason = "pod affinity terms conflict"
            yield self.static_refusal(Cause.SELECTOR, reason, nodes.everywhere, rule, Stage.REJECT)
        if self._enforced:
            enforced = NodeRule(required=self._enforced)
            reason = "node(s) didn't match scheduler-enforced node affinity"
            yield self.static_refusal(Cause.SELECTOR, reason, nodes.excluded_by(enforced), enforced)
        if rule is not ANY_NODE:
            reason = "node(s) didn't match Pod's node affinity/selector"
            yield self.static_refusal(Cause.SELECTOR, reason, nodes.excluded_by(rule), rule)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        rule: NodeRule = refusal.subject
        labels = placement.nodes.nodes[node].labels
        if unmet := ",".join(f"{key}={value}" for key, value in rule.labels if labels.get(key) != value):
            yield Obstacle(Cause.SELECTOR, None, "nodeSelector", unmet, f"needs a node with {unmet}")
        if rule.required and placement.nodes.excluded_by(NodeRule(required=rule.required))[node]:
            yield Obstacle(Cause.SELECTOR, None, FIELD, str(rule.required), f"needs a node with {rule.required}")
