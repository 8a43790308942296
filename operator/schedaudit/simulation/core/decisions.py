"""This module lists what the scheduler may do with one pod."""

import math
from collections.abc import Hashable, Iterable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.preemption_candidates import PreemptionCandidates
from schedaudit.scheduler.scoring import Ranking
from schedaudit.simulation.core.queue import QueueingHint
from schedaudit.simulation.core.state import SimulationState


class Branching(Enum):
    """This says which choices a search follows."""

    NONE = auto()
    """There is no search, and only the likeliest step is taken."""
    TIES = auto()
    """It follows ties among nodes and pods to delete, preemption's samples, and every order of controllers."""
    ANY = auto()
    """It also follows any node that fits, any preemption candidate and any pod to delete, whatever their ranks."""


class Choices(NamedTuple):
    """Except with `Branching.ANY`, the likeliest node comes first."""

    nodes: Iterable[int]
    least: int
    """There are at least this many nodes."""
    preemption: PreemptionCandidates | None = None
    """If this is set, the pod must preempt others on whichever node it gets."""


class Decisions:
    def __init__(self, state: SimulationState, branching: Branching, work_limit: float = math.inf) -> None:
        self.state = state
        self.branching = branching
        self.work_limit = work_limit
        """No pod is tried once `Placement.work` is above this."""
        self.choices = 0
        """The steps so far had at least this many nodes to choose from, all of which a full search must try."""

    def on(self, pod: Pod) -> Choices | QueueingHint:
        feasibility = self.state.feasibility(pod)
        if np.count_nonzero(feasibility.feasible):
            nodes = Ranking(feasibility).best
            if self.branching is Branching.ANY:
                fitting = feasibility.feasible.nonzero()[0]
                nodes = np.concatenate((nodes[:1], fitting[fitting != nodes[0]]))
            return Choices(nodes, len(nodes))
        if can_preempt(feasibility):
            candidates = PreemptionCandidates(feasibility, self.state.memo, self.state.limits.use_arithmetic)
            if len(candidates.nodes) and self.branching is Branching.ANY:
                return Choices(candidates.nodes, len(candidates.nodes), candidates)
            if len(candidates.nodes):
                return Choices(candidates, 1, candidates)
        return QueueingHint(feasibility)


class RememberedDecisions(Decisions):
    """A search meets one placement many times, since a controller's step often leaves it unchanged."""

    def __init__(self, state: SimulationState, branching: Branching) -> None:
        super().__init__(state, branching)
        self._known: dict[Hashable, Choices | QueueingHint] = {}

    def on(self, pod: Pod) -> Choices | QueueingHint:
        placement, demands = self.state.placement, pod.shape.demands
        if demands.has_volumes or (demands.may_use_devices and placement.devices.classes):
            return super().on(pod)  # Which volumes and devices are taken depends on the earlier steps.
        closed = placement.cordoned.tobytes(), None if placement.absent is None else placement.absent.tobytes()
        key = pod, placement.signatures.tobytes(), closed, frozenset(placement.nominees)
        if key not in self._known:
            self._known[key] = super().on(pod)
        return self._known[key]
