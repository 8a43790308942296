"""The scheduling queue holds the pods to try, and the unschedulable pods that wait for something to change."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Mapping
from copy import copy

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Mask

_Turn = tuple[bool, int, int, PodShape]
"""Pods that bypass the scheduler go first. The rest go by priority and then by age, which no two share."""


class _Departure:
    """A pod has left a node. Many Pending pods may ask the same about it."""

    def __init__(self, shape: PodShape, node: int, placement: Placement) -> None:
        self._shape, self.node, self._placement = shape, node, placement
        self.left = {resource: int(amounts[node]) for resource, amounts in placement.free.items()}
        self._may_end: dict[Hashable, bool] = {}

    def concerns(self, dependency: Dependency) -> bool:
        return dependency.includes(self._shape, self._placement)

    def may_end(self, dependency: Dependency) -> bool:
        is_by_selector = dependency.one_is_enough and not dependency.condition
        known = self._may_end.get(key := dependency.selector if is_by_selector else id(dependency))
        if known is None:
            known = self._may_end[key] = self.concerns(dependency) and not self._lasts(dependency)
        return known

    def _lasts(self, dependency: Dependency) -> bool:
        placement = self._placement
        if dependency.lasts_while is not None:
            return self.node in placement.holding(dependency.lasts_while).by_node
        staying = placement.residents[self.node] if dependency.one_is_enough else ()
        return any(dependency.includes(pod.shape, placement) for pod in staying)


class QueueingHint:
    """A hint says which events could make an unschedulable pod fit, so that no other event retries it."""

    def __init__(self, feasibility: Feasibility) -> None:
        self._placement = placement = feasibility.placement
        refusals, table = feasibility.refusals, placement.nodes
        self._table = table
        self.preempts = can_preempt(feasibility)
        self.needs: dict[str, int] = dict(r.subject for r in refusals if r.cause is Cause.RESOURCES)
        self._scarce_first = sorted(self.needs.items(), key=lambda need: need[0] == "pods")
        too_small = [table.allocatable(resource) < amount for resource, amount in self.needs.items()]
        self.nodes: Mask = ~table.union(too_small + [r.nodes for r in refusals if r.depends_on is None])
        """These nodes refuse the pod only because of other pods."""
        blocked = [(pods, nodes) for pods, nodes in feasibility.dependencies if (nodes & self.nodes).any()]
        self.only_full = self.nodes
        """On these nodes, free resources would be enough."""
        for _, nodes in () if self.preempts else blocked:
            self.only_full = self.only_full & ~nodes
        self.dependencies = [pods for pods, _ in blocked]
        self.non_local_dependencies = [pods for pods in self.dependencies if not pods.is_local]
        self.awaited = [pods.selector for pods in self.dependencies if pods.arrival_helps]
        """The arrival of a pod that one of these selects may help."""

    def retries_after_departure(self, departure: _Departure) -> bool:
        node = departure.node
        if (self.preempts or self._fits(departure.left)) and self.only_full[node]:
            return True
        if not self.dependencies:
            return False
        dependencies = self.dependencies if self.nodes[node] else self.non_local_dependencies
        return any(map(departure.concerns if self.preempts else departure.may_end, dependencies))

    def _fits(self, left: Mapping[str, int]) -> bool:
        for resource, amount in self._scarce_first:  # noqa: SIM110 (a hot path, where all() costs twice as much)
            if left[resource] < amount:
                return False
        return True

    def renewed(self) -> "QueueingHint | None":
        """Return an up-to-date hint if whatever was freed has been taken again, or None if the filters must decide."""
        placement, nodes = self._placement, self.nodes
        if self.preempts or placement.nodes is not self._table:
            return None
        for pods in self.dependencies:
            if pods.lasts_while is None or pods.domains is None:
                return None
            placement.work += 1
            nodes = nodes & ~placement.holding(pods.lasts_while).present(pods.domains)
        with_room = nodes
        for resource, amount in self._scarce_first:
            with_room = with_room & (placement.free[resource] >= amount)
        if with_room.any():
            return None
        hint = copy(self) if self.dependencies else self
        hint.only_full = nodes
        return hint

    def retries_after_arrival(self, shape: PodShape) -> bool:
        return any(self._placement.selects(pods, shape) for pods in self.awaited)


class Queue:
    """Pods of one shape all get the same answer, so the queue holds shapes."""

    def __init__(self, placement: Placement, uses_hints: bool) -> None:
        self._uses_hints = uses_hints
        self._placement = placement
        self._undo = placement.undo
        self.pods: dict[PodShape, list[Pod]] = {}
        self.unschedulable: dict[PodShape, QueueingHint] = {}
        self._watching: dict[str | None, dict[PodShape, None]] = {}
        """These shapes have at some time waited for a pod in a namespace, or in any (None). It is not undone."""
        self._after_departure: dict[PodShape, QueueingHint] = {}
        """These shapes are active only because a pod has left."""
        self._turns: dict[PodShape, _Turn] = {}
        self._active: list[_Turn] = []
        """This list is sorted. Every queued shape is either here or unschedulable."""
        self._clock = 0

    def push(self, pod: Pod) -> None:
        shape = pod.shape
        if shape not in self.pods:
            self._undo.assign(self, "_clock", self._clock + 1)
            self._undo.put(self._turns, shape, (not shape.spec.node_name, -shape.priority, self._clock, shape))
            self._activate(shape)
            self._undo.put(self.pods, shape, [])
        self.pods[shape].append(pod)
        self._undo.record(self.pods[shape].pop)

    def remove(self, pod: Pod) -> None:
        shape, queued = pod.shape, self.pods.get(pod.shape, [])
        position = next((position for position, other in enumerate(queued) if other is pod), None)
        if position is None:
            return
        self._undo.record(queued.insert, position, queued.pop(position))
        if not queued:
            self._deactivate(shape)
            self._undo.drop(self.pods, shape)
            self._undo.drop(self._after_departure, shape)
            self._undo.drop(self.unschedulable, shape)

    def _activate(self, shape: PodShape) -> None:
        self._undo.drop(self.unschedulable, shape)
        position = bisect_left(self._active, self._turns[shape])
        self._active.insert(position, self._turns[shape])
        self._undo.record(self._active.pop, position)

    def _deactivate(self, shape: PodShape) -> None:
        if shape not in self.unschedulable:
            position = bisect_left(self._active, self._turns[shape])
            self._undo.record(self._active.insert, position, self._active.pop(position))

    def mark_unschedulable(self, shape: PodShape, hint: QueueingHint) -> None:
        self._deactivate(shape)
        self._undo.drop(self._after_departure, shape)
        self._undo.put(self.unschedulable, shape, hint)
        for pods in hint.awaited:
            for namespace in pods.namespaces if pods.namespace_labels is None else [None]:
                self._watching.setdefault(namespace, {})[shape] = None

    def after_arrival(self, arrived: PodShape) -> None:
        if not self._uses_hints:
            self.retry_all()
        for namespace in (arrived.namespace, None):
            for shape in self._watching.get(namespace, ()):
                if shape in self.unschedulable and self.unschedulable[shape].retries_after_arrival(arrived):
                    self._activate(shape)

    def after_departures(self, gone: list[tuple[PodShape, int]]) -> None:
        """Retry the pods that these departures may help. Each is given with the node that it has left."""
        if not self._uses_hints:
            self.retry_all()
        self._placement.work += len(self.unschedulable) // 4
        for other, node in dict.fromkeys(gone) if self.unschedulable else ():
            departure = _Departure(other, node, self._placement)
            for shape in [s for s, hint in self.unschedulable.items() if hint.retries_after_departure(departure)]:
                self._undo.put(self._after_departure, shape, self.unschedulable[shape])
                self._activate(shape)

    def retry(self, may_fit: Callable[[PodShape], bool]) -> None:
        self._undo.assign(self, "_after_departure", {})
        for shape in [shape for shape in self.unschedulable if not self._uses_hints or may_fit(shape)]:
            self._activate(shape)

    def retry_all(self) -> None:
        self.retry(lambda _: True)

    def to_try(self) -> Iterator[Pod]:
        """Yield a pod of each shape in turn. The caller may mark it unschedulable before asking for the next."""
        position = 0
        while position < len(self._active):
            shape = self._active[position][-1]
            earlier = self._after_departure.get(shape)
            if earlier and (hint := earlier.renewed()):
                self._placement.work += 3
                self.mark_unschedulable(shape, hint)
            else:
                yield self.pods[shape][0]
            position += shape not in self.unschedulable
