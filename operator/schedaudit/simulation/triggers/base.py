"""A trigger's model lists its cases, and can show by a capacity bound that none of them needs a simulation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import Node
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.fastpath.competitors import Competitors
from schedaudit.simulation.fastpath.headroom import Headroom
from schedaudit.snapshot.workload import Workload


@dataclass(frozen=True, eq=False)
class TriggerCase:
    """A case is one instance of a trigger: this pod is replaced, or that node is drained."""

    trigger: Trigger
    describe: Callable[[str], str]
    """It completes "... when", given the name of the subject, or "" if the subject is the victim."""
    start: Callable[[SimulationState], None]
    """It makes the event happen, and may change the state only through the undo log."""
    subject: Workload | None = None
    """The event happens to this workload, unless it happens to nodes."""
    tie_steps: int = 0
    """This many steps are spent on other tie-breaks than the likeliest. It is 0 if they cannot change the outcome."""
    has_upper_bound: bool = False
    """Set this if the victim must place all its missing pods afterwards, so that too little capacity is a proof."""
    closes: Mask | None = None
    """These nodes accept no more pods."""
    evicts: bool = False
    """Their pods leave through the Eviction API."""
    place: str = ""
    """This names the closed nodes: "the zone a"."""
    at_risk: Collection[Ref] | None = None
    """If this is set, a capacity bound has shown that all other workloads' pods find a node."""
    lost_zone: str | None = None
    """An autoscaler cannot add nodes in this zone."""
    unchanged_nodes: Mapping[int, Node] = field(default_factory=dict)
    """A scenario's new nodes would look like this if it had not changed their size, labels or taints."""
    other_starts: Sequence[Callable[[SimulationState], None]] = ()
    """Each is played as well as `start`. It makes choices that are common, but that a search of ties would try last."""


class _Base:
    """One instance serves one simulation, starting from the state in which `now` has ended."""

    is_incremental: ClassVar[bool] = False
    """Set this only if `Headroom.margin` covers the trigger. Otherwise every change leads to a whole audit."""
    starts_from_zero: ClassVar[bool] = False
    """Set this if the trigger also applies to a workload that an autoscaler has scaled to zero."""

    def __init__(self, trigger: Trigger, state: SimulationState, competitors: Competitors) -> None:
        self.trigger = trigger
        self.state = state
        self.competitors = competitors
        self.limits = state.limits


class WorkloadTrigger(_Base, ABC):
    """The event happens to one workload at a time."""

    def applies_to(self, model: ControllerModel) -> bool:
        return True

    def skip_reason(self, workload: Workload) -> str:
        """Say why a workload to which the trigger does not apply must be reported as not judged, if it must."""
        return ""

    def is_safe(self, headroom: Headroom) -> bool:
        """Return True only if no case can leave any workload short. The cases are then not simulated."""
        return False

    @abstractmethod
    def cases(self, model: ControllerModel, headroom: Headroom | None) -> Iterable[TriggerCase]:
        """List the cases for one workload. There is no headroom while bounds are turned off."""


class NodeTrigger(_Base, ABC):
    """The event happens to nodes, and so to many workloads at once."""

    def weight(self) -> int:
        """For progress reports, estimate how many times the cases move each workload's pods."""
        return 1

    def note_workload(self, model: ControllerModel, headroom: Headroom | None) -> None:
        """This is called for every workload before `cases`, so that a bound can rule cases out."""

    @abstractmethod
    def cases(self) -> list[TriggerCase]:
        """List the cases that may leave a workload short."""


TriggerModel = WorkloadTrigger | NodeTrigger
