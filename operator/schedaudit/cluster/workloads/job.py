"""A Job runs pods to completion. Its template is immutable, so no fix edits it."""

from msgspec import field

from schedaudit.cluster.meta import ApiStruct
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.workloads.base import JOB_ENDINGS, Count, HasStatus


class JobSpec(ApiStruct):
    template: PodTemplate = field(default_factory=PodTemplate)
    parallelism: Count = 1
    completions: Count | None = None
    completion_mode: str = "NonIndexed"
    manual_selector: bool = False
    suspend: bool = False
    pod_replacement_policy: str = ""


class Job(HasStatus):
    group = "batch"

    spec: JobSpec = field(default_factory=JobSpec)

    @property
    def has_ended(self) -> bool:
        return any(condition.type in JOB_ENDINGS for condition in self.status.conditions)

    @property
    def stated_pods(self) -> int:
        return self.spec.parallelism

    @property
    def is_suspended(self) -> bool:
        return self.spec.suspend

    def pod_labels(self, revision: str | None, current: str, ordinal: int | None) -> dict[str, str]:
        return {} if self.spec.manual_selector else job_labels(self.name, self.metadata.uid)


def job_labels(name: str, uid: str) -> dict[str, str]:
    labels = {"job-name": name, "controller-uid": uid or name}
    return labels | {f"batch.kubernetes.io/{key}": value for key, value in labels.items()}
