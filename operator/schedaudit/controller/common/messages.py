"""The kopf process and the audit process exchange these messages."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.audit_summary import AuditSummary
from schedaudit.snapshot.snapshot import Snapshot


@dataclass(frozen=True)
class Setup:
    """The audit process receives this message first."""

    log_format: str
    log_level: str
    warm_up: Callable[[Snapshot], object] | None
    """This is set only if the audit process must answer admission queries."""


class UpdateType(Enum):
    LIST_STARTED = auto()
    LISTED = auto()
    LIST_ENDED = auto()
    CHANGED = auto()
    DELETED = auto()


@dataclass(frozen=True, slots=True)
class Update:
    """A reflector reports objects of one kind. A completed list replaces all earlier objects of that kind."""

    kind: str
    type: UpdateType
    objects: list[bytes] = field(default_factory=list)


@dataclass(frozen=True)
class Policy:
    """This is an AuditPolicy whose spec is valid."""

    name: str
    uid: str
    generation: int
    spec: PolicySpec = field(compare=False)
    request: str = ""
    """This is the value of the annotation schedaudit.io/audit-now."""


class Epoch(NamedTuple):
    """A summary is valid only while no watch has been interrupted and the leader has not changed since its audit."""

    interruptions: int = 0
    term: str | None = None


@dataclass(frozen=True)
class Assignment:
    """Each new assignment starts an audit of its policies, provided that the informer cache is in sync."""

    policies: tuple[Policy, ...] = ()
    synced: bool = False
    epoch: Epoch = field(default_factory=Epoch)
    server_version: str = ""
    unreadable: tuple[tuple[str, str], ...] = ()
    """Each pair holds an optional kind that cannot be read and the error."""


class AuditsStarted:
    """This message lets the kopf process notice an audit that hangs."""


class AuditsStopped:
    """A change has stopped the search for fixes. The next audit starts only once the informer cache is in sync."""


@dataclass(frozen=True)
class VerdictsReady:
    """The audits still search for fixes. Reports are written from these summaries, but no events and no alerts."""

    epoch: Epoch
    summaries: dict[Policy, AuditSummary | str]


@dataclass(frozen=True)
class AuditsEnded:
    epoch: Epoch
    summaries: dict[Policy, AuditSummary | str]
    """The value is an error message if the audit failed."""
    seconds: list[float]
    """This holds the duration of each policy's audit."""
    objects: dict[str, int]
    """This counts the objects of each kind in the snapshot."""


AuditProgress = AuditsStarted | AuditsStopped | VerdictsReady | AuditsEnded
"""The audit process sends these messages."""
