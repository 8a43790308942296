"""Each module here models the controller of one kind."""

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.job import Job
from schedaudit.cluster.workloads.rollout import Rollout
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.simulation.controllers.bare_pod import BarePodModel, UnknownControllerModel
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.controllers.deployment import DeploymentModel, ReplicaSetModel
from schedaudit.simulation.controllers.job import CronJobModel, JobModel
from schedaudit.simulation.controllers.rollout import RolloutModel
from schedaudit.simulation.controllers.stateful_set import StatefulSetModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload

_MODELS: dict[type, type[ControllerModel]] = {
    Deployment: DeploymentModel,
    Rollout: RolloutModel,
    Replicated: ReplicaSetModel,
    StatefulSet: StatefulSetModel,
    DaemonSet: DaemonSetModel,
    Job: JobModel,
    CronJob: CronJobModel,
    Pod: BarePodModel,
    object: UnknownControllerModel,
}


def new_model(state: SimulationState, workload: Workload) -> ControllerModel:
    """Build the model of the workload's kind, or else of the nearest kind that it extends."""
    return next(_MODELS[kind] for kind in type(workload.obj).__mro__ if kind in _MODELS)(state, workload)
