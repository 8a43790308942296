from collections.abc import Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.rules.nodes.dead_node_findings import blaming_nodes
from schedaudit.snapshot.workload import Workload


class PodOnDeadNode(Rule):
    name = "pod-on-dead-node"
    title = "A pod stays on a node that has been down for a long time"
    description = (
        "A node has been unreachable or not ready for 15 minutes, and its pod has not been evicted. Either the pod "
        "tolerates the taint without a time limit, or Kubernetes has stopped evicting because so many nodes are down."
    )
    impact = "The controller still counts the pod, and creates no replacement."
    example = "A proxy tolerates every taint, and one of its two nodes loses power."
    remediation = "Bring the node back, or power it off and delete it. Limit the toleration with tolerationSeconds."

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        dead, state = context.dead_nodes, context.state
        lost: dict[Workload | None, list[Pod]] = {}
        for name in filter(dead.has_lasted, dead.conditions):
            for pod in dead.pods[name]:
                if pod in state.placement.node_of and (dead.is_unreachable(name) or not pod.ready):
                    lost.setdefault(state.workloads.of(pod), []).append(pod)
        for victim in context.subjects if lost else ():
            if (pods := lost.get(victim)) and not victim.is_daemon and victim.ref not in context.short:
                stays = context.audience(victim).clause([pod.ref for pod in pods], "has", "have")
                summary = f"and {stays} not been evicted from there, so {victim.ref.name} gets no replacement"
                found = StaticFinding(victim, summary, missing=len(pods), trigger=Trigger.NOW, is_certain=True)
                yield blaming_nodes(found, (pod.node for pod in pods), context)
