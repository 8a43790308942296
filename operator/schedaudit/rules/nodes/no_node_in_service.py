from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import node_selector
from schedaudit.rules.base import Rule, is_now
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


class NoNodeInService(Rule):
    name = "no-node-in-service"
    title = "Every node that it may use is cordoned or down"
    finds = "A workload whose nodes are all cordoned, drained, lost with their zone, or joining or leaving."
    hurts = "A pool of one node, or of one zone, turns routine maintenance into an outage."
    example = "An ingress controller selects role=edge, which one node has, and that node is drained."
    way_out = "Uncordon a node, add one to the pool, or widen the selector."

    causes = (Cause.CORDON,)
    fix_generators = (node_selector.drop_requirement,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.is_shut_out and bool(diagnosis.out_of_service.any())

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        victim, shape = diagnosis.victim, diagnosis.shape
        rule = str(shape.demands.node_rule)
        out = set(diagnosis.nodes.names_of(diagnosis.out_of_service))
        # A node that is tainted for another purpose is not in its way: it was never meant to run there.
        blames = [b for b in super().culprits(diagnosis) if b.owner.kind != "Node" or b.owner.name in out]
        if blames or not rule:
            return blames
        field = victim.field("spec.nodeSelector" if shape.spec.node_selector else "spec.affinity")
        return [Blame(victim.ref, field, int((~diagnosis.targeted).sum()), rule, f"needs a node with {rule}")]

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        out = diagnosis.out_of_service
        names, verb = listing(diagnosis.nodes.names_of(out)), "is" if out.sum() == 1 else "are"
        state = f"{verb if is_now(diagnosis) else 'would be'} out of service ({diagnosis.reasons(out)})"
        return f"{diagnosis.victim.ref.name} can run only on {names}, which {state}"
