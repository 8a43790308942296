from collections.abc import Sequence

from schedaudit.cluster.annotations import DO_NOT_DISRUPT
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.fixes.candidate import Candidate, FixKind, annotated, in_pod, kubectl
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.snapshot.workload import Workload


class DisruptionForbidden(Rule):
    name = "disruption-forbidden"
    title = "An annotation keeps Karpenter from replacing a node"
    description = (
        "A node, or any pod on it, has the annotation karpenter.sh/do-not-disrupt. Only `simulate` reports this, with "
        "the procedure karpenter."
    )
    impact = "Karpenter skips the node and reports only an event, so the node keeps its old image or version."
    example = "A chart for a long-running service sets the annotation, which was meant for batch work."
    remediation = "Remove the annotation, give the NodePool a terminationGracePeriod, or drain the node by hand."

    def finding(self, victim: Workload, objects: Sequence[Node | Pod], node: str) -> StaticFinding:
        is_node = isinstance(objects[0], Node)
        who = f"the node {node}" if is_node else f"{victim.ref.name}'s pod on {node}"
        field = victim.field("metadata.annotations")
        command = kubectl("annotate", "node", node, f"{DO_NOT_DISRUPT}-")
        if isinstance(objects[0], Node):
            effects = (annotated(objects[0], DO_NOT_DISRUPT, None),)
            candidates = [
                Candidate(
                    FixKind.CORRECT, f"Remove {DO_NOT_DISRUPT} from {node}", [], commands=(command,), effects=effects
                )
            ]
        else:
            edits = [in_pod(victim, ("metadata", "annotations", DO_NOT_DISRUPT), None)]
            cost = f"Karpenter may then also evict {victim.ref.name} to consolidate nodes."
            candidates = [Candidate(FixKind.CORRECT, f"Remove {DO_NOT_DISRUPT} from {victim.ref.name}", edits, cost)]
        return StaticFinding(
            victim,
            f"{who} has the annotation {DO_NOT_DISRUPT}",
            [Culprit(victim.ref, field, 1, DO_NOT_DISRUPT, f"has the annotation {DO_NOT_DISRUPT}")],
            refused_evictions=len(objects),
            advice=[
                "With a terminationGracePeriod in its NodePool, Karpenter drains the node all the same. "
                "Simulate that with `whenBlocked: force`."
            ],
            candidates=candidates if is_node or victim.controller else [],
        )
