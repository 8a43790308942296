"""A candidate is a change that might end a shortage, before anything has verified it."""

import re
from collections.abc import Callable, Iterable
from enum import IntEnum, auto
from typing import Any, NamedTuple

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.selectors import LabelSelector
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing

Path = tuple[str | int, ...]
APPEND = "-"
"""As the last step of a path: the end of a list."""


class FixKind(IntEnum):
    """The ways to end a shortage, least invasive first. A finding offers one fix of each at most."""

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
    way: FixKind
    summary: str
    edits: list[Edit]
    gives_up: str = ""
    """A sentence."""
    manual_steps: tuple[str, ...] = ()


FixGenerator = Callable[[Diagnosis], Iterable[Candidate]]


def in_pod(workload: Workload, path: Path, value: Any) -> Edit:
    """An edit of the workload's template. The path starts with `metadata` or `spec`."""
    prefix = workload.controller.template_field.split(".") if workload.controller else []
    return Edit(workload.ref, (*prefix, *path), value)


def path_of(field: str) -> Path:
    """For a field without dots in its keys, such as `spec.containers[0]`."""
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"\w+", field))


def written(workload: Workload) -> PodTemplate:
    """Its template, which is empty where it has none to edit."""
    return workload.controller.template if workload.controller else PodTemplate()


def next_shape(workload: Workload, diagnosis: Diagnosis) -> PodShape:
    """Its terms and spreads stand at the positions of the written ones."""
    return shapes_of(workload, diagnosis.state.snapshot)[0]


def own_selector(workload: Workload) -> LabelSelector | None:
    """The selector by which its controller knows its pods."""
    return workload.controller.selector if workload.controller else None


def own_labels(workload: Workload) -> dict[str, str]:
    """The labels by which its controller knows its pods or, without a selector, all that it writes."""
    selector = own_selector(workload)
    return dict(selector.match_labels if selector and selector.match_labels else written(workload).metadata.labels)


def names(workloads: Iterable[Workload], diagnosis: Diagnosis) -> str:
    return listing(workload.ref.seen_from(diagnosis.victim.ref.namespace) for workload in workloads)
