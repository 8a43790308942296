"""A scenario's simulation state tells an observer about every pod that comes or goes."""

from collections.abc import Iterable, Sequence

from schedaudit.api.scenario_result import ActionKind
from schedaudit.cluster.pod import Pod
from schedaudit.simulation.core.state import SimulationState


class Observer:
    """This observer ignores everything, as a search or a trial must."""

    def acted(self, kind: ActionKind, nodes: Sequence[int] = ()) -> None:
        """An action begins."""

    def placed(self, pod: Pod, node: int) -> None:
        """The scheduler has bound a pod."""

    def removed(self, pod: Pod, node: int) -> None:
        """A bound pod has been evicted, preempted, deleted or lost."""


class ObservedState(SimulationState):
    observer = Observer()

    def bind(self, pod: Pod, node: int) -> None:
        super().bind(pod, node)
        self.observer.placed(pod, node)

    def delete(self, pod: Pod) -> None:
        node = self.placement.node_of.get(pod)
        super().delete(pod)
        if node is not None:
            self.observer.removed(pod, node)

    def lose(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            node = self.placement.node_of[pod]
            super().lose([pod])
            self.observer.removed(pod, node)
            self.queue.after_departures([(pod.shape, node)])
