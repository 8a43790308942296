"""`restart` replaces one pod of a workload, or starts a CronJob's next run."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from operator import attrgetter

from schedaudit.cluster.pod import Pod
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.controllers.job import CronJobModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.fastpath.headroom import Headroom, daemon_pods_fit
from schedaudit.simulation.triggers.base import TriggerCase, WorkloadTrigger
from schedaudit.snapshot.workload import Workload


class Restart(WorkloadTrigger):
    is_incremental = True

    def is_safe(self, headroom: Headroom) -> bool:
        model = headroom.model
        if isinstance(model, DaemonSetModel):
            return daemon_pods_fit(model, headroom, keep_own=False)
        needed = model.pods_per_run if isinstance(model, CronJobModel) else 1
        if not headroom.quota_admits_replacing(needed):
            return False
        if headroom.spare_nodes >= needed or headroom.holds(needed, headroom.capacities, replacing=True):
            return True
        return not isinstance(model, CronJobModel) and (headroom.fits_in_place(0) or headroom.fits_in_own_domain(1))

    def cases(self, model: ControllerModel, headroom: Headroom | None) -> Iterator[TriggerCase]:
        workload, placement = model.workload, self.state.placement
        ties = 0 if headroom and headroom.is_isolated else self.limits.tie_steps
        if isinstance(model, CronJobModel):
            start = partial(_run_again, workload)
            yield TriggerCase(
                self.trigger, lambda name: f"{name or 'it'} next runs", start, workload, ties, has_upper_bound=True
            )
            return
        bound = [pod for pod in model.bound() if pod in placement.node_of]
        kind_of = model.kind_of if len(bound) > self.limits.pods_placed_singly else attrgetter("shape")
        distinct = {(kind_of(pod), placement.node_of[pod]): pod for pod in bound}
        is_refused_anyway = headroom and headroom.is_denied and not headroom.is_contested
        for (_, node), pod in islice(distinct.items(), 1 if is_refused_anyway else None):
            describe = partial(_describe, placement.nodes.names[node])
            yield TriggerCase(self.trigger, describe, partial(_replace, workload, pod, node), workload, ties)


def _describe(node: str, name: str) -> str:
    return f"a pod of {name} on {node} is replaced" if name else f"its pod on {node} is replaced"


def _run_again(workload: Workload, state: SimulationState) -> None:
    model = state.model(workload)
    assert isinstance(model, CronJobModel)
    model.run_again()
    state.wake(model)


def _replace(workload: Workload, pod: Pod, node: int, state: SimulationState) -> None:
    """In a search, `now` may have ended differently, and then the most similar pod is deleted."""
    node_of, model = state.placement.node_of, state.model(workload)
    bound = [other for other in ([pod] if pod in model.pods and pod.uid else model.bound()) if other in node_of]
    if bound:
        state.delete(min(bound, key=lambda other: (other != pod, other.shape is not pod.shape, node_of[other] != node)))
