"""What the scheduler may do with one pod."""

from collections.abc import Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.preemption import Candidate, can_preempt, preempt
from schedaudit.scheduler.scoring import Ranking
from schedaudit.scheduler.state.topology import Indices
from schedaudit.simulation.core.queueing_hint import QueueingHint
from schedaudit.simulation.core.state import SimulationState

_SMALL_CLUSTER = 100
_SAMPLE = 8
"""In a larger cluster, upstream too weighs only a sample of the nodes for preemption, from a random start."""
_NO_NODES: Indices = np.zeros(0, dtype=np.intp)


class Branching(Enum):
    """How much is left to chance."""

    TIES = auto()
    """What really is: ties among nodes and among pods to delete, and who acts first."""
    ANY = auto()
    """Also any node that fits and any pod to delete, whatever the scores and ranks."""


class Choices(NamedTuple):
    """The likeliest first."""

    nodes: Indices
    preemptions: Sequence[Candidate] = ()


class Decisions:
    def __init__(self, state: SimulationState, branching: Branching) -> None:
        self.state = state
        self.branching = branching

    def on(self, pod: Pod) -> Choices | QueueingHint:
        feasibility = self.state.feasibility(pod)
        if np.count_nonzero(feasibility.feasible):
            best = Ranking(feasibility).best
            if self.branching is Branching.TIES:
                return Choices(best)
            fitting = feasibility.feasible.nonzero()[0]
            return Choices(np.concatenate((best[:1], fitting[fitting != best[0]])))
        enough = _SMALL_CLUSTER if self.state.placement.nodes.size <= _SMALL_CLUSTER else _SAMPLE
        if can_preempt(feasibility) and (outcome := preempt(feasibility, enough)).candidates:
            return Choices(_NO_NODES, outcome.best if self.branching is Branching.TIES else outcome.candidates)
        return QueueingHint(feasibility)


class RememberedDecisions(Decisions):
    """A search meets one placement many times, since a controller's move often leaves it as it was."""

    def __init__(self, state: SimulationState, branching: Branching) -> None:
        super().__init__(state, branching)
        self._known: dict[Hashable, Choices | QueueingHint] = {}

    def on(self, pod: Pod) -> Choices | QueueingHint:
        if pod.shape.demands.has_volumes:  # Where its claims are bound depends on the way here.
            return super().on(pod)
        placement = self.state.placement
        key = pod, placement.signatures.tobytes(), placement.cordoned.tobytes(), frozenset(placement.nominees)
        if key not in self._known:
            self._known[key] = super().on(pod)
        return self._known[key]
