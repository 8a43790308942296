"""When `now` has ended, the Pending pods that no trigger need retry are taken out of the queue."""

from collections.abc import Iterable

from schedaudit.cluster.pod_shape import PodShape
from schedaudit.simulation.core.bulk_placement import oversized_model
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


def shorten_queue(state: SimulationState, acted: Iterable[Workload]) -> None:
    for workload in acted:
        _drop(_beyond_the_first_few(workload, state), state)
    for shape in list(state.queue.unschedulable):
        _drop(_outranked_by(shape, state), state)


def _drop(shapes: list[PodShape], state: SimulationState) -> None:
    for pod in [pod for shape in shapes for pod in state.queue.pods.get(shape, ())]:
        state.queue.remove(pod)


def _beyond_the_first_few(workload: Workload, state: SimulationState) -> list[PodShape]:
    """Each pod of a StatefulSet is retried by itself, so only the first few go on competing for what is freed."""
    shapes = dict.fromkeys(pod.shape for pod in sorted(state.model(workload).pending, key=lambda pod: pod.name))
    return [] if workload.is_daemon else list(shapes)[state.limits.pending_pods :]


def _outranked_by(shape: PodShape, state: SimulationState) -> list[PodShape]:
    """A pod never gets a node while an endless supply of pods that fit wherever it does is ahead of it.

    All the profiles of one scheduler share its queue, so the pods need not have the same profile.
    """
    queue, hint = state.queue, state.queue.unschedulable.get(shape)
    preempts = shape.spec.preemption_policy != "Never" and state.profiles.of(shape).preempts
    if not (hint and preempts and oversized_model(queue.pods[shape][0], state)):
        return []
    return [
        other
        for other, theirs in queue.unschedulable.items()
        if other.priority < shape.priority
        and all(theirs.needs.get(resource, 0) >= amount for resource, amount in hint.needs.items())
        and not (theirs.nodes & ~hint.nodes).any()
    ]
