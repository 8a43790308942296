"""What can happen next in a world. The first move is the likeliest, and the others are for the search."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

from schedaudit.apiserver.denial import Denier
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.simulation.core.decisions import Decisions, Freedom
from schedaudit.simulation.core.disruption_budgets import may_evict
from schedaudit.simulation.core.queueing_hint import Hope
from schedaudit.simulation.core.state import Surplus, World

Move = Callable[[], None]


class TooLongError(Exception):
    """A rehearsal has passed the limit on its work, or is sure to."""


def moves(decisions: Decisions, most_nodes: float = math.inf) -> Iterator[Move]:
    """The world must be in the same state each time that the iterator is advanced.

    Raises TooLongError on meeting a pod that fits more than `most_nodes`.
    """
    world = decisions.world
    if world.surpluses:
        for doomed in _deletions(world.surpluses[0], decisions.freedom):
            yield partial(_delete, world, doomed)
        return
    yield from _placements(decisions, most_nodes)
    if world.unsynced:
        yield from _syncs(world)
    elif evictable := next((p for p in world.to_evict if p in world.placement.node_of and may_evict(p, world)), None):
        yield partial(_evict, world, evictable)
    if world.terminating:
        yield lambda: world.finish(world.terminating)


def settle(world: World, work_limit: float = math.inf) -> int:
    """Make the likeliest move until there is none, and say how many that took."""
    count, decisions = 0, Decisions(world, Freedom.TIES)
    while move := next(moves(decisions), None):
        if world.placement.work > work_limit:
            raise TooLongError
        move()
        count += 1
    return count


def _placements(decisions: Decisions, most_nodes: float) -> Iterator[Move]:
    world = decisions.world
    ahead: Pod | None = None
    for pod in world.queue.to_try():
        if ahead and _surely_precedes(ahead, pod, decisions.freedom):
            return
        decision = decisions.on(pod)
        if isinstance(decision, Hope):
            world.queue.park(pod.shape, decision)
            continue
        if len(decision.nodes) > most_nodes:
            raise TooLongError
        ahead = pod
        for node in decision.nodes:
            yield partial(world.bind, pod, int(node))
        for candidate in decision.preemptions:
            yield partial(world.preempt, pod, candidate.node, candidate.evicted)


def _surely_precedes(ahead: Pod, pod: Pod, freedom: Freedom) -> bool:
    """Priority orders only the pods that are in the queue together, and a controller may be slow to create its own."""
    is_queued = freedom is Freedom.TIES or bool(ahead.uid)
    return bool(ahead.shape.spec.node_name) or (is_queued and pod.shape.priority < ahead.shape.priority)


def _syncs(world: World) -> Iterator[Move]:
    """Controllers act in any order, which matters only where a quota then refuses one that came later."""
    losers: list[Ref] = []
    yield partial(_sync, world, sorted(world.unsynced), losers)
    contested = {ref.namespace for ref in losers}
    for ref in sorted(ref for ref in world.unsynced if ref.namespace in contested):
        yield partial(_sync, world, [ref], [])


def _sync(world: World, refs: list[Ref], losers: list[Ref]) -> None:
    taken_in: set[str] = set()
    for ref in refs:
        actor, made = world.unsynced[ref], world.pods_made
        world.undo.drop(world.unsynced, ref)
        actor.forget_denial()
        actor.sync()
        is_starved = bool(actor.denial and actor.denial[0].denier is Denier.QUOTA)
        if is_starved and ref.namespace in taken_in:
            losers.append(ref)
        if world.pods_made > made:
            taken_in.add(ref.namespace)


def _deletions(surplus: Surplus, freedom: Freedom) -> Iterator[tuple[Pod, ...]]:
    # Under any freedom, pods without a node go first.
    ranked = [(rank if freedom is Freedom.TIES else rank[:1], pod) for rank, pod in surplus.ranked]
    last = ranked[surplus.excess - 1][0]
    surely = tuple(pod for rank, pod in ranked if rank < last)
    tied = [pod for rank, pod in ranked if rank == last]
    if not last[0]:
        tied = tied[: surplus.excess - len(surely)]  # They are all alike.
    return (surely + chosen for chosen in combinations(tied, surplus.excess - len(surely)))


def _delete(world: World, doomed: tuple[Pod, ...]) -> None:
    world.undo.assign(world, "surpluses", world.surpluses[1:])
    for pod in doomed:
        world.delete(pod)


def _evict(world: World, pod: Pod) -> None:
    world.undo.assign(world, "to_evict", tuple(other for other in world.to_evict if other is not pod))
    world.delete(pod)
