"""This module defines the Node and its well-known labels."""

from msgspec import field

from schedaudit.cluster.interning import shared
from schedaudit.cluster.meta import ApiStruct, Resource, Value
from schedaudit.cluster.quantity import Quantities, milli_units, to_amount
from schedaudit.cluster.taints import Taint

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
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


class NodeSpec(ApiStruct):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class Image(Value, frozen=True):
    names: tuple[str, ...] = ()
    size_bytes: int = 0


class NodeInfo(ApiStruct):
    kubelet_version: str = ""


class NodeStatus(ApiStruct):
    allocatable: Quantities = {}
    capacity: Quantities = {}
    images: tuple[Image, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)


class Node(Resource):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    @property
    def allocatable(self) -> dict[str, int]:
        offered = self.status.allocatable or self.status.capacity
        return {name: to_amount(name, milli_units(quantity)) for name, quantity in offered.items()}

    def trim(self) -> None:
        self.status.images = tuple(sorted(map(shared, self.status.images), key=lambda image: image.names))
        if offered := self.status.allocatable:  # Capacity matters only where it shows that devices are missing.
            capacity = self.status.capacity.items()
            self.status.capacity = {
                name: amount for name, amount in capacity if "/" in name and offered.get(name) != amount
            }
