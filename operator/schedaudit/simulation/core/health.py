"""This module says which pods are ready once the controllers and the scheduler have come to rest."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.clock import STARTING_TIME, Clock
from schedaudit.cluster.pod import Pod

if TYPE_CHECKING:
    from schedaudit.simulation.core.state import SimulationState


def is_healthy(pod: Pod, clock: Clock) -> bool:
    """A pod that the simulation has placed, or that is new, is taken to become ready. An older one stays as it is."""
    return not pod.terminating and (pod.ready or not pod.node or not clock.is_older(pod.created, STARTING_TIME))


def placed_pods(pods: PodSelector, state: "SimulationState") -> Iterator[Pod]:
    placement = state.placement
    shapes = (shape for shape in placement.index.shapes.candidates(pods) if placement.selects(pods, shape))
    return (pod for shape in shapes for pod in placement.index.pods[shape])
