from schedaudit.diagnosis.root_cause.node_conditions import State
from schedaudit.fixes import node_repair
from schedaudit.rules.nodes.common import NodeConditionRule


class NodeLabelLost(NodeConditionRule):
    name = "node-label-lost"
    title = "Nodes have lost a label that the pod selects"
    description = (
        "Nodes lack a label that the workload needs, although pods that require the same label still run on them."
    )
    impact = "Running pods stay when a label is removed, so the pool looks whole until a pod is replaced."
    example = "A label was set by hand, and is gone after a node has registered again."
    remediation = "Label the nodes again, and add the label to their node group so that it lasts."
    states = (State.LABEL_LOST,)
    fix_generators = (node_repair.restore_nodes,)
