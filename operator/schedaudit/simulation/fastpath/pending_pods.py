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
from schedaudit.cluster.pod_shape import Shape
from schedaudit.scheduler.blocking import is_repulsion_by_node
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import REPELS, ShapeIndex, TermIndex
from schedaudit.scheduler.state.topology import Counts, Mask
from schedaudit.simulation.controllers.base import Actor
from schedaudit.simulation.core.disruption_budgets import budgets_of
from schedaudit.simulation.core.queueing_hint import Hope
from schedaudit.simulation.core.state import World
from schedaudit.simulation.triggers.base import is_drained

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
            if cause in (Cause.REPELLED, Cause.PORT):
                self._held.add(subject[:2] if cause is Cause.PORT else subject)
            elif cause in (Cause.EXCLUSIVE_VOLUME, Cause.ATTACH_LIMIT):
                self._volumes = True
            else:
                self._selecting.add(Term(subject.spread.pods, "") if cause is Cause.SPREAD else subject)

    def rest_on(self, shape: Shape) -> bool:
        if self._held and not self._held.isdisjoint((*shape.anti_affinity, *(p[:2] for p in shape.demands.ports))):
            return True
        labels = self._placement.namespace_labels(shape.namespace)
        return (self._volumes and shape.demands.has_volumes) or bool(self._selecting.matching(shape, labels))


class Rivals:
    def __init__(self, world: World) -> None:
        self._placement = placement = world.placement
        hopes = {shape: hope for shape, hope in world.queue.parked.items() if hope.nodes.any()}
        starved = [a for a in world.denied.values() if a.denial and a.denial[0].denier is Denier.QUOTA]
        self._starved_in = {actor.workload.ref.namespace for actor in starved}
        self._world, self._hopes = world, hopes
        self._wanted: Counter[str] = Counter()
        """What they all lack together."""
        self._exist = bool(hopes)
        self.hopeful: Mask = placement.nodes.nowhere
        """The nodes on which one might take the place of a pod that leaves."""
        self._only_full = placement.nodes.nowhere
        self._least: dict[str, Counts] = {
            resource: np.full(placement.nodes.size, _NEVER) for resource in {r for h in hopes.values() for r in h.needs}
        }
        self.refs = {actor.workload.ref for actor in starved}
        """The workloads that they belong to."""
        roamers = set(starved)
        for shape, hope in hopes.items():
            self._note(hope)
            workload = world.workloads.of(world.queue.pods[shape][0])
            self.refs.update([workload.ref] if workload else ())
            missing = world.actor(workload).missing() if workload else len(world.queue.pods[shape])
            self._wanted.update({resource: missing * amount for resource, amount in hope.needs.items()})
            if workload and (hope.wide_blocks or hope.preempts or _has_more_to_do(world.actor(workload))):
                roamers.add(world.actor(workload))
        self.roaming = sum(actor.missing() for actor in roamers)
        """How many pods might turn up on other nodes too, once any rival moves."""
        blocks = [refusal for hope in hopes.values() for refusal in hope.blocks]
        self._blocks = _Blocks(
            (refusal for refusal in blocks if not is_repulsion_by_node(refusal, placement)), placement
        )
        self._repelling = {refusal.subject for refusal in blocks if is_repulsion_by_node(refusal, placement)}
        self._wide_blocks = _Blocks((refusal for hope in hopes.values() for refusal in hope.wide_blocks), placement)
        shapes = [*hopes, *(actor.denial[1].shape for actor in starved if actor.denial)]
        self._shapes, self._wide_terms = ShapeIndex(dict.fromkeys(shapes)), TermIndex()
        for term in {term for shape in shapes for term in self._wide(shape.anti_affinity)}:
            self._wide_terms.add(term)

    def _note(self, hope: Hope) -> None:
        self.hopeful = self.hopeful | hope.nodes
        self._only_full = self._only_full | hope.only_full
        for resource, least in self._least.items():
            np.minimum(
                least, -_NEVER if hope.preempts else hope.needs.get(resource, -_NEVER), out=least, where=hope.only_full
            )

    def _wide(self, terms: Iterable[Term]) -> list[Term]:
        return [term for term in terms if not self._placement.nodes.topology(term.topology_key).is_per_node]

    def wait_for(self, pods: Collection[Pod], shapes: Iterable[Shape]) -> bool:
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

    def wait_afar_for(self, shapes: Iterable[Shape]) -> bool:
        """Whether a rival could move to one node because such a pod leaves another."""
        return self._exist and any(map(self._wide_blocks.rest_on, shapes))

    def movers_by_node(self) -> list[float]:
        """How many pods a drain of each node moves; infinite where one of them can close or open many nodes."""
        placement = self._placement
        movers: list[float] = [sum(map(is_drained, residents)) for residents in placement.residents]
        for shape, pods in placement.index.pods.items():
            if self._wide(shape.anti_affinity) or self.wait_afar_for([shape]):
                for node in pods.values():
                    movers[node] = math.inf
        return movers

    def shield_others_from(self, shape: Shape | None) -> bool:
        """Whether such a pod, or any, evicts none but rivals in winning its place back from them."""
        placement, taken = self._placement, self.hopeful
        if shape:
            taken, freed = placement.nodes.nowhere, {"pods": 1} | shape.demands.requests
            for hope in self._hopes.values():
                fits = (placement.free[r] + freed.get(r, 0) >= amount for r, amount in hope.needs.items())
                taken = taken | reduce(and_, () if hope.preempts else fits, hope.nodes)
        lacking = (placement.free[resource] < amount for resource, amount in self._wanted.items())
        crowded = taken & reduce(or_, lacking, placement.nodes.nowhere)
        if not crowded.any():
            return True
        # Of the least important pods, the last to have started goes first, unless a budget covers it.
        if any(placement.has_pods_below(rival.priority) or budgets_of(rival, self._world) for rival in self._hopes):
            return False
        return all(pod.started for node in np.flatnonzero(crowded).tolist() for pod in placement.residents[node])

    def wait_for_quota(self, namespace: str) -> bool:
        return namespace in self._starved_in

    def reach(self, shape: Shape) -> bool:
        """Whether one rival's arrival can close many nodes to the shape."""
        placement = self._placement
        if self._wide_terms.matching(shape, placement.namespace_labels(shape.namespace)):
            return True
        selectors = [rule.pods for rule in tuple(self._wide(shape.anti_affinity)) + shape.needs_others]
        return any(placement.selects(pods, rival) for pods in selectors for rival in self._shapes.candidates(pods))


def _has_more_to_do(actor: Actor) -> bool:
    """Whether one of its pods being placed leads it to delete pods, or to create different ones."""
    return actor.workload.ref.kind in ("StatefulSet", "DaemonSet") or not all(map(actor.is_current, actor.pods))
