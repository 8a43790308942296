"""What could make the scheduler take a pod that it has refused."""

from collections.abc import Mapping

from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.blocking import LASTING, is_local, is_repulsion_by_node, may_be_behind
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.state.pod_index import REPELS
from schedaudit.scheduler.state.topology import Mask


class QueueingHint:
    def __init__(self, feasibility: Feasibility) -> None:
        self._placement = placement = feasibility.placement
        refusals, closed = feasibility.refusals, placement.nodes.nowhere
        self.preempts = can_preempt(feasibility)
        self.needs: dict[str, int] = dict(r.subject for r in refusals if r.cause is Cause.RESOURCES)
        for refusal in refusals:
            if refusal.cause in LASTING:
                closed = closed | refusal.nodes
        for resource, amount in self.needs.items():
            closed = closed | (placement.nodes.allocatable(resource) < amount)
        self._scarce_first = sorted(self.needs.items(), key=lambda need: need[0] == "pods")
        self.nodes: Mask = ~closed
        """Where other pods are all that is in the way."""
        self.blocks: list[Refusal] = [
            r
            for r in refusals
            if r.cause is not Cause.RESOURCES and r.cause not in LASTING and (r.nodes & self.nodes).any()
        ]
        """The refusals that particular pods are behind."""
        self.only_full = self.nodes
        for refusal in () if self.preempts else self.blocks:
            self.only_full = self.only_full & ~refusal.nodes
        self.wide_blocks = [refusal for refusal in self.blocks if not is_local(refusal, placement)]
        """Those that a change on one node can lift on another."""
        self.awaited = [r.subject.pods for r in self.wide_blocks if r.cause is Cause.AFFINITY]
        """The pods whose arrival may help: partners, and those that raise the floor of a spread."""
        self.awaited += [r.subject.spread.pods for r in self.wide_blocks if r.cause is Cause.SPREAD]

    def retries_after_departure(self, shape: PodShape, node: int, left: Mapping[str, int]) -> bool:
        """`left` is what is now free on the node."""
        if (self.preempts or self._fits(left)) and self.only_full[node]:
            return True
        if not self.blocks:
            return False
        blocks = self.blocks if self.nodes[node] else self.wide_blocks
        return any(may_be_behind(r, shape, self._placement) and not self._lasts(r, node) for r in blocks)

    def _fits(self, left: Mapping[str, int]) -> bool:
        for resource, amount in self._scarce_first:  # noqa: SIM110 (a hot path, where all() costs twice as much)
            if left[resource] < amount:
                return False
        return True

    def _lasts(self, refusal: Refusal, node: int) -> bool:
        if self.preempts or not is_repulsion_by_node(refusal, self._placement):
            return False
        return node in self._placement.holding((REPELS, refusal.subject)).by_node

    def retries_after_arrival(self, shape: PodShape) -> bool:
        return any(self._placement.selects(pods, shape) for pods in self.awaited)
