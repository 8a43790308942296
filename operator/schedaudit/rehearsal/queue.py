"""The scheduler's queue: pods to try, and pods that were refused and wait for something to change."""

from collections.abc import Iterator

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.shape import Shape
from schedaudit.rehearsal.hope import Hope
from schedaudit.scheduler.placement import Placement


class Queue:
    """Pods of one shape get one answer, so the queue is of shapes."""

    def __init__(self, placement: Placement) -> None:
        self._undo = placement.undo
        self.pods: dict[Shape, tuple[Pod, ...]] = {}
        self.parked: dict[Shape, Hope] = {}
        self._watching: dict[str | None, dict[Shape, None]] = {}
        """The shapes that have ever waited for a pod to arrive in a namespace, or in any. It is not undone."""
        self._active: dict[Shape, None] = {}
        self._since: dict[Shape, int] = {}
        self._clock = 0
        self._order: list[Shape] | None = None
        self._cursor = 0

    def push(self, pod: Pod) -> None:
        shape = pod.shape
        if shape not in self.pods:
            self._undo.assign(self, "_clock", self._clock + 1)
            self._undo.put(self._since, shape, self._clock)
            self._activate(shape)
        self._undo.put(self.pods, shape, (*self.pods.get(shape, ()), pod))

    def remove(self, pod: Pod) -> None:
        shape = pod.shape
        if others := tuple(other for other in self.pods.get(shape, ()) if other is not pod):
            self._undo.put(self.pods, shape, others)
        else:
            for mapping in (self.pods, self.parked, self._active):
                self._undo.drop(mapping, shape)  # type: ignore[misc]

    def _activate(self, shape: Shape) -> None:
        self._undo.drop(self.parked, shape)
        self._undo.put(self._active, shape, None)
        self._undo.assign(self, "_order", None)

    def park(self, shape: Shape, hope: Hope) -> None:
        self._undo.drop(self._active, shape)
        self._undo.put(self.parked, shape, hope)
        for pods in hope.awaited:
            for namespace in pods.namespaces if pods.namespace_labels is None else [None]:
                self._watching.setdefault(namespace, {})[shape] = None

    def after_arrival(self, arrived: Shape) -> None:
        for namespace in (arrived.namespace, None):
            for shape in self._watching.get(namespace, ()):
                if shape in self.parked and self.parked[shape].rises_when_come(arrived):
                    self._activate(shape)

    def after_departures(self, gone: list[tuple[Shape, int]]) -> None:
        """Each with the node that it has left."""
        for shape, hope in list(self.parked.items()):
            for other, node in gone:
                if hope.rises_when_gone(other, node):
                    self._activate(shape)
                    break

    def retry_all(self) -> None:
        for shape in list(self.parked):
            self._activate(shape)

    def to_try(self) -> Iterator[Pod]:
        """A pod of each shape: those that bypass the scheduler, then by priority, then by age."""
        if self._order is None:
            order = sorted(self._active, key=lambda s: (not s.spec.node_name, -s.priority, self._since[s]))
            self._undo.assign(self, "_order", order)
            self._undo.assign(self, "_cursor", 0)
        order = self._order or []
        while self._cursor < len(order) and order[self._cursor] not in self._active:
            self._undo.assign(self, "_cursor", self._cursor + 1)
        for position in range(self._cursor, len(order)):
            if order[position] in self._active:
                yield self.pods[order[position]][0]
