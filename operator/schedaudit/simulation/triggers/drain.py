"""`drain` cordons one node and evicts its pods, as `kubectl drain --ignore-daemonsets` does."""

from collections import defaultdict

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.eviction import drained_pods
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import evict_at_once
from schedaudit.simulation.fastpath.competitors import Competitors
from schedaudit.simulation.fastpath.headroom import Headroom
from schedaudit.simulation.triggers.base import NodeTrigger, TriggerCase


class Drain(NodeTrigger):
    def __init__(self, trigger: Trigger, state: SimulationState, competitors: Competitors) -> None:
        super().__init__(trigger, state, competitors)
        self._moved_pods = competitors.moved_pods_by_node()
        self._at_risk: dict[int, set[Ref]] = defaultdict(set)

    def note_workload(self, model: ControllerModel, headroom: Headroom | None) -> None:
        if not model.workload.is_daemon:
            node_of, tolerance = self.state.placement.node_of, _tolerance(headroom) if headroom else 0
            for node in (node_of[pod] for pod in model.pods if pod in node_of):
                if self._moved_pods[node] > tolerance:
                    self._at_risk[node].add(model.workload.ref)

    def cases(self) -> list[TriggerCase]:
        return [self._case(node) for node in sorted(self._at_risk)]

    def _case(self, node: int) -> TriggerCase:
        nodes = self.state.placement.nodes
        closes, name = nodes.mask([node]), nodes.names[node]

        def start(state: SimulationState) -> None:
            state.placement.cordon(closes)
            state.undo.assign(state, "to_evict", tuple(drained_pods(state, node)))

        def start_in_parallel(state: SimulationState) -> None:
            start(state)
            evict_at_once(state)

        # It has no upper bound, since a PodDisruptionBudget may keep a pod where it is.
        return TriggerCase(
            self.trigger,
            lambda _: f"{name} is drained",
            start,
            tie_steps=self.limits.tie_steps,
            closes=closes,
            evicts=True,
            place=name,
            at_risk=self._at_risk[node],
            other_starts=[start_in_parallel] if len(drained_pods(self.state, node)) > 1 else [],
        )


def _tolerance(headroom: Headroom) -> int:
    """Return how many pods can leave a drained node while the workload's own are sure to find another."""
    if not headroom.quota_admits_replacing(headroom.model.wanted):
        return 0
    for capacity in headroom.capacities:
        counts_others = any(skew.counts.sum() > len(headroom.nodes) for skew in capacity.skews)
        if counts_others or capacity.has_non_local_terms:
            return 0
    return headroom.spare_nodes_in_any_order - 1
