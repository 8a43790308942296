from collections.abc import Iterator

from schedaudit.cluster.pod_shape import PodShape
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext, replicas_of
from schedaudit.rules.base import Rule, StaticFinding


class UndeclaredHostPort(Rule):
    name = "undeclared-host-port"
    title = "Replicas with hostNetwork declare no port and can share a node"
    description = (
        "A hostNetwork workload has several replicas, declares no port, and has no rule that keeps them apart."
    )
    impact = "The scheduler sees only declared ports. A second pod on a node cannot listen, and crash-loops."
    example = "Three TURN servers use the host's network and list no ports. Two are placed on one node."
    remediation = "Declare the port that it listens on, or add an anti-affinity to its own pods."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.subjects:
            shape = context.shape(victim)
            if not shape.spec.host_network or shape.demands.ports:
                continue
            most = max(replicas_of(victim), victim.max_replicas)
            if most > 1 and victim.controller and _can_share_a_node(shape, context):
                field = victim.field("spec.containers[0].ports")
                culprit = Culprit(victim.ref, field, 0, "hostNetwork", "uses hostNetwork and declares no port")
                summary = f"{victim.ref.name} {culprit.detail}, so its pods can clash on one node"
                yield StaticFinding(victim, summary, [culprit])


def _can_share_a_node(shape: PodShape, context: LintContext) -> bool:
    placement = context.state.placement
    if any(placement.selects(term.pods, shape) for term in shape.anti_affinity):
        return False
    return not placement.nodes.size or bool(context.fitting_nodes(shape, pods=2).any())
