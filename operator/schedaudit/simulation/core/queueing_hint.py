"""A `QueueingHint` says which events could make an unschedulable pod fit, so that no other event retries it."""

from collections.abc import Mapping

from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.state.topology import Mask


class QueueingHint:
    def __init__(self, feasibility: Feasibility) -> None:
        self._placement = placement = feasibility.placement
        refusals, table = feasibility.refusals, placement.nodes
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

    def retries_after_departure(self, shape: PodShape, node: int, left: Mapping[str, int]) -> bool:
        """Return whether it may help that such a pod has left the node, on which `left` is now free."""
        if (self.preempts or self._fits(left)) and self.only_full[node]:
            return True
        if not self.dependencies:
            return False
        dependencies = self.dependencies if self.nodes[node] else self.non_local_dependencies
        return any(pods.includes(shape, self._placement) and not self._lasts(pods, node) for pods in dependencies)

    def _fits(self, left: Mapping[str, int]) -> bool:
        for resource, amount in self._scarce_first:  # noqa: SIM110 (a hot path, where all() costs twice as much)
            if left[resource] < amount:
                return False
        return True

    def _lasts(self, dependency: Dependency, node: int) -> bool:
        key = dependency.lasts_while
        return not self.preempts and key is not None and node in self._placement.holding(key).by_node

    def retries_after_arrival(self, shape: PodShape) -> bool:
        return any(self._placement.selects(pods, shape) for pods in self.awaited)
