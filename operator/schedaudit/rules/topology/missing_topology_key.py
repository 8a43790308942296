from collections.abc import Iterator

from schedaudit.cluster.selectors import Requirement
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import pod_affinity, topology_spread
from schedaudit.fixes.candidate import Candidate
from schedaudit.fixes.node_selector import nearest_label
from schedaudit.rules import phrases
from schedaudit.rules.base import BETWEEN_PODS, Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.pod_index import ALWAYS_KEPT
from schedaudit.text import listing


def _absent_keys(diagnosis: Diagnosis) -> list[str]:
    """Return the topology keys that the pod requires and that no usable node has."""
    shape = diagnosis.shape
    keys = [spread.topology_key for spread in shape.hard_spreads] + [term.topology_key for term in shape.affinity]
    usable, topology = diagnosis.usable, diagnosis.nodes.topology
    return [key for key in keys if usable.any() and not (topology(key).has & usable).any()]


class MissingTopologyKey(Rule):
    name = "missing-topology-key"
    title = "The nodes lack the label named by topologyKey"
    description = (
        "The nodes lack the topologyKey of a DoNotSchedule topology spread constraint or a required pod affinity."
    )
    impact = "A node without the label is ruled out, even for the first pod."
    example = "A chart spreads over topology.kubernetes.io/zone, and is installed on machines with no zone label."
    remediation = "Label the nodes, use a key that they have, or make the rule preferred."

    causes = (Cause.TOPOLOGY_KEY,)
    is_conclusive = True
    fix_generators = (topology_spread.spread_over_nodes, topology_spread.prefer_spread, pod_affinity.prefer_affinity)

    def explains(self, diagnosis: Diagnosis) -> bool:
        if _absent_keys(diagnosis):
            return not diagnosis.fits_no_empty_node
        return bool(diagnosis.led_by(Cause.TOPOLOGY_KEY)) and not diagnosis.led_by(*BETWEEN_PODS)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        name = diagnosis.victim.ref.name
        if absent := _absent_keys(diagnosis):
            near = nearest_label(Requirement(absent[0], "Exists"), diagnosis.nodes)
            hint = f"; the most similar node label is {near[0]}" if near and near[0] != absent[0] else ""
            return f"{name} uses the topology key {listing(absent)}, which none of its nodes has{hint}"
        keys = listing(obstacle.label for obstacle in diagnosis.led_by(Cause.TOPOLOGY_KEY))
        lacking = phrases.nodes_refused(diagnosis, Cause.TOPOLOGY_KEY)
        return (
            f"{name} spreads over {keys}, a label that is missing on {lacking}, and the other nodes cannot take the pod"
        )

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        for absent in _absent_keys(diagnosis)[:ALWAYS_KEPT]:
            if near := nearest_label(Requirement(absent, "Exists"), diagnosis.nodes):
                yield from topology_spread.correct_topology_key(diagnosis, absent, near[0])
        yield from super().candidates(diagnosis)
