"""This module lists what the scheduler may do with one pod."""

from collections.abc import Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.limits import UNLIMITED
from schedaudit.scheduler.preemption import PreemptionCandidate, can_preempt, preempt
from schedaudit.scheduler.scoring import Ranking
from schedaudit.scheduler.state.topology import Indices
from schedaudit.simulation.core.queue import QueueingHint
from schedaudit.simulation.core.state import SimulationState

_NO_NODES: Indices = np.zeros(0, dtype=np.intp)


class Branching(Enum):
    """This says which choices a search follows."""

    TIES = auto()
    """It follows real ties among nodes and among pods to delete, and every order in which controllers can act."""
    ANY = auto()
    """It also follows any node that fits and any pod to delete, whatever the scores and ranks."""


class Choices(NamedTuple):
    """The likeliest choice comes first."""

    nodes: Indices
    preemptions: Sequence[PreemptionCandidate] = ()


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
        limits = self.state.limits
        is_large = self.state.placement.nodes.size > limits.large_cluster_nodes
        enough = limits.preemption_candidates if is_large else UNLIMITED
        if can_preempt(feasibility) and (outcome := preempt(feasibility, enough, limits.use_arithmetic)).candidates:
            return Choices(_NO_NODES, outcome.best if self.branching is Branching.TIES else outcome.candidates)
        return QueueingHint(feasibility)


class RememberedDecisions(Decisions):
    """A search meets one placement many times, since a controller's step often leaves it unchanged."""

    def __init__(self, state: SimulationState, branching: Branching) -> None:
        super().__init__(state, branching)
        self._known: dict[Hashable, Choices | QueueingHint] = {}

    def on(self, pod: Pod) -> Choices | QueueingHint:
        if pod.shape.demands.has_volumes:  # Where its volumes are bound depends on the earlier steps.
            return super().on(pod)
        placement = self.state.placement
        key = pod, placement.signatures.tobytes(), placement.cordoned.tobytes(), frozenset(placement.nominees)
        if key not in self._known:
            self._known[key] = super().on(pod)
        return self._known[key]
