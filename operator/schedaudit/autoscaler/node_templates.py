"""This module works out which pool a node belongs to, and what a new node of that pool would look like."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence

from schedaudit.cluster.annotations import OPENSHIFT_MACHINE
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import ANY_MACHINE, COPY_OF, HOSTNAME, NODE_POOL, ZONE, Node, NodeSpec, NodeStatus
from schedaudit.cluster.node_autoscaling import NodePool
from schedaudit.cluster.taints import CORDON, Taint
from schedaudit.snapshot.snapshot import Snapshot

GKE_POOL = "cloud.google.com/gke-nodepool"
POOL_LABELS = (
    NODE_POOL,
    "karpenter.sh/provisioner-name",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    GKE_POOL,
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "alibabacloud.com/nodepool-id",
    "worker.gardener.cloud/pool",
)
_CONDITION_TAINTS = (CORDON.key, "NodeWithImpairedVolumes")
_ENOUGH_TO_IDENTIFY = 10
"""A label that has a different value on each of this many nodes is taken to identify a node."""


def startup_keys(snapshot: Snapshot) -> set[str]:
    """Return the keys of the taints that Karpenter's nodes start with."""
    pools = snapshot.table(NodePool).values()
    return {taint.key for pool in pools for taint in pool.spec.template.spec.startup_taints}


def is_lasting(taint: Taint, startup: Collection[str]) -> bool:
    """Return whether the taint says what a node is for, rather than what state it is in."""
    return not (
        taint.is_transient or taint.key in startup or taint.key in _CONDITION_TAINTS or taint.key.endswith("-pressure")
    )


def lasting_taints(node: Node, startup: Collection[str]) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.spec.taints if is_lasting(taint, startup))


def node_like(node: Node, labels: dict[str, str], taints: tuple[Taint, ...]) -> Node:
    offered = node.status.allocatable or node.status.capacity
    return Node(
        NodeSpec(taints=taints),
        NodeStatus(offered, node.status.capacity, declared_features=node.status.declared_features),
        metadata=Metadata(labels=labels, annotations={COPY_OF: node.name or node.annotation(COPY_OF) or ANY_MACHINE}),
    )


def templates_of(members: list[Node], startup: Collection[str], identifying: set[str]) -> list[Node]:
    """Machines of one type differ a little in what they offer. Of those within a tenth, the smallest stands for all."""
    found: dict[object, Node] = {}
    for node in sorted(members, key=lambda node: sorted(node.allocatable.items())):
        labels = {key: value for key, value in node.labels.items() if key not in identifying}
        taints = lasting_taints(node, startup)
        sizes = tuple(sorted((name, round(math.log(amount + 1, 1.1))) for name, amount in node.allocatable.items()))
        key = tuple(sorted(labels.items())), taints, sizes
        if key not in found:
            found[key] = node_like(node, labels, taints)
    return list(found.values())


def identifying_labels(nodes: list[Node]) -> set[str]:
    """Find the label keys whose value identifies a node, which a new node would not share."""
    values: dict[str, list[str]] = {}
    for node in nodes:
        for key, value in node.labels.items():
            values.setdefault(key, []).append(value)
    named = Counter(key for node in nodes for key, value in node.labels.items() if value == node.name)
    own = {key for key, count in named.items() if count > 1 or len(nodes) == 1}
    unique = {key for key, seen in values.items() if len(set(seen)) == len(seen) >= _ENOUGH_TO_IDENTIFY}
    return {HOSTNAME} | (own | unique) - {ZONE, *POOL_LABELS}


def pool_name(node: Node) -> str:
    labelled = next((node.labels[key] for key in POOL_LABELS if key in node.labels), "")
    machine = node.annotation(OPENSHIFT_MACHINE).rpartition("/")[2]  # It is named after its MachineSet.
    return labelled or node.annotation("cluster.x-k8s.io/owner-name") or without_suffix(machine)


def without_suffix(name: str) -> str:
    """Remove the random part from the end of a generated name."""
    return name.rpartition("-")[0]


def pools_of(nodes: Sequence[Node]) -> list[Hashable]:
    """Return a key for each node, which the nodes of one pool share in all zones."""
    identifying = identifying_labels(list(nodes))

    def is_shared(key: str) -> bool:
        return key not in identifying and not key.startswith(("topology.", "failure-domain."))

    return [pool_name(node) or frozenset(item for item in node.labels.items() if is_shared(item[0])) for node in nodes]


def dead_zones(nodes: Iterable[Node]) -> frozenset[str]:
    """Return the zones in which every node is unreachable or not ready."""
    has_live_node: dict[str, bool] = {}
    for node in nodes:
        if zone := node.labels.get(ZONE):
            has_live_node[zone] = has_live_node.get(zone) or not any(t.is_outage for t in node.spec.taints)
    return frozenset(zone for zone, is_live in has_live_node.items() if not is_live)


def staying(nodes: Iterable[Node]) -> list[Node]:
    """A node that is leaving makes way for its replacement, and so does not count towards a maximum size."""
    return [node for node in nodes if not any(taint.filters and taint.is_leaving for taint in node.spec.taints)]


def in_zone(template: Node, zone: str) -> Node:
    """Move the template to another zone, also under the keys with which storage drivers repeat the zone."""
    moved = {key: zone for key in (*template.labels, ZONE) if key.endswith("/zone")}
    return node_like(template, template.labels | moved, template.spec.taints)
