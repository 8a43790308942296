"""This module finds the nodes whose kubelets are down, and the pods whose termination does not end."""

from functools import cached_property

from schedaudit.autoscaler.node_templates import startup_keys
from schedaudit.cluster.clock import LASTING_TIME
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.taints import OUT_OF_SERVICE
from schedaudit.diagnosis.root_cause.node_conditions import conditions_of
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.triggers.now import terminating_pods
from schedaudit.text import listing


class DeadNodes:
    def __init__(self, state: SimulationState) -> None:
        self._state, table = state, state.placement.nodes
        self.written_off = {
            table.names[n] for t, nodes in table.tainted.items() if t.key == OUT_OF_SERVICE for n in nodes
        }
        """These nodes are marked as out of service, so the control plane itself removes their terminating pods."""
        down = table.mask(node for taint, nodes in table.tainted.items() if taint.is_outage for node in nodes)
        found = conditions_of(table, frozenset(startup_keys(state.snapshot))) if down.any() else ()
        self.conditions = {
            name: condition
            for condition in found
            for name in (() if condition.taint else table.names_of(condition.nodes & down))
        }
        """This maps each dead node's name to the condition that it shares with others."""

    @staticmethod
    def of(state: SimulationState) -> "DeadNodes":
        return state.memo.get(DeadNodes, lambda: DeadNodes(state))

    def __contains__(self, name: str) -> bool:
        return name in self.conditions

    def node(self, name: str) -> Node:
        return self._state.snapshot.table(Node)[name]

    def is_unreachable(self, name: str) -> bool:
        return name in self and any(taint.is_unreachable for taint in self.node(name).spec.taints)

    def has_lasted(self, name: str) -> bool:
        return name in self and self._state.clock.is_older(self.node(name).unready_since, LASTING_TIME)

    def is_long_overdue(self, pod: Pod) -> bool:
        return pod.termination is not None and self._state.clock.is_older(pod.termination.deadline, LASTING_TIME)

    def never_ends(self, pod: Pod) -> bool:
        """Return whether a pod of the snapshot stays Terminating until someone acts."""
        if not pod.terminating:
            return False
        if pod.node in self and pod.node not in self.written_off:
            return True
        has_kubelet = pod.node in self._state.placement.nodes.index and pod.node not in self.written_off
        return self.is_long_overdue(pod) and bool(has_kubelet or (pod.termination and pod.termination.finalizers))

    @cached_property
    def stuck_pods(self) -> list[Pod]:
        """These pods never end, and still hold their places on nodes."""
        index = self._state.placement.nodes.index
        return [p for p in terminating_pods(self._state) if p.node in index and not p.finished and self.never_ends(p)]

    @cached_property
    def pods(self) -> dict[str, list[Pod]]:
        """This maps each dead node to its pods in the snapshot."""
        found: dict[str, list[Pod]] = {name: [] for name in self.conditions}
        for pod in self._state.snapshot.every(Pod) if found else ():
            found.get(pod.node, []).append(pod)
        return found


def why_terminating(pod: Pod, dead: DeadNodes) -> str:
    """Say in a clause why a pod never ends."""
    if pod.node in dead:
        return f"{pod.node} {dead.conditions[pod.node].phrase(dead.node(pod.node))}"
    if pod.termination and pod.termination.finalizers:
        return f"nothing has removed its finalizer {listing(pod.termination.finalizers)}"
    return f"the kubelet of {pod.node} has not stopped it"
