"""This module compares what the pods of a drained node or a lost zone request with the room on the other nodes."""

from dataclasses import replace
from functools import partial

import numpy as np

from schedaudit.memo import Memo
from schedaudit.scheduler.state.topology import Counts, Mask
from schedaudit.simulation.core.eviction import drained_pods
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.shortage import Crowding, Shortage


class RoomElsewhere:
    """It must be made before any pod has moved."""

    def __init__(self, closes: Mask, state: SimulationState) -> None:
        self._closes, self._table = closes, state.placement.nodes
        self.displaced = {pod: node for node in np.flatnonzero(closes).tolist() for pod in drained_pods(state, node)}
        self._free = {resource: left.copy() for resource, left in state.placement.free.items()}
        self._memo = Memo()

    def crowding(self, nodes: Mask, is_only_obstacle: bool) -> Crowding:
        """`nodes` are those that the victim may use."""
        return Crowding(partial(self._totals, nodes), is_only_obstacle)

    def with_totals(self, shortage: Shortage) -> Shortage:
        nodes = self._table.allowed_for(shortage.pod.shape)
        return shortage if shortage.denial else replace(shortage, crowding=self.crowding(nodes, is_only_obstacle=False))

    def _requested(self, resource: str) -> Counts:
        requested = np.zeros(len(self._closes), dtype=np.int64)
        amounts = [pod.shape.demands.requests_with_pod_slot.get(resource, 0) for pod in self.displaced]
        np.add.at(requested, list(self.displaced.values()), amounts)
        return requested

    def _totals(self, nodes: Mask, resource: str) -> tuple[int, int]:
        free = self._free.get(resource, self._table.allocatable(resource))
        requested = self._memo.get(resource, partial(self._requested, resource))
        return int(requested[nodes].sum()), int(np.maximum(free[nodes & ~self._closes], 0).sum())
