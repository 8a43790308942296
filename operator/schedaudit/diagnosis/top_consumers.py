"""This module finds the largest consumers on full nodes, with a few array operations per victim."""

from typing import NamedTuple

import numpy as np

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.limits import UNLIMITED
from schedaudit.scheduler.state.topology import Indices, Mask
from schedaudit.simulation.core.state import SimulationState


def request_of(pod: Pod, resource: str) -> int:
    return pod.shape.demands.requests_with_pod_slot.get(resource, 0)


class Consumer(NamedTuple):
    owner: Ref
    pod: Pod
    nodes: Indices
    amount: int
    """It requests this much on those nodes."""


class TopConsumers:
    """This table holds each node's largest consumers of one resource. A row is rebuilt when its node's pods change."""

    def __init__(self, resource: str, nodes: int, per_node: int) -> None:
        self._resource = resource
        self._per_node = per_node
        self._numbers: dict[Ref, int] = {}
        self._refs: list[Ref] = []
        self._owners = np.zeros((nodes, per_node), dtype=np.intp)
        self._sizes = np.zeros((nodes, per_node), dtype=np.int64)
        self._before = np.zeros((nodes, per_node), dtype=np.int64)
        """This is the sum of the larger consumers' requests. It is 0 for all that tie for first place."""
        self._pods: dict[int, dict[Ref, Pod]] = {}
        """This holds the largest pod of each listed consumer on each node."""
        self._signatures = np.full(nodes, -1, dtype=np.int64)

    @staticmethod
    def of(resource: str, state: SimulationState) -> "TopConsumers":
        def build() -> TopConsumers:
            most = state.limits.consumers_per_node
            if most == UNLIMITED:
                most = len(state.placement.node_of) + len(list(state.workloads))
            return TopConsumers(resource, state.placement.nodes.size, most)

        return state.memo.get((TopConsumers, resource), build)

    def _refresh(self, node: int, state: SimulationState) -> None:
        residents: dict[Ref, list[Pod]] = {}
        for pod in state.placement.residents[node]:
            residents.setdefault((state.workloads.of(pod) or pod).ref, []).append(pod)
        sizes = ((sum(request_of(pod, self._resource) for pod in pods), ref) for ref, pods in residents.items())
        ranked = sorted((-size, ref) for size, ref in sizes if size)[: self._per_node]
        self._pods[node] = {ref: max(residents[ref], key=self._size_and_name) for _, ref in ranked}
        owners, before, total = [], [], 0
        for size, ref in ranked:
            if ref not in self._numbers:
                self._numbers[ref] = len(self._refs)
                self._refs.append(ref)
            owners.append(self._numbers[ref])
            before.append(0 if size == ranked[0][0] else total)
            total -= size
        self._owners[node, : len(owners)] = owners
        self._sizes[node, : len(owners)] = [-size for size, _ in ranked]
        self._before[node] = before + [2**62] * (self._per_node - len(before))

    def consumers(self, full: Mask, amount: int, most: int, state: SimulationState) -> tuple[list[Consumer], int]:
        """Find the fewest consumers that free `amount` on each full node. Return the top `most` and the total count."""
        placement = state.placement
        for node in np.flatnonzero(full & (self._signatures != placement.signatures)).tolist():
            self._refresh(node, state)
            self._signatures[node] = placement.signatures[node]
        lacking = np.where(full, amount - placement.free[self._resource], 0)
        spots: Indices = np.flatnonzero(self._before < lacking[:, None])
        owners = self._owners.ravel()[spots]
        counts = np.bincount(owners)
        total = int(np.count_nonzero(counts))
        least = max(1, int(np.partition(counts, -most)[-most])) if total > most else 1
        ranked = sorted(np.flatnonzero(counts >= least).tolist(), key=lambda n: (-counts[n], self._refs[n]))[:most]
        consumers = []
        for number in ranked:
            ref, own = self._refs[number], spots[owners == number]
            nodes, amount_used = own // self._per_node, int(self._sizes.ravel()[own].sum())
            consumers.append(Consumer(ref, self._pods[int(nodes[0])][ref], nodes, amount_used))
        return consumers, total

    def _size_and_name(self, pod: Pod) -> tuple[int, str]:
        return request_of(pod, self._resource), pod.name
