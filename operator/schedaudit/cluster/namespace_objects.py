"""These objects admit, limit or select pods. Some, such as PriorityClass, are cluster-scoped."""

from typing import ClassVar

from msgspec import field

from schedaudit.cluster.meta import ApiStruct, Condition, Resource, Value
from schedaudit.cluster.quantity import Quantities
from schedaudit.cluster.security import Scalar
from schedaudit.cluster.selectors import LabelSelector
from schedaudit.cluster.taints import Toleration
from schedaudit.cluster.workloads.base import CountOrPercent

NAMESPACE_NAME = "kubernetes.io/metadata.name"


class Namespace(Resource):
    pass


class ServiceAccount(Resource):
    pass


class LimitRangeItem(ApiStruct):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_limit_request_ratio: Quantities = {}


class LimitRangeSpec(ApiStruct):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Resource):
    spec: LimitRangeSpec = field(default_factory=LimitRangeSpec)


class ScopeRequirement(Value, frozen=True):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(ApiStruct):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class QuotaSpec(ApiStruct):
    hard: Quantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector | None = None


class ResourceQuota(Resource):
    spec: QuotaSpec = field(default_factory=QuotaSpec)


class PriorityClass(Resource):
    group: ClassVar[str] = "scheduling.k8s.io"

    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class Overhead(ApiStruct):
    pod_fixed: Quantities = {}


class RuntimeScheduling(ApiStruct):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Resource):
    group: ClassVar[str] = "node.k8s.io"

    overhead: Overhead = field(default_factory=Overhead)
    scheduling: RuntimeScheduling = field(default_factory=RuntimeScheduling)


class PdbSpec(ApiStruct):
    selector: LabelSelector | None = None
    min_available: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class PdbStatus(ApiStruct):
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, str] = {}
    conditions: tuple[Condition, ...] = ()
    """A condition is kept only if it says that the disruption controller cannot count the pods."""


class PodDisruptionBudget(Resource):
    group: ClassVar[str] = "policy"

    spec: PdbSpec = field(default_factory=PdbSpec)
    status: PdbStatus = field(default_factory=PdbStatus)

    def trim(self) -> None:
        self.status.conditions = tuple(each for each in self.status.conditions if each.reason == "SyncFailed")


class SelectorSpec(ApiStruct):
    selector: dict[str, str] = {}


class ServiceSpec(SelectorSpec):
    publish_not_ready_addresses: Scalar = False


class Service(Resource):
    spec: ServiceSpec = field(default_factory=ServiceSpec)


class ReplicationController(Resource):
    spec: SelectorSpec = field(default_factory=SelectorSpec)


class NetworkPeer(ApiStruct):
    pod_selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None


class NetworkRule(ApiStruct):
    sources: tuple[NetworkPeer, ...] = field(default=(), name="from")
    to: tuple[NetworkPeer, ...] = ()


class NetworkPolicySpec(ApiStruct):
    pod_selector: LabelSelector = field(default_factory=LabelSelector)
    ingress: tuple[NetworkRule, ...] = ()
    egress: tuple[NetworkRule, ...] = ()


class NetworkPolicy(Resource):
    group: ClassVar[str] = "networking.k8s.io"

    spec: NetworkPolicySpec = field(default_factory=NetworkPolicySpec)


class InvolvedObject(ApiStruct):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Event(Resource):
    """StatefulSets, DaemonSets and Jobs report a denied pod only through an Event."""

    involved_object: InvolvedObject = field(default_factory=InvolvedObject)
    reason: str = ""
    message: str = ""
    last_timestamp: str | None = None

    def trim(self) -> None:
        if self.reason != "FailedCreate":
            self.message = ""
