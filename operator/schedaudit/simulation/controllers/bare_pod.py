"""This module models bare pods, and the pods of controllers that are not known."""

from collections.abc import Hashable

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


class UnknownControllerModel(ControllerModel):
    """Once a pod has gone, an equal one is created, with the same spec and the same PersistentVolumeClaims."""

    def __init__(self, state: SimulationState, workload: Workload) -> None:
        super().__init__(state, workload)
        self.wanted = len(self.pods)
        self._to_recreate: tuple[PodShape, ...] = ()

    def is_settled(self) -> bool:
        return not self.pending and not self._to_recreate

    def fingerprint(self) -> Hashable:
        return frozenset(self._to_recreate)

    def next_pods(self, rollout: bool = False) -> list[Pod]:
        pods = sorted(self.pods, key=lambda pod: pod.name)
        return [self.new_pod(shape) for shape in dict.fromkeys(pod.shape for pod in pods)]

    def sync(self) -> None:
        while self._to_recreate and not self.leaving and self.create(self.new_pod(self._to_recreate[0]), None):
            self.undo.assign(self, "_to_recreate", self._to_recreate[1:])

    def note_deleted(self, pod: Pod) -> None:
        super().note_deleted(pod)
        self.undo.assign(self, "_to_recreate", (*self._to_recreate, pod.shape))


class BarePodModel(ControllerModel):
    """Nothing replaces a bare pod, so once it is deleted it is no longer wanted."""

    def __init__(self, state: SimulationState, workload: Workload) -> None:
        super().__init__(state, workload)
        pod = workload.obj
        assert isinstance(pod, Pod)
        self._pod = pod
        self.wanted = 0 if pod.terminating else 1
        if pod.node and pod.phase == "Pending" and pod not in state.placement.node_of:
            self.pods = {}  # It names a node that is not there, and is judged as its manifest would be.

    def is_settled(self) -> bool:
        return not self.pending and len(self.pods) == self.wanted

    def next_pods(self, rollout: bool = False) -> list[Pod]:
        return [Pod(self._pod.name, self._pod.shape if self._pod in self.pods else self.admitted().shape())]

    def sync(self) -> None:
        if len(self.pods) < self.wanted:
            self.create(self.next_pods()[0], self.admitted())

    def note_deleted(self, pod: Pod) -> None:
        super().note_deleted(pod)
        self.scale_to(0)
