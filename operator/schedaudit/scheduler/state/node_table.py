"""A `NodeTable` holds the nodes as arrays, and caches every result that does not depend on their pods."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import and_, or_

import numpy as np

from schedaudit.cluster.node import Node
from schedaudit.cluster.pod_shape import NodeRule, PodShape
from schedaudit.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirement
from schedaudit.cluster.taints import Taint, Toleration
from schedaudit.memo import Memo
from schedaudit.scheduler.state.topology import Counts, Mask, Topology

_NONE_SERVED: Mapping[str, str] = {}
_ANY_AMOUNT = 2**40


class NodeTable:
    def __init__(
        self, nodes: Sequence[Node], prefix: "NodeTable | None" = None, served: Mapping[str, str] = _NONE_SERVED
    ) -> None:
        """If `prefix` is a table of the first of these nodes, its results are reused."""
        self.nodes = nodes
        self.size = len(nodes)
        self.served = served
        """This maps each extended resource that a DeviceClass serves to that class."""
        self._prefix = prefix
        self.original: NodeTable | None = prefix and (prefix.original or prefix)
        """If a simulation has added nodes, this is the table of the real ones."""
        self._added = nodes[prefix.size :] if prefix else nodes
        numbered = list(enumerate(self._added, self.size - len(self._added)))
        self.names: list[str] = (prefix.names if prefix else []) + [node.name for node in self._added]
        self.everywhere: Mask = np.ones(self.size, dtype=bool)
        self.nowhere: Mask = np.zeros(self.size, dtype=bool)
        self._allocatable: dict[str, Counts] = {}
        self._topologies: dict[str, Topology] = {}
        self.memo = Memo(size=4096)
        self.cordoned = self.mask(number for number, node in numbered if node.spec.unschedulable)
        self.tainted: dict[Taint, list[int]] = {t: list(n) for t, n in prefix.tainted.items()} if prefix else {}
        if prefix:
            self.cordoned[: prefix.size] = prefix.cordoned
        for number, node in numbered:
            for taint in node.spec.taints:
                self.tainted.setdefault(taint, []).append(number)

    @cached_property
    def _offers(self) -> list[dict[str, int]]:
        return [node.allocatable for node in self._added]

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def extended(self, more: Sequence[Node]) -> "NodeTable":
        return NodeTable([*self.nodes, *more], self, self.served)

    def with_states(self, changed: Mapping[int, Node]) -> "NodeTable":
        """Return a table with other versions of these nodes."""
        table = NodeTable([changed.get(number, node) for number, node in enumerate(self.nodes)], served=self.served)
        if all(node.labels == self.nodes[number].labels for number, node in changed.items()):
            table._topologies = self._topologies
        return table

    def mask(self, numbers: Iterable[int]) -> Mask:
        mask = self.nowhere.copy()
        mask[list(numbers)] = True
        return mask

    def union(self, masks: Iterable[Mask]) -> Mask:
        return reduce(or_, masks, self.nowhere)

    def named(self, names: Iterable[str]) -> Mask:
        return self.mask(self.index[name] for name in names if name in self.index)

    def names_of(self, nodes: Mask, most: int | None = None) -> list[str]:
        return [self.names[number] for number in np.flatnonzero(nodes)[:most].tolist()]

    def allocatable(self, resource: str) -> Counts:
        """A served resource is unlimited on the nodes that do not list it, since DynamicResources decides there."""
        listed = self.listed(resource)
        return np.where(listed > 0, listed, _ANY_AMOUNT) if resource in self.served else listed

    def listed(self, resource: str) -> Counts:
        if resource not in self._allocatable:
            added = np.array([offer.get(resource, 0) for offer in self._offers], dtype=np.int64)
            known = self._prefix.listed(resource) if self._prefix else added[:0]
            self._allocatable[resource] = np.append(known, added)
        return self._allocatable[resource]

    def all_offer(self, resource: str) -> bool:
        return self.memo.get(("all offer", resource), lambda: bool((self.listed(resource) > 0).all()))

    def topology(self, key: str) -> Topology:
        if key not in self._topologies:
            known = self._prefix.topology(key) if self._prefix else Topology(key, [], np.zeros(0, dtype=np.intp))
            self._topologies[key] = known.extended([node.metadata.labels.get(key) for node in self._added])
        return self._topologies[key]

    @cached_property
    def label_keys(self) -> set[str]:
        return set().union(self._prefix.label_keys if self._prefix else (), *(node.labels for node in self._added))

    @cached_property
    def has_soft_taints(self) -> bool:
        return not all(taint.filters for taint in self.tainted)

    @cached_property
    def in_transit(self) -> Mask:
        """These nodes are joining or leaving the cluster."""
        marked = (numbers for taint, numbers in self.tainted.items() if taint.is_transient and taint.filters)
        return self.mask(number for numbers in marked for number in numbers)

    @cached_property
    def each_alone(self) -> Topology:
        """In this topology, every node is a domain of its own."""
        return Topology("", self.names, np.arange(self.size))

    @cached_property
    def one_domain(self) -> Topology:
        return Topology("", [""], np.zeros(self.size, dtype=np.intp))

    def meeting(self, requirement: Requirement) -> Mask:
        topology = self.topology(requirement.key)
        if requirement.operator not in ("In", "NotIn"):
            return topology.by_node(np.array([requirement.accepts(value) for value in (*topology.values, None)]))
        numbers = topology.numbers
        listed = np.zeros(topology.size + 1, dtype=bool)
        listed[[numbers[value] for value in requirement.values if value in numbers]] = True
        return topology.by_node(listed if requirement.operator == "In" else ~listed)

    def meeting_all(self, requirements: Iterable[Requirement]) -> Mask:
        return reduce(and_, map(self.meeting, requirements), self.everywhere)

    def matching_term(self, term: NodeSelectorTerm, use_fields: bool = True) -> Mask:
        if not term.match_expressions and not term.match_fields:
            return self.nowhere
        mask = self.meeting_all(term.match_expressions)
        for field in term.match_fields if use_fields else ():
            named = self.named(field.values) if field.key == "metadata.name" else self.nowhere
            mask = mask & (named if field.operator == "In" else ~named)
        return mask

    def matching(self, selector: NodeSelector | None, use_fields: bool = True) -> Mask:
        if selector is None:
            return self.everywhere
        return self.union(self.matching_term(term, use_fields) for term in selector.node_selector_terms)

    def excluded_by(self, rule: NodeRule) -> Mask:
        def answer() -> Mask:
            labelled = self.meeting_all(Requirement(key, "In", (value,)) for key, value in rule.labels)
            return ~(labelled & self.matching(rule.required))

        return self.memo.get(rule, answer)

    def repelling(self, tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> Counts:
        """Count each node's untolerated taints with these effects."""

        def answer() -> Counts:
            counts = np.zeros(self.size, dtype=np.int64)
            for taint, numbers in self.tainted.items():
                if taint.effect in effects and not taint.tolerated_by(tolerations):
                    counts[numbers] += 1
            return counts

        return self.memo.get((tolerations, effects), answer)

    def allowed_for(self, shape: PodShape) -> Mask:
        """Return the nodes that the shape's node selector, node affinity and tolerations allow."""
        rule, tolerations = shape.demands.node_rule, shape.spec.tolerations
        return self.memo.get((rule, tolerations), lambda: ~(self.excluded_by(rule) | self.untolerated(tolerations)))

    def untolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        if not self.tainted:
            return self.nowhere
        return self.memo.get(tolerations, lambda: self.repelling(tolerations, ("NoSchedule", "NoExecute")) > 0)
