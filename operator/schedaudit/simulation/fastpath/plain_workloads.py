"""A workload is plain if only free resources decide whether its pods fit, so that arithmetic can place them."""

from typing import NamedTuple

import numpy as np

from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.pod_index import REPELS, TermIndex
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.deployment import DeploymentModel
from schedaudit.simulation.core.eviction import may_evict
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.fastpath.competitors import Competitors
from schedaudit.snapshot.workload import Workload


class Plain(NamedTuple):
    shape: PodShape
    needs: tuple[tuple[str, int], ...]
    nodes: Mask
    """These nodes accept its pods if they have room."""
    own_nodes: list[int] | None
    """This is set if it keeps its pods on different nodes, and lists where they are."""


class PlainWorkloads:
    """Ask it only in the state in which `now` has ended."""

    def __init__(self, state: SimulationState, competitors: Competitors) -> None:
        self._state = state
        self._competitors = competitors
        self._known: dict[Ref, Plain | None] = {}
        self._evictable: dict[Ref, bool] = {}
        self._masks: dict[bytes, Mask] = {}
        self._needed = TermIndex()
        """These selectors find the pods that some pod's affinity or spread constraint counts."""
        for shape in (*state.placement.index.pods, *state.queue.pods):
            for rule in shape.needs_others[:1] if shape.affinity else shape.hard_spreads:
                self._needed.add(Term(rule.pods, ""))

    def note(self, model: ControllerModel, capacity: Capacity) -> None:
        """Examine a workload whose next pod's capacity is at hand."""
        self._known[model.workload.ref] = self._examine(model, capacity) if self._may_be_plain(model) else None

    def get(self, workload: Workload) -> Plain | None:
        if workload.ref not in self._known:
            model = self._state.peek(workload)
            is_likely = self._may_be_plain(model)
            self._known[workload.ref] = (
                self._examine(model, self._state.capacity(model.next_pods()[0])) if is_likely else None
            )
        return self._known[workload.ref]

    def is_evictable(self, workload: Workload) -> bool:
        """Return whether its PodDisruptionBudgets let each of its pods be the first to go."""
        if workload.ref not in self._evictable:
            kinds = {(pod.shape, pod.ready, pod.phase): pod for pod in workload.pods if not pod.terminating}
            self._evictable[workload.ref] = all(may_evict(pod, self._state) for pod in kinds.values())
        return self._evictable[workload.ref]

    def _may_be_plain(self, model: ControllerModel) -> bool:
        has_acted = model.workload.ref in self._state.models
        return isinstance(model, DeploymentModel) and not model.may_pause and not has_acted and model.is_settled()

    def _examine(self, model: ControllerModel, capacity: Capacity) -> Plain | None:
        state, pod, shapes = self._state, capacity.pod, {pod.shape for pod in model.pods}
        placement, shape, demands = state.placement, pod.shape, pod.shape.demands
        if shape.needs_others or demands.ports or demands.has_volumes or demands.may_use_devices:
            return None
        if not capacity.has_independent_slots or capacity.has_other_limits or placement.nominees:
            return None
        if any(each.demands.requests != demands.requests or each.priority != shape.priority for each in shapes):
            return None
        if self._affects_others(shapes | {shape}) or model.admitted().unknown or model.refusal(pod, model.admitted()):
            return None
        needs, closed, keeps_apart = [], [], False
        for refusal in capacity.feasibility.refusals:
            if refusal.cause is Cause.RESOURCES:
                needs.append(refusal.subject)
            elif refusal.depends_on is None:
                closed.append(refusal.nodes)
            elif refusal.cause in (Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY) and self._keeps_own_pods_apart(
                refusal.subject, shape, shapes
            ):
                keeps_apart = True
            else:
                return None
        nodes = ~placement.nodes.union(closed)
        own = [placement.node_of[each] for each in model.pods if each in placement.node_of] if keeps_apart else None
        return Plain(shape, tuple(needs), self._masks.setdefault(np.packbits(nodes).tobytes(), nodes), own)

    def _affects_others(self, shapes: set[PodShape]) -> bool:
        state = self._state
        return self._competitors.wait_on_other_nodes_for(shapes) or any(
            state.webhooks.servers_for(each)
            or state.webhooks.is_served_by(each)
            or self._needed.matching(each, state.placement.selects)
            for each in shapes
        )

    def _keeps_own_pods_apart(self, term: Term, shape: PodShape, own: set[PodShape]) -> bool:
        placement = self._state.placement
        topology = placement.nodes.topology(term.topology_key)
        return (
            topology.is_per_node
            and topology.is_everywhere
            and term in shape.anti_affinity
            and placement.selects(term.pods, shape)
            and placement.selected(term.pods).shapes == own
            and own.issuperset(placement.index.holders.get((REPELS, term), ()))
        )
