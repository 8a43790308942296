"""Rehearses the triggers on a snapshot, and reports each shortage while the world still shows it."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_actor
from schedaudit.simulation.controllers.bare_pod import BarePodActor
from schedaudit.simulation.controllers.base import Actor
from schedaudit.simulation.controllers.job import CronJobActor
from schedaudit.simulation.core.decisions import Freedom
from schedaudit.simulation.core.state import World
from schedaudit.simulation.core.steps import settle
from schedaudit.simulation.dependencies import Footprint
from schedaudit.simulation.fastpath.bounds import Bounds
from schedaudit.simulation.fastpath.headroom import Prospects, revision_aware_namespaces
from schedaudit.simulation.fastpath.pending_pods import Rivals
from schedaudit.simulation.proof.certainty import Certainty
from schedaudit.simulation.proof.search import Search, search_budget
from schedaudit.simulation.skip_reasons import why_pod_unknown, why_unknown
from schedaudit.simulation.triggers import base
from schedaudit.simulation.triggers.base import Occasion
from schedaudit.simulation.triggers.now import note_whether_settled, unsettled
from schedaudit.simulation.triggers.shortage import Shortage
from schedaudit.snapshot.workload import Workload

Progress = Callable[[int, int], None]
_MOST_OCCASIONS = 3
"""For one victim and trigger. A later one may be certain where the first is not, but more would only repeat."""


class Rehearsal:
    def __init__(self, placement: Placement, profiles: Profiles, use_bounds: bool = True) -> None:
        self.world = World(placement, profiles, new_actor)
        self.skipped: list[tuple[Workload, Trigger | None, str]] = []
        """With a trigger, where only that one was left out."""
        self.footprint = Footprint.after_now(self.world)
        self.certainty: Certainty
        """Ready once the shortages have all been seen."""
        self.work_limit = math.inf
        """The `Placement.work` at which a trigger is given up, with TooLongError."""
        self._use_bounds = use_bounds
        self._open: dict[Ref, Workload] = {}
        """The workloads to judge that `now` has not left short."""
        self._reported: Counter[tuple[Ref, Trigger]] = Counter()

    def shortages(
        self, subjects: Sequence[Workload], triggers: Collection[Trigger], progress: Progress | None = None
    ) -> Iterator[Shortage]:
        world = self.world
        for workload in subjects:
            actor = world.peek(workload)
            note_whether_settled(actor)
            if reason := why_unknown(actor):
                self.skipped.append((workload, None, reason))
            else:
                self._open[workload.ref] = workload
        now = base.now(workload for workload in unsettled(world) if not why_unknown(world.peek(workload)))
        with world.undo.fork():
            now.start(world)
            before = list(world.terminating)
            settle(world)
            self.footprint = Footprint.after_now(world)
            acted = [actor.workload for _, actor in sorted(world.touched.items())]
            gone = [pod for w in acted for pod in w.pods if pod.node and pod not in world.placement.node_of]
            self.certainty = Certainty(world, now, acted, list(dict.fromkeys(before + gone)))
            self.certainty.note_ending(now)
            for shortage in self._short_ones(now, ()):
                del self._open[shortage.victim.ref]
                yield shortage
            world.undo.assign(world, "touched", {})
            for actor in world.actors.values():
                world.undo.assign(actor, "preempted_by", None)
            rivals = Rivals(world)
            self.footprint.rivals = rivals.refs
            self.footprint.rivals_shield_others = rivals.shield_others_from(None)
            yield from self._after_now(rivals, triggers, progress) if self._open else ()
        self.footprint.note_end()

    def _after_now(
        self, rivals: Rivals, triggers: Collection[Trigger], progress: Progress | None
    ) -> Iterator[Shortage]:
        world = self.world
        revision_aware = revision_aware_namespaces(world.placement)
        drains = Trigger.DRAIN in triggers
        movers = rivals.movers_by_node() if drains else []
        at_risk: set[int] = set()
        losses = list(base.zone_losses(world)) if Trigger.ZONE_LOSS in triggers else []
        total = len(self._open) * (1 + len(losses)) + len(movers)  # A lost zone concerns nearly every workload.
        for done, workload in enumerate(self._open.values()):
            actor = world.peek(workload)
            if not isinstance(actor, BarePodActor) and (actor.pods or isinstance(actor, CronJobActor)):
                bounds = Bounds(Prospects(actor, rivals, revision_aware))
                self.footprint.note_margin(workload, bounds.margin)
                yield from self._own_triggers(actor, bounds, triggers)
                if drains and workload.ref.kind != "DaemonSet":
                    nodes = {world.placement.node_of[pod] for pod in actor.pods if pod in world.placement.node_of}
                    tolerance = bounds.drain_tolerance() if self._use_bounds else 0
                    at_risk.update(node for node in nodes if movers[node] > tolerance)
            if progress:
                progress(done + 1, total)
        for node in range(len(movers)):
            if node in at_risk:
                yield from self._play(base.drain(world, node), chance=400)
            if progress:
                progress(len(self._open) + node + 1, total)
        for done, occasion in enumerate(losses, 2):
            yield from self._play(occasion, chance=400)
            if progress:
                progress(len(self._open) * done + len(movers), total)

    def _own_triggers(self, actor: Actor, bounds: Bounds, triggers: Collection[Trigger]) -> Iterator[Shortage]:
        workload, trusts = actor.workload, self._use_bounds

        if Trigger.RESTART in triggers and not (trusts and bounds.restart_is_safe()):
            with self.world.undo.fork():  # One actor serves all its restarts.
                for occasion in list(base.restarts(self.world.actor(workload))):
                    if self._reported[workload.ref, Trigger.RESTART] < _MOST_OCCASIONS:
                        yield from self._play(occasion, 0 if trusts and bounds.is_undisturbed else 400)
        if Trigger.ROLLOUT in triggers:
            if actor.rolls_out and not (trusts and bounds.rollout_is_safe()):
                ends_alike = trusts and (bounds.rollout_is_foregone or bounds.any_domain_will_do)
                yield from self._play(base.rollout(workload), 0 if ends_alike else 1500)
            elif workload.obj is None or (workload.managed_by and workload.ref.kind == "ReplicaSet"):
                self.skipped.append((workload, Trigger.ROLLOUT, "its controller's way of rolling out is not modelled"))
        autoscaler = workload.horizontal_autoscaler
        if Trigger.SCALE in triggers and actor.scales and autoscaler and autoscaler.spec.max_replicas > actor.wanted:
            replicas = autoscaler.spec.max_replicas
            if not (trusts and bounds.scale_is_safe(replicas)):
                is_foregone = trusts and bounds.is_foregone
                ends_alike = is_foregone or (trusts and bounds.any_domain_will_do)
                yield from self._play(base.scale(workload, replicas, is_foregone), 0 if ends_alike else 1500)

    def _play(self, occasion: Occasion, chance: int) -> Iterator[Shortage]:
        """The likeliest course and then, within a budget of `chance` moves, the others that may well happen."""
        world = self.world
        seen: set[Ref] = set()
        if chance and occasion.subject:
            self.footprint.chancy.add(occasion.subject.ref)
        with world.undo.fork():
            occasion.start(world)
            length = settle(world, self.work_limit)
            yield from self._news(occasion, seen)
        budget = chance and search_budget(world, chance)
        if budget > 4 * length and not (occasion.subject and occasion.subject.ref in seen):
            for _ in Search(world, Freedom.TIES, budget).endings([partial(occasion.start, world)]):
                yield from self._news(occasion, seen)

    def _news(self, occasion: Occasion, seen: set[Ref]) -> Iterator[Shortage]:
        self.footprint.note_occasion(occasion, self.world)
        self.certainty.note_ending(occasion)
        involved = tuple(actor.workload for actor in self.world.touched.values())
        most = 1 if self.certainty.is_beyond_proof(occasion, involved) else _MOST_OCCASIONS
        for shortage in self._short_ones(occasion, involved):
            ref = shortage.victim.ref
            if ref in seen or self._reported[ref, occasion.trigger] >= most:
                continue
            seen.add(ref)
            self._reported[ref, occasion.trigger] += 1
            if reason := why_pod_unknown(shortage.pod, self.world):
                self.skipped.append((shortage.victim, occasion.trigger, reason))
            else:
                yield shortage

    def _short_ones(self, occasion: Occasion, involved: tuple[Workload, ...]) -> list[Shortage]:
        actors = [actor for ref, actor in sorted(self.world.touched.items()) if ref in self._open]
        return [shortage for actor in actors if (shortage := Shortage.of(actor, occasion, involved))]
