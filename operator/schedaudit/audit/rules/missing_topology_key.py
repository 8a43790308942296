from collections.abc import Sequence

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.rules.base import BETWEEN_PODS, Rule
from schedaudit.audit.rules.no_matching_node import nearest_label
from schedaudit.audit.wording import listing
from schedaudit.cluster.selectors import Requirement
from schedaudit.scheduler.filters.base import Cause


def absent_keys(diagnosis: Diagnosis) -> list[str]:
    """The topology keys that the pod demands and that no usable node has."""
    keys = [rule.topology_key for rule in (*diagnosis.shape.hard_spreads, *diagnosis.shape.affinity)]
    usable, topology = diagnosis.usable, diagnosis.nodes.topology
    return [key for key in keys if usable.any() and not (topology(key).has & usable).any()]


class MissingTopologyKey(Rule):
    name = "missing-topology-key"
    title = "Nodes lack the label that it spreads over"
    finds = "A hard spread or a required pod affinity whose topologyKey is a label that the nodes do not have."
    hurts = "A node without the label is refused outright, even for the first pod."
    example = "A chart spreads over topology.kubernetes.io/zone, and is installed on machines with no zone label."
    way_out = "Label the nodes, use a key that they have, or make the rule a preference."

    causes = (Cause.TOPOLOGY_KEY,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(
            absent_keys(diagnosis) or (diagnosis.led_by(Cause.TOPOLOGY_KEY) and not diagnosis.led_by(*BETWEEN_PODS))
        )

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        name = diagnosis.victim.ref.name
        if absent := absent_keys(diagnosis):
            near = nearest_label(Requirement(absent[0], "Exists"), diagnosis.nodes)
            hint = f"; the nearest real key is {near[0]}" if near and near[0] != absent[0] else ""
            return f"{name} uses the topology key {listing(absent)}, which no node that it may use has{hint}"
        keys = listing(obstacle.label for obstacle in diagnosis.led_by(Cause.TOPOLOGY_KEY))
        return f"{name} spreads over {keys}, which {diagnosis.closed_by(Cause.TOPOLOGY_KEY)} lack, and the rest cannot take it"
