from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.node_breakdown import describe_obstacle
from schedaudit.fixes import node_selector
from schedaudit.rules.base import Rule
from schedaudit.text import listing


class NodeName(Rule):
    name = "node-name"
    title = "The node in nodeName cannot run the pod"
    description = "The template's nodeName names a node that is missing, full, or has an untolerated NoExecute taint."
    impact = "Such a pod bypasses the scheduler. The kubelet fails it, and the controller creates another, endlessly."
    example = "A Deployment was pinned to worker-3 for debugging, and worker-3 has since been replaced."
    remediation = "Remove nodeName, or use a node selector so that the scheduler places the pod."

    is_conclusive = True
    fix_generators = (node_selector.drop_node_name,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.shape.spec.node_name)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        victim, name = diagnosis.victim, diagnosis.shape.spec.node_name
        own = Culprit(
            victim.ref, victim.field("spec.nodeName"), diagnosis.placement.node_count, name, f"sets nodeName to {name}"
        )
        return minimal_culprits(diagnosis, own=[own])

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim, name = diagnosis.victim.ref, diagnosis.shape.spec.node_name
        node = diagnosis.nodes.index.get(name)
        if node is None:
            return f"{victim.name} sets nodeName to {name}, which does not exist"
        if not diagnosis.placement.present[node]:
            return f"{victim.name} sets nodeName to {name}, which is gone"
        answer = diagnosis.feasibility
        obstacles = (o for refusal in answer.refusals if refusal.nodes[node] for o in answer.obstacles(refusal, node))
        why = listing(describe_obstacle(o, diagnosis.audience, diagnosis.state.workloads) for o in obstacles)
        return f"{victim.name} sets nodeName to {name}, whose kubelet will refuse it: {why}"
