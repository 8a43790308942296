"""This module finds the groups of nodes that could grow, and whether an autoscaler would grow them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from schedaudit.api.policy import Autoscaler, DeclaredNodeGroup
from schedaudit.autoscaler import karpenter
from schedaudit.autoscaler.cluster_autoscaler import apply_status
from schedaudit.autoscaler.gke import gke_groups
from schedaudit.autoscaler.group import NodeGroup
from schedaudit.autoscaler.node_templates import (
    identifying_labels,
    in_zone,
    lasting_taints,
    node_like,
    pool_name,
    startup_keys,
    staying,
    templates_of,
)
from schedaudit.autoscaler.provisioner import PLATFORM
from schedaudit.autoscaler.status import is_outdated, reported_groups
from schedaudit.autoscaler.unknown_group import contains_words, possible_group
from schedaudit.cluster.node import NODE_POOL, Node, NodeStatus
from schedaudit.cluster.node_autoscaling import ConfigMap, NodePool
from schedaudit.cluster.selectors import as_integer
from schedaudit.cluster.taints import CONTROL_PLANE_KEYS, Taint
from schedaudit.snapshot.snapshot import Snapshot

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
_UNREAD = {
    "ConfigMap": "Cluster Autoscaler, whose status could not be read, adds no node for the pod",
    "NodePool": "Karpenter, whose NodePools could not be read, adds no node for the pod",
}


def node_groups(snapshot: Snapshot, settings: Autoscaler, status: Sequence[ConfigMap]) -> list[NodeGroup]:
    nodes = sorted(snapshot.table(Node).values(), key=lambda node: node.name)
    workers = list(filter(_can_be_copied, nodes))
    identifying, startup = identifying_labels(nodes), startup_keys(snapshot)
    declared = [_declared_group(wanted, workers, startup, identifying) for wanted in settings.node_groups]
    taken = {node.name for group in declared for node in group.members}
    found: dict[tuple[bool, str], NodeGroup] = {}  # A NodePool may share its name with a group of the cloud's.
    for node in workers:
        if node.name not in taken:
            name = pool_name(node)
            found.setdefault((NODE_POOL in node.labels, name), NodeGroup(name)).members.append(node)
    for group in found.values():
        group.templates = templates_of(group.members, startup, identifying)
    pools = list(found.values())
    if settings.detect:
        marked = {key: _with_marks(group) for key, group in found.items()}
        of_karpenter = {name: group for (is_karpenter, name), group in marked.items() if is_karpenter}
        others = [group for (is_karpenter, _), group in marked.items() if not is_karpenter]
        pools = [
            *_under_cluster_autoscaler(others, status, snapshot, settings),
            *_under_karpenter(of_karpenter, snapshot, settings),
            *(possible_group(doubt) for kind, doubt in _UNREAD.items() if kind in snapshot.coverage.unreadable),
        ]
    return [*_joining(workers, startup), *declared, *pools]


def _under_cluster_autoscaler(
    pools: list[NodeGroup], status: Sequence[ConfigMap], snapshot: Snapshot, settings: Autoscaler
) -> Iterator[NodeGroup]:
    reported = [entry._replace(source=each) for each in status for entry in reported_groups(each.data.status)]
    undeclared = [e for e in reported if not any(contains_words(e.name, d.name) for d in settings.node_groups)]
    groups = apply_status(undeclared, pools)
    for each in status:
        if is_outdated(each, snapshot.table(Node).values()):
            doubt = f"Cluster Autoscaler, whose status was last written on {each.data.date}, is not running"
            groups = [replace(group, doubt=doubt, failure="") if group.source is each else group for group in groups]
    yield from groups
    yield from gke_groups(snapshot, reported)
    if status and not reported:
        yield possible_group("Cluster Autoscaler, whose status lists no node groups, adds no node for the pod")
    elif not status and not settings.node_groups and any(pool.autoscaled for pool in pools):
        yield possible_group("Cluster Autoscaler, whose status was not found, has no other group that suits the pod")


def _under_karpenter(groups: dict[str, NodeGroup], snapshot: Snapshot, settings: Autoscaler) -> Iterator[NodeGroup]:
    pools, declared = snapshot.table(NodePool), {wanted.labels.get(NODE_POOL) for wanted in settings.node_groups}
    for name in sorted(groups.keys() | (pools.keys() - declared)):
        group = groups.get(name) or NodeGroup(name)
        pool = pools.get(name) or (None if snapshot.covers("NodePool") else karpenter.pool_like(group))
        yield karpenter.pool_group(pool, group, snapshot) if pool else group
    if groups and not snapshot.covers("NodePool"):
        yield possible_group(_UNREAD["NodePool"])


def _is_marked(node: Node) -> bool:
    keys = (*node.labels, *node.metadata.annotations, *(taint.key for taint in node.spec.taints))
    return any(key.startswith(_MARKS) or key.endswith("ClusterAutoscaler") for key in keys)


def _can_be_copied(node: Node) -> bool:
    """A Fargate node is made for one pod."""
    keys = {taint.key for taint in node.spec.taints}
    return keys.isdisjoint(CONTROL_PLANE_KEYS) and node.labels.get("eks.amazonaws.com/compute-type") != "fargate"


def _with_marks(group: NodeGroup) -> NodeGroup:
    """Apply what the group's nodes themselves say about an autoscaler."""
    maximum = as_integer(group.members[0].annotation(_CLUSTER_API_MAXIMUM))
    headroom = None if maximum is None else max(0, maximum - len(staying(group.members)))
    return replace(group, autoscaled=any(map(_is_marked, group.members)), headroom=headroom)


def _joining(nodes: Iterable[Node], startup: Collection[str]) -> Iterator[NodeGroup]:
    for node in staying(nodes):
        if not node.spec.unschedulable and any(
            t.filters and (t.is_transient or t.key in startup) for t in node.spec.taints
        ):
            template = node_like(node, node.labels, lasting_taints(node, startup))
            yield NodeGroup(node.name, [template], autoscaled=True, headroom=1, is_joining=True)


def _declared_group(
    wanted: DeclaredNodeGroup, workers: list[Node], startup: Collection[str], identifying: set[str]
) -> NodeGroup:
    members = [node for node in workers if wanted.labels.items() <= node.labels.items()]
    headroom = None if wanted.max_nodes is None else max(0, wanted.max_nodes - len(staying(members)))
    templates = templates_of(members, startup, identifying)
    if wanted.allocatable:
        labels, taints = (templates[0].labels, templates[0].spec.taints) if templates else (PLATFORM, ())
        taints = tuple(Taint(taint.key, taint.effect, taint.value) for taint in wanted.taints) or taints
        sized = Node(status=NodeStatus({"pods": 110, **wanted.allocatable}))
        templates.append(node_like(sized, labels | wanted.labels, taints))
    for template in templates[-1:]:
        templates += [in_zone(template, zone) for zone in wanted.zones]
    return NodeGroup(wanted.name, templates, autoscaled=True, headroom=headroom, members=members)
