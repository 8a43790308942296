"""A harm is what a run does to one workload, together with the moment at which it does so."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from schedaudit.api.scenario_result import Effect
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.scenario.procedures import Procedure
from schedaudit.scenario.stranded import Stranded
from schedaudit.snapshot.workload import Workload


class HarmKind(Enum):
    REFUSED = auto()
    """The Eviction API refuses its pods for good."""
    FORBIDDEN = auto()
    """An annotation keeps Karpenter from replacing a node."""
    UNPLACEABLE = auto()
    """Karpenter leaves a node alone, since its pods would not fit elsewhere."""
    SHORT = auto()
    """It is short when the scenario ends."""
    STRANDED = auto()
    """Its pods on a failed node get no working replacement."""
    DIP = auto()
    """It is short between two actions."""


class Moment(NamedTuple):
    step: int
    """This is the position of the step in the scenario, from 0."""
    procedure: Procedure | None = None
    """This is set if a drain cannot finish. Otherwise the moment is the end of an action, or of the scenario."""
    node: str = ""
    position: int = 0
    nodes: int = 0
    is_after_stop: bool = False
    """The scenario has ended before this moment. The run goes on as if the earlier drain had been forced."""

    @property
    def effect(self) -> Effect | None:
        return self.procedure.when_blocked if self.procedure else None


@dataclass(frozen=True, eq=False)
class Harm:
    """It can be examined only until the run goes on."""

    kind: HarmKind
    victim: Workload
    moment: Moment
    missing: int = 0
    since: str = ""
    """It has been short since this happened, such as "node-3 is drained"."""
    refused: Sequence[Pod] = ()
    annotated: Sequence[Node | Pod] = ()
    stranded: Sequence[Stranded] = ()

    @property
    def is_forced(self) -> bool:
        return self.kind is HarmKind.REFUSED and self.moment.effect == "force"

    @property
    def fails_the_scenario(self) -> bool:
        return self.kind is not HarmKind.DIP and not self.is_forced
