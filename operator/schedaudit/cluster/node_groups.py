"""The nodes that could be added to a cluster, and whether an autoscaler would add them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from schedaudit.cluster.autoscaling import AUTOSCALER_STATUS, ConfigMap, NodePool
from schedaudit.cluster.karpenter import NODE_POOL
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import HOSTNAME, ZONE, Node, NodeSpec, NodeStatus
from schedaudit.cluster.quantity import format_amount, parse_all, to_amount
from schedaudit.cluster.snapshot import Snapshot
from schedaudit.cluster.taints import CONTROL_PLANE_KEYS, CORDON, Taint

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
)
_MARKS = (
    "karpenter.sh/",
    "k8s.io/cluster-autoscaler",
    "cluster-autoscaler.kubernetes.io/",
    "cluster.x-k8s.io/cluster-api-autoscaler-",
    "cloud.google.com/gke-autoprovisioned",
    "cloud.google.com/gke-autopilot",
)
_CLUSTER_API_MAXIMUM = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
_STATUS_NAME = re.compile(r"^[\s-]*name:\s*(\S+)", re.IGNORECASE | re.MULTILINE)


@dataclass(eq=False)
class NodeGroup:
    name: str
    shapes: list[Node] = field(default_factory=list)
    """What a new node may look like."""
    autoscaled: bool = False
    headroom: int | None = None
    """How many more nodes it may have; None for any number."""
    members: list[Node] = field(default_factory=list)
    pool: NodePool | None = None
    """Karpenter also makes nodes to measure."""
    is_joining: bool = False
    """Its one shape is a node that is already on its way."""


@dataclass(frozen=True)
class Declared:
    """A group that the policy describes."""

    name: str
    labels: dict[str, str]
    max_nodes: int | None
    template: Node | None
    zones: Sequence[str]


def lasting_taints(node: Node, startup: Iterable[Taint] = ()) -> tuple[Taint, ...]:
    passing = {taint.key for taint in startup} | {CORDON.key}
    return tuple(t for t in node.spec.taints if not (t.is_transient or t.key in passing or t.key.endswith("-pressure")))


def _like(node: Node, labels: dict[str, str], taints: tuple[Taint, ...]) -> Node:
    return Node(
        NodeSpec(taints=taints),
        NodeStatus(node.status.allocatable or node.status.capacity),
        metadata=Metadata(labels=labels),
    )


def _shapes(members: list[Node], startup: Iterable[Taint], personal: set[str]) -> list[Node]:
    found: dict[object, Node] = {}
    for node in members:
        labels = {key: value for key, value in node.labels.items() if key not in personal}
        taints = lasting_taints(node, startup)
        sizes = tuple(sorted((name, format_amount(name, amount)) for name, amount in node.allocatable.items()))
        key = tuple(sorted(labels.items())), taints, sizes
        if key not in found:
            found[key] = _like(node, labels, taints)
    return list(found.values())


def _personal_labels(nodes: list[Node]) -> set[str]:
    """Keys whose value is a node's own name or identity, which a new node would not share."""
    named = Counter(key for node in nodes for key, value in node.labels.items() if value == node.name)
    return {HOSTNAME} | {key for key, count in named.items() if key != ZONE and (count > 1 or len(nodes) == 1)}


def _status_groups(snapshot: Snapshot) -> dict[str, int]:
    """Each group of Cluster Autoscaler's, and how many nodes it may still add."""
    status = snapshot.table(ConfigMap, "kube-system").get(AUTOSCALER_STATUS)
    groups = {}
    for section in re.split(r"^(?=\s*-\s|\s*Name:)", status.data.status, flags=re.MULTILINE) if status else ():
        name = _STATUS_NAME.search(section)
        maximum, target = (re.search(rf"{word}[=:]\s*(\d+)", section) for word in ("maxSize", "cloudProviderTarget"))
        if name and maximum:
            registered = re.search(r"registered=(\d+)|registered:\n(?:\s+\w+: \d+\n)*?\s+total: (\d+)", section)
            size = int(registered[1] or registered[2]) if registered else int(target[1]) if target else 0
            groups[name[1]] = max(0, int(maximum[1]) - size)
    return groups


def _pool_name(node: Node) -> str:
    labelled = next((node.labels[key] for key in _POOL_LABELS if key in node.labels), "")
    return labelled or node.annotation("cluster.x-k8s.io/owner-name")


def _recognise(group: NodeGroup, status: dict[str, int], snapshot: Snapshot) -> bool:
    """Say whether the status names the group."""
    first = group.members[0]
    group.pool = snapshot.table(NodePool).get(first.labels.get(NODE_POOL, ""))
    group.autoscaled = any(
        key.startswith(_MARKS) or key.endswith("ClusterAutoscaler")
        for node in group.members
        for key in (*node.labels, *node.metadata.annotations, *(taint.key for taint in node.spec.taints))
    ) or first.labels.get("eks.amazonaws.com/compute-type") in ("auto", "fargate")
    if (maximum := first.annotation(_CLUSTER_API_MAXIMUM)).isdecimal():
        group.headroom = max(0, int(maximum) - len(group.members))
    pattern = re.compile(rf"(^|[-/_.]){re.escape(group.name)}($|[-/_.])")
    stems = {node.name.rpartition("-")[0] for node in group.members} - {""}
    named = [
        room
        for name, room in status.items()
        if (group.name and pattern.search(name)) or name.rpartition("/")[2].removesuffix("-grp") in stems
    ]
    if named:
        group.autoscaled, group.headroom = True, sum(named)
    return bool(named)


def pool_headroom(group: NodeGroup, shape: Node, added: Sequence[Node]) -> int | None:
    """How many more nodes of this shape the group may have, beyond those already `added` to it."""
    rooms = [] if group.headroom is None else [group.headroom - len(added)]
    for resource, limit in parse_all(group.pool.spec.limits).items() if group.pool else ():
        size = 1 if resource == "nodes" else shape.allocatable.get(resource, 0)
        used = sum(1 if resource == "nodes" else node.allocatable.get(resource, 0) for node in (*group.members, *added))
        if size:
            rooms.append((to_amount(resource, limit) - used) // size)
    return max(0, min(rooms)) if rooms else None


def node_groups(snapshot: Snapshot, declared: Sequence[Declared], detect: bool) -> list[NodeGroup]:
    nodes = sorted(snapshot.table(Node).values(), key=lambda node: node.name)
    workers = [n for n in nodes if not any(t.key in CONTROL_PLANE_KEYS for t in n.spec.taints)]
    personal = _personal_labels(nodes)
    groups = [_declared_group(wanted, workers, personal) for wanted in declared]
    taken = {node.name for group in groups for node in group.members}
    found: dict[str, NodeGroup] = {}
    for node in workers:
        if node.name not in taken:
            found.setdefault(_pool_name(node), NodeGroup(_pool_name(node))).members.append(node)
    if detect:
        status = _status_groups(snapshot)
        if not any([_recognise(group, status, snapshot) for group in found.values()]) and status:
            for group in found.values():  # The autoscaler is there, but which nodes are its own cannot be told.
                group.autoscaled, group.headroom = True, sum(status.values())
        for name, pool in sorted(snapshot.table(NodePool).items()):
            found.setdefault(name, NodeGroup(name, autoscaled=True, pool=pool))
    for group in found.values():
        group.shapes = _shapes(group.members, _startup_taints(group), personal)
    groups += found.values()
    return [joining for group in groups for joining in _joining(group)] + groups


def _startup_taints(group: NodeGroup) -> tuple[Taint, ...]:
    return group.pool.spec.template.spec.startup_taints if group.pool else ()


def _joining(group: NodeGroup) -> Iterable[NodeGroup]:
    startup = _startup_taints(group)
    for node in group.members:
        passing = [t for t in node.spec.taints if t.filters and (t.is_transient or t.key in {s.key for s in startup})]
        if passing and not node.spec.unschedulable and not any(taint.is_leaving for taint in passing):
            shape = _like(node, node.labels, lasting_taints(node, startup))
            yield NodeGroup(node.name, [shape], autoscaled=True, headroom=1, is_joining=True)


def _declared_group(wanted: Declared, workers: list[Node], personal: set[str]) -> NodeGroup:
    members = [node for node in workers if wanted.labels.items() <= node.labels.items()]
    headroom = None if wanted.max_nodes is None else max(0, wanted.max_nodes - len(members))
    shapes = _shapes(members, (), personal)
    if wanted.template:
        common = {"kubernetes.io/os": "linux"} | (shapes[0].labels if shapes else {}) | wanted.labels
        shapes.append(
            _like(wanted.template, common, wanted.template.spec.taints or (shapes[0].spec.taints if shapes else ()))
        )
    shapes += [
        _like(shape, shape.labels | {ZONE: zone}, shape.spec.taints) for shape in shapes[-1:] for zone in wanted.zones
    ]
    return NodeGroup(wanted.name, shapes, True, headroom, members)
