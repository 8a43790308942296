"""What stands between one short workload and the nodes: the evidence on which rules decide."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from schedaudit.autoscaler.node_groups import is_lasting, startup_keys
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.taints import Taint
from schedaudit.diagnosis.node_sampling import sample_nodes
from schedaudit.memo import Memo
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.shortage import Shortage
from schedaudit.text import count, listing, share

_OF_THE_NODE = (Cause.TAINT, Cause.CORDON)
_OF_OTHERS = (
    *_OF_THE_NODE,
    Cause.SELECTOR,
    Cause.RESOURCES,
    Cause.PORT,
    Cause.ANTI_AFFINITY,
    Cause.EXISTING_ANTI_AFFINITY,
)
"""The causes whose barriers do not mention the victim."""
_IN_SHORT = {
    Cause.CORDON: "cordoned",
    Cause.SELECTOR: "outside its node selector",
    Cause.PORT: "its host port is taken",
    Cause.VOLUME_LOCATION: "out of its volume's reach",
    Cause.SPREAD: "ruled out by a spread",
    Cause.AFFINITY: "away from its partner",
    Cause.ANTI_AFFINITY: "ruled out by its anti-affinity",
    Cause.EXISTING_ANTI_AFFINITY: "ruled out by a running pod's anti-affinity",
}


class NodeBlockers(NamedTuple):
    """All that closes one node."""

    node: int
    obstacles: list[Obstacle]
    owners: frozenset[Ref]
    lacks_room: bool
    """Whether the node is short of room even once the obstacles' pods have gone."""


class Diagnosis:
    """Valid only while the world shows the shortage."""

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
        self.unlisted_users = 0
        self._startup_keys = startup_keys(self.state.snapshot)
        self._owners: dict[Pod, Ref] = {}
        self.memo = self._shared_memo()
        """It holds what follows from the blockers alone, and so is true for every victim that meets the same ones."""

    def _shared_memo(self) -> Memo:
        refusals, model, state = self.refusals(*Cause), self.model, self.state
        may_be_in_own_way = model.leaving or len(model.pods) > len(model.pending) or self.placement.nominees
        if may_be_in_own_way or not state.limits.share_results or any(r.cause not in _OF_OTHERS for r in refusals):
            return Memo()
        met = tuple((refusal.cause, refusal.subject, refusal.nodes.tobytes()) for refusal in refusals)
        recent = state.memo.get(Diagnosis, lambda: Memo(size=8))
        return recent.get((self.shortage.case, state.digest, self.shape.spec.tolerations, met), Memo)

    def refusals(self, *causes: Cause) -> list[Refusal]:
        return [r for r in self.feasibility.refusals if r.cause in causes and r.nodes.any()]

    def refused(self, *causes: Cause) -> Mask:
        nodes = self.nodes.nowhere
        for refusal in self.feasibility.refusals:
            if refusal.cause in causes:
                nodes = nodes | refusal.nodes
        return nodes

    @cached_property
    def targeted(self) -> Mask:
        """The nodes that the victim's own selector allows."""
        return ~self.refused(Cause.SELECTOR, Cause.NODE_NAME)

    @cached_property
    def usable(self) -> Mask:
        """Those of them that are in service, and whose taints it tolerates."""
        return self.targeted & ~self.refused(*_OF_THE_NODE)

    @cached_property
    def too_small(self) -> Mask:
        nodes = self.nodes.nowhere
        for refusal in self.refusals(Cause.RESOURCES):
            resource, amount = refusal.subject
            nodes = nodes | (self.nodes.allocatable(resource) < amount)
        return nodes

    @cached_property
    def is_shut_out(self) -> bool:
        """Whether no usable node could hold it, whatever other pods did."""
        return not (self.usable & ~self.too_small).any()

    def _tainted(self, wanted: Callable[[Taint], bool]) -> Mask:
        return self.nodes.mask(n for t, nodes in self.nodes.tainted.items() if t.filters and wanted(t) for n in nodes)

    @cached_property
    def in_transit(self) -> Mask:
        """The nodes that are joining or leaving, those with a NodePool's start-up taints included."""
        return self.nodes.in_transit | self._tainted(lambda taint: taint.key in self._startup_keys)

    def is_barred_by(self, taint: Taint) -> bool:
        """Whether a taint keeps it off a node that is in service."""
        return (
            taint.filters
            and is_lasting(taint, self._startup_keys)
            and not taint.tolerated_by(self.shape.spec.tolerations)
        )

    @cached_property
    def out_of_service(self) -> Mask:
        """The nodes that it could use, were they not cordoned, under pressure, joining or leaving."""
        return self.targeted & ~self.usable & ~self.too_small & ~self._tainted(self.is_barred_by)

    @cached_property
    def only_full(self) -> Mask:
        """The nodes that lack nothing but room, which other pods have taken."""
        others = [cause for cause in Cause if cause is not Cause.RESOURCES]
        return self.refused(Cause.RESOURCES) & ~self.refused(*others) & ~self.too_small

    def closes_all(self, *causes: Cause) -> bool:
        """Whether these causes alone close every usable node."""
        return bool(self.usable.any()) and not (self.usable & ~self.refused(*causes)).any()

    def owner_of(self, obstacle: Obstacle) -> Ref:
        owner = obstacle.owner
        if not isinstance(owner, Pod):
            return owner or self.victim.ref
        ref = self._owners.get(owner)
        if ref is None:
            workload = self.state.workloads.of(owner)
            ref = self._owners[owner] = workload.ref if workload else owner.ref
        return ref

    @property
    def stands_for(self) -> dict[int, int]:
        """For a node that was examined on behalf of others like it: how many they are in all."""
        return self.memo.get(sample_nodes, self._sample_nodes)

    def _sample_nodes(self) -> dict[int, int]:
        candidates = self.targeted & ~self.too_small & ~self.only_full & ~(self.in_transit & ~self.usable)
        if self.shortage.case.closes is not None:
            candidates = candidates & ~self.shortage.case.closes
        return sample_nodes(self.feasibility, candidates, self.state.limits.large_cluster_nodes)

    @property
    def node_blockers(self) -> list[NodeBlockers]:
        """Those that are minimal sets: no other node opens when only some of their owners give way."""
        return self.memo.get(NodeBlockers, self._find_barriers)

    def _find_barriers(self) -> list[NodeBlockers]:
        refusals = [r for r in self.feasibility.refusals if r.cause is not Cause.RESOURCES]
        found = [self._barrier(node, refusals) for node in self.stands_for]
        sufficient: dict[Ref, set[frozenset[Ref]]] = {}  # By their rarest owner, so that few are compared.
        appearances = Counter(owner for blockers in found for owner in blockers.owners)
        for blockers in found:
            if blockers.owners and not blockers.lacks_room:
                sufficient.setdefault(min(blockers.owners, key=appearances.__getitem__), set()).add(blockers.owners)
        return [
            blockers
            for blockers in found
            if not any(
                smaller < blockers.owners or (smaller == blockers.owners and blockers.lacks_room)
                for owner in blockers.owners
                for smaller in sufficient.get(owner, ())
            )
        ]

    def _barrier(self, node: int, refusals: list[Refusal]) -> NodeBlockers:
        obstacles = [o for refusal in refusals if refusal.nodes[node] for o in self._obstacles(refusal, node)]
        owners = frozenset(map(self.owner_of, obstacles))
        leaving = {
            o.owner for o in obstacles if isinstance(o.owner, Pod) and self.placement.node_of.get(o.owner) == node
        }
        lacks_room = any(
            self.placement.free[resource][node] + sum(request_of(pod, resource) for pod in leaving) < amount
            for resource, amount in self._wants
        )
        return NodeBlockers(node, obstacles, owners, lacks_room)

    @cached_property
    def _wants(self) -> list[tuple[str, int]]:
        return [refusal.subject for refusal in self.refusals(Cause.RESOURCES)]

    def _obstacles(self, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        obstacles = self.feasibility.obstacles(refusal, node)
        if refusal.cause is Cause.SPREAD:
            # Its own pods are what a spread is for. Others' are in the way only if it would hold without them.
            others = [o for o in obstacles if self.owner_of(o) != self.victim.ref]
            skew = refusal.subject
            own = skew.counts[self.nodes.topology(skew.spread.topology_key).ids[node]] - len(others)
            obstacles = [o for o in obstacles if o.owner is None] + (others if own <= skew.most else [])
        return iter(obstacles)

    @property
    def leading(self) -> list[Obstacle]:
        """The obstacles on usable nodes whose removal would open one; failing any, those on nodes that are full too."""
        return self.memo.get(Obstacle, self._find_leading)

    def _find_leading(self) -> list[Obstacle]:
        usable = [blockers for blockers in self.node_blockers if self.usable[blockers.node]]
        direct = [blockers for blockers in usable if not blockers.lacks_room]
        return [o for blockers in direct or ([] if self.only_full.any() else usable) for o in blockers.obstacles]

    def led_by(self, *causes: Cause, own: bool | None = None) -> list[Obstacle]:
        """The leading obstacles of these causes. `own` keeps only the victim's own, or only those of others."""
        found = self.memo.get(causes, lambda: [obstacle for obstacle in self.leading if obstacle.cause in causes])
        if own is None or not found:
            return found
        return self.memo.get((causes, own), lambda: [o for o in found if (self.owner_of(o) == self.victim.ref) == own])

    def closed_by(self, *causes: Cause) -> str:
        """For a summary: "10 of 12 nodes". A DaemonSet's pod has one node, which speaks for the others."""
        closed = self.refused(*causes) & self.usable
        if not self.victim.is_daemon or closed.sum() != 1:
            return share(int(closed.sum()), self.nodes.size)
        name = self.nodes.names_of(closed)[0]
        return name if self.shortage.missing == 1 else f"nodes such as {name}"

    def closure(self, *causes: Cause) -> str:
        """For a summary: "10 of 12 nodes are closed to it"."""
        nodes = self.closed_by(*causes)
        is_several = nodes.startswith("nodes ") or (self.refused(*causes) & self.usable).sum() != 1
        return f"{nodes} {'are' if is_several else 'is'} closed to it"

    def reasons(self, nodes: Mask) -> str:
        """For a summary: what these nodes have against it."""
        found = []
        for refusal, told in self.feasibility.reported():
            if (refusing := told & nodes).any():
                found.append(self._in_short(refusal, int(refusing.argmax())))
        return listing(found)

    def _in_short(self, refusal: Refusal, node: int) -> str:
        if refusal.cause is Cause.RESOURCES:
            return "no pod slot left" if refusal.subject[0] == "pods" else f"too little {refusal.subject[0]} left"
        if refusal.cause is Cause.TAINT and (taints := self.feasibility.obstacles(refusal, node)):
            return f"tainted {taints[0].label}"
        return _IN_SHORT.get(refusal.cause, refusal.reason)

    def why_refused(self, nodes: Mask) -> str:
        """For a summary: "n1 and n2 cannot take the pod (cordoned)"."""
        if not nodes.any():
            return "there is no such node"
        return f"{listing(self.nodes.names_of(nodes))} cannot take the pod ({self.reasons(nodes)})"

    def why_one_more(self) -> str:
        """For a summary: why it wants another pod, where its own are in the way."""
        model = self.model
        if all(map(model.is_current, model.bound())):
            return f"it wants {count(model.wanted, 'pod')}, and has room for {model.wanted - self.shortage.missing}"
        if model.surge_and_unavailable()[0]:
            return "the rollout waits for a new pod before it stops an old one"
        return "the rollout cannot place its next pod"


def request_of(pod: Pod, resource: str) -> int:
    return 1 if resource == "pods" else pod.shape.demands.requests.get(resource, 0)
