"""The kinds whose controllers create pods from a template."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, field

from schedaudit.cluster.meta import ApiStruct, Condition, Resource
from schedaudit.cluster.podspec import ClaimTemplate, PodTemplate
from schedaudit.cluster.selectors import LabelSelector

Count = Annotated[int, Meta(ge=0, lt=2**31)]
CountOrPercent = Count | Annotated[str, Meta(pattern=r"^\d{1,9}%$")]
TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"
DEPLOYMENT_REVISION = "deployment.kubernetes.io/revision"
DAEMON_GENERATION = "deprecated.daemonset.template.generation"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_JOB_ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


def resolve(value: CountOrPercent, total: int, round_up: bool) -> int:
    if isinstance(value, int):
        return value
    hundredths = int(value[:-1]) * total
    return -(-hundredths // 100) if round_up else hundredths // 100


class RollingUpdate(ApiStruct):
    max_surge: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None
    partition: Count | None = None


class Strategy(ApiStruct):
    type: Literal["", "RollingUpdate", "Recreate", "OnDelete"] = ""
    rolling_update: RollingUpdate | None = None

    def max_surge(self, default: CountOrPercent) -> CountOrPercent:
        written = self.rolling_update.max_surge if self.rolling_update else None
        return default if written is None else written

    def max_unavailable(self, default: CountOrPercent) -> CountOrPercent:
        written = self.rolling_update.max_unavailable if self.rolling_update else None
        return default if written is None else written


class ControllerStatus(ApiStruct):
    observed_generation: int = 0
    replicas: int = 0
    current_number_scheduled: int = 0
    active: int = 0
    succeeded: int = 0
    update_revision: str = ""
    conditions: tuple[Condition, ...] = ()


class Controller(Resource, kw_only=True):
    group: ClassVar[str] = "apps"
    template_field: ClassVar[str] = "spec.template"

    previous_template: PodTemplate | None = field(default=None, name="$previousTemplate")
    """Set where a change has replaced the template and no controller has acted on it yet."""

    @property
    def template(self) -> PodTemplate:
        return self.spec.template  # type: ignore[attr-defined,no-any-return]


class HasStatus(Controller, kw_only=True):
    """A controller that reports on its own pods."""

    status: ControllerStatus = field(default_factory=ControllerStatus)

    def trim(self) -> None:
        if conditions := self.status.conditions:
            wanted = ("ReplicaFailure", *_JOB_ENDINGS)
            self.status.conditions = tuple(c for c in conditions if c.status == "True" and c.type in wanted)

    @property
    def creation_failure(self) -> str | None:
        """Why the API server refuses this controller's pods, where it says so itself."""
        return next((c.message for c in self.status.conditions if c.reason == "FailedCreate"), None)


class ReplicatedSpec(ApiStruct):
    template: PodTemplate = field(default_factory=PodTemplate)
    selector: LabelSelector | None = None
    replicas: Count | None = None

    @property
    def wanted(self) -> int:
        return 1 if self.replicas is None else self.replicas


class ReplicaSet(HasStatus):
    spec: ReplicatedSpec = field(default_factory=ReplicatedSpec)


class DeploymentSpec(ReplicatedSpec):
    strategy: Strategy | None = None
    paused: bool = False

    def surge_and_unavailable(self, replicas: int) -> tuple[int, int]:
        strategy = self.strategy or Strategy()
        if strategy.type == "Recreate":
            return 0, replicas
        surge = resolve(strategy.max_surge("25%"), replicas, round_up=True)
        unavailable = resolve(strategy.max_unavailable("25%"), replicas, round_up=False)
        return surge, min(unavailable if surge or unavailable else 1, replicas)


class Deployment(HasStatus):
    spec: DeploymentSpec = field(default_factory=DeploymentSpec)


class Ordinals(ApiStruct):
    start: Count = 0


class StatefulSetSpec(ReplicatedSpec):
    update_strategy: Strategy | None = None
    pod_management_policy: Literal["", "OrderedReady", "Parallel"] = "OrderedReady"
    ordinals: Ordinals | None = None
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()

    @property
    def first_ordinal(self) -> int:
        return self.ordinals.start if self.ordinals else 0

    @property
    def partition(self) -> int:
        rolling = self.update_strategy.rolling_update if self.update_strategy else None
        return (rolling.partition or 0) if rolling else 0


class StatefulSet(HasStatus):
    spec: StatefulSetSpec = field(default_factory=StatefulSetSpec)


class DaemonSetSpec(ApiStruct):
    template: PodTemplate = field(default_factory=PodTemplate)
    selector: LabelSelector | None = None
    update_strategy: Strategy | None = None

    def surge_and_unavailable(self, nodes: int) -> tuple[int, int]:
        strategy = self.update_strategy or Strategy()
        surge = resolve(strategy.max_surge(0), nodes, round_up=True)
        unavailable = resolve(strategy.max_unavailable(1), nodes, round_up=True)
        return surge, unavailable if surge or unavailable else 1


class DaemonSet(HasStatus):
    spec: DaemonSetSpec = field(default_factory=DaemonSetSpec)


class JobSpec(ApiStruct):
    template: PodTemplate = field(default_factory=PodTemplate)
    parallelism: Count = 1
    completions: Count | None = None
    completion_mode: str = "NonIndexed"
    manual_selector: bool = False
    suspend: bool = False


class Job(HasStatus):
    group: ClassVar[str] = "batch"

    spec: JobSpec = field(default_factory=JobSpec)

    @property
    def has_ended(self) -> bool:
        return any(condition.type in _JOB_ENDINGS for condition in self.status.conditions)


class JobTemplate(ApiStruct):
    spec: JobSpec = field(default_factory=JobSpec)


class CronJobSpec(ApiStruct):
    job_template: JobTemplate = field(default_factory=JobTemplate)
    suspend: bool = False


class CronJob(Controller):
    group: ClassVar[str] = "batch"
    template_field: ClassVar[str] = "spec.jobTemplate.spec.template"

    spec: CronJobSpec = field(default_factory=CronJobSpec)

    @property
    def template(self) -> PodTemplate:
        return self.spec.job_template.spec.template
