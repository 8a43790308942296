from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.root_cause.node_conditions import State
from schedaudit.fixes import node_repair, node_selector
from schedaudit.rules import phrases
from schedaudit.rules.base import is_now
from schedaudit.rules.nodes.bootstrap_deadlock import BootstrapDeadlock
from schedaudit.rules.nodes.common import NodeConditionRule, condition_of
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


class NoNodeInService(NodeConditionRule):
    name = "no-node-in-service"
    title = "Nodes that the pod needs are cordoned or down"
    description = (
        "The workload would have all its pods if some nodes were not cordoned, unreachable, not ready or under "
        "pressure. The rule also covers a workload that loses all its nodes in a drain or with a zone."
    )
    impact = (
        "A highly available workload needs every one of its nodes or zones. The scheduler's message blames the "
        "workload's own rules, which rule out the other nodes."
    )
    example = "The only node in the zone of a Kafka broker's volume is cordoned."
    remediation = "Uncordon or repair the nodes. If they were drained on purpose, add others to the pool."

    causes = (Cause.CORDON,)
    states = (State.ZONE_DOWN, State.UNREACHABLE, State.NOT_READY, State.PRESSURE, State.CORDONED)
    fix_generators = (node_repair.restore_nodes, node_selector.drop_requirement)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.fits_no_empty_node and bool(diagnosis.out_of_service.any())

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        return super().names_root_cause(diagnosis) and not BootstrapDeadlock().names_root_cause(diagnosis)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        if condition_of(diagnosis):
            return super().culprits(diagnosis)
        victim, shape = diagnosis.victim, diagnosis.shape
        rule = str(shape.demands.node_rule)
        out = set(diagnosis.nodes.names_of(diagnosis.out_of_service))
        # A node that is tainted for another purpose is no culprit, because the victim was never meant to run there.
        culprits = [each for each in super().culprits(diagnosis) if each.owner.kind != "Node" or each.owner.name in out]
        if culprits or not rule:
            return culprits
        field = victim.field("spec.nodeSelector" if shape.spec.node_selector else "spec.affinity")
        own = Culprit(victim.ref, field, 0, rule, f"needs a node with {rule}")
        return [own.ruling_out(diagnosis.refused(Cause.SELECTOR, Cause.NODE_NAME), diagnosis.nodes)]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        if condition_of(diagnosis):
            return super().summary(diagnosis, culprits)
        out = diagnosis.out_of_service
        names, verb = listing(diagnosis.nodes.names_of(out)), "is" if out.sum() == 1 else "are"
        state = f"{verb if is_now(diagnosis) else 'would be'} out of service ({phrases.reasons(diagnosis, out)})"
        return f"{diagnosis.victim.ref.name} can run only on {names}, which {state}"
