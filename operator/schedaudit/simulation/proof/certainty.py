"""Whether a victim is short whichever nodes the scheduler picks and whichever pods go first."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing
from functools import partial

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.state.pod_index import ShapeIndex
from schedaudit.simulation.core.decisions import Freedom
from schedaudit.simulation.core.disruption_budgets import budgets_of
from schedaudit.simulation.core.state import World
from schedaudit.simulation.proof.search import Search, search_budget
from schedaudit.simulation.proof.upper_bound import exceeds_ceiling
from schedaudit.simulation.triggers.base import Occasion, drained_pods
from schedaudit.snapshot.workload import Workload

_LARGEST_CAST = 50
"""No search among more workloads than this comes to an end."""


class _Arrivals:
    """The next pods of some workloads, found by selector."""

    def __init__(self, workloads: Sequence[Workload], world: World) -> None:
        self.workloads = workloads
        self.owners = {pod.shape: workload for workload in workloads for pod in world.peek(workload).next_pods()}
        self.shapes = ShapeIndex(self.owners)


class _Proof:
    """What searches of one occasion have shown so far. Its victims would each repeat the same one."""

    def __init__(self, workloads: Iterable[Workload]) -> None:
        self.always_short = set(workloads)
        self.is_complete: bool | None = None
        """None until a search has run as far as it can."""


class Certainty:
    """Asked with the world as the snapshot has it, before `now`."""

    def __init__(self, world: World, now: Occasion, stirring: Sequence[Workload], departed: Sequence[Pod]) -> None:
        self._world = world
        self._now = now
        self._budget = max(100, search_budget(world, 3000))
        self._stirring = stirring
        """The workloads that act in `now`."""
        self._departed = dict.fromkeys(departed)
        """The pods that are gone when `now` ends."""
        self._arrivals: dict[int, _Arrivals] = {}
        self._preemptors: dict[Occasion, set[Ref]] = {}
        self._proofs: dict[Hashable, _Proof] = {}

    def note_ending(self, occasion: Occasion) -> None:
        """A workload that preempts can free more room than it takes, so others are not at their best without it."""
        world = self._world
        pods = filter(None, (actor.preempted_by for actor in world.touched.values()))
        if preemptors := {workload.ref for workload in map(world.workloads.of, pods) if workload}:
            self._preemptors.setdefault(occasion, set()).update(preemptors)

    def is_beyond_proof(self, occasion: Occasion, involved: Sequence[Workload]) -> bool:
        """Whether so many act, and preempt, that neither the ceiling nor a search can make any victim certain."""
        return len(involved) > _LARGEST_CAST and len(self._preemptors.get(occasion, ())) > 1

    def holds(self, victim: Workload, occasion: Occasion, involved: Sequence[Workload]) -> bool:
        world = self._world
        with world.undo.fork():
            if victim.controller and world.peek(victim).blueprint().is_guess:
                world.undo.assign(world, "may_guess", False)
            cast = self._cast(victim, occasion, involved)
            if len(cast) == 1 and exceeds_ceiling(world, victim, occasion, self._departed):
                return True
            if max(len(involved), len(cast)) > _LARGEST_CAST or self._fewest_moves(occasion) > self._budget:
                return False
            # First at its best: others make way, and take nothing.
            with world.undo.fork():
                world.undo.assign(world, "cast", cast)
                self._make_way(cast)
                if self._by_search(victim, occasion, _Proof([victim])):
                    return True
            if len(self._stirring) > _LARGEST_CAST or all(w.ref in cast for w in (*self._stirring, *involved)):
                return False
            key = occasion, id(involved), world.may_guess
            return self._by_search(victim, occasion, self._proofs.setdefault(key, _Proof([*self._stirring, *involved])))

    def _fewest_moves(self, occasion: Occasion) -> int:
        """That a complete search takes. After each eviction of a drain, any number of the evicted may have gone."""
        if occasion.trigger is not Trigger.DRAIN or occasion.closes is None:
            return 0
        world = self._world
        pods = drained_pods(world, int(occasion.closes.argmax()))
        evictions = sum(not budgets_of(pod.shape, world) and pod not in self._departed for pod in pods)
        return evictions * (evictions + 1) // 2

    def _cast(self, victim: Workload, occasion: Occasion, involved: Sequence[Workload]) -> frozenset[Ref]:
        """The victim, and those whose pods' arrival could help it: its partners, and those that its spreads count."""
        world, cast, unvisited = self._world, {victim.ref}, [victim]
        while unvisited:
            rules = [rule for pod in world.peek(unvisited.pop()).next_pods()[:1] for rule in pod.shape.needs_others]
            for arrivals in map(self._arrivals_of, (self._stirring, involved) if rules else ()):
                for rule in rules:
                    for shape in arrivals.shapes.candidates(rule.pods):
                        other = arrivals.owners[shape]
                        if other.ref not in cast and world.placement.selects(rule.pods, shape):
                            cast.add(other.ref)
                            unvisited.append(other)
        cast.update(self._preemptors.get(self._now, ()), self._preemptors.get(occasion, ()))
        return frozenset(cast | {occasion.subject.ref} if occasion.subject else cast)

    def _arrivals_of(self, workloads: Sequence[Workload]) -> _Arrivals:
        if id(workloads) not in self._arrivals:  # The victims of one occasion share one sequence.
            self._arrivals[id(workloads)] = _Arrivals(workloads, self._world)
        return self._arrivals[id(workloads)]

    def _make_way(self, cast: frozenset[Ref]) -> None:
        world = self._world
        for pod in self._departed:
            workload = world.workloads.of(pod)
            if workload and workload.ref not in cast and not pod.terminating:
                world.delete(pod)

    def _by_search(self, victim: Workload, occasion: Occasion, proof: _Proof) -> bool:
        if proof.is_complete is None and victim in proof.always_short:
            world = self._world
            events = [partial(event.start, world) for event in dict.fromkeys((self._now, occasion))]
            search = Search(world, Freedom.ANY, self._budget)
            with closing(search.endings(events)) as endings:
                for _ in endings:
                    proof.always_short = {each for each in proof.always_short if world.peek(each).missing()}
                    if victim not in proof.always_short:
                        return False
            proof.is_complete = search.is_complete
        return bool(proof.is_complete) and victim in proof.always_short
