"""Pods that are still waiting when `now` ends, and will compete for whatever a trigger frees."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from functools import reduce
from operator import and_, or_

import numpy as np

from schedaudit.apiserver.denial import Denier
from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.scheduler.blocking import is_repulsion_by_node
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import REPELS, ShapeIndex, TermIndex
from schedaudit.scheduler.state.topology import Counts, Mask
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.eviction import is_drained, pdbs_of
from schedaudit.simulation.core.queueing_hint import QueueingHint
from schedaudit.simulation.core.state import SimulationState

_NEVER = 2**62


class _Blocks:
    """Many refusals, indexed to answer `may_be_behind` for all at once."""

    def __init__(self, refusals: Iterable[Refusal], placement: Placement) -> None:
        self._placement = placement
        self._selecting = TermIndex()
        self._held: set[object] = set()
        self._volumes = False
        for refusal in refusals:
            cause, subject = refusal.cause, refusal.subject
            if cause in (Cause.EXISTING_ANTI_AFFINITY, Cause.PORT):
                self._held.add(subject[:2] if cause is Cause.PORT else subject)
            elif cause in (Cause.EXCLUSIVE_VOLUME, Cause.ATTACH_LIMIT):
                self._volumes = True
            else:
                self._selecting.add(Term(subject.spread.pods, "") if cause is Cause.SPREAD else subject)

    def rest_on(self, shape: PodShape) -> bool:
        if self._held and not self._held.isdisjoint((*shape.anti_affinity, *(p[:2] for p in shape.demands.ports))):
            return True
        labels = self._placement.namespace_labels(shape.namespace)
        return (self._volumes and shape.demands.has_volumes) or bool(self._selecting.matching(shape, labels))


class Competitors:
    def __init__(self, state: SimulationState) -> None:
        self._placement = placement = state.placement
        hints = {shape: hint for shape, hint in state.queue.unschedulable.items() if hint.nodes.any()}
        starved = [a for a in state.denied.values() if a.denial and a.denial[0].denier is Denier.QUOTA]
        self._starved_in = {model.workload.ref.namespace for model in starved}
        self._state, self._hints = state, hints
        self._wanted: Counter[str] = Counter()
        """What they all lack together."""
        self._exist = bool(hints)
        self.contested_nodes: Mask = placement.nodes.nowhere
        """The nodes on which one might take the place of a pod that leaves."""
        self._only_full = placement.nodes.nowhere
        self._least: dict[str, Counts] = {
            resource: np.full(placement.nodes.size, _NEVER) for resource in {r for h in hints.values() for r in h.needs}
        }
        self.refs = {model.workload.ref for model in starved}
        """The workloads that they belong to."""
        mobile = set(starved)
        for shape, hint in hints.items():
            self._note(hint)
            workload = state.workloads.of(state.queue.pods[shape][0])
            self.refs.update([workload.ref] if workload else ())
            missing = state.model(workload).missing() if workload else len(state.queue.pods[shape])
            self._wanted.update({resource: missing * amount for resource, amount in hint.needs.items()})
            if workload and (hint.wide_blocks or hint.preempts or _has_more_to_do(state.model(workload))):
                mobile.add(state.model(workload))
        self.mobile_pods = sum(model.missing() for model in mobile)
        """How many pods might turn up on other nodes too, once any rival moves."""
        blocks = [refusal for hint in hints.values() for refusal in hint.blocks]
        self._blocks = _Blocks(
            (refusal for refusal in blocks if not is_repulsion_by_node(refusal, placement)), placement
        )
        self._repelling = {refusal.subject for refusal in blocks if is_repulsion_by_node(refusal, placement)}
        self._wide_blocks = _Blocks((refusal for hint in hints.values() for refusal in hint.wide_blocks), placement)
        shapes = [*hints, *(model.denial[1].shape for model in starved if model.denial)]
        self._shapes, self._wide_terms = ShapeIndex(dict.fromkeys(shapes)), TermIndex()
        for term in {term for shape in shapes for term in self._wide(shape.anti_affinity)}:
            self._wide_terms.add(term)

    def _note(self, hint: QueueingHint) -> None:
        self.contested_nodes = self.contested_nodes | hint.nodes
        self._only_full = self._only_full | hint.only_full
        for resource, least in self._least.items():
            np.minimum(
                least, -_NEVER if hint.preempts else hint.needs.get(resource, -_NEVER), out=least, where=hint.only_full
            )

    def _wide(self, terms: Iterable[Term]) -> list[Term]:
        return [term for term in terms if not self._placement.nodes.topology(term.topology_key).is_per_node]

    def wait_for(self, pods: Collection[Pod], shapes: Iterable[PodShape]) -> bool:
        """Whether a rival could move because these pods leave, or pods of these shapes come or go."""
        if not self._exist:
            return False
        if any(map(self._blocks.rest_on, shapes)) or self._are_last_to_repel(pods):
            return True
        node_of, free = self._placement.node_of, self._placement.free
        freed: dict[int, Counter[str]] = {}
        for pod in pods:
            if pod in node_of and self._only_full[node_of[pod]]:
                freed.setdefault(node_of[pod], Counter()).update(pod.shape.demands.requests, pods=1)
        return any(
            all(free[resource][node] + amounts[resource] >= least[node] for resource, least in self._least.items())
            for node, amounts in freed.items()
        )

    def _are_last_to_repel(self, pods: Collection[Pod]) -> bool:
        """Whether these pods alone repel a rival from some node."""
        placement = self._placement
        for term in self._repelling.intersection(term for pod in pods for term in pod.shape.anti_affinity):
            holders = placement.holding((REPELS, term)).by_node
            own = Counter(placement.node_of[pod] for pod in pods if pod in placement.node_of)
            if any(holders.get(node, 0) <= count for node, count in own.items()):
                return True
        return False

    def wait_afar_for(self, shapes: Iterable[PodShape]) -> bool:
        """Whether a rival could move to one node because such a pod leaves another."""
        return self._exist and any(map(self._wide_blocks.rest_on, shapes))

    def moved_pods_by_node(self) -> list[float]:
        """How many pods a drain of each node moves; infinite where one of them can close or open many nodes."""
        placement = self._placement
        moved: list[float] = [sum(map(is_drained, residents)) for residents in placement.residents]
        for shape, pods in placement.index.pods.items():
            if self._wide(shape.anti_affinity) or self.wait_afar_for([shape]):
                for node in pods.values():
                    moved[node] = math.inf
        return moved

    def shield_others_from(self, shape: PodShape | None) -> bool:
        """Whether such a pod, or any, evicts none but rivals in winning its place back from them."""
        placement, taken = self._placement, self.contested_nodes
        if shape:
            taken, freed = placement.nodes.nowhere, {"pods": 1} | shape.demands.requests
            for hint in self._hints.values():
                fits = (placement.free[r] + freed.get(r, 0) >= amount for r, amount in hint.needs.items())
                taken = taken | reduce(and_, () if hint.preempts else fits, hint.nodes)
        lacking = (placement.free[resource] < amount for resource, amount in self._wanted.items())
        crowded = taken & reduce(or_, lacking, placement.nodes.nowhere)
        if not crowded.any():
            return True
        # Of the least important pods, the last to have started goes first, unless a budget covers it.
        if any(
            placement.has_pods_below(competitor.priority) or pdbs_of(competitor, self._state)
            for competitor in self._hints
        ):
            return False
        return all(pod.started for node in np.flatnonzero(crowded).tolist() for pod in placement.residents[node])

    def wait_for_quota(self, namespace: str) -> bool:
        return namespace in self._starved_in

    def reach(self, shape: PodShape) -> bool:
        """Whether one rival's arrival can close many nodes to the shape."""
        placement = self._placement
        if self._wide_terms.matching(shape, placement.namespace_labels(shape.namespace)):
            return True
        selectors = [rule.pods for rule in tuple(self._wide(shape.anti_affinity)) + shape.needs_others]
        return any(
            placement.selects(pods, competitor) for pods in selectors for competitor in self._shapes.candidates(pods)
        )


def _has_more_to_do(model: ControllerModel) -> bool:
    """Whether one of its pods being placed leads it to delete pods, or to create different ones."""
    return model.workload.is_like(StatefulSet, DaemonSet) or not all(map(model.is_current, model.pods))
