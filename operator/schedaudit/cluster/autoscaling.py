"""These objects scale pods and nodes."""

from typing import ClassVar

from msgspec import field

from schedaudit.cluster.meta import ApiStruct, Resource
from schedaudit.cluster.quantity import Quantities
from schedaudit.cluster.selectors import Requirement
from schedaudit.cluster.taints import Taint

AUTOSCALER_STATUS = "cluster-autoscaler-status"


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


class HorizontalSpec(ApiStruct):
    scale_target_ref: ScaleTarget = field(default_factory=ScaleTarget)
    min_replicas: int = 1
    max_replicas: int = 1
    metrics: tuple[Metric, ...] = ()


class HorizontalPodAutoscaler(Resource):
    group: ClassVar[str] = "autoscaling"

    spec: HorizontalSpec = field(default_factory=HorizontalSpec)


class UpdatePolicy(ApiStruct):
    update_mode: str = "Auto"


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
    resource_policy: ResourcePolicy = field(default_factory=ResourcePolicy)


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


class NodeTemplateMetadata(ApiStruct):
    labels: dict[str, str] = {}


class NodeTemplateSpec(ApiStruct):
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    requirements: tuple[Requirement, ...] = ()


class NodeTemplate(ApiStruct):
    metadata: NodeTemplateMetadata = field(default_factory=NodeTemplateMetadata)
    spec: NodeTemplateSpec = field(default_factory=NodeTemplateSpec)


class NodePoolSpec(ApiStruct):
    template: NodeTemplate = field(default_factory=NodeTemplate)
    limits: Quantities = {}


class NodePool(Resource):
    """This is Karpenter's NodePool."""

    group: ClassVar[str] = "karpenter.sh"

    spec: NodePoolSpec = field(default_factory=NodePoolSpec)


class StatusData(ApiStruct):
    status: str = ""


class ConfigMap(Resource):
    """Only the ConfigMap with Cluster Autoscaler's status is read."""

    data: StatusData = field(default_factory=StatusData)

    def trim(self) -> None:
        # Its times change every ten seconds, and must not count as a change.
        lines = self.data.status.splitlines() if self.name == AUTOSCALER_STATUS else []
        self.data.status = "\n".join(line for line in lines if "time:" not in line.lower() and " at 2" not in line)
