"""This module searches, within a budget, every way in which a simulation can end."""

import math
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence

from schedaudit.simulation.core.decisions import Branching, Decisions, RememberedDecisions
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import Step, next_steps

_WORK_OF_A_STEP = 4
_USEFUL_DEPTH = 20
"""A search of ties whose endings lie deeper than this many steps is unlikely to find another, so it ends sooner."""


class Search:
    """It ends after `budget` steps, or once they have taken `most_work`. What the caller does at an ending is free."""

    def __init__(self, state: SimulationState, branching: Branching, budget: int, most_work: float = math.inf) -> None:
        self._state = state
        self._branching = branching
        self._budget = self._whole_budget = budget
        self._most_work = most_work
        self.work = 0
        self.is_complete = False
        """This is true once every ending has been seen."""

    @property
    def is_out_of_steps(self) -> bool:
        return self._budget < 0

    @property
    def is_out_of_work(self) -> bool:
        return self.work > self._most_work

    def endings(self, events: Sequence[Callable[[], None]]) -> Generator[None, None, None]:
        """Yield once for each ending, with the state in it. Each event happens when nothing else is left to do."""
        limits, undo = self._state.limits, self._state.undo
        decisions = (RememberedDecisions if limits.share_results else Decisions)(self._state, self._branching)
        is_proof = self._branching is Branching.ANY
        seen: set[Hashable] = set()
        placement = self._state.placement
        start = placement.work
        with undo.fork():
            # A frame holds the steps not yet tried, the state from which to try them, and how many events are past.
            frames: list[tuple[Iterator[Step], int, int]] = [(iter(events[:1]), undo.mark(), 1)]
            while frames:
                untried, mark, past = frames.pop()
                undo.roll_back(mark)
                step = next(untried, None)
                while step:
                    frames.append((untried, undo.mark(), past))
                    self._budget -= 1
                    self.work = placement.work - start
                    # A proof tries every node, so it must fail once there are more choices than steps.
                    is_hopeless = (
                        is_proof and limits.give_up_early and decisions.choices + len(events) > self._whole_budget
                    )
                    if self.is_out_of_steps or is_hopeless or self.is_out_of_work:
                        return
                    step()
                    if is_proof and self._state.understates_quota_use:
                        return
                    fingerprint = self._fingerprint(past)
                    if fingerprint in seen:
                        break
                    seen.add(fingerprint)
                    untried = self._next_steps(decisions)
                    step = next(untried, None)
                    if step is None and past < len(events):
                        step, past = events[past], past + 1
                    elif step is None:
                        if limits.give_up_early and not is_proof:
                            self._budget = min(self._budget, self._whole_budget * _USEFUL_DEPTH // len(frames))
                        paused_at = placement.work
                        yield
                        start += placement.work - paused_at
            self.is_complete = True

    def _next_steps(self, decisions: Decisions) -> Iterator[Step]:
        return next_steps(decisions)

    def _fingerprint(self, past: int) -> Hashable:
        state = self._state
        state.placement.work += _WORK_OF_A_STEP + len(state.touched) // 4
        models = frozenset([(ref, model.fingerprint()) for ref, model in state.touched.items()])
        return past, state.digest, models, frozenset(state.unsynced), len(state.scale_downs), len(state.to_evict)
