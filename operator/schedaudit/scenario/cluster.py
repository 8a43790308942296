"""This module does to the simulated cluster what an operator or a provider does: it adds, drains and deletes nodes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import COPY_OF
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.taints import OUT_OF_SERVICE, Taint
from schedaudit.scenario.autoscaling import Autoscalers
from schedaudit.scenario.setting import Setting
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.core.eviction import drained_pods, is_drained, may_evict
from schedaudit.simulation.core.health import is_healthy
from schedaudit.simulation.triggers.now import now_case, unsettled

_UNREACHABLE = tuple(Taint("node.kubernetes.io/unreachable", effect) for effect in ("NoSchedule", "NoExecute"))


class Cluster:
    """It changes only through the undo log. The caller lets the controllers and the scheduler come to rest."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.state = state = setting.new_state()
        self.placement, self.undo = state.placement, state.undo
        self.autoscalers = Autoscalers(state, setting.node_groups)
        self.evicting: dict[Pod, int] = {}
        """The drains have yet to evict these pods from these nodes."""
        self.failed: frozenset[int] = frozenset()
        self._daemon_sets: list[DaemonSetModel] = []
        self._waiting_for: dict[int, list[Pod]] = {}
        """These pods, which cannot be judged, are taken to move to a node that has not joined yet."""
        self._local_pods: dict[str, list[Pod]] = {}
        """Each copy of a node gets pods like these, for which no controller is modelled."""

    def start(self) -> None:
        """Let the controllers finish what the snapshot leaves undone."""
        state, table = self.state, self.placement.nodes
        for workload in (each for each in state.workloads if each.is_daemon and state.takes_part(each.ref)):
            if isinstance(model := state.model(workload), DaemonSetModel):
                self._daemon_sets.append(model)
        originals = {node.annotation(COPY_OF) for node in table.nodes[self.setting.plan.first_new :]}
        for name in originals & table.index.keys():
            self._local_pods[name] = list(filter(self._is_local, self.placement.residents[table.index[name]]))
        now_case(unsettled(state)).start(state)
        down = {node for taint, nodes in table.tainted.items() if taint.is_outage for node in nodes}
        down -= {node for taint, nodes in table.tainted.items() if taint.key == OUT_OF_SERVICE for node in nodes}
        self._keep_terminating(down)

    def _is_local(self, pod: Pod) -> bool:
        """Return whether the pod comes and goes with its node: it is static, or its DaemonSet is not simulated."""
        if pod.is_static or pod.terminating or is_drained(pod):
            return pod.is_static
        workload = self.state.workloads.of(pod)
        return not (workload and workload.controller and workload.ref in self.setting.judged)

    def is_skipped(self, pod: Pod) -> bool:
        skipped = self.setting.skipped
        return bool(skipped and (workload := self.state.workloads.of(pod)) and workload.ref in skipped)

    def join(self, nodes: Sequence[int]) -> None:
        state, placement, table = self.state, self.placement, self.placement.nodes
        state.observer.acted("add", nodes)
        joined = table.mask(nodes)
        self.undo.assign(placement, "absent", ~(placement.present | joined))
        for node in nodes:
            for pod in self._local_pods.get(table.nodes[node].annotation(COPY_OF), ()):
                placement.add(replace(pod, name=f"{pod.name}-{table.names[node]}"), node)
            for pod in self._waiting_for.get(node, ()):
                placement.add(pod, node)
        for model in self._daemon_sets:
            model.set_nodes(nodes, are_live=True)
        state.queue.retry(lambda shape: bool(shape.needs_others or (table.allowed_for(shape) & joined).any()))

    def cordon(self, nodes: Sequence[int]) -> None:
        self.placement.cordon(self.placement.nodes.mask(nodes))
        self._retry_spreads()

    def _retry_spreads(self) -> None:
        self.state.queue.retry(lambda shape: bool(shape.hard_spreads))

    def taint(self, nodes: Iterable[int], *taints: Taint) -> None:
        table = self.placement.nodes
        specs = {number: table.nodes[number].spec for number in nodes}
        tainted = {
            number: replace(table.nodes[number], spec=replace(spec, taints=tuple(dict.fromkeys(spec.taints + taints))))
            for number, spec in specs.items()
        }
        self.placement.replace_nodes(table.with_states(tainted))

    def drain(self, nodes: Sequence[int]) -> None:
        """A drain lists a node's pods once. One that cannot be judged holds it up only if it does so at once."""
        state = self.state
        state.observer.acted("drain", nodes)
        self.cordon(nodes)
        for node in nodes:
            for pod in drained_pods(state, node):
                if not (self.is_skipped(pod) and may_evict(pod, state)):
                    self.undo.put(self.evicting, pod, node)

    def refused(self) -> dict[Pod, int]:
        """Return the pods that the drains still wait for. Others may have been preempted or deleted meanwhile."""
        return {pod: node for pod, node in self.evicting.items() if pod in self.placement.node_of}

    def evictable(self, pods: Iterable[Pod] | None = None) -> Iterator[Pod]:
        """Yield the pods that the Eviction API would let go. The caller may evict each before it asks for the next."""
        state, refused = self.state, set[tuple[PodShape, bool]]()
        for pod in self.refused() if pods is None else pods:
            if (alike := (pod.shape, is_healthy(pod, state.clock))) not in refused:
                if may_evict(pod, state):
                    yield pod
                else:
                    refused.add(alike)

    def evict(self, pod: Pod) -> None:
        self.undo.drop(self.evicting, pod)
        self.state.delete(pod)

    def force(self) -> None:
        refused = self.refused()
        self.state.observer.acted("force", sorted(set(refused.values())))
        for pod in refused:
            self.evict(pod)

    def delete(self, nodes: Sequence[int], replacements: Mapping[int, int]) -> None:
        state, placement = self.state, self.placement
        state.observer.acted("delete", nodes)
        for node in nodes:
            self._clear(node, replacements.get(node))
        self.undo.assign(placement, "absent", ~placement.present | placement.nodes.mask(nodes))
        for model in self._daemon_sets:
            model.set_nodes(nodes, are_live=False)
        self._retry_spreads()
        if not replacements:
            self._note_loss(nodes)

    def _clear(self, node: int, replacement: int | None) -> None:
        state, placement = self.state, self.placement
        for pod in placement.pods_on(node):
            if pod.terminating:
                # `finish` releases the pod's quota, which `_keep_terminating` may have done already.
                state.quotas.charge(pod.shape, pod not in state.terminating)
                state.finish([pod])
            elif self._is_local(pod):
                placement.remove(pod)
            elif self.is_skipped(pod):
                placement.remove(pod)
                if replacement is not None and placement.present[replacement]:
                    placement.add(pod, replacement)
                elif replacement is not None:
                    self.undo.put(self._waiting_for, replacement, [*self._waiting_for.get(replacement, ()), pod])
            else:
                state.lose([pod])
        for nominee in [pod for pod, nominated in placement.nominees.items() if nominated == node]:
            self.undo.drop(placement.nominees, nominee)

    def fail(self, nodes: Sequence[int]) -> None:
        """The control plane deletes the pods once their tolerations run out, but no kubelet confirms that."""
        state = self.state
        state.observer.acted("fail", nodes)
        self.taint(nodes, *_UNREACHABLE)
        self.undo.assign(self, "failed", self.failed.union(nodes))
        for model in self._daemon_sets:
            model.set_nodes(nodes, are_live=False)
        for pod in (pod for node in nodes for pod in drained_pods(state, node) if not stays_on_dead_node(pod)):
            state.delete(pod)
        self._keep_terminating(set(nodes))
        state.queue.retry_all()
        self._note_loss(nodes)

    def _keep_terminating(self, nodes: Collection[int]) -> None:
        """Pods on these dead nodes stay Terminating. After their grace period, they count towards no quota."""
        state = self.state
        for pod in [pod for pod in state.terminating if self.placement.node_of[pod] in nodes]:
            self.undo.drop(state.terminating, pod)
            state.quotas.charge(pod.shape, -1)

    def _note_loss(self, nodes: Sequence[int]) -> None:
        table, present = self.placement.nodes, self.placement.present
        live = (node for number, node in enumerate(table.nodes) if present[number])
        self.autoscalers.note_loss({table.names[node] for node in nodes}, live)

    def scale(self, replicas: Mapping[Ref, int]) -> None:
        state = self.state
        state.observer.acted("scale")
        for ref, wanted in replicas.items():
            if (workload := state.workloads.get(ref)) and state.takes_part(ref):
                state.model(workload).scale_to(wanted)
                state.wake(state.model(workload))


def stays_on_dead_node(pod: Pod) -> bool:
    """Return whether the pod tolerates an unreachable node without a time limit. The first toleration decides."""
    tolerations = (each for each in pod.shape.spec.tolerations if each.tolerates(_UNREACHABLE[1]))
    return any(each.toleration_seconds is None for each in islice(tolerations, 1))
