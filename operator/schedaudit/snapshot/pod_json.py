"""These structs describe a pod as the API server sends it."""

from msgspec import field

from schedaudit.cluster.meta import ApiStruct, Condition, Metadata
from schedaudit.cluster.podspec import Container, PodSpec, Resources
from schedaudit.cluster.quantity import Quantities, milli_units

UNKNOWN_TIME = "1970-01-01T00:00:00Z"
"""A snapshot file has this, or the time of creation, as a deletionTimestamp that is not known."""

_Unchecked = dict[str, str | int | float]
"""These quantities nearly always repeat the spec's, so they are parsed only where they differ."""


class ActualResources(ApiStruct):
    requests: _Unchecked = {}


class ContainerStatus(ApiStruct):
    name: str = ""
    allocated_resources: _Unchecked | None = None
    resources: ActualResources | None = None


class PodStatus(ApiStruct):
    phase: str = ""
    reason: str = ""
    start_time: str | None = None
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class PodMetadata(Metadata):
    finalizers: tuple[str, ...] = ()


class PodJson(ApiStruct):
    metadata: PodMetadata = field(default_factory=PodMetadata)
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)

    def fold_in_resize(self) -> None:
        """Count a resized container at the most that it has, is granted or requests. A bad quantity is a ValueError."""
        for status in self.status.container_statuses + self.status.init_container_statuses:
            if status.resources is None:
                continue
            for container in self.spec.containers + self.spec.init_containers:
                if container.name == status.name:
                    self._resize(container, status.resources.requests, status.allocated_resources or {})

    def _resize(self, container: Container, actual: Quantities, allocated: Quantities) -> None:
        resources = container.resources or Resources()
        if resources.requests == actual == allocated:
            return
        if not container.is_sidecar and container in self.spec.init_containers:
            return
        infeasible = any(c.type == "PodResizePending" and c.reason == "Infeasible" for c in self.status.conditions)
        largest = {} if infeasible else dict(resources.requests)
        for name, quantity in (*actual.items(), *allocated.items()):
            largest[name] = max(largest.get(name, 0), quantity, key=milli_units)
        # A limit with no request would be read as one.
        container.resources = Resources(largest, {name: q for name, q in resources.limits.items() if name in largest})
