"""Competitors are the pods that are still Pending after the `now` trigger, and may take what another trigger frees."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache, reduce
from operator import and_

import numpy as np

from schedaudit.apiserver.denial import Denier
from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.state.long_lists import first_terms_selecting
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import ALWAYS_KEPT, IndexKey, ShapeIndex, TermIndex, index_keys
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.eviction import is_drained, pdbs_of
from schedaudit.simulation.core.state import SimulationState

_NEVER = 2**62
_MOST_TRIED = 4


class _DependencyIndex:
    """This answers for many dependencies at once whether any of them may include a shape."""

    def __init__(self, dependencies: Iterable[Dependency], placement: Placement) -> None:
        self._placement = placement
        self._selectors = TermIndex()
        self._keys: set[IndexKey] = set()
        for dependency in dependencies:
            self._keys.update(dependency.keys)
            if not dependency.keys:
                self._selectors.add(Term(dependency.selector, ""))

    def includes(self, shape: PodShape) -> bool:
        if self._keys and not self._keys.isdisjoint(index_keys(shape)):
            return True
        return bool(self._selectors.matching(shape, self._placement.selects))


class Competitors:
    def __init__(self, state: SimulationState) -> None:
        self._placement = placement = state.placement
        hints = {shape: hint for shape, hint in state.queue.unschedulable.items() if hint.nodes.any()}
        over_quota = [a for a in state.denied.values() if a.denial and a.denial[0].denier is Denier.QUOTA]
        self.namespaces_over_quota = {model.workload.ref.namespace for model in over_quota}
        self.may_preempt = bool(over_quota) or any(hint.preempts for hint in hints.values())
        self._state, self._hints = state, hints
        self._wanted: Counter[str] = Counter()
        """The competitors request this much in total."""
        self.contested_nodes = placement.nodes.union(hint.nodes for hint in hints.values())
        """On these nodes, a competitor might take the place of a pod that leaves."""
        self._only_full = placement.nodes.union(hint.only_full for hint in hints.values())
        self._least: dict[str, Counts] = {
            resource: np.full(placement.nodes.size, _NEVER) for resource in {r for h in hints.values() for r in h.needs}
        }
        self.refs = {model.workload.ref for model in over_quota}
        """The competitors belong to these workloads."""
        self._short: set[Ref] = set()
        mobile, missing_of = set(over_quota), cache(lambda workload: state.model(workload).missing())
        has_more_to_do = cache(_has_more_to_do)
        for shape, hint in hints.items():
            for resource, least in self._least.items():
                need = -_NEVER if hint.preempts else hint.needs.get(resource, -_NEVER)
                np.minimum(least, need, out=least, where=hint.only_full)
            workload = state.workloads.of(state.queue.pods[shape][0])
            self.refs.update([workload.ref] if workload else ())
            missing = missing_of(workload) if workload else len(state.queue.pods[shape])
            self._short.update([workload.ref] if workload and missing else ())
            self._wanted.update({resource: missing * amount for resource, amount in hint.needs.items()})
            if workload and (hint.non_local_dependencies or hint.preempts or has_more_to_do(state.model(workload))):
                mobile.add(state.model(workload))
        self.mobile_pods = sum(model.missing() for model in mobile)
        """This many pods might also be placed on other nodes once any competitor is placed."""
        dependencies = [pods for hint in hints.values() for pods in hint.dependencies]
        self._dependencies = _DependencyIndex((pods for pods in dependencies if not pods.lasts_while), placement)
        self._lasting_keys = {pods.lasts_while for pods in dependencies if pods.lasts_while}
        self._non_local_dependencies = _DependencyIndex((pods for pods in dependencies if not pods.is_local), placement)
        shapes = [*hints, *(model.denial[1].shape for model in over_quota if model.denial)]
        self._shapes, self._non_local_terms = ShapeIndex(dict.fromkeys(shapes)), TermIndex()
        lists = {id(shape.anti_affinity): shape.anti_affinity for shape in shapes}.values()
        self._long_lists = [terms for terms in lists if len(terms) > ALWAYS_KEPT]
        for term in {term for terms in lists if len(terms) <= ALWAYS_KEPT for term in self._non_local(terms)}:
            self._non_local_terms.add(term)

    def _non_local(self, terms: Iterable[Term]) -> list[Term]:
        return [term for term in terms if not self._placement.nodes.topology(term.topology_key).is_per_node]

    def wait_for(self, pods: Collection[Pod], shapes: Iterable[PodShape]) -> bool:
        """Return whether a competitor could be placed because these pods leave, or pods of these shapes move."""
        if not self._hints:
            return False
        if any(map(self._dependencies.includes, shapes)) or self._are_last_to_block(pods):
            return True
        node_of, free = self._placement.node_of, self._placement.free
        freed: dict[int, Counter[str]] = {}
        for pod in pods:
            if pod in node_of and self._only_full[node_of[pod]]:
                freed.setdefault(node_of[pod], Counter()).update(pod.shape.demands.requests_with_pod_slot)
        return any(
            all(free[resource][node] + amounts[resource] >= least[node] for resource, least in self._least.items())
            for node, amounts in freed.items()
        )

    def may_fit_without(self, pods: Collection[Pod]) -> bool:
        """Return False only if no competitor could be placed, even after all these pods had left."""
        state, hints = self._state, self._hints
        if len(hints) > _MOST_TRIED or self.may_preempt or any(hint.awaited for hint in hints.values()):
            return True
        with state.without(pods):
            return any(state.feasibility(state.queue.pods[shape][0]).feasible.any() for shape in hints)

    def _are_last_to_block(self, pods: Collection[Pod]) -> bool:
        """Return whether a node refuses a competitor only for as long as these pods are on it."""
        placement = self._placement
        shapes = {pod.shape for pod in pods} if self._lasting_keys else ()
        for key in self._lasting_keys.intersection(key for shape in shapes for key in index_keys(shape)):
            holders = placement.holding(key).by_node
            own = Counter(placement.node_of[pod] for pod in pods if pod in placement.node_of)
            if any(holders.get(node, 0) <= count for node, count in own.items()):
                return True
        return False

    def wait_on_other_nodes_for(self, shapes: Iterable[PodShape]) -> bool:
        """Return whether a competitor could be placed on one node because such a pod leaves another."""
        return bool(self._hints) and any(map(self._non_local_dependencies.includes, shapes))

    def moved_pods_by_node(self) -> list[float]:
        """Count the pods that a drain of each node moves. The count is infinite if one of them affects many nodes."""
        placement = self._placement
        moved: list[float] = [sum(map(is_drained, residents)) for residents in placement.residents]
        for shape, pods in placement.index.pods.items():
            if self._non_local(shape.anti_affinity) or self.wait_on_other_nodes_for([shape]):
                for node in pods.values():
                    moved[node] = math.inf
        return moved

    def are_the_only_pods_preempted_by(self, shape: PodShape | None) -> bool:
        """Return whether such a pod, or any pod if None, would preempt only competitors to get its place back."""
        placement, taken = self._placement, self.contested_nodes
        if shape:
            taken, freed = placement.nodes.nowhere, shape.demands.requests_with_pod_slot
            for hint in self._hints.values():
                fits = (placement.free[r] + freed.get(r, 0) >= amount for r, amount in hint.needs.items())
                taken = taken | reduce(and_, () if hint.preempts else fits, hint.nodes)
        lacking = (placement.free[resource] < amount for resource, amount in self._wanted.items())
        crowded = taken & placement.nodes.union(lacking)
        if not crowded.any():
            return True
        # Among pods of the lowest priority, the newest is evicted first, unless a PodDisruptionBudget covers it.
        if any(
            placement.has_pods_below(competitor.priority) or pdbs_of(competitor, self._state)
            for competitor in self._hints
        ):
            return False
        residents = (pod for node in np.flatnonzero(crowded).tolist() for pod in placement.residents[node])
        return all(pod.started or self._is_like_a_competitor(pod) for pod in residents)

    def _is_like_a_competitor(self, pod: Pod) -> bool:
        """Such a pod's workload is short already, and its replacement could preempt nothing."""
        workload = self._state.workloads.of(pod)
        is_short = workload is not None and workload.ref in self._short
        return is_short and not self._placement.has_pods_below(pod.shape.priority)

    def can_close_many_nodes_to(self, shape: PodShape) -> bool:
        """Return whether the arrival of one competitor can make many nodes refuse the shape."""
        placement = self._placement
        repelling = (term for terms in self._long_lists for term in first_terms_selecting(terms, [shape], placement))
        if self._non_local_terms.first_matching(shape, placement.selects) or self._non_local(repelling):
            return True
        selectors = [rule.pods for rule in tuple(self._non_local(shape.anti_affinity)) + shape.needs_others]
        return any(
            placement.selects(pods, competitor) for pods in selectors for competitor in self._shapes.candidates(pods)
        )


def _has_more_to_do(model: ControllerModel) -> bool:
    """Return whether placing one of its pods makes the controller delete pods, or create different ones."""
    return model.creates_different_pods or not model.has_only_current_pods
