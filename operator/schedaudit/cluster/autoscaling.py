"""These objects scale and resize pods."""

from typing import ClassVar

from msgspec import field

from schedaudit.cluster.meta import ApiStruct, Condition, Resource
from schedaudit.cluster.quantity import Quantities

KEDA_PAUSE = "autoscaling.keda.sh/paused"
"""KEDA's other annotations for pausing begin with this one."""


class ScaleTarget(ApiStruct):
    kind: str = ""
    name: str = ""


class MetricTarget(ApiStruct):
    type: str = ""


class ResourceMetric(ApiStruct):
    name: str = ""
    container: str = ""
    target: MetricTarget = field(default_factory=MetricTarget)


class Metric(ApiStruct):
    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class ScalingRules(ApiStruct):
    select_policy: str = ""


class Behavior(ApiStruct):
    scale_up: ScalingRules = field(default_factory=ScalingRules)

    @property
    def scales_up(self) -> bool:
        return self.scale_up.select_policy != "Disabled"


class HorizontalSpec(ApiStruct):
    scale_target_ref: ScaleTarget = field(default_factory=ScaleTarget)
    min_replicas: int = 1
    max_replicas: int = 1
    metrics: tuple[Metric, ...] = ()
    behavior: Behavior = field(default_factory=Behavior)


class HorizontalStatus(ApiStruct):
    conditions: tuple[Condition, ...] = ()
    """Only ScaledToZero is kept, and only while it holds."""


class HorizontalPodAutoscaler(Resource):
    group: ClassVar[str] = "autoscaling"

    spec: HorizontalSpec = field(default_factory=HorizontalSpec)
    status: HorizontalStatus = field(default_factory=HorizontalStatus)

    def trim(self) -> None:
        held = (each for each in self.status.conditions if (each.type, each.status) == ("ScaledToZero", "True"))
        self.status.conditions = tuple(Condition(each.type, each.status) for each in held)


class UpdatePolicy(ApiStruct):
    update_mode: str = "Auto"

    @property
    def is_off(self) -> bool:
        return self.update_mode == "Off"


class ContainerPolicy(ApiStruct):
    container_name: str = ""
    mode: str = "Auto"
    controlled_values: str = "RequestsAndLimits"
    controlled_resources: tuple[str, ...] | None = None
    min_allowed: Quantities = {}
    max_allowed: Quantities = {}


class ResourcePolicy(ApiStruct):
    container_policies: tuple[ContainerPolicy, ...] = ()


class VerticalSpec(ApiStruct):
    target_ref: ScaleTarget = field(default_factory=ScaleTarget)
    update_policy: UpdatePolicy = field(default_factory=UpdatePolicy)
    resource_policy: ResourcePolicy | None = None

    @property
    def container_policies(self) -> tuple[ContainerPolicy, ...]:
        return self.resource_policy.container_policies if self.resource_policy else ()


class ContainerRecommendation(ApiStruct):
    container_name: str = ""
    target: Quantities = {}


class Recommendation(ApiStruct):
    container_recommendations: tuple[ContainerRecommendation, ...] = ()


class VerticalStatus(ApiStruct):
    recommendation: Recommendation = field(default_factory=Recommendation)


class VerticalPodAutoscaler(Resource):
    group: ClassVar[str] = "autoscaling.k8s.io"

    spec: VerticalSpec = field(default_factory=VerticalSpec)
    status: VerticalStatus = field(default_factory=VerticalStatus)


class HorizontalOptions(ApiStruct):
    behavior: Behavior = field(default_factory=Behavior)


class ScaledObjectOptions(ApiStruct):
    horizontal_pod_autoscaler_config: HorizontalOptions = field(default_factory=HorizontalOptions)


class ScaledObjectSpec(ApiStruct):
    scale_target_ref: ScaleTarget = field(default_factory=ScaleTarget)
    min_replica_count: int = 0
    max_replica_count: int = 100
    idle_replica_count: int | None = None
    advanced: ScaledObjectOptions = field(default_factory=ScaledObjectOptions)


class ScaledObject(Resource):
    """KEDA makes a HorizontalPodAutoscaler from this, and itself scales the target to and from zero."""

    group: ClassVar[str] = "keda.sh"

    spec: ScaledObjectSpec = field(default_factory=ScaledObjectSpec)
