"""Whether a victim is short whichever nodes the scheduler picks and whichever pods go first."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workload import Workload
from schedaudit.rehearsal.ceiling import exceeds_ceiling
from schedaudit.rehearsal.moves import Freedom
from schedaudit.rehearsal.occasions import Occasion
from schedaudit.rehearsal.search import Search, search_budget
from schedaudit.rehearsal.world import World


class Certainty:
    """Asked with the world as the snapshot has it, before `now`."""

    def __init__(self, world: World, now: Occasion, stirring: Sequence[Workload], departed: Sequence[Pod]) -> None:
        self._world = world
        self._now = now
        self._stirring = stirring
        """The workloads that act in `now`."""
        self._departed = departed
        """The pods that are gone when `now` ends."""

    def holds(self, victim: Workload, occasion: Occasion, involved: Sequence[Workload]) -> bool:
        world = self._world
        with world.undo.fork():
            if victim.controller and world.peek(victim).blueprint().is_guess:
                world.undo.assign(world, "may_guess", False)
            others = {workload.ref: workload for workload in (*self._stirring, *involved) if workload is not victim}
            cast = self._cast(victim, occasion, others)
            if len(cast) == 1 and exceeds_ceiling(world, victim, occasion, self._departed):
                return True
            # First at its best: others make way, and take nothing.
            with world.undo.fork():
                world.undo.assign(world, "cast", cast)
                self._make_way(cast)
                if self._by_search(victim, occasion):
                    return True
            return not others.keys() <= cast and self._by_search(victim, occasion)

    def _cast(self, victim: Workload, occasion: Occasion, others: dict[Ref, Workload]) -> frozenset[Ref]:
        """The victim, and those whose pods' arrival could help it: its partners, and those that its spreads count."""
        world, cast, unvisited = self._world, {victim.ref}, [victim]
        if occasion.subject and occasion.subject is not victim:
            cast.add(occasion.subject.ref)
        while unvisited:
            shapes = [pod.shape for pod in world.peek(unvisited.pop()).next_pods()[:1]]
            rules = [rule for shape in shapes for rule in shape.needs_others]
            for ref, other in others.items() if rules else ():
                theirs = [] if ref in cast else world.peek(other).next_pods()
                if any(world.placement.selects(rule.pods, pod.shape) for rule in rules for pod in theirs):
                    cast.add(ref)
                    unvisited.append(other)
        return frozenset(cast)

    def _make_way(self, cast: frozenset[Ref]) -> None:
        world = self._world
        for pod in self._departed:
            workload = world.workloads.of(pod)
            if workload and workload.ref not in cast and not pod.terminating:
                world.delete(pod)

    def _by_search(self, victim: Workload, occasion: Occasion) -> bool:
        world = self._world
        events = [partial(event.start, world) for event in dict.fromkeys((self._now, occasion))]
        search = Search(world, Freedom.ANY, search_budget(world, 6000))
        with closing(search.endings(events)) as endings:
            return all(world.peek(victim).missing() for _ in endings) and search.is_complete
