"""A `Dependency` says which pods can change a refusal, so that the queue and preemption can skip all other pods."""

from collections.abc import Callable, Container

from msgspec import Struct

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.selectors import Selector
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import VOLUMES, IndexKey
from schedaudit.scheduler.state.topology import Topology

_EVERY_POD = PodSelector(Selector(), frozenset(), Selector())


class Dependency(Struct, frozen=True, kw_only=True):
    is_local: bool
    """This is true if a pod can change the refusal only on the pod's own node."""
    selector: PodSelector = _EVERY_POD
    condition: Callable[[PodShape], bool] | None = None
    """Only the pods that meet the condition matter or, if there is none, those that the selector matches."""
    keys: tuple[IndexKey, ...] = ()
    """Every pod that meets the condition has one of these index keys. They only make it faster to find."""
    arrival_helps: bool = False
    """This is true if the arrival of such a pod can end the refusal."""
    departure_hurts: bool | Container[int] = False
    """This says whether, or on which nodes, evicting such a pod can make its own node refuse."""
    lasts_while: IndexKey | None = None
    """A node refuses for as long as any of its pods has this index key."""
    one_is_enough: bool = False
    """A pod's departure changes nothing if another such pod stays on its node."""
    domains: Topology | None = None
    """The nodes of one domain have the same obstacles. If the refusal is local, the obstacles must be these pods."""

    def includes(self, shape: PodShape, placement: Placement) -> bool:
        return self.condition(shape) if self.condition else placement.selects(self.selector, shape)

    def bound_shapes(self, placement: Placement) -> list[PodShape]:
        index = placement.index
        holders = (shape for key in self.keys for shape in index.holders.get(key, ()))
        candidates = holders if self.keys else index.shapes.candidates(self.selector)
        return [shape for shape in candidates if self.includes(shape, placement)]


ANY_POD = Dependency(is_local=False, arrival_helps=True, departure_hurts=True)
"""This is always correct, and it turns off the most shortcuts."""
PODS_ON_THE_NODE = Dependency(is_local=True)
"""This suits a refusal that ends when enough pods leave the node."""
PODS_WITH_VOLUMES = Dependency(
    is_local=False, condition=lambda shape: shape.demands.has_volumes, keys=((VOLUMES, False), (VOLUMES, True))
)
