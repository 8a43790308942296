"""A CronJob creates a Job for each run."""

from msgspec import field

from schedaudit.cluster.meta import ApiStruct
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.workloads.base import NEXT_REVISION, Controller
from schedaudit.cluster.workloads.job import JobSpec, job_labels


class JobTemplate(ApiStruct):
    spec: JobSpec = field(default_factory=JobSpec)


class CronJobSpec(ApiStruct):
    job_template: JobTemplate = field(default_factory=JobTemplate)
    suspend: bool = False


class CronJobStatus(ApiStruct):
    last_successful_time: str | None = None


class CronJob(Controller):
    group = "batch"
    short_name = "cj"
    template_field = "spec.jobTemplate.spec.template"
    editable_fields = ("jobTemplate",)
    child_kind = "Job"

    spec: CronJobSpec = field(default_factory=CronJobSpec)
    status: CronJobStatus = field(default_factory=CronJobStatus)

    @property
    def template(self) -> PodTemplate:
        return self.spec.job_template.spec.template

    @property
    def stated_pods(self) -> int:
        return self.spec.job_template.spec.parallelism

    @property
    def is_suspended(self) -> bool:
        return self.spec.suspend or self.spec.job_template.spec.suspend  # A queue such as Kueue releases such Jobs.

    def pod_labels(self, revision: str | None, current: str, ordinal: int | None) -> dict[str, str]:
        return job_labels(f"{self.name}-{NEXT_REVISION}", self.metadata.uid)
