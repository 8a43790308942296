from collections.abc import Sequence

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.rules.base import Rule
from schedaudit.audit.wording import listing
from schedaudit.scheduler.filters.base import Cause


class NoNodeInService(Rule):
    name = "no-node-in-service"
    title = "Every node that it may use is cordoned or down"
    finds = "A workload whose nodes are all cordoned, drained, lost with their zone, or joining or leaving."
    hurts = "A pool of one node, or of one zone, turns routine maintenance into an outage."
    example = "An ingress controller selects role=edge, which one node has, and that node is drained."
    way_out = "Uncordon a node, add one to the pool, or widen the selector."

    causes = (Cause.CORDON,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return (
            not (diagnosis.usable & ~diagnosis.too_small).any() and (diagnosis.aimed & ~diagnosis.too_small).any()
        ) or not diagnosis.usable.any()

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        victim, shape = diagnosis.victim, diagnosis.shape
        blames = super().culprits(diagnosis)
        if blames or not str(shape.demands.node_rule):
            return blames
        field, rule = (
            victim.field("spec.nodeSelector" if shape.spec.node_selector else "spec.affinity"),
            shape.demands.node_rule,
        )
        return [Blame(victim.ref, field, int((~diagnosis.aimed).sum()), str(rule), f"needs a node with {rule}")]

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        own = diagnosis.aimed & ~diagnosis.too_small
        out = own & (diagnosis.placement.cordoned | diagnosis.nodes.in_transit)
        names = listing(diagnosis.nodes.names_of(out if out.any() else diagnosis.aimed))
        return f"{diagnosis.victim.ref.name} has no node in service: it can run only on {names}"
