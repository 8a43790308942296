"""These objects of Dynamic Resource Allocation publish devices, and request and hold them."""

from typing import Any, ClassVar, Literal

from msgspec import field

from schedaudit.cluster.meta import ApiStruct, Marker, Resource, Value
from schedaudit.cluster.quantity import Quantity
from schedaudit.cluster.selectors import NodeSelector

POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"
"""On a claim that was made from a template, this annotation names the pod's entry in `resourceClaims`."""


class DeviceResource(Resource, kw_only=True):
    group: ClassVar[str] = "resource.k8s.io"


class Attribute(Value, frozen=True):
    """Exactly one of the fields is set."""

    integer: int | None = field(default=None, name="int")
    boolean: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class Amount(Value, frozen=True):
    value: Quantity = 0


class CounterSet(ApiStruct):
    name: str = ""
    counters: dict[str, Amount] = {}


class CounterUse(ApiStruct):
    counter_set: str = ""
    counters: dict[str, Amount] = {}


class DeviceTaint(Value, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class DeviceToleration(Value, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: DeviceTaint) -> bool:
        is_about = self.effect in ("", taint.effect) and self.key in ("", taint.key)
        return is_about and (self.operator == "Exists" or self.value == taint.value)


class Reach(ApiStruct, kw_only=True):
    """One of these fields says which nodes can use a slice's devices, or one device."""

    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False


class Device(Reach):
    name: str = ""
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Amount] = {}
    consumes_counters: tuple[CounterUse, ...] = ()
    taints: tuple[DeviceTaint, ...] = ()
    allow_multiple_allocations: bool = False
    basic: dict[str, Any] | None = None
    """Only API versions before v1beta2 have this field."""


class Pool(ApiStruct):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Reach):
    driver: str = ""
    pool: Pool = field(default_factory=Pool)
    devices: tuple[Device, ...] = ()
    shared_counters: tuple[CounterSet, ...] = ()
    per_device_node_selection: bool = False


class ResourceSlice(DeviceResource):
    spec: SliceSpec = field(default_factory=SliceSpec)


class Expression(Value, frozen=True):
    expression: str = ""


class DeviceSelector(Value, frozen=True):
    cel: Expression = Expression()


class DeviceClassSpec(ApiStruct):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(DeviceResource):
    spec: DeviceClassSpec = field(default_factory=DeviceClassSpec)


class ExactRequest(Value, frozen=True):
    """This is a request's `exactly`, or one entry of its `firstAvailable`."""

    device_class_name: str = ""
    name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: Literal["", "ExactCount", "All"] = ""
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: Marker | None = None

    @property
    def takes_all(self) -> bool:
        return self.allocation_mode == "All"


class DeviceRequest(Value, frozen=True):
    name: str = ""
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()

    @property
    def alternatives(self) -> tuple[ExactRequest, ...]:
        return (self.exactly,) if self.exactly else self.first_available

    def name_of(self, alternative: ExactRequest) -> str:
        return self.name if self.exactly else f"{self.name}/{alternative.name}"


class DeviceConstraint(Value, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""

    def covers(self, request: DeviceRequest, alternative: ExactRequest) -> bool:
        return not self.requests or request.name in self.requests or request.name_of(alternative) in self.requests


class DeviceClaim(Value, frozen=True, cache_hash=True):
    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()

    @property
    def alternatives(self) -> list[ExactRequest]:
        return [each for request in self.requests for each in request.alternatives]


class ResourceClaimSpec(ApiStruct):
    devices: DeviceClaim = DeviceClaim()


class AllocatedDevice(Value, frozen=True):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False


class AllocatedDevices(ApiStruct):
    results: tuple[AllocatedDevice, ...] = ()


class AllocationResult(ApiStruct):
    devices: AllocatedDevices = field(default_factory=AllocatedDevices)
    node_selector: NodeSelector | None = None


class ClaimConsumer(Value, frozen=True):
    resource: str = ""
    name: str = ""
    uid: str = ""


class ResourceClaimStatus(ApiStruct):
    allocation: AllocationResult | None = None
    reserved_for: tuple[ClaimConsumer, ...] = ()


class ResourceClaim(DeviceResource):
    spec: ResourceClaimSpec = field(default_factory=ResourceClaimSpec)
    status: ResourceClaimStatus = field(default_factory=ResourceClaimStatus)


class ResourceClaimTemplateSpec(ApiStruct):
    spec: ResourceClaimSpec = field(default_factory=ResourceClaimSpec)


class ResourceClaimTemplate(DeviceResource):
    spec: ResourceClaimTemplateSpec = field(default_factory=ResourceClaimTemplateSpec)
