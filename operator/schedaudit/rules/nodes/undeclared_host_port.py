from collections.abc import Iterator

from schedaudit.cluster.pod_shape import Shape
from schedaudit.diagnosis.census import replicas_of
from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.lint_context import Hazard, Survey
from schedaudit.rules.base import Rule


class UndeclaredHostPort(Rule):
    name = "undeclared-host-port"
    title = "Its hostNetwork replicas declare no port, and can share a node"
    finds = "A hostNetwork workload of several replicas that declares no port, and has nothing else to keep them apart."
    hurts = "The scheduler knows only of declared ports. A second pod on a node cannot listen, and crashes in a loop."
    example = "Three TURN servers use the host's network and list no ports. Two are placed on one node."
    way_out = "Declare the port that it listens on, or add an anti-affinity to its own pods."

    def hazards(self, survey: Survey) -> Iterator[Hazard]:
        for victim in survey.subjects:
            shape, autoscaler = survey.shape(victim), victim.horizontal_autoscaler
            if not shape.spec.host_network or shape.demands.ports:
                continue
            most = max(replicas_of(victim), autoscaler.spec.max_replicas if autoscaler else 0)
            if most > 1 and victim.controller and _can_share_a_node(shape, survey):
                field = victim.field("spec.containers[0].ports")
                blame = Blame(victim.ref, field, 0, "hostNetwork", "uses the host's network, and declares no port")
                summary = f"{victim.ref.name} {blame.detail}, so two of its pods can meet on a node and clash"
                yield Hazard(victim, summary, [blame])


def _can_share_a_node(shape: Shape, survey: Survey) -> bool:
    placement = survey.world.placement
    if any(placement.selects(term.pods, shape) for term in shape.anti_affinity):
        return False
    return not placement.nodes.size or bool(survey.able(shape, pods=2).any())
