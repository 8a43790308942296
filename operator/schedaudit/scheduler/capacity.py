"""This module works out how many more pods of one shape fit, without placing any."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from schedaudit.scheduler.state.spread_domains import Skew
from schedaudit.scheduler.state.topology import Counts, Indices, Mask, Topology

if TYPE_CHECKING:
    from schedaudit.scheduler.filtering import Feasibility
    from schedaudit.scheduler.filters.base import Filter, Refusal


def pods_that_fit(needs: Iterable[tuple[str, int]], free: Mapping[str, Counts], most: Counts) -> Counts:
    """Count how many pods with these requests the free resources of each node hold, up to `most`."""
    for resource, amount in needs:
        most = np.minimum(most, free[resource] if amount == 1 else free[resource] // amount)
    return most


class Capacity:
    """Each filter declares its limits here, and the bounds follow from them. Read them before the placement changes."""

    def __init__(self, feasibility: "Feasibility") -> None:
        self.feasibility = feasibility
        self.pod, self.placement = feasibility.pod, feasibility.placement
        self.requests = self.pod.shape.demands.requests
        self.open: Mask = feasibility.feasible
        """These nodes accept such a pod now, or may do so once more of them are placed."""
        self.skews: list[Skew] = []
        self.one_per: list[Topology] = []
        """Each domain of these topologies takes one pod. Topologies with a domain for each node are not listed."""
        self.has_non_local_terms = False
        """This is true if one pod of another workload can close several nodes to the pod."""
        self._needs: list[tuple[str, int]] = []
        self._most: Counts | np.int64 = np.int64(2**31)
        self._one_per_node: Mask | None = None
        self._other_limits: list[Counts] = []
        self._may_end: list[Refusal] = []
        """These refusals may stop applying to a node as more pods are placed."""
        self._is_unpredictable = self._is_limited_to_one = False
        self._slots: Counts | None = None
        by_plugin: dict[Filter, list[Refusal]] = {plugin: [] for plugin in feasibility.profile.pod_dependent_filters}
        for refusal in feasibility.refusals:
            by_plugin.get(refusal.plugin, []).append(refusal)
        for plugin, refusals in by_plugin.items():
            if refusals or not plugin.is_pre_filter_only:
                plugin.limit_capacity(self, refusals)
        if self._may_end:
            self.open = ~self.placement.nodes.union(r.nodes for r in feasibility.refusals if r not in self._may_end)

    def limit_by_requests(self, needs: list[tuple[str, int]]) -> None:
        """Declare that each pod takes these amounts from `Placement.free`."""
        self._needs += needs

    def limit_per_node(self, pods: Counts) -> None:
        """Declare that only this many more pods are sure to fit on each node. The upper bound ignores this."""
        self._other_limits.append(np.maximum(pods, 0))

    def limit_slots(self, pods: Counts) -> None:
        """Declare that each node takes this many more pods and no more, for want of something other than requests."""
        self._most = np.minimum(self._most, pods)
        self.limit_per_node(pods)

    def limit_to_one_per(self, topology: Topology) -> None:
        if not topology.is_per_node:
            self.one_per.append(topology)
        else:
            self._one_per_node = topology.has if self._one_per_node is None else self._one_per_node | topology.has

    def limit_to_one_pod(self) -> None:
        self._is_limited_to_one = True

    def limit_by_spread(self, refusal: "Refusal") -> None:
        """Declare a topology spread constraint that counts the pod itself. The refusal's subject is its Skew."""
        self.skews.append(refusal.subject)
        self._may_end.append(refusal)

    def limit_unpredictably(self, may_end: Iterable["Refusal"] = ()) -> None:
        """Declare that no pod is sure to fit. Pass the refusals that other pods may end, or all of them if in doubt."""
        self._is_unpredictable = True
        self._may_end += may_end

    @property
    def has_independent_slots(self) -> bool:
        """This is true if the arrival or departure of such a pod changes the slots of its own node only."""
        return not (self._is_unpredictable or self.skews or self.one_per or self._is_limited_to_one)

    @property
    def has_other_limits(self) -> bool:
        """This is true if a node may take fewer pods than `slots` says."""
        return bool(self._other_limits)

    @property
    def slots(self) -> Counts:
        """Each node takes at most this many more pods."""
        if self._slots is None:
            slots = pods_that_fit(self._needs, self.placement.free, self.open * self._most)
            if self._one_per_node is not None:
                slots = np.where(self._one_per_node, np.minimum(slots, 1), slots)
            self._slots = np.maximum(slots, 0)
        return self._slots

    @property
    def sure_slots(self) -> Counts:
        """Each node takes at least this many more pods, apart from the limits that span nodes."""
        return reduce(np.minimum, self._other_limits, self.slots)

    @property
    def sure_nodes(self) -> int:
        """At least this many nodes each take a pod. Under a spread constraint, only the smallest domain counts."""
        if self._is_unpredictable or self.one_per or self._is_limited_to_one or len(self.skews) > 1:
            return 0
        open_nodes = self.sure_slots > 0 if self.has_other_limits else self.open
        if not self.skews:
            return int(np.count_nonzero(open_nodes))
        topology = self.skews[0].topology
        if topology.domains < max(1, self.skews[0].spread.min_domains):
            return 0
        return int(np.bincount(topology.ids[open_nodes], minlength=topology.size + 1)[:-1][topology.populated].min())

    def is_confined_with(self, node: int) -> bool:
        """Return whether all slots are in this node's domain of the only spread, and a pod that leaves can return."""
        if self._is_unpredictable or self.one_per or self._is_limited_to_one or len(self.skews) != 1:
            return False
        skew = self.skews[0]
        domain, by_domain = skew.topology.ids[node], skew.topology.sum(self.sure_slots)
        is_confined = domain < skew.topology.size and by_domain[domain] == by_domain.sum()
        return bool(is_confined and skew.counts[domain] - skew.least <= skew.spread.max_skew)

    def has_a_domain_for_each(self, nodes: list[int]) -> bool:
        """Return whether each domain takes exactly one pod, and these nodes are in different domains with a slot."""
        if (
            self._is_unpredictable
            or self.skews
            or self._is_limited_to_one
            or self._other_limits
            or len(self.one_per) != 1
        ):
            return False
        by_domain, held = self.one_per[0].sum(self.slots), self.one_per[0].ids[nodes]
        return not by_domain[-1] and len(set(held.tolist())) == len(nodes) and bool(by_domain[held].all())

    def at_least(self, slots: Counts, leaving: Counts | None = None) -> int:
        """Return how many pods fit whichever nodes are picked, even if `leaving` equal pods go from each node."""
        wide = [skew for skew in self.skews if len(self.skews) == 1 or not skew.topology.is_per_node]
        if self._is_unpredictable or len(wide) + len(self.one_per) > 1:
            return 0
        for skew in self.skews:
            if all(skew is not other for other in wide):  # A node takes up to maxSkew pods, whatever the minimum is.
                slots = np.minimum(slots, np.maximum(skew.spread.max_skew - skew.topology.by_node(skew.counts), 0))
        total = _under_spread(wide[0], slots, leaving) if wide else int(slots.sum())
        return min(
            total, *(_one_each(topology, slots) for topology in self.one_per), 1 if self._is_limited_to_one else total
        )

    def nodes_for(self, pods: int) -> Indices:
        """Choose nodes for up to this many pods, in an order that the filters allow. All nodes fill up evenly."""
        if self._is_unpredictable or self.one_per or self._is_limited_to_one or len(self.skews) > 1:
            return np.zeros(0, dtype=np.intp)
        slots = np.minimum(self.sure_slots, pods)
        nodes = np.repeat(np.arange(len(slots)), slots)
        nodes = nodes[np.argsort(_positions(slots) / self.sure_slots[nodes], kind="stable")]
        for skew in self.skews:  # The emptiest domain always takes the next pod.
            nodes = nodes[np.argsort(skew.topology.ids[nodes], kind="stable")]
            levels = skew.counts[skew.topology.ids[nodes]] + _positions(skew.topology.sum(slots))
            nodes = nodes[np.argsort(levels, kind="stable")][: _under_spread(skew, slots, None)]
        return nodes[:pods]

    def at_most(self) -> int:
        """Return an upper bound on the pods that fit, which is the lowest that any one constraint gives."""
        bounds = [int(self.slots.sum()), *([1] if self._is_limited_to_one else [])]
        bounds += [_under_spread(skew, self.slots, None) for skew in self.skews]
        return min(bounds + [_one_each(topology, self.slots) for topology in self.one_per])


def _positions(sizes: Counts) -> Counts:
    """Number the members of consecutive groups of these sizes, starting from 0 in each."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def _one_each(topology: Topology, slots: Counts) -> int:
    by_domain = topology.sum(slots)
    return int(np.count_nonzero(by_domain[:-1]) + by_domain[-1])


def _under_spread(skew: Skew, slots: Counts, leaving: Counts | None) -> int:
    """Count the pods that fit before the emptiest domain is out of slots and the others are maxSkew above it."""
    topology, spread = skew.topology, skew.spread
    by_domain, counts = topology.sum(slots)[:-1], skew.counts[:-1]
    fullest = counts + by_domain - (0 if leaving is None else topology.sum(leaving)[:-1])
    floor = max(0, int(fullest[topology.populated].min())) if topology.domains >= max(1, spread.min_domains) else 0
    return int(np.minimum(by_domain, np.maximum(floor + spread.max_skew - counts, 0)).sum())
