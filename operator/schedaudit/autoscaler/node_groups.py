"""This module finds the groups of nodes that could grow, and whether an autoscaler would grow them."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import structs

from schedaudit.api.policy import DeclaredNodeGroup
from schedaudit.autoscaler import karpenter
from schedaudit.autoscaler.cluster_autoscaler import ReportedGroup, reported_groups
from schedaudit.autoscaler.karpenter import NODE_POOL
from schedaudit.cluster.autoscaling import NodePool, NodePoolSpec
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import HOSTNAME, ZONE, Node, NodeSpec, NodeStatus
from schedaudit.cluster.quantity import parse_all, to_amount
from schedaudit.cluster.taints import CONTROL_PLANE_KEYS, CORDON, Taint
from schedaudit.snapshot.snapshot import Snapshot

_POOL_LABELS = (
    NODE_POOL,
    "karpenter.sh/provisioner-name",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "alibabacloud.com/nodepool-id",
    "worker.gardener.cloud/pool",
)
_MARKS = (
    NODE_POOL,
    "karpenter.sh/provisioner-name",
    "k8s.io/cluster-autoscaler",
    "cluster-autoscaler.kubernetes.io/",
    "cluster.x-k8s.io/cluster-api-autoscaler-",
    "cloud.google.com/gke-autoprovisioned",
    "cloud.google.com/gke-autopilot",
)
_CLUSTER_API_MAXIMUM = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
_ENOUGH_TO_IDENTIFY = 10
"""A label that has a different value on each of this many nodes is taken to identify a node."""


@dataclass(eq=False)
class NodeGroup:
    name: str
    templates: list[Node] = field(default_factory=list)
    """A new node looks like one of these."""
    autoscaled: bool = False
    headroom: int | None = None
    """The group may have this many more nodes. None stands for any number."""
    members: list[Node] = field(default_factory=list)
    pool: NodePool | None = None
    """Karpenter also creates nodes to suit a pod."""
    reported: ReportedGroup | None = None
    """This is set for a group that has no nodes and appears only in Cluster Autoscaler's status."""
    is_joining: bool = False
    """This is true if its one template is a node that is already joining."""

    @cached_property
    def in_use(self) -> Counter[str]:
        """These resources count towards a NodePool's limits."""
        return sum((_counted(node) for node in _staying(self.members)), Counter())

    @property
    def has_max_size(self) -> bool:
        return not self.is_joining and (self.headroom is not None or bool(self.pool and self.pool.spec.limits))

    @property
    def is_cordoned(self) -> bool:
        return bool(self.members) and all(node.spec.unschedulable for node in self.members)

    def without_max_size(self) -> "NodeGroup":
        pool = self.pool and structs.replace(self.pool, spec=NodePoolSpec(self.pool.spec.template))
        return replace(self, headroom=None, pool=pool)


def startup_keys(snapshot: Snapshot) -> set[str]:
    """Return the keys of the taints that Karpenter's nodes start with."""
    pools = snapshot.table(NodePool).values()
    return {taint.key for pool in pools for taint in pool.spec.template.spec.startup_taints}


def is_lasting(taint: Taint, startup: Collection[str]) -> bool:
    """Return whether the taint says what a node is for, rather than what state it is in."""
    return not (
        taint.is_transient or taint.key in startup or taint.key == CORDON.key or taint.key.endswith("-pressure")
    )


def _lasting_taints(node: Node, startup: Collection[str]) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.spec.taints if is_lasting(taint, startup))


def _like(node: Node, labels: dict[str, str], taints: tuple[Taint, ...]) -> Node:
    return Node(
        NodeSpec(taints=taints),
        NodeStatus(node.status.allocatable or node.status.capacity),
        metadata=Metadata(labels=labels),
    )


def _templates(members: list[Node], startup: Collection[str], personal: set[str]) -> list[Node]:
    """Machines of one type differ a little in what they offer. Of those within a tenth, the smallest stands for all."""
    found: dict[object, Node] = {}
    for node in sorted(members, key=lambda node: sorted(node.allocatable.items())):
        labels = {key: value for key, value in node.labels.items() if key not in personal}
        taints = _lasting_taints(node, startup)
        sizes = tuple(sorted((name, round(math.log(amount + 1, 1.1))) for name, amount in node.allocatable.items()))
        key = tuple(sorted(labels.items())), taints, sizes
        if key not in found:
            found[key] = _like(node, labels, taints)
    return list(found.values())


def _identifying_labels(nodes: list[Node]) -> set[str]:
    """Find the label keys whose value identifies a node, which a new node would not share."""
    values: dict[str, list[str]] = {}
    for node in nodes:
        for key, value in node.labels.items():
            values.setdefault(key, []).append(value)
    named = Counter(key for node in nodes for key, value in node.labels.items() if value == node.name)
    own = {key for key, count in named.items() if count > 1 or len(nodes) == 1}
    unique = {key for key, seen in values.items() if len(set(seen)) == len(seen) >= _ENOUGH_TO_IDENTIFY}
    return {HOSTNAME} | (own | unique) - {ZONE, *_POOL_LABELS}


def _pool_name(node: Node) -> str:
    labelled = next((node.labels[key] for key in _POOL_LABELS if key in node.labels), "")
    return labelled or node.annotation("cluster.x-k8s.io/owner-name")


def pools_of(nodes: Sequence[Node]) -> list[Hashable]:
    """Return a key for each node, which the nodes of one pool share in all zones."""
    personal = _identifying_labels(list(nodes))

    def is_shared(key: str) -> bool:
        return key not in personal and not key.startswith(("topology.", "failure-domain."))

    return [_pool_name(node) or frozenset(item for item in node.labels.items() if is_shared(item[0])) for node in nodes]


def dead_zones(nodes: Iterable[Node]) -> frozenset[str]:
    """Return the zones in which every node is unreachable or not ready."""
    has_live_node: dict[str, bool] = {}
    for node in nodes:
        if zone := node.labels.get(ZONE):
            has_live_node[zone] = has_live_node.get(zone) or not any(t.is_outage for t in node.spec.taints)
    return frozenset(zone for zone, is_live in has_live_node.items() if not is_live)


def _is_marked(node: Node) -> bool:
    keys = (*node.labels, *node.metadata.annotations, *(taint.key for taint in node.spec.taints))
    return any(key.startswith(_MARKS) or key.endswith("ClusterAutoscaler") for key in keys)


def _can_be_copied(node: Node) -> bool:
    """A Fargate node is made for one pod."""
    keys = {taint.key for taint in node.spec.taints}
    return keys.isdisjoint(CONTROL_PLANE_KEYS) and node.labels.get("eks.amazonaws.com/compute-type") != "fargate"


def _staying(nodes: Iterable[Node]) -> list[Node]:
    """A node that is leaving makes way for its replacement, and so does not count towards a maximum size."""
    return [node for node in nodes if not any(taint.filters and taint.is_leaving for taint in node.spec.taints)]


def _recognise(group: NodeGroup, snapshot: Snapshot) -> None:
    first = group.members[0]
    group.pool = snapshot.table(NodePool).get(first.labels.get(NODE_POOL, ""))
    group.autoscaled = any(map(_is_marked, group.members))
    if (maximum := first.annotation(_CLUSTER_API_MAXIMUM)).isdecimal():
        group.headroom = max(0, int(maximum) - len(_staying(group.members)))


def _apply_status(reported: list[ReportedGroup], groups: list[NodeGroup]) -> list[NodeGroup]:
    """Give the groups the maximum sizes that Cluster Autoscaler reports, and return its groups that have no nodes."""
    candidates = [group for group in groups if not group.pool]
    by_stem = {node.name.rpartition("-")[0]: group for group in candidates for node in group.members}
    headrooms: Counter[NodeGroup] = Counter()
    strays = []
    for entry in reported:
        named = (group for group in candidates if entry.is_called(group.name))
        if owner := by_stem.get(entry.name) or max(named, key=lambda group: len(group.name), default=None):
            headrooms[owner] += entry.headroom
        else:
            strays.append(entry)
    # The nodes of an unmatched group are not known, so it may be any of the remaining groups.
    in_use = [entry.headroom for entry in strays if entry.size]
    for group in candidates:
        if group in headrooms or in_use:
            leaving = len(group.members) - len(_staying(group.members))
            group.autoscaled, group.headroom = True, headrooms.get(group, sum(in_use)) + leaving
    return [NodeGroup(e.name, autoscaled=True, headroom=e.headroom, reported=e) for e in strays if not e.size]


def _counted(node: Node) -> Counter[str]:
    return Counter(node.allocatable | {"nodes": 1})


def pool_headroom(group: NodeGroup, template: Node, added: Sequence[Node]) -> int | None:
    """Return how many more nodes like this one the group may have, beyond those already `added` to it."""
    bounds = [] if group.headroom is None else [group.headroom - len(added)]
    for resource, limit in parse_all(group.pool.spec.limits).items() if group.pool else ():
        if size := _counted(template)[resource]:
            used = group.in_use[resource] + sum(_counted(node)[resource] for node in added)
            bounds.append((to_amount(resource, limit) - used) // size)
    return max(0, min(bounds)) if bounds else None


def node_groups(snapshot: Snapshot, declared: Sequence[DeclaredNodeGroup], detect: bool) -> list[NodeGroup]:
    nodes = sorted(snapshot.table(Node).values(), key=lambda node: node.name)
    workers = list(filter(_can_be_copied, nodes))
    personal, startup = _identifying_labels(nodes), startup_keys(snapshot)
    groups = [_declared_group(wanted, workers, personal) for wanted in declared]
    taken = {node.name for group in groups for node in group.members}
    found: dict[tuple[bool, str], NodeGroup] = {}  # A NodePool may share its name with a group of the cloud's.
    for node in workers:
        if node.name not in taken:
            name = _pool_name(node)
            found.setdefault((NODE_POOL in node.labels, name), NodeGroup(name)).members.append(node)
    if detect:
        for group in found.values():
            _recognise(group, snapshot)
        reported = [e for e in reported_groups(snapshot) if not any(e.is_called(d.name) for d in declared)]
        groups += _apply_status(reported, list(found.values()))
        for name, pool in sorted(snapshot.table(NodePool).items()):
            if not any(wanted.labels.get(NODE_POOL) == name for wanted in declared):
                found.setdefault((True, name), NodeGroup(name, autoscaled=True, pool=pool))
    for group in found.values():
        templates = _templates(group.members, startup, personal)
        group.templates = [
            template for template in templates if not group.pool or karpenter.still_makes(group.pool, template)
        ]
    return [*_joining(workers, startup), *groups, *found.values()]


def _joining(nodes: Iterable[Node], startup: Collection[str]) -> Iterator[NodeGroup]:
    for node in _staying(nodes):
        if not node.spec.unschedulable and any(
            t.filters and (t.is_transient or t.key in startup) for t in node.spec.taints
        ):
            template = _like(node, node.labels, _lasting_taints(node, startup))
            yield NodeGroup(node.name, [template], autoscaled=True, headroom=1, is_joining=True)


def _declared_group(wanted: DeclaredNodeGroup, workers: list[Node], personal: set[str]) -> NodeGroup:
    members = [node for node in workers if wanted.labels.items() <= node.labels.items()]
    headroom = None if wanted.max_nodes is None else max(0, wanted.max_nodes - len(_staying(members)))
    templates = _templates(members, (), personal)
    if wanted.allocatable:
        labels, taints = (templates[0].labels, templates[0].spec.taints) if templates else (karpenter.PLATFORM, ())
        taints = tuple(Taint(taint.key, taint.effect, taint.value) for taint in wanted.taints) or taints
        sized = Node(status=NodeStatus({"pods": 110, **wanted.allocatable}))
        templates.append(_like(sized, labels | wanted.labels, taints))
    for template in templates[-1:]:
        templates += [_like(template, _in_zone(template.labels, zone), template.spec.taints) for zone in wanted.zones]
    return NodeGroup(wanted.name, templates, True, headroom, members)


def _in_zone(labels: dict[str, str], zone: str) -> dict[str, str]:
    """Storage drivers repeat the zone under keys of their own."""
    return labels | {key: zone for key in (*labels, ZONE) if key.endswith("/zone")}
