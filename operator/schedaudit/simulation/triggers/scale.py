"""`scale` raises a workload's replicas to the maximum of its HorizontalPodAutoscaler or ScaledObject."""

from collections.abc import Iterator
from functools import partial

from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.fastpath.headroom import Headroom
from schedaudit.simulation.triggers.base import TriggerCase, WorkloadTrigger
from schedaudit.snapshot.workload import Workload


class Scale(WorkloadTrigger):
    is_incremental = True
    starts_from_zero = True

    def applies_to(self, model: ControllerModel) -> bool:
        return model.scales and model.workload.max_replicas > model.wanted

    def is_safe(self, headroom: Headroom) -> bool:
        replicas = headroom.model.workload.max_replicas
        more = replicas - headroom.model.wanted
        if headroom.model.may_pause or headroom.model.creates_old_pods:
            return False
        if not headroom.quota_admits(more) or headroom.may_exceed_storage_quota:
            return False
        if headroom.adds_pods_with_own_volumes:
            capacity = headroom.capacity_for_added_pods(replicas)
            return capacity is not None and headroom.holds(more, [capacity], replacing=False)
        return headroom.spare_nodes >= more or headroom.holds(more, headroom.capacities, replacing=False)

    def cases(self, model: ControllerModel, headroom: Headroom | None) -> Iterator[TriggerCase]:
        workload, replicas = model.workload, model.workload.max_replicas
        ends_alike = headroom and (headroom.is_deterministic or headroom.any_domain_will_do)
        ties = 0 if ends_alike else self.limits.rollout_tie_steps
        start, event = partial(_scale, workload, replicas), f"is scaled to {replicas} replicas"
        event = event if model.wanted else f"is scaled from zero to {replicas} replicas"
        yield TriggerCase(
            self.trigger, lambda name: f"{name or 'it'} {event}", start, workload, ties, has_upper_bound=True
        )


def _scale(workload: Workload, replicas: int, state: SimulationState) -> None:
    model = state.model(workload)
    model.scale_to(replicas)
    state.wake(model)
