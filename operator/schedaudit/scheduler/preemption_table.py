"""This module works out what preemption costs on thousands of nodes at once, where only resources matter."""

from collections.abc import Mapping

import numpy as np

from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.preemption import PRIORITY_OFFSET, Cost, age_rank, pdb_violators, pods_below
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Indices, Mask

UNKNOWN = np.iinfo(np.int64).min
"""No node has this signature."""
_VIOLATES, _PRIORITY, _AGE = " violates", " priority", " age"  # No resource has a space in its name.


class PreemptionTable:
    """The table holds each node's pods below one priority, in the order in which kube-scheduler tries to keep them.

    A node's entries are rebuilt when its pods change. The table outlasts a snapshot, as the placement does.
    """

    def __init__(self, priority: int) -> None:
        self._priority = priority
        self._signatures: Counts = np.zeros(0, dtype=np.int64)
        self._fields: dict[str, Counts] = {}
        """Each resource and each part of the cost has a matrix, with a row for each position and a column per node."""
        self._shape = 0, 0
        self._pods: dict[int, list[Pod]] = {}
        """A signature depends on the addresses of shapes, which must not be reused while it is stored."""
        self._pdbs: dict[str, Mapping[str, PodDisruptionBudget]] = {}

    @staticmethod
    def below(priority: int, placement: Placement) -> "PreemptionTable":
        return placement.memo.get((PreemptionTable, priority), lambda: PreemptionTable(priority))

    def follow_pdbs(self, placement: Placement) -> None:
        """Forget the nodes whose pods' PodDisruptionBudgets differ in the placement's present snapshot."""
        snapshot = placement.snapshot
        pdbs = {name: table for name in snapshot.scopes if (table := snapshot.table(PodDisruptionBudget, name))}
        changed = {name for name in pdbs.keys() | self._pdbs.keys() if pdbs.get(name) is not self._pdbs.get(name)}
        for node, pods in self._pods.items() if changed else ():
            if any(pod.shape.namespace in changed for pod in pods):
                self._signatures[node] = UNKNOWN
        self._pdbs = pdbs

    def costs(self, nodes: Indices, needs: Mapping[str, int], placement: Placement) -> Counts:
        """Return a `Cost` for each node as a column. It has no pods if evictions cannot free what is needed."""
        self._grow(0, placement.nodes.size)
        for node in nodes[self._signatures[nodes] != placement.signatures[nodes]].tolist():
            self._rebuild(node, placement)
        evicted = self._evicted(nodes, needs, placement)
        violates, priorities, ages = (self._field(name)[:, nodes] for name in (_VIOLATES, _PRIORITY, _AGE))
        top_priority = priorities.max(axis=0, where=evicted, initial=UNKNOWN)
        costs = np.empty((len(Cost._fields), len(nodes)), dtype=np.int64)
        costs[:] = Cost(
            violates.sum(axis=0, where=evicted),
            top_priority,
            (priorities + PRIORITY_OFFSET).sum(axis=0, where=evicted),
            evicted.sum(axis=0),
            ages.max(axis=0, where=evicted & (priorities == top_priority), initial=UNKNOWN),
        )
        return costs

    def _evicted(self, nodes: Indices, needs: Mapping[str, int], placement: Placement) -> Mask:
        """Take all pods off each node, and put back each one that still leaves room."""
        left = {resource: placement.free[resource][nodes] - amount for resource, amount in needs.items()}
        lacking = [resource for resource in needs if (left[resource] < 0).any()]
        requests = np.stack([self._field(resource)[:, nodes] for resource in lacking], axis=1)
        spare = requests.sum(axis=0) + [left[resource] for resource in lacking]
        is_candidate = (spare >= 0).all(axis=0)
        kept = np.ones((len(requests), len(nodes)), dtype=bool)
        for position in np.flatnonzero(requests.any(axis=(1, 2))).tolist():
            kept[position] = (requests[position] <= spare).all(axis=0)
            spare -= requests[position] * kept[position]
        evicted: Mask = ~kept & is_candidate
        return evicted

    def _rebuild(self, node: int, placement: Placement) -> None:
        lower = pods_below(self._priority, node, placement)
        violators = pdb_violators(lower, placement)
        pods = self._pods[node] = sorted(lower, key=lambda pod: pod not in violators)
        self._grow(len(pods), node + 1)
        requests = [pod.shape.demands.requests_with_pod_slot for pod in pods]
        values = {resource: [each.get(resource, 0) for each in requests] for resource in set().union(*requests)}
        values[_VIOLATES] = [pod in violators for pod in pods]
        values[_PRIORITY] = [pod.shape.priority for pod in pods]
        values[_AGE] = list(map(age_rank, pods))
        for matrix in self._fields.values():
            matrix[:, node] = 0
        for name, column in values.items():
            self._field(name)[: len(pods), node] = column
        self._signatures[node] = placement.signatures[node]

    def _field(self, name: str) -> Counts:
        if name not in self._fields:
            self._fields[name] = np.zeros(self._shape, dtype=np.int64)
        return self._fields[name]

    def _grow(self, positions: int, nodes: int) -> None:
        more_positions, more_nodes = max(0, positions - self._shape[0]), max(0, nodes - self._shape[1])
        if more_positions or more_nodes:
            padding = (0, more_positions), (0, more_nodes)
            self._fields = {name: np.pad(matrix, padding) for name, matrix in self._fields.items()}
            self._signatures = np.pad(self._signatures, padding[1], constant_values=UNKNOWN)
            self._shape = self._shape[0] + more_positions, self._shape[1] + more_nodes
