"""This module counts sets of pods by node and by domain, and updates the counts incrementally."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.state.pod_index import PodIndex
from schedaudit.scheduler.state.topology import Counts, Mask, Topology

Weigh = Callable[[PodShape], int]
"""Such a function returns what a pod of the shape adds to a count, which may be zero."""
_MAX_CACHED = 256
_LONGEST_JOURNAL = 200_000


class PodCounts:
    def __init__(self, weigh: Weigh, with_terminating: bool) -> None:
        self.weigh = weigh
        self.with_terminating = with_terminating
        self.by_node: dict[int, int] = {}
        """Nodes whose count is zero are left out."""
        self.shapes: set[PodShape] = set()
        """These are the shapes of the pods that have been counted."""
        self.read_to = 0
        self.cost = 0
        """It took this many steps to count from scratch."""
        self._by_domain: dict[Topology, Counts] = {}

    def counts(self, pod: Pod) -> bool:
        """Return whether this bound pod is counted."""
        return pod.shape in self.shapes and (self.with_terminating or not pod.terminating)

    def change(self, node: int, amount: int) -> None:
        total = self.by_node[node] = self.by_node.get(node, 0) + amount
        if not total:
            del self.by_node[node]
        for topology, counts in self._by_domain.items():
            counts[topology.ids[node]] += amount

    def by_domain(self, topology: Topology) -> Counts:
        """Return the counts by domain. The array is not a copy, and changes with the placement."""
        counts = self._by_domain.get(topology)
        if counts is None:
            counts = self._by_domain[topology] = np.zeros(topology.size + 1, dtype=np.int64)
            np.add.at(counts, topology.ids[list(self.by_node)], list(self.by_node.values()))
        return counts

    def forget_domains(self) -> None:
        self._by_domain.clear()

    def present(self, topology: Topology) -> Mask:
        """Return the nodes in whose domain a counted pod runs."""
        occupied = self.by_domain(topology) > 0
        occupied[-1] = False
        return topology.by_node(occupied)


class PodCountsCache:
    """This keeps the counts in recent use. Each is updated from a journal of moves, or recounted if that is cheaper."""

    def __init__(self, index: PodIndex) -> None:
        self._index = index
        self._journal: list[tuple[Pod, int, int]] = []
        self._counts: OrderedDict[Hashable, PodCounts] = OrderedDict()

    def note(self, pod: Pod, node: int, sign: int) -> None:
        if len(self._journal) >= _LONGEST_JOURNAL:
            self.forget()
        if self._counts:
            self._journal.append((pod, node, sign))

    def forget(self) -> None:
        self._journal.clear()
        self._counts.clear()

    def forget_domains(self) -> None:
        """Call this when nodes are appended, or taken away again. The counts by node stay valid."""
        for counted in self._counts.values():
            counted.forget_domains()

    def get(
        self, key: Hashable, candidates: Callable[[], Iterable[PodShape]], weigh: Weigh, with_terminating: bool = True
    ) -> PodCounts:
        counted = self._counts.get(key)
        if counted is None or len(self._journal) - counted.read_to > counted.cost + 16:
            counted = self._counts[key] = self._count(PodCounts(weigh, with_terminating), candidates())
            if len(self._counts) > _MAX_CACHED:
                self._counts.popitem(last=False)
        else:
            for pod, node, sign in self._journal[counted.read_to :]:
                if (with_terminating or not pod.terminating) and (weight := weigh(pod.shape)):
                    counted.shapes.add(pod.shape)
                    counted.change(node, sign * weight)
        self._counts.move_to_end(key)
        counted.read_to = len(self._journal)
        return counted

    def _count(self, counted: PodCounts, candidates: Iterable[PodShape]) -> PodCounts:
        for shape in candidates:
            counted.cost += 1
            if weight := counted.weigh(shape):
                pods = self._index.pods[shape]
                counted.shapes.add(shape)
                counted.cost += len(pods)
                for pod, node in pods.items():
                    if counted.with_terminating or not pod.terminating:
                        counted.change(node, weight)
        return counted
