"""The scheduler's queue: pods to try, and pods that were refused and wait for something to change."""

from collections.abc import Iterator
from typing import NamedTuple

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.shape import Shape
from schedaudit.scheduler.feasibility import Feasibility
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.placement import Placement
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.topology import Mask

_LASTING = (
    Cause.CORDON,
    Cause.NODE_NAME,
    Cause.TAINT,
    Cause.SELECTOR,
    Cause.CLAIM,
    Cause.VOLUME_LOCATION,
    Cause.TOPOLOGY_KEY,
)


def is_local(refusal: Refusal, placement: Placement) -> bool:
    """Whether what happens on one node can change the refusal on that node only."""
    if refusal.cause in (Cause.AVOIDS, Cause.REPELLED):
        return placement.nodes.topology(refusal.subject.topology_key).is_per_node
    return refusal.cause not in (Cause.SPREAD, Cause.AFFINITY, Cause.EXCLUSIVE_VOLUME)


class Hope(NamedTuple):
    """What could make the scheduler take a refused pod."""

    nodes: Mask
    """Where pods' coming or going could."""
    roams: bool
    """Whether a change on one node could open another."""
    needs: tuple[tuple[str, int], ...]
    """The room that it must find free, as it cannot preempt."""

    @staticmethod
    def of(feasibility: Feasibility) -> "Hope":
        placement = feasibility.placement
        closed, needs = placement.nodes.nowhere, []
        for refusal in feasibility.refusals:
            if refusal.cause in _LASTING:
                closed = closed | refusal.nodes
            elif refusal.cause is Cause.ROOM:
                closed = closed | (placement.nodes.allocatable(refusal.subject[0]) < refusal.subject[1])
                needs.append(refusal.subject)
        roams = not closed.all() and not all(is_local(refusal, placement) for refusal in feasibility.refusals)
        return Hope(~closed, roams, () if can_preempt(feasibility) else tuple(needs))

    def rises_with_room_on(self, node: int, placement: Placement) -> bool:
        free = placement.free
        return self.roams or (bool(self.nodes[node]) and all(free[name][node] >= amount for name, amount in self.needs))


class Queue:
    """Pods of one shape get one answer, so the queue is of shapes."""

    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._undo = placement.undo
        self.pods: dict[Shape, tuple[Pod, ...]] = {}
        self.parked: dict[Shape, Hope] = {}
        self._roaming: dict[Shape, None] = {}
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
            for mapping in (self.pods, self.parked, self._roaming, self._active):
                self._undo.drop(mapping, shape)  # type: ignore[misc]

    def _activate(self, shape: Shape) -> None:
        self._undo.drop(self.parked, shape)
        self._undo.drop(self._roaming, shape)
        self._undo.put(self._active, shape, None)
        self._undo.assign(self, "_order", None)

    def park(self, shape: Shape, hope: Hope) -> None:
        self._undo.drop(self._active, shape)
        self._undo.put(self.parked, shape, hope)
        if hope.roams and (shape.affinity or shape.spec.topology_spread_constraints):
            self._undo.put(self._roaming, shape, None)

    def after_arrival(self, arrived: Shape) -> None:
        """A new pod may be a waiting pod's partner, or raise the floor of its spread."""
        for shape in list(self._roaming):
            if any(self._placement.selects(rule.pods, arrived) for rule in shape.needs_others):
                self._activate(shape)

    def after_departure(self, node: int) -> None:
        for shape in [shape for shape, hope in self.parked.items() if hope.rises_with_room_on(node, self._placement)]:
            self._activate(shape)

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
