"""This module lists what can happen next. The first step is the likeliest, and the others are for a search."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

from schedaudit.apiserver.denial import Denier
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.simulation.core.bulk_placement import bulk_preemption, bulk_step, refused_alike
from schedaudit.simulation.core.decisions import Branching, Decisions
from schedaudit.simulation.core.eviction import may_evict
from schedaudit.simulation.core.queue import QueueingHint
from schedaudit.simulation.core.state import ScaleDown, SimulationState

Step = Callable[[], None]
_PODS_PER_WORK = 16


class WorkLimitError(Exception):
    """A simulation has passed the limit on its work, or is sure to."""


def next_steps(decisions: Decisions) -> Iterator[Step]:
    """Yield the possible steps. The state must be the same each time that the iterator is advanced."""
    state = decisions.state
    if state.scale_downs:
        yield from controller_steps(decisions)
        return
    yield from placements(decisions)
    if state.unsynced:
        yield from _syncs(state)
    elif evictable := next((p for p in state.to_evict if p in state.placement.node_of and may_evict(p, state)), None):
        yield partial(_evict, state, evictable)
    if state.terminating:
        yield lambda: state.finish(state.terminating)


def settle(state: SimulationState, work_limit: float = math.inf) -> int:
    """Take the likeliest step until there is none, and return how many that took."""
    count = 0
    for step in likeliest_steps(state, work_limit):
        step()
        count += 1
    return count


def likeliest_steps(state: SimulationState, work_limit: float) -> Iterator[Step]:
    """Yield one step after another. The caller takes each, or otherwise changes the state, before asking again."""
    decisions = Decisions(state, Branching.NONE, work_limit)
    while step := next(next_steps(decisions), None):
        _check_work(decisions)
        yield step


def _check_work(decisions: Decisions) -> None:
    if decisions.state.placement.work > decisions.work_limit:
        raise WorkLimitError


def controller_steps(decisions: Decisions) -> Iterator[Step]:
    state = decisions.state
    if state.scale_downs:
        for deleted in _deletions(state.scale_downs[0], decisions.branching):
            yield partial(_delete, state, deleted)
    elif state.unsynced:
        yield from _syncs(state)


def placements(decisions: Decisions) -> Iterator[Step]:
    state = decisions.state
    ahead: Pod | None = None
    for pod in state.queue.to_try():
        if ahead and _surely_precedes(ahead, pod, decisions.branching):
            return
        _check_work(decisions)  # Many pods may be refused before there is a step.
        decision = decisions.on(pod)
        if isinstance(decision, QueueingHint):
            for shape in refused_alike(pod, state):
                state.queue.mark_unschedulable(shape, decision)
            continue
        decisions.choices += decision.least
        ahead = state.last_tried = pod
        if decisions.branching is Branching.NONE:
            bulk = bulk_preemption(pod, decision.preemption, state) if decision.preemption else bulk_step(pod, state)
            yield from filter(None, [bulk])
        for node in map(int, decision.nodes):
            if decision.preemption:
                for evicted in decision.preemption.possible_evictions(node):
                    yield partial(state.preempt, pod, node, evicted)
            else:
                yield partial(state.bind, pod, node)


def _surely_precedes(ahead: Pod, pod: Pod, branching: Branching) -> bool:
    """Priority orders only the pods that are in the queue together, and a controller may be slow to create its own."""
    is_queued = branching is not Branching.ANY or bool(ahead.uid)
    return bool(ahead.shape.spec.node_name) or (is_queued and pod.shape.priority < ahead.shape.priority)


def _syncs(state: SimulationState) -> Iterator[Step]:
    """Controllers act in any order, which matters only if a quota then refuses one that came later."""
    losers: list[Ref] = []
    yield partial(_sync, state, sorted(state.unsynced), losers)
    contested = {ref.namespace for ref in losers}
    for ref in sorted(ref for ref in state.unsynced if ref.namespace in contested):
        yield partial(sync_first, state, ref)


def sync_first(state: SimulationState, ref: Ref) -> None:
    """Let one controller act before the others."""
    _sync(state, [ref], [])


def _sync(state: SimulationState, refs: list[Ref], losers: list[Ref]) -> None:
    taken_in: set[str] = set()
    for ref in refs:
        model, made = state.unsynced[ref], state.pods_made
        state.undo.drop(state.unsynced, ref)
        state.placement.work += len(model.pods) // _PODS_PER_WORK
        model.forget_denial()
        model.sync()
        is_over_quota = bool(model.denial and model.denial[0].denier is Denier.QUOTA)
        if is_over_quota and ref.namespace in taken_in:
            losers.append(ref)
        if state.pods_made > made:
            taken_in.add(ref.namespace)


def _deletions(scale_down: ScaleDown, branching: Branching) -> Iterator[tuple[Pod, ...]]:
    # With any branching, pods without a node go first.
    ranked = [(rank[:1] if branching is Branching.ANY else rank, pod) for rank, pod in scale_down.ranked]
    last = ranked[scale_down.excess - 1][0]
    surely = tuple(pod for rank, pod in ranked if rank < last)
    tied = [pod for rank, pod in ranked if rank == last]
    if not last[0]:
        tied = tied[: scale_down.excess - len(surely)]  # They are all alike.
    return (surely + chosen for chosen in combinations(tied, scale_down.excess - len(surely)))


def _delete(state: SimulationState, deleted: tuple[Pod, ...]) -> None:
    state.undo.assign(state, "scale_downs", state.scale_downs[1:])
    for pod in deleted:
        state.delete(pod)


def evict_at_once(state: SimulationState) -> None:
    """Let every pod that a drain may evict be gone before the first replacement is scheduled."""
    for pod in state.to_evict:
        if pod in state.placement.node_of and may_evict(pod, state):
            _evict(state, pod)
    state.finish(state.terminating)


def _evict(state: SimulationState, pod: Pod) -> None:
    state.undo.assign(state, "to_evict", tuple(other for other in state.to_evict if other is not pod))
    state.delete(pod)
