"""This module defines the interface of a filter plugin. CONTRIBUTING.md explains how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, IntEnum, auto
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filters.dependency import ANY_POD, Dependency
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Mask

LABELS = "labels"
"""The `field` of an obstacle that is a pod's labels rather than a part of its spec."""


class Cause(Enum):
    """The rules tell refusals apart by cause. OTHER is for a filter that no rule knows.

    ANTI_AFFINITY is the incoming pod's own, and EXISTING_ANTI_AFFINITY is a bound pod's. The subject of a RESOURCES
    refusal must be a resource of `Placement.free` and an amount, because shortcuts do arithmetic with it.
    NO_DEVICE is for a node that has no suitable devices, and DEVICE for one whose devices other claims hold.
    ABSENT is for a node that is not in the cluster at this point of a scenario.
    """

    CORDON = auto()
    NODE_NAME = auto()
    TAINT = auto()
    SELECTOR = auto()
    PORT = auto()
    RESOURCES = auto()
    EXCLUSIVE_VOLUME = auto()
    ATTACH_LIMIT = auto()
    CLAIM = auto()
    VOLUME_LOCATION = auto()
    TOPOLOGY_KEY = auto()
    SPREAD = auto()
    AFFINITY = auto()
    ANTI_AFFINITY = auto()
    EXISTING_ANTI_AFFINITY = auto()
    OTHER = auto()
    DEVICE_CLAIM = auto()
    NO_DEVICE = auto()
    DEVICE = auto()
    FEATURE = auto()
    ABSENT = auto()


class Stage(IntEnum):
    """A PreFilter plugin can REJECT the pod outright or NARROW the list of nodes, before any FILTER runs."""

    REJECT = 0
    NARROW = 1
    FILTER = 2


class Obstacle(NamedTuple):
    cause: Cause
    owner: Pod | Ref | None
    """The owner is a bound pod or another object. None stands for the incoming pod's own spec."""
    field: str
    """The path is relative to the pod's spec, unless the owner is a Ref."""
    label: str
    """The obstacle acts through this label, taint, port or resource."""
    detail: str
    """This phrase follows the owner's name in a message."""
    selector: PodSelector | None = None
    """`label` and `detail` quote the selector of this affinity term, which may have to be hidden from a tenant."""


class Refusal(Struct, eq=False):
    """A refusal is one reason to reject a pod, with the nodes to which it applies now. There may be none."""

    plugin: "Filter"
    cause: Cause
    reason: str
    nodes: Mask
    subject: Any = None
    """The plugin and the rules read the term, port, resource or volume in question from here."""
    depends_on: Dependency | None = ANY_POD
    """None means that no pod's arrival or departure changes the refusal."""
    unresolvable: bool | Callable[[], Mask] = False
    """This says whether, or on which nodes, kube-scheduler does not try preemption."""
    stage: Stage = Stage.FILTER
    reason_at: Callable[[int], str] | None = None
    """This is set if the wording differs from node to node."""
    is_error: bool = False
    """If the plugin runs on one of these nodes, it fails, and kube-scheduler then gives the pod no node at all."""

    @property
    def is_local(self) -> bool:
        return self.depends_on is None or self.depends_on.is_local


class Plugin:
    """The class's name is the plugin's name in a KubeSchedulerConfiguration."""

    def __init__(self, args: Mapping[str, Any]) -> None:
        self.args = args

    @property
    def name(self) -> str:
        return type(self).__name__


class Filter(Plugin, ABC):
    reports_every_reason: ClassVar[bool] = False
    is_incremental: ClassVar[bool] = False
    """Set this only if other pods affect the answer through nothing but requests, ports, volumes and pod selectors."""
    is_pre_filter_only = False
    """A profile can disable a plugin at the `filter` extension point and leave it running at `preFilter`."""

    @abstractmethod
    def refusals(self, pod: Pod, placement: Placement) -> Iterable[Refusal]:
        """Yield the refusals in kube-scheduler's order, including those that other pods could make apply to a node."""

    @abstractmethod
    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterable[Obstacle]:
        """Yield what causes one of this plugin's refusals on one node."""

    @abstractmethod
    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        """Declare, with the `limit_` methods of `capacity`, how this plugin limits more pods like `capacity.pod`."""

    def static_refusal(
        self, cause: Cause, reason: str, nodes: Mask, subject: Any = None, stage: Stage = Stage.FILTER
    ) -> Refusal:
        """Return a refusal that no pod's arrival or departure changes, so that preemption cannot help either."""
        return Refusal(self, cause, reason, nodes, subject, None, True, stage)


class StaticFilter(Filter):
    """The answer of such a filter does not depend on other pods, so it yields only static refusals."""

    is_incremental = True

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        """Declare nothing, because a node that accepts one such pod accepts any number."""
