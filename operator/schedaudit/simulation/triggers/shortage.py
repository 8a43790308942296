"""A workload left short when a world has come to rest."""

from dataclasses import dataclass

from schedaudit.apiserver.denial import Denial
from schedaudit.cluster.pod import Pod
from schedaudit.simulation.controllers.base import Actor
from schedaudit.simulation.triggers.base import Occasion
from schedaudit.snapshot.workload import Workload


@dataclass(frozen=True, eq=False)
class Shortage:
    actor: Actor
    occasion: Occasion
    missing: int
    pod: Pod
    """One that no node takes or, with a denial, that the API server refuses."""
    denial: Denial | None
    preempted_by: Pod | None
    involved: tuple[Workload, ...]
    """The workloads that acted on the way."""

    @property
    def victim(self) -> Workload:
        return self.actor.workload

    @staticmethod
    def of(actor: Actor, occasion: Occasion, involved: tuple[Workload, ...] = ()) -> "Shortage | None":
        missing = actor.missing() if actor.pending or actor.denial else 0
        if not missing:
            return None
        refused = [pod for pod in actor.pending if pod.shape in actor.world.queue.parked]
        pod = min(refused, key=lambda pod: (not actor.is_current(pod), pod.created, pod.name), default=None)
        if actor.denial and not (pod and actor.is_current(pod)):
            return Shortage(actor, occasion, missing, actor.denial[1], actor.denial[0], actor.preempted_by, involved)
        return Shortage(actor, occasion, missing, pod, None, actor.preempted_by, involved) if pod else None
