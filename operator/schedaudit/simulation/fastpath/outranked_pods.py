"""A Pending pod never gets a node while an endless supply of pods that fit wherever it does is ahead of it."""

from schedaudit.simulation.core.bulk_placement import insatiable_model
from schedaudit.simulation.core.state import SimulationState


def drop_outranked_pods(state: SimulationState) -> None:
    """Take such pods out of the queue, so that no trigger retries them. Call it when `now` has ended."""
    queue = state.queue
    for shape, hint in list(queue.unschedulable.items()):
        preempts = shape.spec.preemption_policy != "Never" and state.profiles.of(shape).preempts
        if not (preempts and shape in queue.pods and insatiable_model(queue.pods[shape][0], state)):
            continue
        for other, theirs in list(queue.unschedulable.items()):
            needs_no_less = all(theirs.needs.get(resource, 0) >= amount for resource, amount in hint.needs.items())
            if other.priority < shape.priority and needs_no_less and not (theirs.nodes & ~hint.nodes).any():
                for pod in list(queue.pods[other]):
                    queue.remove(pod)
