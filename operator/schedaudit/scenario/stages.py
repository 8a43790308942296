"""A stage is one part of a step, in which nodes are named by their numbers in the table of nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from schedaudit.api.scenario import NodeChanges
from schedaudit.cluster.meta import Ref
from schedaudit.scenario.procedures import Procedure


@dataclass(frozen=True, eq=False)
class Stage:
    step: int
    """This is the position of its step in the scenario, from 0."""


@dataclass(frozen=True, eq=False)
class Drains(Stage):
    """Nodes are drained and deleted, and may be replaced."""

    old: tuple[int, ...]
    """Unless the order is `any`, they are drained in this order."""
    procedure: Procedure
    surge: int = 0
    at_once: int = 1
    new: Mapping[int, int] = field(default_factory=dict)
    """This maps each old node to its replacement."""
    changes: NodeChanges | None = None
    is_surplus: bool = False
    """These are the surge nodes that an earlier stage of the step added, of which only some may exist."""


@dataclass(frozen=True, eq=False)
class Joining(Stage):
    choices: tuple[tuple[int, ...], ...]
    """One of these sets of nodes joins. There are several if the provider picks the zones."""


@dataclass(frozen=True, eq=False)
class Failing(Stage):
    nodes: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Scaling(Stage):
    replicas: Mapping[Ref, int]
