"""The workloads that a selector matches, whether or not their pods exist yet."""

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.scheduler.state.pod_index import ShapeIndex
from schedaudit.simulation.controllers.base import wanted_replicas
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


class Census:
    """A namespace is indexed when a selector first reaches into it."""

    def __init__(self, state: SimulationState) -> None:
        self._state = state
        self._indexed: set[str] = set()
        self._index = ShapeIndex()
        self._owners: dict[PodShape, list[Workload]] = {}

    def matching(self, pods: PodSelector) -> list[Workload]:
        state = self._state
        reached = pods.namespaces if pods.namespace_labels is None else state.snapshot.scopes.keys()
        for namespace in sorted(reached - self._indexed):
            self._add(namespace)
        shapes = (shape for shape in self._index.candidates(pods) if state.placement.selects(pods, shape))
        return list(dict.fromkeys(workload for shape in shapes for workload in self._owners[shape]))

    def _add(self, namespace: str) -> None:
        self._indexed.add(namespace)
        for workload in self._state.workloads.in_namespace(namespace):
            for shape in shapes_of(workload, self._state.snapshot):
                self._index.add(shape)
                self._owners.setdefault(shape, []).append(workload)


def replicas_of(workload: Workload) -> int:
    """How many pods it keeps running side by side; 0 for DaemonSets and batch work, which have no replicas."""
    obj = workload.obj
    if isinstance(obj, Replicated):
        return wanted_replicas(workload, obj.spec.replicas)
    if workload.controller:
        return 0
    return sum(not pod.terminating and pod.shape.spec.restart_policy == "Always" for pod in workload.pods)
