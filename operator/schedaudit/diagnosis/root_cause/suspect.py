"""A suspect is an obstacle that may be the root cause, together with the way to remove it in a simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from schedaudit.apiserver.denial import Denial
from schedaudit.apiserver.pod_node_selector import NamespaceSelector
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.root_cause.additions import Addition
from schedaudit.diagnosis.root_cause.node_changes import NodeChange
from schedaudit.diagnosis.root_cause.node_conditions import NodeCondition
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.core.state import SimulationState


class Tier(IntEnum):
    """Among the obstacles whose removal ends a shortage, one of the first tier is the root cause."""

    BROKEN = auto()
    CONFIGURATION = auto()
    """Someone else's configuration is in the way."""
    CAPACITY = auto()
    """Other workloads use the capacity."""
    OWN = auto()
    NORMAL = auto()
    """A normal part of the cluster is in the way, such as the taint of a pool that the victim does not select."""


class StalePods(NamedTuple):
    """These Pending pods were made before their template, or something that admits them, was changed."""

    pods: list[Pod]


@dataclass(frozen=True, eq=False)
class Suspect:
    tier: Tier
    cause: Cause
    remove: Callable[[SimulationState], None]
    """It may change the state only through the undo log."""
    owner: Ref | None = None
    """This object is to be the first culprit. If it is None, the rule decides."""
    subject: NodeCondition | NodeChange | Addition | StalePods | NamespaceSelector | Denial | None = None
    nodes: int = 0
    """It excludes this many nodes."""
    is_stray: bool = False
    """The subject is a taint that seems to have been left behind."""
    pod_without: Callable[[Pod], Pod] | None = None
    """If the obstacle is something that admission added to the pod, this returns a pod that lacks it."""

    def is_refusal_by(self, *causes: Cause) -> bool:
        """Return whether this is one of these causes itself, and not a condition, addition or stale pod behind it."""
        return self.subject is None and self.cause in causes


class RootCause(NamedTuple):
    suspects: list[Suspect]
    """Removing these together ends the shortage. There is one, unless no single obstacle is enough."""
    taken_nodes: Mask | None = None
    """The missing pods then go to these nodes."""
    usable_nodes: Mask | None = None
    """Nothing but other pods then keeps the victim off these nodes. It is set if a suspect is a condition of nodes."""

    @property
    def conditions(self) -> dict[NodeCondition, Mask]:
        """This maps each condition of nodes among the suspects to the nodes on which it matters to the victim."""
        if self.taken_nodes is None or self.usable_nodes is None:
            return {}
        subjects, relevant = (each.subject for each in self.suspects), self.taken_nodes | self.usable_nodes
        return {each: each.nodes & relevant for each in subjects if isinstance(each, NodeCondition)}
