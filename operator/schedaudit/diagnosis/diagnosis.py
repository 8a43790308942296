"""A diagnosis holds the evidence on why one workload's pod fits on no node. Rules decide on it."""

from collections import Counter
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from schedaudit.autoscaler.node_groups import is_lasting, startup_keys
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.taints import Taint
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.top_consumers import Consumer, TopConsumers, request_of
from schedaudit.memo import Memo
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Mask
from schedaudit.simulation.shortage import Shortage

MOST_CULPRITS = 10
_NODE_CAUSES = (Cause.TAINT, Cause.CORDON)
_SHAREABLE_CAUSES = (
    *_NODE_CAUSES,
    Cause.SELECTOR,
    Cause.RESOURCES,
    Cause.PORT,
    Cause.ANTI_AFFINITY,
    Cause.EXISTING_ANTI_AFFINITY,
)
"""The blockers of these causes do not refer to the victim, so victims can share them."""


class Culprit(NamedTuple):
    """This is the evidence from which the public `api.findings.Culprit` is written for an audience."""

    owner: Ref
    field: str
    nodes: int
    label: str
    detail: str
    cause: Cause | None = None
    selector: PodSelector | None = None
    """Set this and `cause` if `label` and `detail` quote a pod selector that has not passed through an Audience."""
    is_from_limit: bool = False
    """The culprit's request is a limit that the API server copied."""


class NodeBlockers(NamedTuple):
    """These are all the obstacles that keep the pod off one node."""

    node: int
    obstacles: list[Obstacle]
    owners: frozenset[Ref]
    lacks_capacity: bool
    """This is true if the node lacks capacity even after the obstacles' pods are removed."""


class Diagnosis:
    """A diagnosis is valid only while the simulation state still shows the shortage."""

    def __init__(self, shortage: Shortage) -> None:
        self.shortage = shortage
        self.victim = shortage.victim
        self.model = shortage.model
        self.state = shortage.model.state
        self.placement = self.state.placement
        self.nodes = self.placement.nodes
        self.pod = shortage.pod
        self.shape = shortage.pod.shape
        self.feasibility = self.state.feasibility(shortage.pod)
        self.audience = Audience(self.victim.ref.namespace, self.shape.labels)
        self._startup_keys = startup_keys(self.state.snapshot)
        self._owners: dict[Pod, Ref] = {}
        self.memo = self._shared_memo()
        """Victims with the same blockers share this memo, so it must hold nothing that depends on the audience."""

    def for_tenant(self) -> Self:
        """Return the same evidence, to be worded for the victim's tenant."""
        same = copy(self)
        same.audience = replace(self.audience, is_tenant=True)
        return same

    def _shared_memo(self) -> Memo:
        refusals, model, state = self.refusals(*Cause), self.model, self.state
        may_be_in_own_way = model.leaving or len(model.pods) > len(model.pending) or self.placement.nominees
        if (
            may_be_in_own_way
            or not state.limits.share_results
            or any(r.cause not in _SHAREABLE_CAUSES for r in refusals)
        ):
            return Memo()
        met = tuple((refusal.cause, refusal.subject, refusal.nodes.tobytes()) for refusal in refusals)
        recent = state.memo.get(Diagnosis, lambda: Memo(size=8))
        return recent.get((self.shortage.case, state.digest, self.shape.spec.tolerations, met), Memo)

    def refusals(self, *causes: Cause) -> list[Refusal]:
        return [r for r in self.feasibility.refusals if r.cause in causes and r.nodes.any()]

    def refused(self, *causes: Cause) -> Mask:
        return self.nodes.union([refusal.nodes for refusal in self.feasibility.refusals if refusal.cause in causes])

    @cached_property
    def targeted(self) -> Mask:
        """The victim's own node selector and node affinity allow these nodes."""
        return ~self.refused(Cause.SELECTOR, Cause.NODE_NAME)

    @cached_property
    def usable(self) -> Mask:
        """These targeted nodes are in service and have no taint that the pod does not tolerate."""
        return self.targeted & ~self.refused(*_NODE_CAUSES)

    @cached_property
    def too_small(self) -> Mask:
        return self.nodes.union([self.nodes.allocatable(resource) < amount for resource, amount in self.unmet_requests])

    @cached_property
    def fits_no_empty_node(self) -> bool:
        """This is true if no usable node could hold the pod, whatever other pods did."""
        return not (self.usable & ~self.too_small).any()

    def _tainted(self, wanted: Callable[[Taint], bool]) -> Mask:
        return self.nodes.mask(n for t, nodes in self.nodes.tainted.items() if t.filters and wanted(t) for n in nodes)

    @cached_property
    def in_transit(self) -> Mask:
        """These nodes are joining or leaving the cluster, or still have a NodePool's startup taints."""
        return self.nodes.in_transit | self._tainted(lambda taint: taint.key in self._startup_keys)

    def is_excluded_by(self, taint: Taint) -> bool:
        """Return whether the taint keeps the pod off a node that is in service."""
        return (
            taint.filters
            and is_lasting(taint, self._startup_keys)
            and not taint.tolerated_by(self.shape.spec.tolerations)
        )

    @cached_property
    def out_of_service(self) -> Mask:
        """The pod could use these nodes if they were not cordoned, under pressure, joining or leaving."""
        return self.targeted & ~self.usable & ~self.too_small & ~self._tainted(self.is_excluded_by)

    @cached_property
    def full_nodes(self) -> Mask:
        """These nodes refuse the pod only because other pods have reserved their capacity."""
        others = [cause for cause in Cause if cause is not Cause.RESOURCES]
        return self.refused(Cause.RESOURCES) & ~self.refused(*others) & ~self.too_small

    @cached_property
    def top_consumers(self) -> list[tuple[str, list[Consumer], int]]:
        """Each lacking resource has its largest consumers and their total number. Nominated pods can make it repeat."""
        return [
            (resource, *TopConsumers.of(resource, self.state).consumers(full, amount, MOST_CULPRITS, self.state))
            for refusal in self.refusals(Cause.RESOURCES)
            if (full := refusal.nodes & self.full_nodes).any()
            for resource, amount in [refusal.subject]
        ]

    def refuses_all(self, *causes: Cause) -> bool:
        """Return whether these causes alone rule out every usable node."""
        return bool(self.usable.any()) and not (self.usable & ~self.refused(*causes)).any()

    def owner_of(self, obstacle: Obstacle) -> Ref:
        owner = obstacle.owner
        return self.workload_of(owner) if isinstance(owner, Pod) else owner or self.victim.ref

    def workload_of(self, pod: Pod) -> Ref:
        if (ref := self._owners.get(pod)) is None:
            ref = self._owners[pod] = (self.state.workloads.of(pod) or pod).ref
        return ref

    @property
    def sample_weights(self) -> dict[int, int]:
        """This maps each examined node to the number of similar nodes that it represents."""
        return self.memo.get(sample_nodes, self._sample_nodes)

    def _sample_nodes(self) -> dict[int, int]:
        candidates = self.targeted & ~self.too_small & ~self.full_nodes & ~(self.in_transit & ~self.usable)
        if self.shortage.case.closes is not None:
            candidates = candidates & ~self.shortage.case.closes
        return sample_nodes(self.feasibility, candidates, self.state.limits.large_cluster_nodes)

    @property
    def node_blockers(self) -> list[NodeBlockers]:
        """Only minimal sets are listed: removing just some of a set's owners would free no other node."""
        return self.memo.get(NodeBlockers, self._find_blockers)

    def _find_blockers(self) -> list[NodeBlockers]:
        refusals = [r for r in self.feasibility.refusals if r.cause is not Cause.RESOURCES]
        found = [self._blockers_on(node, refusals) for node in self.sample_weights]
        sufficient: dict[Ref, set[frozenset[Ref]]] = {}  # The key is the rarest owner, to compare few sets.
        appearances = Counter(owner for blockers in found for owner in blockers.owners)
        for blockers in found:
            if blockers.owners and not blockers.lacks_capacity:
                sufficient.setdefault(min(blockers.owners, key=appearances.__getitem__), set()).add(blockers.owners)
        return [
            blockers
            for blockers in found
            if not any(
                smaller < blockers.owners or (smaller == blockers.owners and blockers.lacks_capacity)
                for owner in blockers.owners
                for smaller in sufficient.get(owner, ())
            )
        ]

    def _blockers_on(self, node: int, refusals: list[Refusal]) -> NodeBlockers:
        obstacles = [o for refusal in refusals if refusal.nodes[node] for o in self._obstacles(refusal, node)]
        owners = frozenset(map(self.owner_of, obstacles))
        leaving = {
            o.owner for o in obstacles if isinstance(o.owner, Pod) and self.placement.node_of.get(o.owner) == node
        }
        lacks_capacity = any(
            self.placement.free[resource][node] + sum(request_of(pod, resource) for pod in leaving) < amount
            for resource, amount in self.unmet_requests
        )
        return NodeBlockers(node, obstacles, owners, lacks_capacity)

    @cached_property
    def unmet_requests(self) -> list[tuple[str, int]]:
        """These are the pod's requests for which some node has too little left."""
        return [refusal.subject for refusal in self.refusals(Cause.RESOURCES)]

    def _obstacles(self, refusal: Refusal, node: int) -> list[Obstacle]:
        obstacles = self.feasibility.obstacles(refusal, node)
        if refusal.cause is Cause.SPREAD:
            # The victim's own pods are meant to count. Others are obstacles only if it would hold without them.
            others = [o for o in obstacles if self.owner_of(o) != self.victim.ref]
            skew = refusal.subject
            own = skew.counts[self.nodes.topology(skew.spread.topology_key).ids[node]] - len(others)
            obstacles = [o for o in obstacles if o.owner is None] + (others if own <= skew.most else [])
        return obstacles

    @property
    def leading(self) -> list[Obstacle]:
        """Removing these obstacles would free a usable node. If there are none, those on full nodes are used."""
        return self.memo.get(Obstacle, self._find_leading)

    def _find_leading(self) -> list[Obstacle]:
        usable = [blockers for blockers in self.node_blockers if self.usable[blockers.node]]
        direct = [blockers for blockers in usable if not blockers.lacks_capacity]
        return [o for blockers in direct or ([] if self.full_nodes.any() else usable) for o in blockers.obstacles]

    def led_by(self, *causes: Cause, own: bool | None = None) -> list[Obstacle]:
        """Return the leading obstacles with these causes. `own` keeps only the victim's, or only those of others."""
        found = self.memo.get(causes, lambda: [obstacle for obstacle in self.leading if obstacle.cause in causes])
        if own is None or not found:
            return found
        return self.memo.get((causes, own), lambda: [o for o in found if (self.owner_of(o) == self.victim.ref) == own])


def _by_residents(dependency: Dependency, placement: Placement) -> Counts:
    """Number the nodes so that those with equal blocking pods of the same owners share a number above every index."""
    kinds: dict[Hashable, int] = {}
    residents: dict[int, list[int]] = {}
    for shape in dependency.bound_shapes(placement):
        for pod, node in placement.index.pods[shape].items():
            kind = shape, pod.name if pod.owner is None or pod.is_static else pod.owner.name
            residents.setdefault(node, []).append(kinds.setdefault(kind, len(kinds)))
    size, mixes = placement.nodes.size, dict[Hashable, int]()
    groups = np.arange(size, dtype=np.int64)
    groups[list(residents)] = [size + mixes.setdefault(tuple(mix), len(mixes)) for mix in residents.values()]
    return groups


def sample_nodes(feasibility: Feasibility, among: Mask, few: int) -> dict[int, int]:
    """Pick nodes from each group that refuses a pod in the same way, each with the number that it represents."""
    numbers, placement = np.flatnonzero(among), feasibility.placement
    if len(numbers) <= few:
        return dict.fromkeys(numbers.tolist(), 1)
    classes = np.zeros(len(numbers), dtype=np.int64)
    own_obstacle = np.zeros(len(numbers), dtype=bool)
    is_full = np.any([refusal.nodes for refusal in feasibility.refusals if refusal.cause is Cause.RESOURCES], axis=0)
    for refusal in feasibility.refusals:
        refused = refusal.nodes[numbers]
        if refused.any():
            groups, pods = np.zeros(len(among), dtype=np.int64), refusal.depends_on
            if pods and refusal.cause is not Cause.RESOURCES:
                groups = (pods.domains or placement.nodes.each_alone).ids
                if pods.domains and pods.is_local and not placement.nominees:
                    groups = np.where(is_full, groups, _by_residents(pods, placement))
            classes = classes * 1_000_003 + refused * (groups[numbers] + 1)  # This hashes the groups.
            own_obstacle |= refused & (refusal.cause in (Cause.TAINT, Cause.CORDON, Cause.OTHER))
    _, firsts, sizes = np.unique(classes, return_index=True, return_counts=True)
    found = dict(zip(numbers[firsts].tolist(), sizes.tolist(), strict=True))
    for first in firsts[own_obstacle[firsts] & (sizes > 1)].tolist():
        # Each such node is a culprit of its own, so examine enough to name ten of them, and every taint.
        members = numbers[classes == classes[first]]
        tainted = (nodes[0] for nodes in placement.nodes.tainted.values())
        named = sorted({*members[: MOST_CULPRITS + 1].tolist(), *(node for node in tainted if node in members)})
        found |= dict.fromkeys(named, 1) | {named[-1]: len(members) - len(named) + 1}
    return dict(sorted(found.items()))
