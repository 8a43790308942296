from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import node_selector
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule, is_now
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


class NoNodeInService(Rule):
    name = "no-node-in-service"
    title = "Every node that the pod may use is cordoned or down"
    description = "All the workload's nodes are cordoned, drained, lost with their zone, or joining or leaving."
    impact = "A pool of one node, or of one zone, turns routine maintenance into an outage."
    example = "An ingress controller selects role=edge, which one node has, and that node is drained."
    remediation = "Uncordon a node, add one to the pool, or widen the selector."

    causes = (Cause.CORDON,)
    fix_generators = (node_selector.drop_requirement,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.fits_no_empty_node and bool(diagnosis.out_of_service.any())

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        victim, shape = diagnosis.victim, diagnosis.shape
        rule = str(shape.demands.node_rule)
        out = set(diagnosis.nodes.names_of(diagnosis.out_of_service))
        # A node that is tainted for another purpose is no culprit, because the victim was never meant to run there.
        culprits = [b for b in super().culprits(diagnosis) if b.owner.kind != "Node" or b.owner.name in out]
        if culprits or not rule:
            return culprits
        field = victim.field("spec.nodeSelector" if shape.spec.node_selector else "spec.affinity")
        return [Culprit(victim.ref, field, int((~diagnosis.targeted).sum()), rule, f"needs a node with {rule}")]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        out = diagnosis.out_of_service
        names, verb = listing(diagnosis.nodes.names_of(out)), "is" if out.sum() == 1 else "are"
        state = f"{verb if is_now(diagnosis) else 'would be'} out of service ({phrases.reasons(diagnosis, out)})"
        return f"{diagnosis.victim.ref.name} can run only on {names}, which {state}"
