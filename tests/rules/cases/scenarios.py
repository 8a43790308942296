"""Only `simulate` reports these rules. Each has a cluster, a step that fires it, its summary, and a harmless step."""

from tests.builders import deployment, nodes, running
from tests.scenario.helpers import annotated, in_place, one_per_node, replace

CASES = {
    "new-nodes-unsuitable": (
        [nodes(2), running(deployment("web", cpu=3), "n1")],
        replace(changes={"allocatable": {"cpu": "2"}}),
        "the new nodes have 2 cpu in place of 4, and web requests 3 cpu, more than they have",
        replace(changes={"allocatable": {"cpu": "3"}}),
    ),
    "disruption-forbidden": (
        [nodes(2), annotated(deployment("web"))],
        replace(procedure="karpenter"),
        "web's pod on n2 has the annotation karpenter.sh/do-not-disrupt, so Karpenter never replaces the node",
        replace(procedure="eks"),
    ),
    "short-during-scenario": (
        [nodes(2), one_per_node("n1", "n2")],
        in_place(order="name"),
        "web has only 1 of its 2 pods for a time, after n1 is drained",
        replace(),
    ),
}
