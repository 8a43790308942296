from schedaudit.rules.base import Rule


class ShortDuringScenario(Rule):
    name = "short-during-scenario"
    title = "The workload is short of pods for a part of a scenario"
    description = (
        "Between two actions of a scenario, a pod has no node. It gets one later, such as when the next new node "
        "joins. Only `simulate` reports this."
    )
    impact = "The pod is Pending for as long as a new node takes to start, which is usually some minutes."
    example = "Three replicas run on three nodes, one on each, and the nodes are replaced without a surge node."
    remediation = "Add each new node before its old one is drained, with maxSurge."
