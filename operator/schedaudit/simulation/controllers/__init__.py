"""The controllers, a file a kind."""

from schedaudit.simulation.controllers.bare_pod import BarePodActor, PodByPodActor
from schedaudit.simulation.controllers.base import Actor
from schedaudit.simulation.controllers.daemon_set import DaemonSetActor
from schedaudit.simulation.controllers.deployment import DeploymentActor, ReplicaSetActor
from schedaudit.simulation.controllers.job import CronJobActor, JobActor
from schedaudit.simulation.controllers.stateful_set import StatefulSetActor
from schedaudit.simulation.core.state import World
from schedaudit.snapshot.workload import Workload

_ACTORS: dict[str, type[Actor]] = {
    "Deployment": DeploymentActor,
    "ReplicaSet": ReplicaSetActor,
    "StatefulSet": StatefulSetActor,
    "DaemonSet": DaemonSetActor,
    "Job": JobActor,
    "CronJob": CronJobActor,
    "Pod": BarePodActor,
}


def new_actor(world: World, workload: Workload) -> Actor:
    return (_ACTORS[workload.ref.kind] if workload.obj else PodByPodActor)(world, workload)
