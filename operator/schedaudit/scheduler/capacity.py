"""How many more pods of one shape can be placed, worked out without placing any."""

from collections.abc import Iterable, Mapping

import numpy as np

from schedaudit.cluster.affinity_terms import Term
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.node_volume_limits import spare_slots
from schedaudit.scheduler.filters.pod_topology_spread import Skew
from schedaudit.scheduler.state.topology import Counts, Mask, Topology


def pods_that_fit(needs: Iterable[tuple[str, int]], free: Mapping[str, Counts], most: Counts) -> Counts:
    """Count how many pods with these requests the free resources of each node hold, up to `most`."""
    for resource, amount in needs:
        most = np.minimum(most, free[resource] if amount == 1 else free[resource] // amount)
    return most


class Capacity:
    """A node's slots are how many such pods it takes, spreads apart. Ask before the placement changes."""

    def __init__(self, feasibility: Feasibility) -> None:
        self.feasibility = feasibility
        self.pod = feasibility.pod
        self._placement = placement = feasibility.placement
        shape = self.pod.shape
        self.requests = shape.demands.requests
        self.skews: list[Skew] = []
        """The spreads that count the pod itself."""
        self.one_per: list[Topology] = []
        """Where the pod repels its like from more than its own node."""
        self.is_intricate = False
        """Whether placing or removing its like can close nodes in ways that slots do not show."""
        self.looks_afar = False
        """Whether it has a term under which another workload's pod can close more than one node."""
        self.attaches: list[str] = []
        """The CSI drivers that limit its volumes."""
        self._one_per_node: Mask | None = placement.nodes.everywhere if shape.demands.ports else None
        self._needs: list[tuple[str, int]] = []
        self._is_alone = False
        self._slots: Counts | None = None
        self.open: Mask = feasibility.feasible
        for refusal in feasibility.refusals:
            cause, subject = refusal.cause, refusal.subject
            if cause is Cause.RESOURCES:
                self._needs.append(subject)
            elif cause is Cause.ANTI_AFFINITY:
                self._note_avoidance(subject)
            elif cause is Cause.AFFINITY:
                self.looks_afar = True
                self.is_intricate |= placement.selects(subject.pods, shape)
            elif cause is Cause.ATTACH_LIMIT:
                self.attaches.append(subject)
            elif cause is Cause.SPREAD and subject.selects_itself and subject.spread.counts_pods:
                self.skews.append(subject)
            elif cause in (Cause.SPREAD, Cause.EXCLUSIVE_VOLUME):
                self.is_intricate = True
        if self.skews:
            self.open = placement.nodes.everywhere
            for refusal in feasibility.refusals:
                if not any(refusal.subject is skew for skew in self.skews) or refusal.cause is not Cause.SPREAD:
                    self.open = self.open & ~refusal.nodes
        if shape.demands.has_volumes:
            storage = placement.storage
            claims = [use.claim for use in storage.claims(self.pod) if use.claim]
            self._is_alone = any("ReadWriteOncePod" in claim.spec.access_modes for claim in claims)
            self.is_intricate |= any(not storage.is_bound(c) and storage.suitable_volumes(c)[0] for c in claims)

    def _note_avoidance(self, term: Term) -> None:
        topology = self._placement.nodes.topology(term.topology_key)
        self.looks_afar |= not topology.is_per_node
        if not self._placement.selects(term.pods, self.pod.shape):
            return
        if not topology.is_per_node:
            self.one_per.append(topology)
        else:
            self._one_per_node = topology.has if self._one_per_node is None else self._one_per_node | topology.has

    @property
    def is_plain(self) -> bool:
        """Whether a pod's coming or going changes the slots of its own node only."""
        return not (self.is_intricate or self.skews or self.one_per or self._is_alone)

    @property
    def slots(self) -> Counts:
        if self._slots is None:
            slots = pods_that_fit(self._needs, self._placement.free, self.open * np.int64(2**31))
            if self._one_per_node is not None:
                slots = np.where(self._one_per_node, np.minimum(slots, 1), slots)
            self._slots = np.maximum(slots, 0)
        return self._slots

    @property
    def sure_slots(self) -> Counts:
        """The slots, if no two pods share a volume."""
        slots, placement = self.slots, self._placement
        for driver in self.attaches:
            each = sum(attachment[0] == driver for attachment in placement.storage.attachments(self.pod))
            slots = np.minimum(slots, np.maximum(spare_slots(driver, placement), 0) // each)
        return slots

    @property
    def sure_nodes(self) -> int:
        """How many pods surely find a node each. Under a spread, that is the open nodes of its poorest domain."""
        if self.is_intricate or self.one_per or self._is_alone or len(self.skews) > 1:
            return 0
        open_nodes = self.sure_slots > 0 if self.attaches else self.open
        if not self.skews:
            return int(np.count_nonzero(open_nodes))
        topology = self.skews[0].topology
        if topology.domains < max(1, self.skews[0].spread.min_domains):
            return 0
        return int(np.bincount(topology.ids[open_nodes], minlength=topology.size + 1)[:-1][topology.populated].min())

    def is_confined_with(self, node: int) -> bool:
        """Whether all its slots are in this node's domain of its one spread, which takes back a pod that leaves it."""
        if self.is_intricate or self.one_per or self._is_alone or len(self.skews) != 1:
            return False
        skew = self.skews[0]
        domain, by_domain = skew.topology.ids[node], skew.topology.sum(self.sure_slots)
        is_confined = domain < skew.topology.size and by_domain[domain] == by_domain.sum()
        return bool(is_confined and skew.counts[domain] - skew.least <= skew.spread.max_skew)

    def has_a_domain_for_each(self, nodes: list[int]) -> bool:
        """Whether it takes one pod a domain and no more, and these nodes lie in different domains that have a slot."""
        if self.is_intricate or self.skews or self._is_alone or self.attaches or len(self.one_per) != 1:
            return False
        by_domain, held = self.one_per[0].sum(self.slots), self.one_per[0].ids[nodes]
        return not by_domain[-1] and len(set(held.tolist())) == len(nodes) and bool(by_domain[held].all())

    def at_least(self, slots: Counts, leaving: Counts | None = None) -> int:
        """How many are placed whichever nodes are picked, though `leaving` of its like go from each node meanwhile."""
        wide = [skew for skew in self.skews if len(self.skews) == 1 or not skew.topology.is_per_node]
        if self.is_intricate or len(wide) + len(self.one_per) > 1:
            return 0
        for skew in self.skews:
            if all(skew is not other for other in wide):  # Whatever its floor, a node takes up to maxSkew.
                slots = np.minimum(slots, np.maximum(skew.spread.max_skew - skew.topology.by_node(skew.counts), 0))
        total = _under_spread(wide[0], slots, leaving) if wide else int(slots.sum())
        return min(total, *(_one_each(topology, slots) for topology in self.one_per), 1 if self._is_alone else total)

    def at_most(self) -> int:
        """Each constraint alone is a ceiling on all of them together."""
        ceilings = [int(self.slots.sum()), *([1] if self._is_alone else [])]
        ceilings += [_under_spread(skew, self.slots, None) for skew in self.skews]
        return min(ceilings + [_one_each(topology, self.slots) for topology in self.one_per])


def _one_each(topology: Topology, slots: Counts) -> int:
    by_domain = topology.sum(slots)
    return int(np.count_nonzero(by_domain[:-1]) + by_domain[-1])


def _under_spread(skew: Skew, slots: Counts, leaving: Counts | None) -> int:
    """Placing stops when the emptiest domain is out of slots, and the others have reached the skew above it."""
    topology, spread = skew.topology, skew.spread
    by_domain, counts = topology.sum(slots)[:-1], skew.counts[:-1]
    fullest = counts + by_domain - (0 if leaving is None else topology.sum(leaving)[:-1])
    floor = max(0, int(fullest[topology.populated].min())) if topology.domains >= max(1, spread.min_domains) else 0
    return int(np.minimum(by_domain, np.maximum(floor + spread.max_skew - counts, 0)).sum())
