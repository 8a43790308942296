"""A budgeted search through every way in which a world can come to rest."""

import math
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import suppress

from schedaudit.simulation.core.decisions import Freedom, RememberedDecisions
from schedaudit.simulation.core.state import World
from schedaudit.simulation.core.steps import Move, TooLongError, moves

_SHALLOW = 20
"""A search whose endings lie deeper than so many moves is unlikely to see them all, and is given up sooner."""


def search_budget(world: World, moves_on_a_small_cluster: int) -> int:
    """A move costs more among many nodes, and a search is then less likely to end."""
    return moves_on_a_small_cluster * 50 // (50 + world.placement.nodes.size)


class Search:
    """The budget is counted in moves, so that a result does not depend on the machine."""

    def __init__(self, world: World, freedom: Freedom, budget: int) -> None:
        self._world = world
        self._freedom = freedom
        self._budget = self._whole_budget = budget
        self.is_complete = False
        """Whether every ending has been seen."""

    def endings(self, events: Sequence[Callable[[], None]]) -> Generator[None, None, None]:
        """Yields with the world in each ending. Each event happens once the world has come to rest."""
        undo, decisions = self._world.undo, RememberedDecisions(self._world, self._freedom)
        seen: set[Hashable] = set()
        with undo.fork(), suppress(TooLongError):
            # A frame: the moves not yet tried, the state from which to try them, and how many events are past.
            frames: list[tuple[Iterator[Move], int, int]] = [(iter(events[:1]), undo.mark(), 1)]
            while frames:
                untried, mark, past = frames.pop()
                undo.roll_back(mark)
                move = next(untried, None)
                while move:
                    frames.append((untried, undo.mark(), past))
                    self._budget -= 1
                    if self._budget < 0:
                        return
                    move()
                    state = self._state(past)
                    if state in seen:
                        break
                    seen.add(state)
                    untried = moves(decisions, self._most_nodes)
                    move = next(untried, None)
                    if move is None and past < len(events):
                        move, past = events[past], past + 1
                    elif move is None:
                        self._budget = min(self._budget, self._whole_budget * _SHALLOW // len(frames))
                        yield
            self.is_complete = True

    @property
    def _most_nodes(self) -> float:
        """Any node is tried only for a proof, which is lost once a pod fits more nodes than there are moves left."""
        return self._budget if self._freedom is Freedom.ANY else math.inf

    def _state(self, past: int) -> Hashable:
        world = self._world
        actors = frozenset([(ref, actor.state()) for ref, actor in world.touched.items()])
        return past, world.digest, actors, frozenset(world.unsynced), len(world.surpluses), len(world.to_evict)
