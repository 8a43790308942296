"""A candidate is a change that might end a shortage, before anything has verified it."""

import re
from collections.abc import Callable, Iterable
from enum import IntEnum, auto
from typing import Any, NamedTuple

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.snapshot.workload import Workload

Path = tuple[str | int, ...]
APPEND = "-"
"""As the last step of a path, this refers to the end of a list."""


class FixKind(IntEnum):
    """The least invasive kind of fix comes first. A finding offers at most one fix of each kind."""

    CORRECT = auto()
    RELABEL = auto()
    HONOR_TAINTS = auto()
    ONE_REVISION = auto()
    ONE_UNAVAILABLE = auto()
    NARROW = auto()
    TOLERATE = auto()
    MOVE_PORT = auto()
    LOWER_MAXIMUM = auto()
    RAISE_QUOTA = auto()
    LOOSEN = auto()
    PREFER = auto()
    DROP = auto()
    LOWER_REQUEST = auto()
    RECREATE = auto()
    FEWER_REPLICAS = auto()


class Edit(NamedTuple):
    ref: Ref
    path: Path
    value: Any
    """None removes the field."""


class Candidate(NamedTuple):
    kind: FixKind
    summary: str
    edits: list[Edit]
    gives_up: str = ""
    """This sentence says what no longer holds afterwards."""
    manual_steps: tuple[str, ...] = ()
    is_local: bool = False
    """The evaluator sets this if the text reads the same for a tenant, and so mentions no other namespace."""


FixGenerator = Callable[[Diagnosis], Iterable[Candidate]]


def in_pod(workload: Workload, path: Path, value: Any) -> Edit:
    """Return an edit of the workload's pod template. The path starts with `metadata` or `spec`."""
    prefix = workload.controller.template_field.split(".") if workload.controller else []
    return Edit(workload.ref, (*prefix, *path), value)


def path_of(field: str) -> Path:
    """Split a field such as `spec.containers[0]`, whose keys must not contain dots."""
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"\w+", field))


def written(workload: Workload) -> PodTemplate:
    """Return the workload's pod template, which is empty if it has none to edit."""
    return workload.controller.template if workload.controller else PodTemplate()


def names(workloads: Iterable[Workload], diagnosis: Diagnosis) -> str:
    return diagnosis.audience.names(workload.ref for workload in workloads)
