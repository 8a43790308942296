"""`rollout` replaces all pods of a workload with a new revision, as `kubectl rollout restart` does."""

from collections.abc import Iterator

from schedaudit.cluster.workloads.replica_set import ReplicaSet
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.fastpath.headroom import Headroom, daemon_pods_fit
from schedaudit.simulation.triggers.base import TriggerCase, WorkloadTrigger
from schedaudit.snapshot.workload import Workload


class Rollout(WorkloadTrigger):
    is_incremental = True

    def applies_to(self, model: ControllerModel) -> bool:
        return model.rolls_out

    def skip_reason(self, workload: Workload) -> str:
        is_unknown = workload.obj is None or (workload.managed_by and isinstance(workload.obj, ReplicaSet))
        return "its controller's way of rolling out is not modelled" if is_unknown else ""

    def is_safe(self, headroom: Headroom) -> bool:
        model = headroom.model
        if not model.rolls_out_gradually:  # It is safe if all the new pods fit beside the old ones.
            of_new = list(headroom.capacities_for(model.next_pods(rollout=True)).values())
            return headroom.quota_admits(model.most_new_pods) and headroom.holds(
                model.most_new_pods, of_new, replacing=True
            )
        if not headroom.quota_admits_replacing(model.wanted):
            return False
        if isinstance(model, DaemonSetModel):
            return headroom.is_revision_blind and daemon_pods_fit(model, headroom, model.surge_and_unavailable()[0] > 0)
        if headroom.spare_nodes >= model.wanted:
            return True
        if not headroom.is_revision_blind:
            capacities = headroom.capacities_for(model.next_pods(rollout=True))
            return headroom.holds(model.wanted, list(dict.fromkeys(capacities.values())), replacing=True)
        surge, unavailable = model.surge_and_unavailable()
        return (
            headroom.holds(model.wanted, headroom.capacities, replacing=True)
            or headroom.fits_in_place(0 if unavailable else 1)
            or ((surge, unavailable) == (0, 1) and headroom.fits_in_own_domain(model.wanted))
        )

    def cases(self, model: ControllerModel, headroom: Headroom | None) -> Iterator[TriggerCase]:
        workload = model.workload

        def start(state: SimulationState) -> None:
            state.model(workload).start_rollout()
            state.wake(state.model(workload))

        ends_alike = headroom and (headroom.rollout_is_deterministic or headroom.any_domain_will_do)
        ties = 0 if ends_alike else self.limits.rollout_tie_steps
        yield TriggerCase(
            self.trigger, lambda name: f"{name or 'it'} is rolled out", start, workload, ties, has_upper_bound=True
        )
