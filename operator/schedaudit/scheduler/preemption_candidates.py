"""This module ranks all nodes on which a pod could preempt, and says which of them kube-scheduler may pick."""

from collections.abc import Callable, Collection, Hashable, Iterator
from functools import partial

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.memo import Memo
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.preemption import Cost, candidate_on, importance, why_ineligible
from schedaudit.scheduler.preemption_table import UNKNOWN, PreemptionTable
from schedaudit.scheduler.state.topology import Counts, Indices, Mask

_VIOLATIONS, _TOP_PRIORITY, _PODS = map(Cost._fields.index, ("violations", "top_priority", "pods"))
_REMEMBERED_KINDS_OF_POD = 32
_FEWEST_NODES_FOR_TABLE = 3
"""The table takes as long for one node as for hundreds."""
_NODES_PER_WORK, _PODS_PER_WORK = 50, 4


def _owner(pod: Pod) -> Hashable:
    return pod.namespace, pod.owner or pod.name


class _KnownCosts:
    """This holds one kind of pod's cost on each node, which stays valid until the node's pods change."""

    def __init__(self, nodes: int) -> None:
        self.signatures = np.full(nodes, UNKNOWN)
        self.costs = np.zeros((len(Cost._fields), nodes), dtype=np.int64)


class PreemptionCandidates:
    """The pod fits on these nodes once pods of lower priority are evicted. Use it while the placement is the same."""

    def __init__(self, feasibility: Feasibility, memo: Memo, use_arithmetic: bool) -> None:
        """The `memo` must serve only one snapshot."""
        self._feasibility, self._placement = feasibility, feasibility.placement
        self._memo, self._use_arithmetic = memo, use_arithmetic
        tried = feasibility.resolvable()
        self._sample_size = feasibility.profile.preemption.sample_size(int(np.count_nonzero(tried)))
        self._costs = np.zeros((len(Cost._fields), len(tried)), dtype=np.int64)
        if not why_ineligible(feasibility, tried):
            if use_arithmetic:
                self._find_costs_quickly(tried)
            else:
                self._costs[:, tried] = self._by_filters(np.flatnonzero(tried))
        self.nodes: Indices = np.flatnonzero(self._costs[_PODS])

    def evicted_from(self, node: int, favoured: Collection[Pod] = ()) -> list[Pod]:
        candidate = candidate_on(node, self._feasibility, self._use_arithmetic, favoured)
        assert candidate is not None
        self._placement.work += len(self._placement.residents[node]) // _PODS_PER_WORK
        return candidate.evicted

    def possible_evictions(self, node: int) -> Iterator[list[Pod]]:
        """Yield the usual choice, and then the best one for each owner whose evicted pod ties with a pod that stays."""
        usual = self.evicted_from(node)
        yield usual
        residents, seen = list(self._placement.residents[node]), {frozenset(usual)}
        staying = {(importance(pod), _owner(pod)) for pod in residents if pod not in usual}
        tied = (pod for pod in usual if any(rank == importance(pod) and own != _owner(pod) for rank, own in staying))
        for owner in dict.fromkeys(map(_owner, tied)):
            evicted = self.evicted_from(node, {pod for pod in residents if _owner(pod) == owner})
            if frozenset(evicted) not in seen:
                seen.add(frozenset(evicted))
                yield evicted

    def cheapest_by_priority(self) -> list[int]:
        """List the nodes that tie with the best in violated budgets and in the highest evicted priority."""
        return self._cheapest_in(self._costs[: _TOP_PRIORITY + 1])

    def _cheapest_in(self, fields: Counts) -> list[int]:
        best = self.nodes
        for costs in fields:
            best = best[costs[best] == costs[best].min()]
        return list(best.tolist())

    def __iter__(self) -> Iterator[int]:
        """Yield the nodes that can be the best of kube-scheduler's random sample, starting with the best of all."""
        best = self._cheapest_in(self._costs)
        yield from best
        # A node can win if it fills a sample together with those that are no better.
        ranked = self.nodes[np.lexsort(self._costs[::-1, self.nodes])]
        if len(ranked) > self._sample_size:
            costs = self._costs[:, ranked]
            last = len(ranked) - self._sample_size
            can_win = (np.arange(len(ranked)) <= last) | (costs == costs[:, [last]]).all(axis=0)
            if not costs[_VIOLATIONS, 0]:  # The sample grows until it has a node that violates no budget.
                can_win &= costs[_VIOLATIONS] == 0
            yield from ranked[can_win][len(best) :].tolist()

    def _find_costs_quickly(self, tried: Mask) -> None:
        """Run the filters only on the nodes where an eviction can change more than the free resources."""
        feasibility, table = self._feasibility, self._placement.nodes
        needs, needs_filters = {}, table.mask(self._placement.nominees.values())
        for refusal in feasibility.refusals:
            dependency = refusal.depends_on
            if refusal.cause is Cause.RESOURCES:
                needs[refusal.subject[0]] = refusal.subject[1]
            elif dependency is None:
                tried = tried & ~refusal.nodes
            else:
                if (refusal.nodes & tried).any():
                    tried = tried & (self._hosting_lower(dependency) | ~refusal.nodes)
                needs_filters = needs_filters | refusal.nodes | self._hurt_by_evictions(dependency, tried)
        self._fill(tried & ~needs_filters, tuple(needs.items()), partial(self._by_arithmetic, needs))
        if (filtered := tried & needs_filters).any():
            local = filtered & self._decided_by_own_pods()
            self._fill(local, (feasibility.pod.shape, self._placement.ignores), self._by_filters)
            self._costs[:, filtered & ~local] = self._by_filters(np.flatnonzero(filtered & ~local))

    def _hosting_lower(self, dependency: Dependency) -> Mask:
        """Find the nodes with a pod that the dependency includes and that the incoming pod may evict."""
        placement, priority = self._placement, self._feasibility.pod.shape.priority
        lower = (shape for shape in dependency.bound_shapes(placement) if shape.priority < priority)
        return placement.nodes.mask(node for shape in lower for node in placement.index.pods[shape].values())

    def _hurt_by_evictions(self, dependency: Dependency, among: Mask) -> Mask:
        hurts, table = dependency.departure_hurts, self._placement.nodes
        if not hurts:
            return table.nowhere
        if isinstance(hurts, bool):
            return self._hosting_lower(dependency)
        return table.mask(node for node in np.flatnonzero(among).tolist() if node in hurts)

    def _decided_by_own_pods(self) -> Mask:
        """Find the nodes on which the cost stays the same whatever happens on other nodes."""
        feasibility, table = self._feasibility, self._placement.nodes
        demands = feasibility.pod.shape.demands
        if demands.has_volumes or (demands.may_use_devices and self._placement.devices.classes):
            return table.nowhere
        non_local = [self._hosting_lower(pods) for pods, _ in feasibility.dependencies if not pods.is_local]
        return ~table.union([*non_local, table.mask(self._placement.nominees.values())])

    def _fill(self, nodes: Mask, kind: Hashable, compute: Callable[[Indices], Counts]) -> None:
        """Set the costs of these nodes, and compute them only where they are not known for this kind of pod."""
        placement = self._placement
        recent = self._memo.get(_KnownCosts, lambda: Memo(_REMEMBERED_KINDS_OF_POD))
        key = self._feasibility.pod.shape.priority, kind
        known = recent.get(key, lambda: _KnownCosts(len(nodes)), placement.nodes)
        changed = np.flatnonzero(nodes & (known.signatures != placement.signatures))
        if len(changed):
            known.costs[:, changed] = compute(changed)
            known.signatures[changed] = placement.signatures[changed]
        np.copyto(self._costs, known.costs, where=nodes)

    def _by_arithmetic(self, needs: dict[str, int], nodes: Indices) -> Counts:
        if len(nodes) < _FEWEST_NODES_FOR_TABLE:
            return self._by_filters(nodes)
        placement = self._placement
        placement.work += len(nodes) // _NODES_PER_WORK
        table = PreemptionTable.below(self._feasibility.pod.shape.priority, placement)
        self._memo.get(table, lambda: table.follow_pdbs(placement), placement.snapshot)
        return table.costs(nodes, needs, placement)

    def _by_filters(self, nodes: Indices) -> Counts:
        costs = np.zeros((len(Cost._fields), len(nodes)), dtype=np.int64)
        for column, node in enumerate(nodes.tolist()):
            if candidate := candidate_on(node, self._feasibility, self._use_arithmetic):
                costs[:, column] = candidate.cost
        return costs
