from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame, minimal_blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.node_breakdown import in_words
from schedaudit.fixes import node_selector
from schedaudit.rules.base import Rule
from schedaudit.text import listing


class NodeName(Rule):
    name = "node-name"
    title = "The node that it names cannot take it"
    finds = "A template whose nodeName is a node that is missing, full, or tainted NoExecute against it."
    hurts = "Such a pod bypasses the scheduler. The kubelet fails it, and the controller creates another, endlessly."
    example = "A Deployment was pinned to worker-3 for debugging, and worker-3 has since been replaced."
    way_out = "Remove nodeName, or use a node selector so that the scheduler takes part."

    fix_generators = (node_selector.drop_node_name,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.shape.spec.node_name)

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        victim, name = diagnosis.victim, diagnosis.shape.spec.node_name
        own = Blame(victim.ref, victim.field("spec.nodeName"), diagnosis.nodes.size, name, f"names the node {name}")
        return [own, *(blame for blame in minimal_blame(diagnosis) if blame.owner != victim.ref)]

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, name = diagnosis.victim.ref, diagnosis.shape.spec.node_name
        node = diagnosis.nodes.index.get(name)
        if node is None:
            return f"{victim.name} names the node {name}, which does not exist"
        answer = diagnosis.feasibility
        obstacles = (o for refusal in answer.refusals if refusal.nodes[node] for o in answer.obstacles(refusal, node))
        why = listing(in_words(obstacle, victim.namespace, diagnosis.state.workloads) for obstacle in obstacles)
        return f"{victim.name} names the node {name}, whose kubelet will refuse it: {why}"
