"""This is an example of a user's score plugin. It is found through the entry point group `schedaudit.scores`."""

from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.scores import NodeScore


class PreferredNodes(NodeScore):
    def score(self, pod: Pod, node: Node) -> int:
        return 100 if node.labels.get("preferred") == "true" else 0
