"""This module places the pods of plain workloads on the emptiest nodes that fit, by arithmetic alone."""

import numpy as np
from numpy.typing import NDArray

from schedaudit.hashing import summable_hash
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Indices, Mask
from schedaudit.simulation.fastpath.plain_workloads import Plain

_WORK_OF_A_ROUND = 6


def _largest(values: NDArray[np.float64], number: int) -> Indices:
    """Ties go to the first, so that the result does not depend on NumPy's way of partitioning."""
    if number == 1:
        return np.array([values.argmax()])
    chosen: Indices = (values >= np.partition(values, -number)[-number]).nonzero()[0]
    return chosen[np.argsort(-values[chosen], kind="stable")[:number]]


class Packer:
    """It changes the placement's free resources until the enclosing fork ends, and adds no pods."""

    def __init__(self, placement: Placement, open_nodes: Mask) -> None:
        self._placement = placement
        self._copied: set[str] = set()
        placement.undo.assign(placement, "signatures", placement.signatures.copy())
        self._shares = {each: 1 / np.maximum(placement.nodes.allocatable(each), 1) for each in ("cpu", "memory")}
        self._emptiness = (
            placement.free["cpu"] * self._shares["cpu"] + placement.free["memory"] * self._shares["memory"]
        )
        self._open = open_nodes

    def place(self, plain: Plain, pods: int) -> int:
        """Return how many of the pods are left over."""
        placement, free = self._placement, self._placement.free
        allowed = plain.nodes & self._open
        allowed[plain.own_nodes or []] = False
        while pods:
            placement.work += _WORK_OF_A_ROUND
            for resource, amount in plain.needs:
                allowed &= free[resource] >= amount
            nodes = allowed.nonzero()[0]
            if len(nodes) > pods:
                nodes = nodes[_largest(self._emptiness[nodes], pods)]
            if not len(nodes):
                break
            self._take(plain, nodes)
            pods -= len(nodes)
            if plain.own_nodes is not None:
                break
        return pods

    def _take(self, plain: Plain, nodes: Indices) -> None:
        placement = self._placement
        placement.signatures[nodes] += summable_hash(plain.shape)
        for resource, amount in plain.shape.demands.requests_with_pod_slot.items():
            if resource not in self._copied:
                self._copied.add(resource)
                placement.undo.put(placement.free, resource, placement.free[resource].copy())
            placement.free[resource][nodes] -= amount
            if resource in self._shares:
                self._emptiness[nodes] -= amount * self._shares[resource][nodes]
