"""This filter refuses the nodes whose kubelet has not declared a feature that the pod needs."""

from collections.abc import Iterator

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.podspec import PodSpec
from schedaudit.scheduler.devices.availability import made_up_nodes
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal, StaticFilter
from schedaudit.scheduler.state.placement import Placement


def _needed_features(spec: PodSpec) -> Iterator[tuple[str, str]]:
    """Yield each feature with the field that needs it."""
    for field, container in spec.all_containers():
        if any(rule.action == "RestartAllContainers" for rule in container.restart_policy_rules):
            yield "RestartAllContainersOnContainerExits", f"{field}.restartPolicyRules"
    if spec.host_network and spec.host_users is False:
        yield "UserNamespacesHostNetworkSupport", "hostUsers"


class NodeDeclaredFeatures(StaticFilter):
    """A refusal's subject is the feature and the field that needs it."""

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        if not placement.supports(Feature.NODE_DECLARED_FEATURES):
            return
        nodes, spec = placement.nodes, pod.shape.spec
        for feature, field in spec.memo.get(_needed_features, lambda: tuple(_needed_features(spec))):
            able = nodes.mask(n for n, node in enumerate(nodes.nodes) if feature in node.status.declared_features)
            reason = "node(s) didn't match Pod's required features"
            yield self.static_refusal(Cause.FEATURE, reason, ~(able | made_up_nodes(nodes)), (feature, field))

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        feature, field = refusal.subject
        yield Obstacle(Cause.FEATURE, None, field, feature, f"needs the kubelet feature {feature}")
