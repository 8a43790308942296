"""Bounds that show a trigger to be harmless without rehearsing it. Where they cannot, it is rehearsed."""

from functools import cached_property

import numpy as np

from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.node_ports import port_holders
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.state.topology import Counts, Mask
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.controllers.job import CronJobModel
from schedaudit.simulation.controllers.stateful_set import StatefulSetModel
from schedaudit.simulation.fastpath.headroom import Headroom


class Bounds:
    def __init__(self, headroom: Headroom) -> None:
        self._headroom = headroom
        self._model = headroom.model
        self._state = headroom.state

    @property
    def margin(self) -> int:
        """How many nodes could close before a restart, a rollout or a scale-up might fail to find room."""
        model, autoscaler = self._model, self._model.workload.horizontal_autoscaler
        replicas = max(model.wanted, autoscaler.spec.max_replicas if autoscaler else 0, 1)
        spare = self._spare_nodes
        if replicas > model.wanted and self._adds_other_pods:
            spare = min(spare, room.sure_nodes if (room := self._added_room(replicas)) else 0)
        return spare - replicas

    @cached_property
    def _spare_nodes(self) -> int:
        return self._headroom.spare_nodes or min(
            (int(np.count_nonzero(slots)) for slots in self._slots_at_home), default=0
        )

    @property
    def _adds_other_pods(self) -> bool:
        """Whether scaling up adds pods with claims of their own."""
        return isinstance(self._model, StatefulSetModel) and self._headroom.pods[0].shape.demands.has_volumes

    def _added_room(self, replicas: int) -> Capacity | None:
        assert isinstance(self._model, StatefulSetModel)
        pod = self._model.typical_added_pod(replicas)
        return Capacity(self._state.feasibility(pod)) if pod else None

    def restart_is_safe(self) -> bool:
        model, headroom = self._model, self._headroom
        if isinstance(model, DaemonSetModel):
            return self._daemon_is_safe(model, keep_own=False)
        needed = model.pods_per_run if isinstance(model, CronJobModel) else 1
        if not headroom.quota_admits_replacing(needed):
            return False
        if headroom.spare_nodes >= needed or headroom.hold(needed, headroom.rooms, replacing=True):
            return True
        return not isinstance(model, CronJobModel) and (self._fits_in_place(0) or self._returns_home(1))

    def rollout_is_safe(self) -> bool:
        model, headroom = self._model, self._headroom
        if not headroom.quota_admits_replacing(model.wanted):
            return False
        if isinstance(model, DaemonSetModel):
            return headroom.is_revision_blind and self._daemon_is_safe(model, model.surge_and_unavailable()[0] > 0)
        if headroom.spare_nodes >= model.wanted:
            return True
        if not headroom.is_revision_blind:
            rooms = headroom.rooms_for(model.next_pods(rollout=True))
            return headroom.hold(model.wanted, list(dict.fromkeys(rooms.values())), replacing=True)
        surge, unavailable = model.surge_and_unavailable()
        return (
            headroom.hold(model.wanted, headroom.rooms, replacing=True)
            or self._fits_in_place(0 if unavailable else 1)
            or ((surge, unavailable) == (0, 1) and self._returns_home(model.wanted))
        )

    def scale_is_safe(self, replicas: int) -> bool:
        model, headroom = self._model, self._headroom
        more = replicas - model.wanted
        if not headroom.quota_admits(more):
            return False
        if self._adds_other_pods:
            room = self._added_room(replicas)
            return room is not None and headroom.hold(more, [room], replacing=False)
        return headroom.spare_nodes >= more or headroom.hold(more, headroom.rooms, replacing=False)

    def drain_tolerance(self) -> int:
        """How many pods may leave a drained node, with its own among them sure to find another."""
        headroom = self._headroom
        if not headroom.quota_admits_replacing(self._model.wanted):
            return 0
        for room in headroom.rooms:
            counts_others = any(skew.counts.sum() > len(headroom.nodes) for skew in room.skews)
            if counts_others or room.looks_afar:
                return 0
        return self._spare_nodes - 1

    @cached_property
    def is_isolated(self) -> bool:
        """Whether no other workload's pod can come or go because of this one's."""
        return not self._headroom.is_contested and not can_preempt(self._headroom.rooms[0].feasibility)

    @cached_property
    def is_deterministic(self) -> bool:
        """Whether a trigger ends alike whatever is left to chance."""
        return self._headroom.rooms[0].is_plain and self._only_its_like_move and self._headroom.room_without_own[1]

    @property
    def any_domain_will_do(self) -> bool:
        """Whether chance decides only which pod gets which domain, and so not how many a trigger leaves short."""
        headroom = self._headroom
        return bool(headroom.rooms[0].one_per) and self._only_its_like_move and headroom.keeps_one_per_domain

    @property
    def _only_its_like_move(self) -> bool:
        return self.is_isolated and len(self._headroom.pods) == 1 and self._headroom.is_alike

    @property
    def rollout_is_deterministic(self) -> bool:
        """Where a pod could not come back to its own node, it matters which one goes first."""
        return self.is_deterministic and bool((self._headroom.room_without_own[0] >= self._headroom.own_counts).all())

    def _fits_in_place(self, extra: int) -> bool:
        """Whether each pod could come back to its own node, with `extra` slots to spare somewhere."""
        headroom = self._headroom
        if not headroom.is_admitted or not self.rollout_is_deterministic:
            return False
        return int(headroom.room_without_own[0].sum()) >= len(headroom.nodes) + extra

    def _returns_home(self, pods: int) -> bool:
        return min((int(slots.sum()) for slots in self._slots_at_home), default=0) >= max(pods, 1)

    @cached_property
    def _slots_at_home(self) -> list[Counts]:
        """The slots of a StatefulSet's pods, where each can go only to the domain of its spread that it has left.

        A spread that holds now then holds throughout. Pods whose volumes tie them to a zone are like that.
        """
        headroom, node_of = self._headroom, self._state.placement.node_of
        if not isinstance(self._model, StatefulSetModel) or headroom.is_contested or not headroom.is_admitted:
            return []
        homes = {pod.name: node_of.get(pod) for pod in self._model.pods}
        are_confined = len(headroom.room_of) == len(homes) and all(
            (home := homes.get(pod.name)) is not None and room.is_confined_with(home)
            for pod, room in headroom.room_of.items()
        )
        return [room.sure_slots for room in headroom.rooms] if are_confined and headroom.is_alike else []

    def _daemon_is_safe(self, model: DaemonSetModel, keep_own: bool) -> bool:
        headroom = self._headroom
        room = headroom.rooms[0]
        if not (headroom.is_admitted and headroom.quota_admits_replacing(1) and room.is_plain):
            return False
        if headroom.is_contested:  # A rival may take its place, and must then yield it again.
            outranks = all(
                competitor.priority < room.pod.shape.priority for competitor in self._state.queue.unschedulable
            )
            if not outranks or room.pod.shape.spec.preemption_policy == "Never":
                return False
            if not headroom.competitors.shield_others_from(room.pod.shape):
                return False
        if not (model.eligible & ~room.feasibility.feasible).any():
            return True
        if not keep_own and not (model.eligible & self._may_refuse_in_place()).any():
            return True
        return not model.refusing_nodes(keep_own).any()

    def _may_refuse_in_place(self) -> Mask:
        """The nodes that refuse a new pod for more than the room and the ports that an old one holds."""
        headroom, placement = self._headroom, self._state.placement
        if placement.nominees or not headroom.is_alike:
            return placement.nodes.everywhere
        own, refusing = headroom.own_counts, placement.nodes.nowhere
        for refusal in headroom.rooms[0].feasibility.refusals:
            persists = placement.nodes.everywhere
            if refusal.cause is Cause.RESOURCES:
                persists = (own == 0) | (placement.free[refusal.subject[0]] < 0)
            elif refusal.cause is Cause.PORT:
                persists = port_holders(refusal.subject, placement).by_domain(placement.nodes.each_alone)[:-1] > own
            refusing = refusing | (refusal.nodes & persists)
        return refusing
