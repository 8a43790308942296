"""A shortage is a workload that lacks pods when a simulation has ended."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from schedaudit.apiserver.denial import Denial
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.filters.base import Cause
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.snapshot.workload import Workload


class Crowding(NamedTuple):
    """The pods of a drained node or a lost zone compete for the room on the other nodes."""

    totals: Callable[[str], tuple[int, int]]
    """For a resource, it gives what the displaced pods of the victim's nodes request, and what the others have left."""
    is_only_obstacle: bool
    """The victim is plain and was not preempted, so nothing but that room can keep its pods off a node."""


@dataclass(frozen=True, eq=False)
class Shortage:
    model: ControllerModel
    case: TriggerCase
    missing: int
    pod: Pod
    """No node takes this pod or, if there is a denial, the API server refuses it."""
    denial: Denial | None
    preempted_by: Pod | None
    involved: tuple[Workload, ...]
    """These workloads acted during the trigger."""
    crowding: Crowding | None = None

    @property
    def victim(self) -> Workload:
        return self.model.workload

    @property
    def old_pods(self) -> list[Pod]:
        """These pods of earlier revisions are still on their nodes. If there are any, a rollout is stuck."""
        return [pod for pod in self.model.bound() if self.model.is_outdated(pod)]

    @property
    def lacks_room(self) -> bool:
        """This is true if some node refuses the pod only because of what other pods request."""
        feasibility = self.model.state.feasibility(self.pod)
        others = (each.nodes for each in feasibility.refusals if each.cause is not Cause.RESOURCES)
        return not self.denial and bool((feasibility.resolvable() & ~feasibility.placement.nodes.union(others)).any())

    @staticmethod
    def of(model: ControllerModel, case: TriggerCase, involved: tuple[Workload, ...] = ()) -> "Shortage | None":
        missing = model.missing() if model.pending or model.denial else 0
        if not missing:
            return None
        refused = [pod for pod in model.pending if pod.shape in model.state.queue.unschedulable]
        pod = min(refused, key=lambda pod: (not model.is_current(pod), pod.created, pod.name), default=None)
        preemptor = model.preempted_by_another
        if model.denial and not (pod and model.is_current(pod)):
            return Shortage(model, case, missing, model.denial[1], model.denial[0], preemptor, involved)
        return Shortage(model, case, missing, pod, None, preemptor, involved) if pod else None
