"""A diagnosis holds the evidence on why one workload's pod fits on no node. Rules decide on it."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

from schedaudit.autoscaler.node_templates import is_lasting, startup_keys
from schedaudit.autoscaler.obstacles import AutoscalerObstacle
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.taints import Taint
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.node_sample import sample_nodes
from schedaudit.diagnosis.root_cause.suspect import RootCause, Suspect
from schedaudit.diagnosis.top_consumers import Consumer, TopConsumers, request_of
from schedaudit.memo import Memo
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal
from schedaudit.scheduler.state.long_lists import one_of_each
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.shortage import Shortage

MOST_CULPRITS = 10
MOST_NODE_NAMES = 20
ANTI_AFFINITIES = (Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY)
_ALL = "all blockers"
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


def family_of(cause: Cause) -> tuple[Cause, ...]:
    """Return the causes that count as one, since anti-affinity works both ways."""
    return ANTI_AFFINITIES if cause in ANTI_AFFINITIES else (cause,)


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
    node_names: Sequence[str] = ()
    """These are the first of the nodes that it rules out. They may be left out if it is a node or rules out all."""

    def ruling_out(self, nodes: Mask, table: NodeTable) -> "Culprit":
        return self._replace(nodes=int(nodes.sum()), node_names=table.names_of(nodes, MOST_NODE_NAMES))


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
        self.startup_keys = frozenset(startup_keys(self.state.snapshot))
        self.root: RootCause | None = None
        """This is set on the copy that `about` returns."""
        self.autoscaler_obstacle: AutoscalerObstacle | None = None
        """This is set on the copy that `behind` returns."""
        self._owners: dict[Pod, Ref] = {}
        self.memo = self._shared_memo()
        """Victims with the same blockers share this memo, so it must hold nothing that depends on the audience."""

    def for_tenant(self) -> Self:
        """Return the same evidence, to be worded for the victim's tenant."""
        same = copy(self)
        same.audience = replace(self.audience, is_tenant=True)
        return same

    def about(self, root: RootCause) -> Self:
        """Return the same evidence, in which the root cause's obstacles are the leading ones."""
        same, suspect = copy(self), root.suspects[0]
        same.root = root
        if suspect.subject or suspect.cause is Cause.RESOURCES:
            return same
        causes, own = family_of(suspect.cause), suspect.owner and suspect.owner == self.victim.ref
        if self.leading and len(self.led_by(*causes, own=own)) == len(self.leading):
            return same

        def is_part(obstacle: Obstacle) -> bool:
            return obstacle.cause in causes and own in (None, self.owner_of(obstacle) == self.victim.ref)

        parts = [each for each in self.all_blockers if self.usable[each.node] and any(map(is_part, each.obstacles))]
        fewest = min((len(each.owners) for each in parts), default=0)
        blockers = {each.node: each for each in (*self.node_blockers, *(p for p in parts if len(p.owners) == fewest))}
        leading = [o for each in blockers.values() if self.usable[each.node] for o in each.obstacles if is_part(o)]
        same.memo = Memo()
        for key, value in (
            (sample_nodes, self.samples),
            (_ALL, self.all_blockers),
            (NodeBlockers, list(blockers.values())),
            (Obstacle, leading),
        ):
            same.memo.put(key, value)
        return same

    def behind(self, obstacle: AutoscalerObstacle) -> Self:
        """Return the same evidence, with what holds back an autoscaler as the root cause."""
        same = copy(self)
        same.root, same.autoscaler_obstacle = None, obstacle
        return same

    @property
    def suspect(self) -> Suspect | None:
        """This is the root cause, or the first part of it."""
        return self.root.suspects[0] if self.root else None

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

    def spared_by(self, *causes: Cause) -> Mask:
        """Return the cluster's nodes that these causes do not rule out."""
        return ~self.refused(*causes, Cause.ABSENT)

    def refused_only_by(self, *causes: Cause) -> Mask:
        return self.refused(*causes) & ~self.refused(*(cause for cause in Cause if cause not in causes))

    def reported(self, *causes: Cause) -> Mask:
        """Return the usable nodes that a finding lists under these causes, so that all its counts agree.

        The list has only the scheduler's first reason for each node. If that hides these causes, all their nodes count.
        """
        listed = self.nodes.union(nodes for refusal, nodes in self._reported if refusal.cause in causes) & self.usable
        return listed if listed.any() else self.refused(*causes) & self.usable

    def held_by_others(self, *causes: Cause) -> Mask:
        """Return the `reported` nodes without those that only the victim's own pods rule out."""

        def find_own() -> Mask:
            owners = ((b.node, {self.owner_of(o) for o in b.obstacles if o.cause in causes}) for b in self.all_blockers)
            return self.nodes.mask(node for node, refs in owners if refs == {self.victim.ref})

        others = ~self.memo.get((Diagnosis.held_by_others, causes), find_own)
        listed = self.reported(*causes) & others
        return listed if listed.any() else self.refused(*causes) & self.usable & others

    def lacking(self, resource: str) -> Mask:
        """Return the nodes that a finding lists for their lack of this resource."""
        refused = self.nodes.union(r.nodes for r in self.refusals(Cause.RESOURCES) if r.subject[0] == resource)
        return refused & self.reported(Cause.RESOURCES)

    @cached_property
    def _reported(self) -> list[tuple[Refusal, Mask]]:
        return self.feasibility.reported()

    @cached_property
    def targeted(self) -> Mask:
        """The victim's own node selector and node affinity allow these nodes."""
        return self.spared_by(Cause.SELECTOR, Cause.NODE_NAME)

    @cached_property
    def usable(self) -> Mask:
        """These targeted nodes are in service and have no taint that the pod does not tolerate."""
        return self.targeted & ~self.refused(*_NODE_CAUSES)

    @cached_property
    def too_small(self) -> Mask:
        """These nodes could not hold the pod even if they were empty, for want of resources or devices."""
        lacking = [self.nodes.allocatable(resource) < amount for resource, amount in self.unmet_requests]
        return self.nodes.union([*lacking, self.refused(Cause.NO_DEVICE)])

    @cached_property
    def fits_no_empty_node(self) -> bool:
        """This is true if no usable node could hold the pod, whatever other pods did."""
        return not (self.usable & ~self.too_small).any()

    def _tainted(self, wanted: Callable[[Taint], bool]) -> Mask:
        return self.nodes.mask(n for t, nodes in self.nodes.tainted.items() if t.filters and wanted(t) for n in nodes)

    @cached_property
    def in_transit(self) -> Mask:
        """These nodes are joining or leaving the cluster, or still have a NodePool's startup taints."""
        return self.nodes.in_transit | self._tainted(lambda taint: taint.key in self.startup_keys)

    def is_excluded_by(self, taint: Taint) -> bool:
        """Return whether the taint keeps the pod off a node that is in service."""
        return (
            taint.filters
            and is_lasting(taint, self.startup_keys)
            and not taint.tolerated_by(self.shape.spec.tolerations)
        )

    @cached_property
    def out_of_service(self) -> Mask:
        """The pod could use these nodes if they were not cordoned, under pressure, joining or leaving."""
        return self.targeted & ~self.usable & ~self.too_small & ~self._tainted(self.is_excluded_by)

    @cached_property
    def full_nodes(self) -> Mask:
        """These nodes refuse the pod only because other pods have reserved their capacity."""
        return self.refused_only_by(Cause.RESOURCES) & ~self.too_small

    @property
    def is_crowded_out(self) -> bool:
        """This is true if arithmetic has explained the shortage, so that no root cause need be sought."""
        crowding = self.shortage.crowding
        return crowding is not None and crowding.is_only_obstacle and bool(self.full_nodes.any())

    @property
    def shortfall(self) -> tuple[str, int, int] | None:
        """If all the displaced pods together request more than is left, this is the resource and those two amounts."""
        is_about_room = self.suspect is None or self.suspect.cause is Cause.RESOURCES
        if not (self.shortage.crowding and is_about_room and self.full_nodes.any()):
            return None
        resource = self.deciding_request[0]
        requested, left = self.shortage.crowding.totals(resource)
        return (resource, requested, left) if requested > left else None

    @cached_property
    def deciding_request(self) -> tuple[str, int]:
        """Most of the full nodes lack this resource. A device goes before CPU or memory that is just as scarce."""

        def scarcity(refusal: Refusal) -> tuple[int, bool, int]:
            return (
                int((refusal.nodes & self.full_nodes).sum()),
                "/" in refusal.subject[0],
                int((refusal.nodes & self.usable).sum()),
            )

        resource, amount = max(self.refusals(Cause.RESOURCES), key=scarcity).subject
        return resource, amount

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

    @cached_property
    def preemptors(self) -> list[Pod]:
        """The first pod preempts the victim, the second has preempted the first one's workload, and so on."""
        by, found = self.shortage.preempted_by, list[Pod]()
        while by and (not found or by.shape.priority > found[-1].shape.priority):
            found.append(by)
            workload = self.state.workloads.of(by)
            by = self.state.peek(workload).preempted_by_another if workload else None
        return found

    @property
    def samples(self) -> dict[int, list[int]]:
        """This maps each examined node to the similar nodes that it represents, itself included."""
        return self.memo.get(sample_nodes, self._sample_nodes)

    def _sample_nodes(self) -> dict[int, list[int]]:
        candidates = self.targeted & ~self.too_small & ~self.full_nodes & ~(self.in_transit & ~self.usable)
        if self.shortage.case.closes is not None:
            candidates = candidates & ~self.shortage.case.closes
        return sample_nodes(self.feasibility, candidates, self.state.limits.large_cluster_nodes, MOST_CULPRITS)

    @property
    def node_blockers(self) -> list[NodeBlockers]:
        """Only minimal sets are listed: removing just some of a set's owners would free no other node."""
        return self.memo.get(NodeBlockers, self._find_blockers)

    @property
    def all_blockers(self) -> list[NodeBlockers]:
        def find() -> list[NodeBlockers]:
            refusals = [r for r in self.feasibility.refusals if r.cause is not Cause.RESOURCES and r.nodes.any()]
            distinct = one_of_each(refusals, lambda refusal: (refusal.cause, refusal.nodes.tobytes()))
            return [self._blockers_on(node, distinct) for node in self.samples]

        return self.memo.get(_ALL, find)

    def _find_blockers(self) -> list[NodeBlockers]:
        found = self.all_blockers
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

    def _blockers_on(self, node: int, refusals: Sequence[Refusal]) -> NodeBlockers:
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
        if refusal.cause is not Cause.SPREAD:
            return self.feasibility.obstacles(refusal, node)
        skew = refusal.subject
        domain = int(self.nodes.topology(skew.spread.topology_key).ids[node])

        def find() -> list[Obstacle]:
            # The victim's own pods are meant to count. Others are obstacles only if it would hold without them.
            obstacles = self.feasibility.obstacles(refusal, node)
            others = [o for o in obstacles if self.owner_of(o) != self.victim.ref]
            own = skew.counts[domain] - len(others)
            return [o for o in obstacles if o.owner is None] + (others if own <= skew.most else [])

        # A pod that is nominated for a node counts on that node alone.
        return find() if self.placement.nominees else self.memo.get((id(refusal), domain), find, refusal)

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
