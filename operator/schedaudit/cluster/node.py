"""This module defines the Node and its well-known labels."""

from msgspec import field

from schedaudit.cluster.interning import shared
from schedaudit.cluster.meta import ApiStruct, Resource, Value
from schedaudit.cluster.quantity import Quantities, milli_units, to_amount
from schedaudit.cluster.taints import Taint

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
NODE_POOL = "karpenter.sh/nodepool"
COPY_OF = "schedaudit.io/copy-of"
"""On a node that a simulation adds, this annotation names the real node that it is like, or is ANY_MACHINE."""
ANY_MACHINE = "*"
# Labels with these prefixes are shared by the nodes of many pools.
PLATFORM_KEYS = (
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "beta.kubernetes.io/",
    "failure-domain.",
    "topology.",
    "karpenter.sh/capacity-type",
    "eks.amazonaws.com/capacityType",
    "kubernetes.azure.com/cluster",
    "cloud.google.com/gke-os-distribution",
)


class _NoTaints(tuple[Taint, ...]):
    """Python has only one empty tuple, which therefore cannot be told from `taints: []`."""


UNSTATED_TAINTS = _NoTaints()


class NodeSpec(ApiStruct):
    """A manifest leaves a field that it does not state as it is, so the defaults differ from any stated value."""

    stated_unschedulable: bool | None = field(default=None, name="unschedulable")
    taints: tuple[Taint, ...] = UNSTATED_TAINTS

    @property
    def unschedulable(self) -> bool:
        return bool(self.stated_unschedulable)


class Image(Value, frozen=True):
    names: tuple[str, ...] = ()
    size_bytes: int = 0


class NodeInfo(ApiStruct):
    kubelet_version: str = ""


class StatusCondition(ApiStruct):
    type: str = ""
    status: str = ""
    last_transition_time: str | None = None


class NodeStatus(ApiStruct):
    allocatable: Quantities = {}
    capacity: Quantities = {}
    images: tuple[Image, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)
    conditions: tuple[StatusCondition, ...] = ()
    """Only the Ready condition is kept, and only while it does not hold."""
    declared_features: tuple[str, ...] = ()


class Node(Resource):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    @property
    def allocatable(self) -> dict[str, int]:
        offered = self.status.allocatable or self.status.capacity
        return {name: to_amount(name, milli_units(quantity)) for name, quantity in offered.items()}

    @property
    def unready_since(self) -> str | None:
        """For a node that is down or still starting, this is when that began, if the snapshot shows it."""
        created = self.metadata.creation_timestamp
        if self.status.conditions:
            return self.status.conditions[0].last_transition_time or created
        return None if any(taint.is_outage for taint in self.spec.taints) else created

    @property
    def is_being_drained(self) -> bool:
        is_marked = any(taint.announces_drain for taint in self.spec.taints)
        return self.spec.unschedulable or is_marked or bool(self.metadata.deletion_timestamp)

    def trim(self) -> None:
        self.status.conditions = tuple(c for c in self.status.conditions if c.type == "Ready" and c.status != "True")
        self.status.images = tuple(sorted(map(shared, self.status.images), key=lambda image: image.names))
        self.status.declared_features = shared(self.status.declared_features)
        # Capacity matters only where it shows that devices are missing, or counts towards a NodePool's limits.
        if (offered := self.status.allocatable) and NODE_POOL not in self.labels:
            capacity = self.status.capacity.items()
            self.status.capacity = {
                name: amount for name, amount in capacity if "/" in name and offered.get(name) != amount
            }
