"""What room a workload's next pods can count on, whatever its own pods and the rivals do meanwhile."""

import sys
from collections.abc import Collection, Hashable
from functools import cached_property, lru_cache

import numpy as np

from schedaudit.apiserver.resource_quota import usage
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workload_kinds import REVISION_HASH, TEMPLATE_HASH
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import REPELS
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.reported_failures import reported_denial
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.fastpath.pending_pods import Competitors
from schedaudit.snapshot.workload import GENERATION_LABEL

_REVISION_LABELS = (TEMPLATE_HASH, REVISION_HASH, GENERATION_LABEL)


@lru_cache(maxsize=16384)
def _tells_revisions(pods: PodSelector) -> bool:
    return pods.labels is not None and any(r.key in _REVISION_LABELS for r in pods.labels.requirements)


def revision_aware_namespaces(placement: Placement) -> set[str | None]:
    """Where some bound pod's anti-affinity tells revisions apart. None stands for any namespace."""
    selectors = [term.pods for term in placement.index.terms[REPELS].naming(_REVISION_LABELS)]
    return {name for pods in selectors for name in ([None] if pods.namespace_labels else pods.namespaces)}


def schedule_alike(old: PodShape, new: PodShape, state: SimulationState) -> bool:
    if (old.demands.requests, old.anti_affinity) != (new.demands.requests, new.anti_affinity):
        return False
    if sorted(port[:3] for port in old.demands.ports) != sorted(port[:3] for port in new.demands.ports):
        return False
    selects = state.placement.selects
    return all(selects(rule.pods, old) == selects(rule.pods, new) for rule in new.anti_affinity + new.needs_others)


class Headroom:
    """For one workload that has all its pods."""

    def __init__(
        self, model: ControllerModel, competitors: Competitors, revision_aware: Collection[str | None]
    ) -> None:
        self.model = model
        self.state = state = model.state
        self.competitors = competitors
        self._revision_aware = revision_aware
        workload, node_of = model.workload, state.placement.node_of
        self.nodes = [node_of[pod] for pod in model.pods if pod in node_of]
        self.old_shapes = {pod.shape for pod in model.pods}
        self.pods = model.next_pods()
        self.room_of = self.rooms_for(self.pods)
        self.rooms = list(dict.fromkeys(self.room_of.values()))
        self.is_starving_others = competitors.wait_for_quota(workload.ref.namespace)
        self.shapes = [*self.old_shapes, self.pods[0].shape]
        self.is_contested = self.is_starving_others or competitors.wait_for(model.pods, self.shapes)
        is_denied = (workload.controller and model.admitted().denial) or reported_denial(workload, state.snapshot)
        self.is_admitted = not is_denied
        self._is_reached = self.is_contested and any(competitors.reach(pod.shape) for pod in self.pods)

    def rooms_for(self, pods: list[Pod]) -> dict[Pod, Capacity]:
        """A StatefulSet's pods whose volumes reach the same nodes share one."""
        rooms: dict[Hashable, Capacity] = {}
        found = {}
        for pod in pods:
            key = self._volumes_class(pod) if pod.shape.new_claims else pod
            if key not in rooms:
                rooms[key] = Capacity(self.state.feasibility(pod))
            found[pod] = rooms[key]
        return found

    def _volumes_class(self, pod: Pod) -> Hashable:
        storage = self.state.placement.storage
        volumes = []
        for use in storage.claims(pod):
            claim = use.claim
            volume = storage.volume_of(claim) if claim and claim.is_bound else None
            if (
                not (claim and volume)
                or claim.metadata.deletion_timestamp
                or "ReadWriteOncePod" in claim.spec.access_modes
            ):
                return pod
            volumes.append((volume.node_selector, *volume.labels.items(), volume.spec.csi and volume.spec.csi.driver))
        return pod.shape.demands.node_rule, *volumes

    @cached_property
    def own_counts(self) -> Counts:
        return np.bincount(self.nodes, minlength=self.state.placement.nodes.size).astype(np.int64, copy=False)

    @cached_property
    def is_revision_blind(self) -> bool:
        """Whether the next revision's pods meet the same terms as this one's, so that one answer serves both."""
        now, placement = self.pods[0].shape, self.state.placement
        if not self.model.rolls_out:
            return True
        if any(_tells_revisions(rule.pods) for rule in now.anti_affinity + now.needs_others):
            return False
        if None not in self._revision_aware and now.namespace not in self._revision_aware:
            return True
        then = self.model.next_pods(rollout=True)[0].shape
        return set(placement.terms_matching(REPELS, now)) == set(placement.terms_matching(REPELS, then))

    @cached_property
    def spare_nodes(self) -> int:
        """How many pods surely find a node each. Closing a node lowers it by one at most."""
        if not self.is_admitted or not self.is_revision_blind or self._is_reached:
            return 0
        lost = len(self.nodes) + self.competitors.mobile_pods if self.is_contested else 0
        return min(room.sure_nodes for room in self.rooms) - lost

    def hold(self, pods: int, rooms: list[Capacity], replacing: bool) -> bool:
        """Whether so many more pods fit beside the present ones. `replacing`: old ones leave meanwhile."""
        if not self.is_admitted or self._is_reached:
            return False
        differ = any(room.requests != rooms[0].requests for room in rooms)
        for room in rooms:
            slots = room.sure_slots
            if len(rooms) > 1 and not room.is_plain:
                return False
            if self.is_contested:
                if self.competitors.mobile_pods:
                    return room.sure_nodes - len(self.nodes) - self.competitors.mobile_pods >= pods and len(rooms) == 1
                slots = np.where(self.competitors.contested_nodes & (self.own_counts > 0), 0, slots)
            if differ:  # One pod may then fill a node for another.
                slots = np.minimum(slots, 1)
            if room.at_least(slots, self.own_counts if replacing and room.skews else None) < pods:
                return False
        return True

    def quota_admits(self, pods: int) -> bool:
        return self._quota_room >= pods

    @cached_property
    def _quota_room(self) -> int:
        return min(self.state.quotas.room(shape, sys.maxsize) for shape in {room.pod.shape for room in self.rooms})

    def quota_admits_replacing(self, pods: int) -> bool:
        if self.is_starving_others:
            return False
        if self.quota_admits(pods):
            return True
        new = self.pods[0].shape.spec
        return self.quota_admits(1) and all(
            usage(old.spec) == usage(new) and old.spec.priority_class_name == new.priority_class_name
            for old in self.old_shapes
        )

    @cached_property
    def is_alike(self) -> bool:
        """Whether an old pod that leaves makes just the room that a new one needs."""
        new = self.pods[0].shape
        return self.is_revision_blind and all(schedule_alike(old, new, self.state) for old in self.old_shapes)

    @cached_property
    def room_without_own(self) -> tuple[Counts, bool]:
        """The sure slots once its own pods have gone, and whether they tell all."""
        with self.state.undo.fork():
            self.state.remove_pods(self.model.pods)
            room = Capacity(self.state.feasibility(self.pods[0]))
            return room.sure_slots, room.is_plain and not room.attaches

    @cached_property
    def keeps_one_per_domain(self) -> bool:
        """Whether its pods have a domain each, such as a zone, which would take another once they had gone."""
        with self.state.undo.fork():
            self.state.remove_pods(self.model.pods)
            return Capacity(self.state.feasibility(self.pods[0])).has_a_domain_for_each(self.nodes)
