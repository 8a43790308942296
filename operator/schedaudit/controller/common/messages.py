"""What the kopf process and the audit process tell each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.audit_summary import Outcome
from schedaudit.snapshot.snapshot import Snapshot


@dataclass(frozen=True)
class Setup:
    """The first message."""

    log_format: str
    log_level: str
    warm_up: Callable[[Snapshot], object] | None
    """Set where queries are to be answered."""


class Step(Enum):
    LIST_STARTED = auto()
    LISTED = auto()
    LIST_ENDED = auto()
    CHANGED = auto()
    DELETED = auto()


@dataclass(frozen=True, slots=True)
class Update:
    """News of one kind. A list that ends replaces all that was known of the kind."""

    kind: str
    step: Step
    objects: list[bytes] = field(default_factory=list)


@dataclass(frozen=True)
class Policy:
    """An AuditPolicy with a valid spec."""

    name: str
    uid: str
    generation: int
    spec: PolicySpec = field(compare=False)
    request: str = ""
    """The value of the annotation that asks for an audit and a digest now."""


class Epoch(NamedTuple):
    """An outcome is good only within the epoch in which its audit began."""

    gaps: int = 0
    """How often a watch has been interrupted."""
    term: str | None = None
    """The replica's term as leader."""


@dataclass(frozen=True)
class Assignment:
    """What to audit. Each new one causes an audit, unless the mirror is not current."""

    policies: tuple[Policy, ...] = ()
    current: bool = False
    epoch: Epoch = field(default_factory=Epoch)
    version: str = ""
    """The API server's."""
    unreadable: tuple[tuple[str, str], ...] = ()
    """The optional kinds that cannot be read, each with the refusal."""


@dataclass(frozen=True)
class AuditsStarted:
    pass


@dataclass(frozen=True)
class AuditsEnded:
    epoch: Epoch
    outcomes: dict[Policy, Outcome | str]
    """A string is the error of an audit that failed."""
    seconds: list[float]
    objects: dict[str, int]
