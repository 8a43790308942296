"""A candidate is a change that might end a shortage, before anything has verified it."""

import re
import shlex
from collections.abc import Callable, Iterable
from enum import IntEnum, auto
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from schedaudit.cluster.meta import Ref, Resource
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.root_cause.suspect import Tier
from schedaudit.snapshot.snapshot import ClusterObject, Deletion
from schedaudit.snapshot.workload import Workload

Path = tuple[str | int, ...]
_R = TypeVar("_R", bound=Resource)
APPEND = "-"
"""As the last step of a path, this refers to the end of a list."""


class FixKind(IntEnum):
    """The least invasive kind of fix comes first. A finding offers at most one fix of each kind."""

    RESTORE_NODES = auto()
    MARK_OUT_OF_SERVICE = auto()
    DELETE_NODES = auto()
    DELETE_POD = auto()
    CORRECT = auto()
    ROLL_BACK = auto()
    GUESS_LABEL = auto()
    STATE_REQUEST = auto()
    RAISE_QUOTA = auto()
    LET_NODES_BE_ADDED = auto()
    CREATE = auto()
    ALLOW_EVICTION = auto()
    MORE_REPLICAS = auto()
    RAISE_PRIORITY = auto()
    RELABEL = auto()
    HONOR_TAINTS = auto()
    ONE_REVISION = auto()
    ONE_UNAVAILABLE = auto()
    NARROW = auto()
    NARROW_TOPOLOGY = auto()
    TOLERATE = auto()
    MOVE_PORT = auto()
    CHANGE_ADMISSION = auto()
    LOOSEN = auto()
    LOWER_CONSUMER_REQUEST = auto()
    LOWER_REQUEST = auto()
    RECREATE = auto()
    LOWER_MAXIMUM = auto()
    SCALE_CONSUMER_DOWN = auto()
    PREFER = auto()
    DROP = auto()
    FEWER_REPLICAS = auto()
    LOSE_POD = auto()

    @property
    def is_last_resort(self) -> bool:
        """These kinds give up pods, autoscaling range or a placement rule."""
        return self >= FixKind.LOWER_MAXIMUM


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
    commands: tuple[str, ...] = ()
    effects: tuple[ClusterObject | Deletion, ...] = ()
    """The commands and manual steps, or a controller that reacts to the edits, make these changes."""
    is_workaround: bool = False
    """This is set if the candidate leaves the root cause as it is."""
    is_local: bool = False
    """The evaluator sets this if the text reads the same for a tenant, and so mentions no other namespace."""

    @property
    def rank(self) -> tuple[bool, bool, FixKind]:
        return self.kind.is_last_resort, self.is_workaround, self.kind

    def joined(self, other: "Candidate") -> "Candidate":
        return self._replace(
            summary=f"{self.summary}, and {other.summary[0].lower()}{other.summary[1:]}",
            edits=[*self.edits, *other.edits],
            gives_up=f"{self.gives_up} {other.gives_up}".strip(),
            manual_steps=self.manual_steps + other.manual_steps,
            commands=self.commands + other.commands,
            effects=self.effects + other.effects,
        )


FixGenerator = Callable[[Diagnosis], Iterable[Candidate]]


def in_pod(workload: Workload, path: Path, value: Any) -> Edit:
    """Return an edit of the workload's pod template. The path starts with `metadata` or `spec`."""
    prefix = workload.controller.template_field.split(".") if workload.controller else []
    return Edit(workload.template_holder, (*prefix, *path), value)


def kubectl(*words: str) -> str:
    return shlex.join(["kubectl", *words])


def annotated(obj: _R, key: str, value: str | None) -> _R:
    """Return the object as it is after `kubectl annotate`. None removes the annotation."""
    others = {name: text for name, text in obj.metadata.annotations.items() if name != key}
    return replace(obj, metadata=replace(obj.metadata, annotations=others | ({} if value is None else {key: value})))


def path_of(field: str) -> Path:
    """Split a field such as `spec.containers[0]`, whose keys must not contain dots."""
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"\w+", field))


def written(workload: Workload) -> PodTemplate:
    """Return the workload's pod template, which is empty if it has none to edit."""
    return workload.controller.template if workload.controller else PodTemplate()


def consumer_at_fault(diagnosis: Diagnosis) -> Workload | None:
    """Return the other workload whose requests are the root cause."""
    suspect = diagnosis.suspect
    is_consumer = suspect and suspect.tier is Tier.CAPACITY and not suspect.subject
    return diagnosis.state.workloads.get(suspect.owner) if is_consumer and suspect and suspect.owner else None


def newcomer_at_fault(diagnosis: Diagnosis) -> Workload | None:
    """Return the workload that is the root cause if it came after the victim, since it is then the one to change."""
    owner = diagnosis.suspect and diagnosis.suspect.owner
    other = diagnosis.state.workloads.get(owner) if owner else None
    return other if other and other.controller and created(other) > created(diagnosis.victim) else None


def created(workload: Workload) -> str:
    """A manifest that has not been applied sorts after every time."""
    return workload.controller.creation_order if workload.controller else "~"


def names(workloads: Iterable[Workload], diagnosis: Diagnosis) -> str:
    return diagnosis.audience.names(sorted(workload.ref for workload in workloads))
