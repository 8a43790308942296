"""This module models the Job and CronJob controllers. It does not assume that pods finish."""

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.job import Job, JobSpec
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.reported_failures import misses_a_run
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


def _at_once(spec: JobSpec, succeeded: int = 0) -> int:
    if spec.suspend:
        return 0
    return spec.parallelism if spec.completions is None else max(0, min(spec.parallelism, spec.completions - succeeded))


class JobModel(ControllerModel):
    def __init__(self, state: SimulationState, workload: Workload) -> None:
        super().__init__(state, workload)
        self.wanted = sum(map(self._wanted_by, workload.jobs)) if workload.jobs else len(self.pods)

    def _wanted_by(self, job: Job) -> int:
        def of_job(pods: list[Pod]) -> list[Pod]:
            return [pod for pod in pods if pod.owner and pod.owner.name == job.name]

        succeeded = max(job.status.succeeded, sum(p.phase == "Succeeded" for p in of_job(self.workload.finished_pods)))
        if job.has_ended:
            return 0
        if succeeded and job.spec.completions is None:  # In a work queue, no pod starts after the first success.
            return len(of_job(list(self.pods)))
        return _at_once(job.spec, succeeded)

    def is_settled(self) -> bool:
        return not self.pending and len(self.pods) >= self.wanted

    def next_pods(self, rollout: bool = False) -> list[Pod]:
        return [self.new_pod(self.admitted().shape())]

    def sync(self) -> None:
        lacking = self.wanted - len(self.pods)
        for _ in range(self.creatable(lacking, len(self.pending), self.admitted().shape()) if lacking > 0 else 0):
            if not self.create(self.next_pods()[0], self.admitted()):
                break

    def uncreated_like(self, pod: Pod) -> int:
        return self.wanted - len(self.pods) if self.has_deferred_pods and pod.shape is self.admitted().shape() else 0

    def create_deferred(self) -> None:
        self.sync()


class CronJobModel(JobModel):
    def __init__(self, state: SimulationState, workload: Workload) -> None:
        super().__init__(state, workload)
        if misses_a_run(workload, state.snapshot):
            self.wanted += self.pods_per_run

    @property
    def pods_per_run(self) -> int:
        assert isinstance(self.workload.obj, CronJob)
        spec = self.workload.obj.spec
        return 0 if spec.suspend else _at_once(spec.job_template.spec)

    def run_again(self) -> None:
        for pod in list(self.pods):
            self.state.delete(pod)
        self.state.finish(self.leaving)
        self.scale_to(self.pods_per_run)
