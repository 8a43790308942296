from schedaudit.cluster.meta import Ref
from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import MOST_CULPRITS, Culprit, Diagnosis
from schedaudit.diagnosis.root_cause.node_changes import NodeChange
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule, SharedCause


def changes_at_fault(diagnosis: Diagnosis) -> list[NodeChange]:
    suspects = diagnosis.root.suspects if diagnosis.root else []
    return [each.subject for each in suspects if isinstance(each.subject, NodeChange)]


def _clause(diagnosis: Diagnosis) -> str:
    return f"the new nodes {' and '.join(each.phrase(diagnosis.nodes, True) for each in changes_at_fault(diagnosis))}"


class NewNodesUnsuitable(Rule):
    name = "new-nodes-unsuitable"
    title = "A scenario's new nodes do not suit the pod"
    description = (
        "The workload would have all its pods if the new nodes of a scenario had the size, labels and taints of the "
        "old ones. Only `simulate` reports this."
    )
    impact = "The upgrade looks fine until the last suitable old node is drained, and by then the others are gone."
    example = "A label that was set by hand on the old nodes is missing from the new node group."
    remediation = "Give the new nodes what the old ones had, or change the workload before the upgrade."

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.suspect is not None and isinstance(diagnosis.suspect.subject, NodeChange)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        table, found = diagnosis.nodes, dict[Ref, Culprit]()
        for change in changes_at_fault(diagnosis):
            for node in (table.nodes[number] for number in change.nodes[:MOST_CULPRITS]):
                found.setdefault(
                    node.ref, Culprit(node.ref, change.field, 1, change.label(node), change.phrase(table, False))
                )
        return minimal_culprits(diagnosis, own=list(found.values()))

    def unlisted_culprits(self, diagnosis: Diagnosis) -> int:
        return max(0, len(changes_at_fault(diagnosis)[0].nodes) - MOST_CULPRITS)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        change, name = changes_at_fault(diagnosis)[0], diagnosis.victim.ref.name
        if change.part == "taints":
            return f"{_clause(diagnosis)}, which {name} does not tolerate"
        if change.part == "allocatable" and (amount := diagnosis.shape.demands.requests.get(change.key)):
            left = (
                "more than they have"
                if diagnosis.too_small[list(change.nodes)].all()
                else "more than is left on any that it may use"
            )
            return f"{_clause(diagnosis)}, and {name} requests {format_amount(change.key, amount)} {change.key}, {left}"
        if change.part == "labels" and not diagnosis.targeted[list(change.nodes)].any():
            return f"{_clause(diagnosis)}, and {name} needs a node with {diagnosis.shape.demands.node_rule}"
        return (
            f"{_clause(diagnosis)}, so they cannot take {name}'s pod "
            f"({phrases.reasons(diagnosis, diagnosis.nodes.mask(change.nodes))})"
        )

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause:
        return SharedCause((self.name, *(each[:2] for each in changes_at_fault(diagnosis))), _clause(diagnosis))
