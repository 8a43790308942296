"""These structs hold a pod's spec and template as they are written."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from schedaudit.cluster.meta import ApiStruct, Marker, Value
from schedaudit.cluster.pod_volumes import Volume
from schedaudit.cluster.quantity import Quantities
from schedaudit.cluster.security import Handler, Lifecycle, Scalar, SecurityContext
from schedaudit.cluster.selectors import LabelSelector, NodeSelector, NodeSelectorTerm
from schedaudit.cluster.taints import Toleration
from schedaudit.memo import Memo

DEFAULT_SCHEDULER = "default-scheduler"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
TopologyKey = Annotated[str, Meta(min_length=1)]


class Resources(ApiStruct):
    requests: Quantities = {}
    limits: Quantities = {}


class ContainerPort(Value, frozen=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: Literal["TCP", "UDP", "SCTP", ""] = "TCP"


class RestartRule(Value, frozen=True):
    action: str = ""


class Container(ApiStruct):
    name: str = ""
    image: str = ""
    resources: Resources | None = None
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    security_context: SecurityContext | None = None
    liveness_probe: Handler | None = None
    readiness_probe: Handler | None = None
    startup_probe: Handler | None = None
    lifecycle: Lifecycle | None = None
    restart_policy_rules: tuple[RestartRule, ...] = ()

    def __post_init__(self) -> None:
        # Nearly every container has probes, which matter only in the rare case that one names a host.
        has_handlers = self.liveness_probe or self.readiness_probe or self.startup_probe or self.lifecycle
        if has_handlers and not self.handler_hosts:
            self.liveness_probe = self.readiness_probe = self.startup_probe = self.lifecycle = None

    @property
    def handler_hosts(self) -> list[str]:
        hooks = (self.lifecycle.post_start, self.lifecycle.pre_stop) if self.lifecycle else ()
        handlers = self.liveness_probe, self.readiness_probe, self.startup_probe, *hooks
        return [host for handler in handlers if handler and (host := handler.host)]

    @property
    def is_sidecar(self) -> bool:
        """This is true if an init container keeps running."""
        return self.restart_policy == "Always"


class PreferredNodeTerm(Value, frozen=True):
    weight: int
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Value, frozen=True):
    required: NodeSelector | None = field(default=None, name=REQUIRED)
    preferred: tuple[PreferredNodeTerm, ...] = field(default=(), name=PREFERRED)


class PodAffinityTerm(ApiStruct):
    topology_key: TopologyKey
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodAffinityTerm(ApiStruct):
    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(ApiStruct):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=REQUIRED)
    preferred: tuple[WeightedPodAffinityTerm, ...] = field(default=(), name=PREFERRED)


class Affinity(ApiStruct):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None

    def pod_terms(self) -> Iterator[PodAffinityTerm]:
        """Yield every term of pod affinity and anti-affinity, required or preferred."""
        for part in filter(None, (self.pod_affinity, self.pod_anti_affinity)):
            yield from (*part.required, *(weighted.pod_affinity_term for weighted in part.preferred))


class SpreadConstraint(ApiStruct):
    max_skew: Annotated[int, Meta(ge=1, lt=2**31)]
    topology_key: TopologyKey
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    min_domains: int | None = None
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    node_taints_policy: Literal["Honor", "Ignore"] | None = None
    match_label_keys: tuple[str, ...] = ()


class Named(Value, frozen=True):
    name: str = ""


class PodResourceClaim(Value, frozen=True):
    """It names a claim that pods may share, or a template from which each pod gets its own."""

    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class PodSpec(Struct, rename="camel", omit_defaults=True, dict=True, weakref=True):
    """Equal specs are one object, shared by all their pods and templates."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities | None = None
    node_name: str = ""
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    host_network: bool = False
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    scheduling_gates: tuple[Named, ...] = ()
    resource_claims: tuple[PodResourceClaim, ...] = ()
    active_deadline_seconds: int | None = None
    restart_policy: str = "Always"
    service_account_name: str = ""
    service_account: str = ""
    """This is the deprecated name of `service_account_name`, into which it is moved."""
    security_context: SecurityContext | None = None
    host_pid: Scalar = field(default=False, name="hostPID")
    host_ipc: Scalar = field(default=False, name="hostIPC")
    host_users: Scalar = None
    os: Named | None = None
    scheduling_group: Marker | None = None
    workload_ref: Marker | None = None

    def __post_init__(self) -> None:
        if self.service_account:
            self.service_account_name, self.service_account = self.service_account_name or self.service_account, ""

    @property
    def memo(self) -> Memo:
        # cached_property takes a lock in Python 3.11, and every spec is asked for this.
        return self.__dict__.get("memo") or self.__dict__.setdefault("memo", Memo())  # type: ignore[no-any-return]

    def all_containers(self) -> Iterator[tuple[str, Container]]:
        """Yield each container with the path of its field."""
        for index, container in enumerate(self.containers):
            yield f"containers[{index}]", container
        for index, container in enumerate(self.init_containers):
            yield f"initContainers[{index}]", container


class TemplateMetadata(ApiStruct):
    labels: dict[str, str] = {}
    annotations: dict[str, Any] = {}


class PodTemplate(ApiStruct):
    metadata: TemplateMetadata = field(default_factory=TemplateMetadata)
    spec: PodSpec = field(default_factory=PodSpec)
