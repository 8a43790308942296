"""The controllers, a file a kind."""

from schedaudit.cluster.workload import Workload
from schedaudit.rehearsal.actors.base import Actor
from schedaudit.rehearsal.actors.daemon_set import DaemonSetActor
from schedaudit.rehearsal.actors.deployment import DeploymentActor, ReplicaSetActor
from schedaudit.rehearsal.actors.job import CronJobActor, JobActor
from schedaudit.rehearsal.actors.pods import BarePodActor, PodByPodActor
from schedaudit.rehearsal.actors.stateful_set import StatefulSetActor
from schedaudit.rehearsal.world import World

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
