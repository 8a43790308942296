"""A workload's headroom is the capacity that its next pods can count on, whatever other pods do meanwhile."""

import sys
from collections.abc import Collection, Hashable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from schedaudit.apiserver.resource_quota import usage
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads import REVISION_LABELS
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.node_ports import port_holders
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import REPELS
from schedaudit.scheduler.state.topology import Counts, Mask
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.controllers.stateful_set import StatefulSetModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.fastpath.competitors import Competitors


@lru_cache(maxsize=16384)
def tells_revisions_apart(pods: PodSelector) -> bool:
    return pods.labels is not None and any(r.key in REVISION_LABELS for r in pods.labels.requirements)


def revision_aware_namespaces(placement: Placement) -> set[str | None]:
    """Find the namespaces in which a bound pod's anti-affinity tells revisions apart. None stands for any."""
    selectors = [term.pods for term in placement.index.terms[REPELS].naming(REVISION_LABELS)]
    long_lists = {id(shape.anti_affinity): shape.anti_affinity for shape in placement.index.with_long_anti_affinity}
    selectors += [term.pods for terms in long_lists.values() for term in terms if tells_revisions_apart(term.pods)]
    return {name for pods in selectors for name in ([None] if pods.namespace_labels else pods.namespaces)}


def schedule_alike(old: PodShape, new: PodShape, state: SimulationState) -> bool:
    if (old.demands.requests, old.anti_affinity) != (new.demands.requests, new.anti_affinity):
        return False
    if old.spec.resource_claims != new.spec.resource_claims:
        return False
    if sorted(port[:3] for port in old.demands.ports) != sorted(port[:3] for port in new.demands.ports):
        return False
    selects = state.placement.selects
    return all(selects(rule.pods, old) == selects(rule.pods, new) for rule in new.anti_affinity + new.needs_others)


class _WithoutOwn(NamedTuple):
    """This describes a workload's capacity once its own pods have gone."""

    slots: Counts
    is_exact: bool
    """The slots alone decide whether its pods fit."""
    keeps_domains: bool
    """Each of its pods has a domain of its own, such as a zone, that would take another."""


class Headroom:
    """The triggers' bounds are built from these facts about one workload that has all its pods."""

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
        self.capacity_of = self.capacities_for(self.pods)
        self.capacities = list(dict.fromkeys(self.capacity_of.values()))
        self.blocks_others_quota = workload.ref.namespace in competitors.namespaces_over_quota
        self.shapes = [*self.old_shapes, self.pods[0].shape]
        self.is_contested = self.blocks_others_quota or competitors.wait_for(model.pods, self.shapes)
        admitted = model.admitted() if workload.controller else None
        self.is_denied = model.refusal(self.pods[0], admitted, with_quota=False) is not None
        self.is_admitted = not self.is_denied and not state.webhooks.guard_their_server(workload, self.pods[0].shape)
        """This is true if nothing but a quota can refuse its next pods."""
        self._has_wide_competitor = self.is_contested and any(
            competitors.can_close_many_nodes_to(pod.shape) for pod in self.pods
        )
        self._is_exposed = self._has_wide_competitor and competitors.may_fit_without(model.pods)
        """This is true if a competitor may be placed once its pods leave, and then keep them off many nodes."""

    def capacities_for(self, pods: list[Pod]) -> dict[Pod, Capacity]:
        """Find each pod's capacity. The pods of a StatefulSet whose volumes reach the same nodes share one."""
        capacities: dict[Hashable, Capacity] = {}
        found = {}
        for pod in pods:
            key = self._volumes_class(pod) if pod.shape.new_claims else pod
            if key not in capacities:
                capacities[key] = self.state.capacity(pod)
            found[pod] = capacities[key]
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
        """This is true if the next revision's pods match the same terms as this one's, so one answer serves both."""
        now, placement = self.pods[0].shape, self.state.placement
        if not self.model.rolls_out:
            return True
        if any(tells_revisions_apart(rule.pods) for rule in now.anti_affinity + now.needs_others):
            return False
        if not self.model.rolls_out_gradually:  # The controller may give the next revision other terms and labels.
            then = self.model.next_pods(rollout=True)[0].shape
            if then.anti_affinity != now.anti_affinity or any(
                value != now.labels.get(key) for key, value in then.labels.items() if key not in REVISION_LABELS
            ):
                return False
        if None not in self._revision_aware and now.namespace not in self._revision_aware:
            return True
        then = self.model.next_pods(rollout=True)[0].shape
        return set(placement.terms_matching(REPELS, now)) == set(placement.terms_matching(REPELS, then))

    @cached_property
    def spare_nodes(self) -> int:
        """This many pods surely find a node each. Closing a node lowers it by one at most."""
        if not self.is_admitted or not self.is_revision_blind or self._is_exposed:
            return 0
        lost = len(self.nodes) + self.competitors.mobile_pods if self.is_contested else 0
        return min(capacity.sure_nodes for capacity in self.capacities) - lost

    def holds(self, pods: int, capacities: list[Capacity], replacing: bool) -> bool:
        """Return whether this many more pods surely fit. With `replacing`, the old ones leave meanwhile."""
        if not self.is_admitted or self._is_exposed:
            return False
        differ = any(capacity.requests != capacities[0].requests for capacity in capacities)
        for capacity in capacities:
            slots = capacity.sure_slots
            if len(capacities) > 1 and not capacity.has_independent_slots:
                return False
            if self.is_contested:
                mobile = self.competitors.mobile_pods
                if mobile and (len(capacities) > 1 or not capacity.has_independent_slots):
                    return capacity.sure_nodes - len(self.nodes) - mobile >= pods and len(capacities) == 1
                slots = np.where(self.competitors.contested_nodes & (self.own_counts > 0), 0, slots)
                slots[np.argsort(-slots)[:mobile] if mobile else []] = 0  # Each may close one of the best nodes.
            if differ:  # One pod may then fill a node for another.
                slots = np.minimum(slots, 1)
            if capacity.at_least(slots, self.own_counts if replacing and capacity.skews else None) < pods:
                return False
        return True

    def quota_admits(self, pods: int) -> bool:
        return self._pods_within_quota >= pods

    @cached_property
    def _pods_within_quota(self) -> int:
        return min(
            self.state.quotas.allowed(shape, sys.maxsize)
            for shape in {capacity.pod.shape for capacity in self.capacities}
        )

    def quota_admits_replacing(self, pods: int) -> bool:
        if self.blocks_others_quota:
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
        """This is true if an old pod that leaves frees exactly what a new one needs."""
        new = self.pods[0].shape
        return self.is_revision_blind and all(schedule_alike(old, new, self.state) for old in self.old_shapes)

    @cached_property
    def _without_own(self) -> _WithoutOwn:
        with self.state.without(self.model.pods):
            capacity = self.state.capacity(self.pods[0])
            is_exact = capacity.has_independent_slots and not capacity.has_other_limits
            return _WithoutOwn(capacity.sure_slots, is_exact, capacity.has_a_domain_for_each(self.nodes))

    @property
    def margin(self) -> int:
        """This many nodes could close before a restart, a rollout or a scale-up might fail."""
        # Whether such a competitor fits also depends on other workloads, which a margin cannot express.
        if self._has_wide_competitor:
            return -1
        if self.may_exceed_storage_quota or self.model.may_pause or self.model.creates_old_pods:
            return -1
        replicas = max(self.model.most_new_pods, self.model.workload.max_replicas, 1)
        spare = self.spare_nodes_in_any_order
        if replicas > self.model.wanted and self.adds_pods_with_own_volumes:
            spare = min(spare, capacity.sure_nodes if (capacity := self.capacity_for_added_pods(replicas)) else 0)
        return spare - replicas

    @cached_property
    def spare_nodes_in_any_order(self) -> int:
        """This is `spare_nodes`, or for pods that are tied to a domain, the fewest open nodes that one of them has."""
        return self.spare_nodes or min((int(np.count_nonzero(slots)) for slots in self._slots_in_own_domain), default=0)

    @property
    def adds_pods_with_own_volumes(self) -> bool:
        return isinstance(self.model, StatefulSetModel) and self.pods[0].shape.demands.has_volumes

    @property
    def may_exceed_storage_quota(self) -> bool:
        can_grow = self.adds_pods_with_own_volumes and self.model.workload.max_replicas > self.model.wanted
        return can_grow and bool(self.state.quotas.of_claims(self.model.workload.ref.namespace))

    def capacity_for_added_pods(self, replicas: int) -> Capacity | None:
        assert isinstance(self.model, StatefulSetModel)
        pod = self.model.typical_added_pod(replicas)
        return self.state.capacity(pod) if pod else None

    @cached_property
    def is_isolated(self) -> bool:
        """This is true if no other workload's pod can come or go because of this one's."""
        return not self.is_contested and not can_preempt(self.capacities[0].feasibility)

    @property
    def has_equal_pods(self) -> bool:
        return len(self.capacities) == 1 and len(self.old_shapes) == 1

    @property
    def may_lead_to_preemption(self) -> bool:
        return self.competitors.may_preempt or can_preempt(self.capacities[0].feasibility)

    @property
    def _moves_only_equal_pods(self) -> bool:
        return self.is_isolated and len(self.pods) == 1 and self.is_alike

    @property
    def is_deterministic(self) -> bool:
        """This is true if a trigger has the same outcome however ties are broken."""
        return self.capacities[0].has_independent_slots and self._moves_only_equal_pods and self._without_own.is_exact

    @property
    def any_domain_will_do(self) -> bool:
        """This is true if ties decide only which pod gets which domain, and not how many pods stay Pending."""
        return bool(self.capacities[0].one_per) and self._moves_only_equal_pods and self._without_own.keeps_domains

    @property
    def rollout_is_deterministic(self) -> bool:
        """If a pod could not return to its own node, then it matters which pod is replaced first."""
        return self.is_deterministic and bool((self._without_own.slots >= self.own_counts).all())

    def fits_in_place(self, extra: int) -> bool:
        """Return whether each pod could return to its own node, with `extra` slots to spare somewhere."""
        if not self.is_admitted or not self.rollout_is_deterministic:
            return False
        return int(self._without_own.slots.sum()) >= len(self.nodes) + extra

    def fits_in_own_domain(self, pods: int) -> bool:
        return min((int(slots.sum()) for slots in self._slots_in_own_domain), default=0) >= max(pods, 1)

    @cached_property
    def _slots_in_own_domain(self) -> list[Counts]:
        """These are the slots of a StatefulSet's pods if each can go only to the spread's domain that it has left.

        A spread constraint that holds now then holds throughout. Pods whose volumes tie them to a zone are like that.
        """
        if not isinstance(self.model, StatefulSetModel) or self.is_contested or not self.is_admitted:
            return []
        nodes = {pod.name: self.state.placement.node_of.get(pod) for pod in self.model.pods}
        are_confined = len(self.capacity_of) == len(nodes) and all(
            (node := nodes.get(pod.name)) is not None and capacity.is_confined_with(node)
            for pod, capacity in self.capacity_of.items()
        )
        return [capacity.sure_slots for capacity in self.capacities] if are_confined and self.is_alike else []


def daemon_pods_fit(model: DaemonSetModel, headroom: Headroom, keep_own: bool) -> bool:
    """Return True if every node surely takes a new pod, beside the old one (`keep_own`) or in its place."""
    # A DaemonSet needs one place on each of its nodes, so it has a capacity bound of its own.
    capacity = headroom.capacities[0]
    shape = capacity.pod.shape
    if not (headroom.is_admitted and headroom.quota_admits_replacing(1) and capacity.has_independent_slots):
        return False
    if headroom.is_contested:  # A Pending pod may take the place, and must then be preempted.
        outranks = all(other.priority < shape.priority for other in model.state.queue.unschedulable)
        if (
            not outranks
            or shape.spec.preemption_policy == "Never"
            or not headroom.competitors.are_the_only_pods_preempted_by(shape)
        ):
            return False
    if not (model.eligible & ~capacity.feasibility.feasible).any():
        return True
    if not keep_own and not (model.eligible & _may_refuse_in_place(headroom)).any():
        return True
    return not model.refusing_nodes(keep_own).any()


def _may_refuse_in_place(headroom: Headroom) -> Mask:
    """Find the nodes that refuse a new pod for more than the resources and the ports that an old one holds."""
    placement = headroom.state.placement
    if placement.nominees or not headroom.is_alike:
        return placement.nodes.everywhere
    own, refusing = headroom.own_counts, placement.nodes.nowhere
    for refusal in headroom.capacities[0].feasibility.refusals:
        persists = placement.nodes.everywhere
        if refusal.cause is Cause.RESOURCES:
            persists = (own == 0) | (placement.free[refusal.subject[0]] < 0)
        elif refusal.cause is Cause.PORT:
            persists = port_holders(refusal.subject, placement).by_domain(placement.nodes.each_alone)[:-1] > own
        refusing = refusing | (refusal.nodes & persists)
    return refusing
