"""These objects configure node autoscalers, or hold their reports."""

import re
from typing import ClassVar, Literal

from msgspec import field

from schedaudit.cluster.meta import ApiStruct, Condition, Resource, Value
from schedaudit.cluster.quantity import Quantities
from schedaudit.cluster.selectors import Requirement, as_integer
from schedaudit.cluster.taints import Taint

AUTOSCALER_STATUS = "cluster-autoscaler-status"
COMPUTE_CLASS = "cloud.google.com/compute-class"
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.\d]*(Z| ?[+-][\d:]{4,5})?( UTC)?( m=\+[.\d]+)?")


class PoolRequirement(Value, frozen=True):
    """Karpenter adds two operators and `minValues` to a node selector's requirement."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]
    values: tuple[str, ...] = ()
    min_values: int = 0

    def __post_init__(self) -> None:
        self.plain()

    def plain(self) -> Requirement:
        """Return the same requirement with one of Kubernetes' own operators."""
        key, operator, values = self.key, self.operator, self.values
        if operator == "Gte" or operator == "Lte":
            if len(values) != 1 or (bound := as_integer(values[0])) is None:
                raise ValueError(f"operator {operator} takes exactly one whole number")
            return (
                Requirement(key, "Gt", (str(bound - 1),))
                if operator == "Gte"
                else Requirement(key, "Lt", (str(bound + 1),))
            )
        if operator == "Exists" or (operator == "NotIn" and not values):
            return Requirement(key, "Exists")
        return Requirement(key, operator, () if operator == "DoesNotExist" else values)


class NodeClassReference(ApiStruct):
    group: str = ""
    name: str = ""


class NodeTemplateMetadata(ApiStruct):
    labels: dict[str, str] = {}


class NodeTemplateSpec(ApiStruct):
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    requirements: tuple[PoolRequirement, ...] = ()
    node_class_ref: NodeClassReference = field(default_factory=NodeClassReference)


class NodeTemplate(ApiStruct):
    metadata: NodeTemplateMetadata = field(default_factory=NodeTemplateMetadata)
    spec: NodeTemplateSpec = field(default_factory=NodeTemplateSpec)


class NodePoolSpec(ApiStruct):
    template: NodeTemplate = field(default_factory=NodeTemplate)
    limits: Quantities = {}
    replicas: int | None = None
    """If this is set, the pool is static: it keeps this many nodes, whatever pods are Pending."""


class PoolCondition(Condition):
    last_transition_time: str | None = None


class NodePoolStatus(ApiStruct):
    conditions: tuple[PoolCondition, ...] = ()
    """Only the conditions that do not hold are kept, and only while the pool is not Ready."""


class NodePool(Resource):
    """This is Karpenter's NodePool."""

    group: ClassVar[str] = "karpenter.sh"

    spec: NodePoolSpec = field(default_factory=NodePoolSpec)
    status: NodePoolStatus = field(default_factory=NodePoolStatus)

    def trim(self) -> None:
        unmet = [each for each in self.status.conditions if each.status != "True"]
        is_ready = all(each.type != "Ready" for each in unmet)
        self.status.conditions = () if is_ready else tuple(sorted(unmet, key=lambda each: each.type != "Ready"))


class Subnet(Value, frozen=True, order=True):
    zone: str = ""


class NodeClassStatus(ApiStruct):
    subnets: tuple[Subnet, ...] = ()


class EC2NodeClass(Resource):
    """Karpenter's AWS provider launches a pool's nodes only in the zones of these subnets."""

    group: ClassVar[str] = "karpenter.k8s.aws"

    status: NodeClassStatus = field(default_factory=NodeClassStatus)

    def trim(self) -> None:
        self.status.subnets = tuple(sorted(set(self.status.subnets)))  # They are reordered as addresses are used.


class Switch(ApiStruct):
    enabled: bool = False


class ComputeClassSpec(ApiStruct):
    node_pool_auto_creation: Switch = field(default_factory=Switch)
    autopilot: Switch = field(default_factory=Switch)


class ComputeClass(Resource):
    """On GKE, a pod selects one of these by name to get the machines that it lists."""

    group: ClassVar[str] = "cloud.google.com"

    spec: ComputeClassSpec = field(default_factory=ComputeClassSpec)


class StatusData(ApiStruct):
    status: str = ""
    date: str = ""
    """The status was written on this day. This is no key of the real ConfigMap."""


class ConfigMap(Resource):
    """Only the ConfigMap with Cluster Autoscaler's status is read."""

    data: StatusData = field(default_factory=StatusData)

    def trim(self) -> None:
        self.data.date = max((found[0][:10] for found in _TIME.finditer(self.data.status)), default=self.data.date)
        # Its times change every ten seconds, and must not count as a change.
        self.data.status = _TIME.sub("", self.data.status) if self.name == AUTOSCALER_STATUS else ""
