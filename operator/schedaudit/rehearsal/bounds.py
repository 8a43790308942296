"""Bounds that show a trigger to be harmless without rehearsing it. Where they cannot, it is rehearsed."""

from functools import cached_property

import numpy as np

from schedaudit.cluster.admission.quota import usage
from schedaudit.cluster.shape import Shape
from schedaudit.rehearsal.actors.base import Actor
from schedaudit.rehearsal.actors.daemon_set import DaemonSetActor
from schedaudit.rehearsal.actors.job import CronJobActor
from schedaudit.rehearsal.cluster_word import reported_denial
from schedaudit.rehearsal.queue import is_local
from schedaudit.rehearsal.rivals import Rivals
from schedaudit.rehearsal.room import Room
from schedaudit.rehearsal.world import World
from schedaudit.scheduler.feasibility import Feasibility
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.pod_index import REPELS
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.topology import Counts


class Bounds:
    """For one workload that has all its pods."""

    def __init__(self, actor: Actor, rivals: Rivals) -> None:
        self._actor = actor
        self._world = world = actor.world
        self._rivals = rivals
        node_of = world.placement.node_of
        self._nodes = [node_of[pod] for pod in actor.pods if pod in node_of]
        self._is_contested = rivals.contest(self._nodes) or rivals.contest_quota(actor.workload.ref.namespace)
        self._pods = actor.next_pods()
        self._answers = [world.feasibility(pod) for pod in self._pods]
        self._rooms = [Room(answer) for answer in self._answers]
        self._is_admitted = not (
            (actor.workload.controller and actor.blueprint().denial) or reported_denial(actor.workload, world.snapshot)
        )

    @cached_property
    def _open_nodes(self) -> int:
        return min((int(np.count_nonzero(room.open)) if room.is_plain else 0 for room in self._rooms), default=0)

    @property
    def margin(self) -> int:
        """How many nodes could close before a restart, a rollout or a scale-up might fail to find room."""
        autoscaler = self._actor.workload.horizontal_autoscaler
        return self._spare_nodes - max(self._actor.wanted, autoscaler.spec.max_replicas if autoscaler else 0, 1)

    @cached_property
    def _spare_nodes(self) -> int:
        """Nodes that surely stay open, a pod apiece, whatever the workload's own pods and the rivals do."""
        if not self._is_admitted or not self._is_revision_blind or self._is_reached:
            return 0
        return self._open_nodes - (len(self._nodes) + self._rivals.roaming if self._is_contested else 0)

    @cached_property
    def _is_reached(self) -> bool:
        return self._is_contested and any(self._rivals.reach(pod.shape) for pod in self._pods)

    @cached_property
    def _is_revision_blind(self) -> bool:
        """Whether the next revision's pods meet the same terms as this one's, so that one answer serves both."""
        placement = self._world.placement
        if not self._actor.rolls_out or not self._pods:
            return True
        now = self._pods[0].shape
        then = self._actor.next_pods(rollout=True)[0].shape
        same_rules = (now.affinity, now.anti_affinity, now.hard_spreads) == (
            then.affinity,
            then.anti_affinity,
            then.hard_spreads,
        )
        return same_rules and placement.terms_matching(REPELS, now) == placement.terms_matching(REPELS, then)

    def _own_counts(self) -> Counts:
        return np.bincount(self._nodes, minlength=self._world.placement.nodes.size).astype(np.int64)

    def _holds(self, pods: int, rooms: list[Room], replacing: bool, closed: int = 0) -> bool:
        """Whether so many more pods fit beside the present ones, even if the best `closed` nodes close."""
        if not self._is_admitted or self._is_reached:
            return False
        for room in rooms:
            slots = room.slots
            if self._is_contested:
                slots = np.where(self._rivals.hopeful & (self._own_counts() > 0), 0, slots)
            if len(rooms) > 1:  # Pods that differ may fill a node for one another.
                slots = np.minimum(slots, 1)
            lost = closed + (self._rivals.roaming if self._is_contested else 0)
            if lost:
                slots = _without_best(slots, lost, room)
            if (len(rooms) > 1 and not room.is_plain) or room.at_least(
                slots, self._own_counts() if replacing and room.skews else None
            ) < pods:
                return False
        return True

    def _quota_admits(self, pods: int) -> bool:
        return all(self._world.quotas.room(pod.shape, pods) >= pods for pod in self._pods)

    def _quota_admits_replacing(self, pods: int) -> bool:
        if self._rivals.contest_quota(self._actor.workload.ref.namespace):
            return False
        if self._quota_admits(pods):
            return True
        new = self._pods[0].shape.spec
        return self._quota_admits(1) and all(
            usage(old.spec) == usage(new) and old.spec.priority_class_name == new.priority_class_name
            for old in {pod.shape for pod in self._actor.pods}
        )

    def restart_is_safe(self) -> bool:
        actor = self._actor
        if isinstance(actor, DaemonSetActor):
            return self._daemon_is_safe(actor, keep_own=False)
        needed = actor.pods_per_run if isinstance(actor, CronJobActor) else 1
        if not self._quota_admits_replacing(needed):
            return False
        if self._spare_nodes >= needed or self._holds(needed, self._rooms, replacing=True):
            return True
        return not isinstance(actor, CronJobActor) and self._fits_in_place(0)

    def rollout_is_safe(self) -> bool:
        actor = self._actor
        surge, unavailable = actor.surge_and_unavailable()
        if isinstance(actor, DaemonSetActor):
            return self._is_revision_blind and self._daemon_is_safe(actor, keep_own=surge > 0)
        if not self._quota_admits_replacing(actor.wanted):
            return False
        if self._spare_nodes >= actor.wanted:
            return True
        if not self._is_revision_blind:
            rooms = [Room(self._world.feasibility(pod)) for pod in actor.next_pods(rollout=True)]
            return self._holds(actor.wanted, rooms, replacing=True)
        return self._holds(actor.wanted, self._rooms, replacing=True) or self._fits_in_place(0 if unavailable else 1)

    def scale_is_safe(self, replicas: int) -> bool:
        more = replicas - self._actor.wanted
        if len(self._pods) > 1 or self._pods[0].shape.new_claims or not self._quota_admits(more):
            return False
        return self._spare_nodes >= more or self._holds(more, self._rooms, replacing=False)

    def survives_drain_of(self, pods: int) -> bool:
        """Whether its pods surely find nodes when one node closes and up to this many pods move."""
        own = int(self._own_counts().max(initial=0))
        if not self._quota_admits_replacing(own) or any(self._rivals.reach(pod.shape) for pod in self._pods):
            return False
        for answer in self._answers:
            for refusal in answer.refusals:
                if refusal.cause is Cause.SPREAD:
                    if refusal.subject.counts.sum() > len(self._nodes):
                        return False  # It counts other workloads' pods, which move too.
                elif refusal.cause is not Cause.REPELLED and not is_local(refusal, self._world.placement):
                    return False
        closed = pods + 1 + self._rivals.roaming
        return self._spare_nodes >= closed + own or self._holds(own, self._rooms, replacing=True, closed=closed)

    @property
    def is_undisturbed(self) -> bool:
        """Whether no other workload's pod can come or go because of this one's."""
        return not self._is_contested and not any(map(can_preempt, self._answers))

    @cached_property
    def _is_alike(self) -> bool:
        """Whether an old pod that leaves makes just the room that a new one needs."""
        if len(self._pods) != 1 or not self._is_revision_blind:
            return False
        return all(
            schedule_alike(old, self._pods[0].shape, self._world) for old in {pod.shape for pod in self._actor.pods}
        )

    @cached_property
    def _slots_without_own(self) -> tuple[Counts, bool]:
        with self._world.undo.fork():
            self._world.lift(self._actor.pods)
            room = Room(self._world.feasibility(self._pods[0]))
            return room.slots, room.is_plain

    def _fits_in_place(self, extra: int) -> bool:
        """Whether each pod could come back to its own node, with `extra` slots to spare somewhere."""
        if not self.is_foregone or not self._is_admitted:
            return False
        slots, own = self._slots_without_own[0], self._own_counts()
        return bool((slots >= own).all()) and int(slots.sum()) >= len(self._nodes) + extra

    @cached_property
    def is_foregone(self) -> bool:
        """Whether a trigger ends alike whatever is left to chance."""
        if not self.is_undisturbed or not self._is_alike:
            return False
        return self._rooms[0].is_plain and self._slots_without_own[1]

    def _daemon_is_safe(self, actor: DaemonSetActor, keep_own: bool) -> bool:
        answer: Feasibility = self._answers[0]
        if not self._is_admitted or not self._quota_admits_replacing(actor.wanted) or not self._rooms[0].is_plain:
            return False
        first_in_line = all(rival.priority < answer.pod.shape.priority for rival in self._world.queue.parked)
        if self._is_contested and not (first_in_line and answer.pod.shape.spec.preemption_policy != "Never"):
            return False
        return not (actor.eligible & ~answer.feasible).any() or not actor.refusing_nodes(keep_own).any()


def _without_best(slots: Counts, lost: int, room: Room) -> Counts:
    """Slots that are left, at the least, after any `lost` nodes close. Only their sums by domain are meant."""
    topologies = [skew.topology for skew in room.skews if not skew.topology.is_per_node] + room.one_per
    single = np.minimum(slots, 1)
    domains = [topologies[0].ids == number for number in range(topologies[0].size + 1)] if topologies else [single > 0]
    for domain in domains:
        single[np.flatnonzero(single * domain)[:lost]] = 0
    return single * (len(room.skews) <= len(topologies))


def schedule_alike(old: Shape, new: Shape, world: World) -> bool:
    placement = world.placement
    if (old.demands.requests, old.anti_affinity) != (new.demands.requests, new.anti_affinity):
        return False
    if sorted(port[:3] for port in old.demands.ports) != sorted(port[:3] for port in new.demands.ports):
        return False
    return all(
        placement.selects(rule.pods, old) == placement.selects(rule.pods, new)
        for rule in new.anti_affinity + new.needs_others
    )
