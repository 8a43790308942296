"""A `Placement` records which pod is on which node. The scheduler reads it, and simulations fork it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from schedaudit.cluster.affinity_terms import PodSelector, Term
from schedaudit.cluster.namespace_objects import Namespace
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.requests import amounts, scoring_requests_without_sidecars
from schedaudit.cluster.taints import tolerates_cordon
from schedaudit.hashing import summable_hash
from schedaudit.memo import Memo
from schedaudit.scheduler.devices.claims import DeviceClaims
from schedaudit.scheduler.devices.extended_resources import served_resources
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.state.long_lists import first_terms_selecting
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.pod_counts import PodCounts, PodCountsCache
from schedaudit.scheduler.state.pod_index import REPELS, IndexKey, PodIndex, index_keys
from schedaudit.scheduler.state.topology import Counts, Mask, Topology
from schedaudit.scheduler.state.undo import UndoLog
from schedaudit.scheduler.state.volumes import Storage
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.version import cluster_version

if TYPE_CHECKING:
    from schedaudit.scheduler.filters.base import Refusal

_KEYS_PER_WORK = 3
_EXTENDED_TABLES_REMEMBERED = 8


class _FreeResources(dict[str, Counts]):
    """This maps a resource to the amount that is left on each node."""

    def __init__(self, nodes: NodeTable, shorter: "_FreeResources | None" = None) -> None:
        self._nodes = nodes
        for resource, left in (shorter or {}).items():
            self[resource] = np.concatenate((left, nodes.allocatable(resource)[len(left) :]))

    def __missing__(self, resource: str) -> Counts:
        left = self[resource] = self._nodes.allocatable(resource).copy()
        return left


class Placement:
    def __init__(self, snapshot: Snapshot) -> None:
        self.undo = UndoLog()
        self.work = 0
        """This counts effort, in units of about one pod moved. No fork undoes it, so `Limits` can cap it."""
        self._build(snapshot)

    def _build(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._version = cluster_version(snapshot)
        self.nodes = NodeTable(
            sorted(snapshot.table(Node).values(), key=lambda n: n.name), served=self._served(snapshot)
        )
        self.node_of: dict[Pod, int] = {}
        self.residents: list[dict[Pod, None]] = [{} for _ in self.nodes.nodes]
        self.free = _FreeResources(self.nodes)
        self.free_for_scoring = _FreeResources(self.nodes)
        self.signatures: Counts = np.zeros(self.nodes.size, dtype=np.int64)
        """A node's signature sums the hashes of the pods that came and went, so it is equal while its pods are.

        It begins at 0, so equal signatures of two different nodes say nothing about their pods.
        """
        self.priorities: Counter[int] = Counter()
        self.index = PodIndex()
        self.pod_counts = PodCountsCache(self.index)
        self.nominees: dict[Pod, int] = {}
        self.drained: Mask | None = None
        """A simulation has cordoned these nodes."""
        self.absent: Mask | None = None
        """These nodes of a scenario have not joined the cluster yet, or have been deleted. They have no pods."""
        self.assumed: tuple[tuple[Pod, int, int], ...] = ()
        """These pods are added to (1) or removed from (-1) a node only for one run of the filters."""
        self.ignores: Callable[[Refusal], bool] | None = None
        """The filters leave these refusals out, to show what would happen without some of a pod's own rules."""
        self.memo = Memo()
        """Neither the undo log nor `move_to` covers it, so its values must notice changes themselves."""
        self.storage = Storage(self)
        self._fill([pod for pod in snapshot.every(Pod) if self._register(pod)])
        self.devices = DeviceClaims(self)

    def supports(self, feature: Feature) -> bool:
        return feature.is_in(self._version)

    def _served(self, snapshot: Snapshot) -> dict[str, str]:
        return served_resources(snapshot, self.supports(Feature.EXTENDED_RESOURCES_BY_DRA))

    def move_to(self, snapshot: Snapshot) -> None:
        """Switch to another snapshot by applying only the differences, unless the nodes must be numbered anew."""
        before = self.snapshot
        self.devices.retire()
        is_alike = before.coverage.version == snapshot.coverage.version and self._served(snapshot) == self.nodes.served
        if not is_alike or (before.table(Node) is not snapshot.table(Node) and not self._move_nodes_to(snapshot)):
            self._build(snapshot)
            return
        self.snapshot = snapshot
        if before.table(Namespace) is not snapshot.table(Namespace):
            self.pod_counts.forget()
        touched = [n for n in before.scopes | snapshot.scopes if before.scopes.get(n) is not snapshot.scopes.get(n)]
        if not Storage.is_same(before, snapshot, touched):
            self.storage = Storage(self)
        for namespace in touched:
            old, new = before.table(Pod, namespace), snapshot.table(Pod, namespace)
            if old is new:
                continue
            self.pod_counts.forget()  # Otherwise the journal would keep deleted pods in memory.
            for pod in [pod for name, pod in old.items() if new.get(name) is not pod]:
                self.nominees.pop(pod, None)
                if pod in self.node_of:
                    self.remove(pod)
            for name, pod in new.items():
                if old.get(name) is not pod and self._register(pod):
                    self.add(pod, self.nodes.index[pod.node])
        self.devices = DeviceClaims(self)

    def _move_nodes_to(self, snapshot: Snapshot) -> bool:
        new, old = snapshot.table(Node), self.nodes.nodes
        if new.keys() != self.nodes.index.keys() or cluster_version(snapshot) != self._version:
            return False
        changed = {number: new[node.name] for number, node in enumerate(old) if new[node.name] is not node}
        self.pod_counts.forget()
        self.replace_nodes(self.nodes.with_states(changed))
        return True

    def replace_nodes(self, nodes: NodeTable) -> None:
        """Switch to a table from `NodeTable.with_states`. The pods stay where they are."""
        for name in ("free", "free_for_scoring"):
            free = _FreeResources(nodes)
            for resource, left in getattr(self, name).items():
                free[resource] = left + nodes.allocatable(resource) - self.nodes.allocatable(resource)
            self.undo.assign(self, name, free)
        self.undo.assign(self, "nodes", nodes)

    def _register(self, pod: Pod) -> bool:
        """Record the pod's nominated node, and return whether the pod occupies a node."""
        if pod.waiting and pod.waiting.nominated_node in self.nodes.index and not pod.finished:
            self.nominees[pod] = self.nodes.index[pod.waiting.nominated_node]
        return pod.node in self.nodes.index and not pod.finished and pod.is_live

    def _fill(self, pods: list[Pod]) -> None:
        for pod in pods:
            node = self.node_of[pod] = self.nodes.index[pod.node]
            self.residents[node][pod] = None
            self.index.add(pod, node)
        groups = self.index.pods
        nodes = np.array([node for group in groups.values() for node in group.values()], dtype=np.intp)
        sizes = [len(group) for group in groups.values()]
        for shape, size in zip(groups, sizes, strict=True):
            self.priorities[shape.priority] += size
        np.subtract.at(self.free["pods"], nodes, 1)
        for free, by_shape in (
            (self.free, [shape.demands.requests for shape in groups]),
            (self.free_for_scoring, [self._scoring_requests(shape) for shape in groups]),
        ):
            for resource in {resource for requests in by_shape for resource in requests}:
                np.subtract.at(free[resource], nodes, np.repeat([r.get(resource, 0) for r in by_shape], sizes))

    def add(self, pod: Pod, node: int) -> None:
        self._bind(pod, node)
        self.undo.record(self._unbind, pod)

    def remove(self, pod: Pod) -> int:
        node = self._unbind(pod)
        self.undo.record(self._bind, pod, node)
        return node

    def _bind(self, pod: Pod, node: int) -> None:
        self.node_of[pod] = node
        self.residents[node][pod] = None
        if pod.shape not in self.index.pods:
            self.work += len(index_keys(pod.shape)) // _KEYS_PER_WORK
        self.index.add(pod, node)
        self._account(pod, node, 1)

    def _unbind(self, pod: Pod) -> int:
        node = self.node_of.pop(pod)
        del self.residents[node][pod]
        self.index.remove(pod)
        self._account(pod, node, -1)
        return node

    def _account(self, pod: Pod, node: int, sign: int) -> None:
        shape = pod.shape
        self.work += 1
        self.free["pods"][node] -= sign
        self.signatures[node] += sign * summable_hash(pod)
        for resource, amount in shape.demands.requests.items():
            self.free[resource][node] -= sign * amount
        for resource, amount in self._scoring_requests(shape).items():
            self.free_for_scoring[resource][node] -= sign * amount
        self.priorities[shape.priority] += sign
        self.pod_counts.note(pod, node, sign)
        if shape.demands.has_volumes:
            self.storage.note(pod, node, sign)
        if shape.demands.may_use_devices:
            self.devices.note(pod, sign)

    def _scoring_requests(self, shape: PodShape) -> dict[str, int]:
        if not shape.spec.init_containers or self.supports(Feature.SIDECARS_IN_SCORES):
            return shape.demands.scoring_requests
        return amounts(scoring_requests_without_sidecars(shape.spec))

    def assume(self, pod: Pod, node: int, sign: int) -> None:
        """Add or remove a pod as the scheduler does for nominees and in preemption."""
        if sign > 0:
            self.add(pod, node)
        else:
            self.remove(pod)
        if pod.shape.demands.may_use_devices:  # DynamicResources does not learn of such changes.
            self.devices.note(pod, -sign)
            self.undo.record(self.devices.note, pod, sign)
        self.undo.assign(self, "assumed", (*self.assumed, (pod, node, sign)))

    def cordon(self, nodes: Mask) -> None:
        self.undo.assign(self, "drained", nodes if self.drained is None else self.drained | nodes)

    def add_nodes(self, more: Sequence[Node]) -> None:
        """Add empty nodes until the enclosing fork ends."""
        undo, nodes = self.undo, self._nodes_with(more)
        undo.record(self.pod_counts.forget_domains)
        self.pod_counts.forget_domains()
        undo.assign(self, "nodes", nodes)
        undo.assign(self, "residents", self.residents + [{} for _ in more])
        undo.assign(self, "signatures", np.concatenate((self.signatures, np.zeros(len(more), dtype=np.int64))))
        undo.assign(self, "free", _FreeResources(nodes, self.free))
        undo.assign(self, "free_for_scoring", _FreeResources(nodes, self.free_for_scoring))
        for name in ("drained", "absent"):
            if (mask := getattr(self, name)) is not None:
                undo.assign(self, name, np.pad(mask, (0, len(more))))

    def _nodes_with(self, more: Sequence[Node]) -> NodeTable:
        """Many workloads are tried on the same new nodes. A table that kept its extensions would be in a cycle."""
        if self.nodes.original:
            return self.nodes.extended(more)
        known = self.memo.get(NodeTable, lambda: Memo(_EXTENDED_TABLES_REMEMBERED))
        return known.get((self.nodes, msgspec.json.encode(more)), lambda: self.nodes.extended(more))

    @property
    def present(self) -> Mask:
        """These nodes are in the cluster."""
        absent = self.absent
        return self.nodes.everywhere if absent is None else self.memo.get("present", lambda: ~absent, absent)

    @property
    def node_count(self) -> int:
        return self.nodes.size if self.absent is None else int(np.count_nonzero(self.present))

    def without_absent_nodes(self, topology: Topology) -> Topology:
        if self.absent is None:
            return topology
        known = self.memo.get(Topology, lambda: Memo(size=64), self.absent)
        return known.get(topology, lambda: topology.restricted(self.present))

    @property
    def cordoned(self) -> Mask:
        return self.nodes.cordoned if self.drained is None else self.nodes.cordoned | self.drained

    def untolerated(self, shape: PodShape) -> Mask:
        """Return the nodes with a taint that the shape does not tolerate, including the taint of a cordon."""
        tainted = self.nodes.untolerated(shape.spec.tolerations)
        if self.drained is None or tolerates_cordon(shape.spec.tolerations):
            return tainted
        return tainted | self.drained

    def has_pods_below(self, priority: int) -> bool:
        return any(count and other < priority for other, count in self.priorities.items())

    def selects(self, pods: PodSelector, shape: PodShape) -> bool:
        """This does what `PodSelector.includes_namespace` does, but looks a namespace's labels up only if needed."""
        wanted = pods.namespace_labels
        is_in_scope = shape.namespace in pods.namespaces or (
            wanted is not None
            and (not wanted.requirements or wanted.matches(self.snapshot.namespace_labels(shape.namespace)))
        )
        return is_in_scope and pods.labels is not None and pods.labels.matches(shape.labels)

    def terms_matching(self, relation: str, shape: PodShape) -> list[Term]:
        """Return the terms of bound pods that select this shape. A long list gives one for each topology key."""
        terms = self.index.terms[relation]
        found = terms.matching(shape, self.selects) if terms else []
        if relation == REPELS and self.index.with_long_anti_affinity:
            lists = {id(each.anti_affinity): each.anti_affinity for each in self.index.with_long_anti_affinity}
            found += (term for each in lists.values() for term in first_terms_selecting(each, [shape], self))
            found = list(dict.fromkeys(found))
        self.work += len(found) // _KEYS_PER_WORK
        return found

    def selected(self, *selectors: PodSelector, with_terminating: bool = True) -> PodCounts:
        """Count the pods that match all these selectors."""
        return self.pod_counts.get(
            (selectors, with_terminating),
            lambda: self.index.shapes.candidates(selectors[0]),
            lambda shape: all(self.selects(selector, shape) for selector in selectors),
            with_terminating,
        )

    def holding(self, key: IndexKey) -> PodCounts:
        return self.pod_counts.get(key, lambda: self.index.holders.get(key, ()), lambda shape: key in index_keys(shape))

    def pods_on(self, node: int) -> list[Pod]:
        return sorted(self.residents[node], key=lambda pod: (pod.namespace, pod.name))

    def counted_near(self, counted: PodCounts, topology_key: str, node: int) -> list[Pod]:
        """Return the counted pods that run in this node's domain."""
        topology = self.nodes.topology(topology_key)
        if not topology.has[node]:
            return []
        if topology.is_per_node and counted.cost > len(self.residents[node]):
            near = list(self.residents[node])
        else:
            ids, pods = topology.ids, self.index.pods
            groups = (pods[shape].items() for shape in counted.shapes if shape in pods)
            near = [pod for group in groups for pod, other in group if ids[other] == ids[node]]
        return sorted(filter(counted.counts, near), key=lambda pod: (self.node_of[pod], pod.namespace, pod.name))
