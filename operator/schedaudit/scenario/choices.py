"""A run makes the choices that are left open: the order of nodes, the scheduler's ties, and who wins a race."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from random import Random
from typing import TypeVar

from schedaudit.cluster.node import ZONE
from schedaudit.cluster.pod import Pod
from schedaudit.scenario.cluster import Cluster
from schedaudit.simulation.core.decisions import Branching, Decisions
from schedaudit.simulation.core.steps import Step, next_steps, settle, sync_first

_T = TypeVar("_T")
_STEPS_COMPARED = 6
_ORDERED_RUNS = 6
"""The first runs use orders of nodes that tend to go wrong, and the others use random ones."""


class LikeliestChoices:
    """Nodes go in the order of their names, and each of the scheduler's ties is broken in the same way."""

    evicts_at_once = True
    """This is false if replacements may be placed between two evictions from one node."""

    def order(self, nodes: Sequence[int], cluster: Cluster) -> list[int]:
        return list(nodes)

    def one_of(self, options: Sequence[_T]) -> _T:
        return options[0]

    def come_to_rest(self, cluster: Cluster) -> None:
        """Evict what may be evicted, and let controllers, the scheduler and autoscalers do all that they can."""
        while True:
            self._settle(cluster)
            if not cluster.autoscalers.respond():
                return

    def _settle(self, cluster: Cluster) -> None:
        while self._evict(cluster) | bool(settle(cluster.state)):
            pass

    def _evict(self, cluster: Cluster) -> bool:
        before = len(cluster.evicting)
        for pod in cluster.evictable(self._in_order(list(cluster.refused()))):
            cluster.evict(pod)
        return len(cluster.evicting) < before

    def _in_order(self, pods: list[Pod]) -> list[Pod]:
        return pods


class RandomChoices(LikeliestChoices):
    """The same `number` always gives the same run."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._random = Random(number)
        self.evicts_at_once = number % 2 == 0

    def order(self, nodes: Sequence[int], cluster: Cluster) -> list[int]:
        placement = cluster.placement
        shuffled, zones = self._random.sample(nodes, len(nodes)), placement.nodes.topology(ZONE).ids
        keys = (placement.free["cpu"], zones, placement.free["memory"])
        if self._number > _ORDERED_RUNS:
            return shuffled
        key, is_reversed = divmod(self._number - 1, 2)
        return sorted(shuffled, key=keys[key].__getitem__, reverse=bool(is_reversed))

    def one_of(self, options: Sequence[_T]) -> _T:
        return self._random.choice(options)

    def _in_order(self, pods: list[Pod]) -> list[Pod]:
        return self._random.sample(pods, len(pods))

    def _settle(self, cluster: Cluster) -> None:
        state = cluster.state
        decisions = Decisions(state, Branching.TIES)
        while True:
            steps: list[Step] = list(islice(next_steps(decisions), _STEPS_COMPARED))
            if state.terminating and not state.scale_downs:
                steps.append(partial(state.finish, state.terminating))
            rivals = sorted(ref for ref in state.unsynced if state.quotas.used_in(ref.namespace))
            if rivals[1:] and not state.scale_downs:  # Any of them may get what is left of a quota.
                steps += (partial(sync_first, state, ref) for ref in self._random.sample(rivals, 2))
            if self.evicts_at_once and not steps and self._evict(cluster):
                continue
            if not self.evicts_at_once and not state.scale_downs:
                evictable = cluster.evictable(self._in_order(list(cluster.refused())))
                steps += (partial(cluster.evict, pod) for pod in islice(evictable, 1))
            if not steps:
                return
            self.one_of(steps)()
