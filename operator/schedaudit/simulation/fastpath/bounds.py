"""Bounds that show a trigger to be harmless without rehearsing it. Where they cannot, it is rehearsed."""

from functools import cached_property

import numpy as np

from schedaudit.scheduler.capacity import Room
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.node_ports import port_holders
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.state.topology import Counts, Mask
from schedaudit.simulation.controllers.daemon_set import DaemonSetActor
from schedaudit.simulation.controllers.job import CronJobActor
from schedaudit.simulation.controllers.stateful_set import StatefulSetActor
from schedaudit.simulation.fastpath.headroom import Prospects


class Bounds:
    def __init__(self, prospects: Prospects) -> None:
        self._prospects = prospects
        self._actor = prospects.actor
        self._world = prospects.world

    @property
    def margin(self) -> int:
        """How many nodes could close before a restart, a rollout or a scale-up might fail to find room."""
        actor, autoscaler = self._actor, self._actor.workload.horizontal_autoscaler
        replicas = max(actor.wanted, autoscaler.spec.max_replicas if autoscaler else 0, 1)
        spare = self._spare_nodes
        if replicas > actor.wanted and self._adds_other_pods:
            spare = min(spare, room.sure_nodes if (room := self._added_room(replicas)) else 0)
        return spare - replicas

    @cached_property
    def _spare_nodes(self) -> int:
        return self._prospects.spare_nodes or min(
            (int(np.count_nonzero(slots)) for slots in self._slots_at_home), default=0
        )

    @property
    def _adds_other_pods(self) -> bool:
        """Whether scaling up adds pods with claims of their own."""
        return isinstance(self._actor, StatefulSetActor) and self._prospects.pods[0].shape.demands.has_volumes

    def _added_room(self, replicas: int) -> Room | None:
        assert isinstance(self._actor, StatefulSetActor)
        pod = self._actor.typical_added_pod(replicas)
        return Room(self._world.feasibility(pod)) if pod else None

    def restart_is_safe(self) -> bool:
        actor, prospects = self._actor, self._prospects
        if isinstance(actor, DaemonSetActor):
            return self._daemon_is_safe(actor, keep_own=False)
        needed = actor.pods_per_run if isinstance(actor, CronJobActor) else 1
        if not prospects.quota_admits_replacing(needed):
            return False
        if prospects.spare_nodes >= needed or prospects.hold(needed, prospects.rooms, replacing=True):
            return True
        return not isinstance(actor, CronJobActor) and (self._fits_in_place(0) or self._returns_home(1))

    def rollout_is_safe(self) -> bool:
        actor, prospects = self._actor, self._prospects
        if not prospects.quota_admits_replacing(actor.wanted):
            return False
        if isinstance(actor, DaemonSetActor):
            return prospects.is_revision_blind and self._daemon_is_safe(actor, actor.surge_and_unavailable()[0] > 0)
        if prospects.spare_nodes >= actor.wanted:
            return True
        if not prospects.is_revision_blind:
            rooms = prospects.rooms_for(actor.next_pods(rollout=True))
            return prospects.hold(actor.wanted, list(dict.fromkeys(rooms.values())), replacing=True)
        surge, unavailable = actor.surge_and_unavailable()
        return (
            prospects.hold(actor.wanted, prospects.rooms, replacing=True)
            or self._fits_in_place(0 if unavailable else 1)
            or ((surge, unavailable) == (0, 1) and self._returns_home(actor.wanted))
        )

    def scale_is_safe(self, replicas: int) -> bool:
        actor, prospects = self._actor, self._prospects
        more = replicas - actor.wanted
        if not prospects.quota_admits(more):
            return False
        if self._adds_other_pods:
            room = self._added_room(replicas)
            return room is not None and prospects.hold(more, [room], replacing=False)
        return prospects.spare_nodes >= more or prospects.hold(more, prospects.rooms, replacing=False)

    def drain_tolerance(self) -> int:
        """How many pods may leave a drained node, with its own among them sure to find another."""
        prospects = self._prospects
        if not prospects.quota_admits_replacing(self._actor.wanted):
            return 0
        for room in prospects.rooms:
            counts_others = any(skew.counts.sum() > len(prospects.nodes) for skew in room.skews)
            if counts_others or room.looks_afar:
                return 0
        return self._spare_nodes - 1

    @cached_property
    def is_undisturbed(self) -> bool:
        """Whether no other workload's pod can come or go because of this one's."""
        return not self._prospects.is_contested and not can_preempt(self._prospects.rooms[0].feasibility)

    @cached_property
    def is_foregone(self) -> bool:
        """Whether a trigger ends alike whatever is left to chance."""
        return self._prospects.rooms[0].is_plain and self._only_its_like_move and self._prospects.room_without_own[1]

    @property
    def any_domain_will_do(self) -> bool:
        """Whether chance decides only which pod gets which domain, and so not how many a trigger leaves short."""
        prospects = self._prospects
        return bool(prospects.rooms[0].one_per) and self._only_its_like_move and prospects.keeps_one_per_domain

    @property
    def _only_its_like_move(self) -> bool:
        return self.is_undisturbed and len(self._prospects.pods) == 1 and self._prospects.is_alike

    @property
    def rollout_is_foregone(self) -> bool:
        """Where a pod could not come back to its own node, it matters which one goes first."""
        return self.is_foregone and bool((self._prospects.room_without_own[0] >= self._prospects.own_counts).all())

    def _fits_in_place(self, extra: int) -> bool:
        """Whether each pod could come back to its own node, with `extra` slots to spare somewhere."""
        prospects = self._prospects
        if not prospects.is_admitted or not self.rollout_is_foregone:
            return False
        return int(prospects.room_without_own[0].sum()) >= len(prospects.nodes) + extra

    def _returns_home(self, pods: int) -> bool:
        return min((int(slots.sum()) for slots in self._slots_at_home), default=0) >= max(pods, 1)

    @cached_property
    def _slots_at_home(self) -> list[Counts]:
        """The slots of a StatefulSet's pods, where each can go only to the domain of its spread that it has left.

        A spread that holds now then holds throughout. Pods whose volumes tie them to a zone are like that.
        """
        prospects, node_of = self._prospects, self._world.placement.node_of
        if not isinstance(self._actor, StatefulSetActor) or prospects.is_contested or not prospects.is_admitted:
            return []
        homes = {pod.name: node_of.get(pod) for pod in self._actor.pods}
        are_confined = len(prospects.room_of) == len(homes) and all(
            (home := homes.get(pod.name)) is not None and room.is_confined_with(home)
            for pod, room in prospects.room_of.items()
        )
        return [room.sure_slots for room in prospects.rooms] if are_confined and prospects.is_alike else []

    def _daemon_is_safe(self, actor: DaemonSetActor, keep_own: bool) -> bool:
        prospects = self._prospects
        room = prospects.rooms[0]
        if not (prospects.is_admitted and prospects.quota_admits_replacing(1) and room.is_plain):
            return False
        if prospects.is_contested:  # A rival may take its place, and must then yield it again.
            outranks = all(rival.priority < room.pod.shape.priority for rival in self._world.queue.parked)
            if not outranks or room.pod.shape.spec.preemption_policy == "Never":
                return False
            if not prospects.rivals.shield_others_from(room.pod.shape):
                return False
        if not (actor.eligible & ~room.feasibility.feasible).any():
            return True
        if not keep_own and not (actor.eligible & self._may_refuse_in_place()).any():
            return True
        return not actor.refusing_nodes(keep_own).any()

    def _may_refuse_in_place(self) -> Mask:
        """The nodes that refuse a new pod for more than the room and the ports that an old one holds."""
        prospects, placement = self._prospects, self._world.placement
        if placement.nominees or not prospects.is_alike:
            return placement.nodes.everywhere
        own, refusing = prospects.own_counts, placement.nodes.nowhere
        for refusal in prospects.rooms[0].feasibility.refusals:
            persists = placement.nodes.everywhere
            if refusal.cause is Cause.ROOM:
                persists = (own == 0) | (placement.free[refusal.subject[0]] < 0)
            elif refusal.cause is Cause.PORT:
                persists = port_holders(refusal.subject, placement).by_domain(placement.nodes.each_alone)[:-1] > own
            refusing = refusing | (refusal.nodes & persists)
        return refusing
