"""How many more pods of one shape can be placed, worked out without placing any."""

from functools import cached_property

import numpy as np

from schedaudit.cluster.terms import Term
from schedaudit.scheduler.feasibility import Feasibility
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.pod_topology_spread import Skew
from schedaudit.scheduler.topology import Counts, Mask, Topology


class Room:
    """A node's slots are how many such pods it takes, spreads apart."""

    def __init__(self, feasibility: Feasibility) -> None:
        self._feasibility = feasibility
        self._placement = placement = feasibility.placement
        shape = feasibility.pod.shape
        self.skews: list[Skew] = []
        """The spreads that count the pod itself."""
        self.one_per: list[Topology] = []
        """Where the pod repels its like from more than its own node."""
        self._one_per_node: Mask | None = placement.nodes.everywhere if shape.demands.ports else None
        self.is_intricate = False
        """Whether placing or removing its like can close nodes in ways that slots do not show."""
        self._needs: list[tuple[str, int]] = []
        closed = placement.nodes.nowhere
        for refusal in feasibility.refusals:
            cause, subject = refusal.cause, refusal.subject
            if cause is Cause.SPREAD and subject.selects_itself and subject.spread.counts_pods:
                self.skews.append(subject)
                continue
            closed = closed | refusal.nodes if shape.spec.topology_spread_constraints else closed
            if cause is Cause.ROOM:
                self._needs.append(subject)
            elif cause is Cause.AVOIDS and placement.selects(subject.pods, shape):
                self._note_self_repulsion(subject)
            elif cause is Cause.AFFINITY:
                self.is_intricate |= placement.selects(subject.pods, shape)
            elif cause in (Cause.SPREAD, Cause.ATTACH_LIMIT, Cause.EXCLUSIVE_VOLUME):
                self.is_intricate = True
        self.open: Mask = ~closed if shape.spec.topology_spread_constraints else feasibility.feasible
        self.is_intricate |= bool(self.skews) and not shape.spec.topology_spread_constraints
        self._is_alone = False
        if shape.spec.volumes:
            storage = placement.storage
            claims = [use.claim for use in storage.claims(feasibility.pod) if use.claim]
            self._is_alone = any("ReadWriteOncePod" in claim.spec.access_modes for claim in claims)
            self.is_intricate |= any(not storage.is_bound(c) and storage.suitable_volumes(c)[0] for c in claims)

    def _note_self_repulsion(self, term: Term) -> None:
        topology = self._placement.nodes.topology(term.topology_key)
        if not topology.is_per_node:
            self.one_per.append(topology)
        else:
            self._one_per_node = topology.has if self._one_per_node is None else self._one_per_node | topology.has

    @property
    def is_plain(self) -> bool:
        """Whether a pod's coming or going changes the slots of its own node only."""
        return not (self.is_intricate or self.skews or self.one_per or self._is_alone)

    @cached_property
    def slots(self) -> Counts:
        slots = self.open * np.int64(2**31)
        for resource, amount in self._needs:
            slots = np.minimum(slots, self._placement.free[resource] // amount)
        slots = np.maximum(slots, 0)
        return slots if self._one_per_node is None else np.where(self._one_per_node, np.minimum(slots, 1), slots)

    def at_least(self, slots: Counts | None = None, leaving: Counts | None = None) -> int:
        """How many are placed whichever nodes are picked, though `leaving` of its like go from each node meanwhile."""
        slots = self.slots if slots is None else slots
        wide = [skew for skew in self.skews if len(self.skews) == 1 or not skew.topology.is_per_node]
        if self.is_intricate or len(wide) + len(self.one_per) > 1:
            return 0
        for skew in self.skews:
            if all(skew is not other for other in wide):  # Whatever its floor, a node takes up to maxSkew.
                slots = np.minimum(slots, np.maximum(skew.spread.max_skew - skew.topology.by_node(skew.counts), 0))
        total = self._under_spread(wide[0], slots, leaving) if wide else int(slots.sum())
        return min(
            total, *(self._one_each(topology, slots) for topology in self.one_per), 1 if self._is_alone else total
        )

    def at_most(self) -> int:
        """Each constraint alone is a ceiling on all of them together."""
        ceilings = [int(self.slots.sum()), *([1] if self._is_alone else [])]
        ceilings += [self._under_spread(skew, self.slots, None) for skew in self.skews]
        return min(ceilings + [self._one_each(topology, self.slots) for topology in self.one_per])

    def _one_each(self, topology: Topology, slots: Counts) -> int:
        by_domain = topology.sum(slots)
        return int(np.count_nonzero(by_domain[:-1]) + by_domain[-1])

    def _under_spread(self, skew: Skew, slots: Counts, leaving: Counts | None) -> int:
        """Placing stops when the emptiest domain is out of slots, and the others have reached the skew above it."""
        topology, spread = skew.topology, skew.spread
        by_domain, counts = topology.sum(slots)[:-1], skew.counts[:-1]
        fullest = counts + by_domain - (0 if leaving is None else topology.sum(leaving)[:-1])
        floor = max(0, int(fullest[topology.populated].min())) if topology.domains >= max(1, spread.min_domains) else 0
        return int(np.minimum(by_domain, np.maximum(floor + spread.max_skew - counts, 0)).sum())
