"""This module words the findings about pods that a failed node keeps from being replaced."""

from schedaudit.api.trigger import Trigger
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.rules.base import SharedCause, StaticFinding
from schedaudit.rules.nodes.pod_on_dead_node import PodOnDeadNode
from schedaudit.rules.operations.stuck_terminating import StuckTerminating
from schedaudit.rules.storage.multi_attach import MultiAttach
from schedaudit.scenario.harm import Harm
from schedaudit.scenario.stranded import Reason
from schedaudit.scheduler.state.node_table import NodeTable


def stranded_finding(harm: Harm, table: NodeTable) -> tuple[str, StaticFinding]:
    """Return the rule's name and the finding."""
    victim, (pod, number, reason, claim) = harm.victim, harm.stranded[0]
    name, node, advice = victim.ref.name, table.names[number], []
    if reason is Reason.TOLERATES:
        rule = PodOnDeadNode.name
        summary = (
            f"{name} tolerates an unreachable node without a time limit, so its pod stays on {node} and "
            f"gets no replacement"
        )
        culprit = Culprit(victim.ref, victim.field("spec.tolerations"), 0, "", "tolerates an unreachable node for ever")
        advice = ["Give the toleration of node.kubernetes.io/unreachable a tolerationSeconds, and put it first."]
    elif claim:
        rule = MultiAttach.name
        summary = (
            f"{name}'s pod stays Terminating on {node}, so its ReadWriteOnce volume {claim.name} stays attached there"
        )
        culprit = Culprit(claim.ref, "spec.accessModes", 0, "ReadWriteOnce", "attaches to one node at a time")
    else:
        rule = StuckTerminating.name
        summary = f"{pod.name} stays Terminating on {node}, and {name} replaces it only once it has gone"
        culprit = Culprit(
            table.nodes[number].ref, "status.conditions", 1, "", "cannot confirm that its pods have stopped"
        )
    shared = SharedCause((rule, Trigger.SCENARIO), "pods stay on the failed nodes until those are deleted")
    occasion = f"{node} becomes unreachable"
    return rule, StaticFinding(
        victim, summary, [culprit], missing=harm.missing, occasion=occasion, cause=shared, advice=advice
    )
