"""This module models the DaemonSet controller."""

from collections.abc import Hashable, Iterable

import numpy as np
from msgspec.structs import replace

from schedaudit.apiserver.default_tolerations import with_daemon_tolerations
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.base import NEXT_REVISION
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


def written_daemon_shape(workload: Workload) -> PodShape:
    """Return the pod as the DaemonSet controller sees it. It knows nothing of what admission adds."""

    def build() -> PodShape:
        assert workload.controller is not None
        spec = workload.controller.template.spec
        tolerations = with_daemon_tolerations(spec.tolerations, spec.host_network)
        return PodShape(workload.ref.namespace, {}, replace(spec, tolerations=tolerations))

    return workload.memo.get(written_daemon_shape, build)


def daemon_nodes(workload: Workload, nodes: NodeTable) -> Mask:
    """Return the nodes for which the DaemonSet controller creates a pod."""
    shape = written_daemon_shape(workload)
    return nodes.allowed_for(shape) & (
        nodes.named([shape.spec.node_name]) if shape.spec.node_name else nodes.everywhere
    )


class DaemonSetModel(ControllerModel):
    """Nodes that are joining or leaving are left out, since a pod that waits for one is no shortage."""

    rolls_out = True

    def __init__(self, state: SimulationState, workload: Workload) -> None:
        super().__init__(state, workload)
        assert isinstance(workload.obj, DaemonSet)
        self._obj = obj = workload.obj
        self._updates = obj.strategy.type != "OnDelete"
        self._revision: str | None = None
        nodes = state.placement.nodes
        self._suitable = daemon_nodes(workload, nodes) & ~nodes.in_transit
        self.eligible = self._suitable & state.placement.present
        self.wanted = int(self.eligible.sum())
        self._node_of: dict[Pod, int] = {}
        self._current: dict[int, Pod] = {}
        self._outdated: dict[int, Pod] = {}
        self._to_update: list[int] | None = None
        self._updated = 0
        """This is its position in `_to_update`."""
        changed = workload.obj.previous_template is not None
        examples, eligible = {pod.shape: pod for pod in self.pods}, self.eligible.tolist()
        outdated = {shape for shape, pod in examples.items() if changed or not obj.has_observed(pod.labels)}
        for pod in self.pods:
            node = self._target(pod)
            if node is not None and eligible[node]:
                self._node_of[pod] = node
                (self._outdated if self._updates and pod.shape in outdated else self._current)[node] = pod
        self._surging: dict[int, None] = {node: None for node in self._outdated if node in self._current}
        served = nodes.mask(self._node_of.values())
        self._vacant: dict[int, None] = dict.fromkeys(np.flatnonzero(self.eligible & ~served).tolist())

    def _target(self, pod: Pod) -> int | None:
        if pod.node:
            return self.state.placement.node_of.get(pod)
        required = pod.shape.demands.node_rule.required
        return self.state.placement.nodes.index.get(min((required and required.named_nodes()) or {""}))

    def is_current(self, pod: Pod) -> bool:
        return self._current.get(self._node_of.get(pod, -1)) is pod

    def is_outdated(self, pod: Pod) -> bool:
        return self._outdated.get(self._node_of.get(pod, -1)) is pod

    def is_settled(self) -> bool:
        return not self._vacant and not self._outdated and not any(pod in self._node_of for pod in self.pending)

    def fingerprint(self) -> Hashable:
        return self._revision, self._updated

    @property
    def keeps_old_pods(self) -> bool:
        return self.surge_and_unavailable()[0] > 0

    def surge_and_unavailable(self) -> tuple[int, int]:
        return self._obj.surge_and_unavailable(self.wanted)

    def next_pods(self, rollout: bool = False) -> list[Pod]:
        """The pod is not pinned to a node, so that one answer covers all nodes."""
        return [self.new_pod(self.admitted().shape(NEXT_REVISION if rollout else self._revision))]

    def start_rollout(self) -> None:
        if self._updates:
            self.undo.assign(self, "_revision", NEXT_REVISION)
            self.undo.assign(self, "_outdated", self._outdated | self._current)
            self.undo.assign(self, "_current", {})
            self.undo.assign(self, "_to_update", None)
            self.undo.assign(self, "_updated", 0)

    def refusing_nodes(self, keep_own: bool) -> Mask:
        """Find its nodes that would refuse a new pod, beside the pod that is there (`keep_own`) or in its place."""
        with self.state.without([] if keep_own else self.pods):
            return self.eligible & ~self.state.feasibility(self.next_pods()[0]).feasible[: len(self.eligible)]

    def set_nodes(self, numbers: Iterable[int], are_live: bool) -> None:
        """Note that these nodes have joined the cluster, or else that they have been deleted or have failed."""
        changed = [node for node in numbers if self._suitable[node] and self.eligible[node] != are_live]
        if not changed:
            return
        eligible = self.eligible.copy()
        eligible[changed] = are_live
        self.undo.assign(self, "eligible", eligible)
        self.scale_to(self.wanted + (len(changed) if are_live else -len(changed)))
        for pod in [pod for pod in self.pending if pod in self._node_of and not eligible[self._node_of[pod]]]:
            self.state.delete(pod)
        for node in changed:
            for by_node in (self._current, self._outdated):
                if pod_there := by_node.get(node):
                    self.undo.drop(self._node_of, pod_there)
                    self.undo.drop(by_node, node)
            self.undo.drop(self._surging, node)
            if are_live:
                self.undo.put(self._vacant, node, None)
            else:
                self.undo.drop(self._vacant, node)
        self.state.wake(self)

    def _start_on(self, node: int) -> bool:
        name, admitted = self.state.placement.nodes.names[node], self.admitted()
        pod = self.new_pod(admitted.shape(self._revision, node=name))
        if not self.create(pod, admitted):
            return False
        self.undo.put(self._node_of, pod, node)
        self.undo.put(self._current, node, pod)
        self.undo.drop(self._vacant, node)
        return True

    def sync(self) -> None:
        if self._outdated:
            self._update()
        node_of = self.state.placement.node_of
        waiting = set() if self.surge_and_unavailable()[0] else {node_of[pod] for pod in self.leaving}
        for node in sorted(self._vacant.keys() - waiting):
            if not self._start_on(node):
                break

    def _update(self) -> None:
        surge, unavailable = self.surge_and_unavailable()
        if self._to_update is None:
            # The real order is random. Any order reaches the nodes that refuse, and this one does so soonest.
            refusing = self.refusing_nodes(keep_own=surge > 0)
            self.undo.assign(self, "_to_update", sorted(self._outdated, key=lambda node: (not refusing[node], node)))
        order = self._to_update or []
        for pod in [pod for pod in self.pending if self.is_outdated(pod)]:
            self.state.delete(pod)
        for node in sorted(self._surging):
            if node in self._current and self._current[node] not in self.pending:
                self.state.delete(self._outdated[node])
        while self._updated < len(order):
            node = order[self._updated]
            if node in self._outdated and node not in self._surging:
                if surge:
                    if len(self._surging) >= surge or not self._start_on(node):
                        return
                    self.undo.put(self._surging, node, None)
                elif len(self._vacant) + sum(1 for pod in self.pending if pod in self._node_of) < unavailable:
                    self.state.delete(self._outdated[node])
                else:
                    return
            self.undo.assign(self, "_updated", self._updated + 1)

    def note_deleted(self, pod: Pod) -> None:
        super().note_deleted(pod)
        node = self._node_of.get(pod)
        if node is not None:
            self.undo.drop(self._current if self._current.get(node) is pod else self._outdated, node)
            self.undo.drop(self._surging, node)
            if node not in self._current and node not in self._outdated:
                self.undo.put(self._vacant, node, None)
