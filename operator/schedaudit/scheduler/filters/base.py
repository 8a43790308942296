"""What a filter plugin is, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, IntEnum, auto
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Mask

LABELS = "labels"
"""The `field` of an obstacle that is a pod's labels rather than a part of its spec."""


class Cause(Enum):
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
    """The pod's own anti-affinity."""
    EXISTING_ANTI_AFFINITY = auto()
    """Bound pods' anti-affinity."""


class Stage(IntEnum):
    REJECT = 0
    """PreFilter rejects the pod outright."""
    NARROW = 1
    """PreFilter leaves these nodes out."""
    FILTER = 2


class Obstacle(NamedTuple):
    cause: Cause
    owner: Pod | Ref | None
    """A bound pod, another object, or None for the incoming pod's own spec."""
    field: str
    """Relative to the pod's spec, unless the owner is a Ref."""
    label: str
    """The label, taint, port or resource through which it acts."""
    detail: str
    """A phrase that follows the owner's name."""


class Refusal(Struct, eq=False):
    """One reason, and the nodes that have it. There may be none."""

    plugin: "Filter"
    cause: Cause
    reason: str
    nodes: Mask
    subject: Any = None
    """The term, port, resource or volume in question, for the plugin and the rules to read."""
    unresolvable: bool | Callable[[], Mask] = False
    """Whether, or where, the scheduler holds that preemption cannot help."""
    stage: Stage = Stage.FILTER
    reason_at: Callable[[int], str] | None = None
    """Set where the words differ from node to node."""


class Filter(ABC):
    """The class's name is upstream's."""

    reports_every_reason: ClassVar[bool] = False

    def __init__(self, args: Mapping[str, Any]) -> None:
        self.args = args

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def refusals(self, pod: Pod, placement: Placement) -> Iterable[Refusal]:
        """In the order in which upstream checks them."""

    @abstractmethod
    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterable[Obstacle]:
        """What is behind one of this plugin's refusals on one of its nodes."""


class PreFilterOnly(Filter):
    """A plugin that a profile disables at the filter extension point, and so leaves running at the one before."""

    def __init__(self, plugin: Filter) -> None:
        super().__init__(plugin.args)
        self._plugin = plugin

    @property
    def name(self) -> str:
        return self._plugin.name

    def refusals(self, pod: Pod, placement: Placement) -> Iterable[Refusal]:
        return [replace(r, plugin=self) for r in self._plugin.refusals(pod, placement) if r.stage is not Stage.FILTER]

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterable[Obstacle]:
        return self._plugin.obstacles(pod, placement, refusal, node)
