"""The controllers, a file a kind."""

from schedaudit.simulation.controllers.bare_pod import BarePodModel, UnknownControllerModel
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.controllers.deployment import DeploymentModel, ReplicaSetModel
from schedaudit.simulation.controllers.job import CronJobModel, JobModel
from schedaudit.simulation.controllers.stateful_set import StatefulSetModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload

_MODELS: dict[str, type[ControllerModel]] = {
    "Deployment": DeploymentModel,
    "ReplicaSet": ReplicaSetModel,
    "StatefulSet": StatefulSetModel,
    "DaemonSet": DaemonSetModel,
    "Job": JobModel,
    "CronJob": CronJobModel,
    "Pod": BarePodModel,
}


def new_model(state: SimulationState, workload: Workload) -> ControllerModel:
    return (_MODELS[workload.ref.kind] if workload.obj else UnknownControllerModel)(state, workload)
