"""These models hold the output of `simulate`."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import AuditResult

Effect = Literal["wait", "fail", "force", "skip"]
"""This is what a procedure does about a node that cannot be drained."""
ActionKind = Literal[
    "start", "add", "autoscale", "cordon", "drain", "force", "delete", "fail", "scale", "apply", "skip"
]


class Outcome(StrEnum):
    COMPLETES = "Completes"
    MAY_FAIL = "MayFail"
    FAILS = "Fails"


class Stop(Model):
    """The scenario goes wrong at this point."""

    step: int
    """The number of the step, from 1."""
    node: str = ""
    """The node whose drain cannot finish. It is empty if every drain finishes, and a workload is short at the end."""
    position: int = 0
    """The position of that node among those that its step drains, from 1."""
    nodes: int = 0
    """How many nodes the step drains."""
    effect: Effect | None = None
    """What the procedure then does: it waits for ever, fails, or skips the node."""
    victim: ObjectRef
    """The workload whose eviction is refused, or that is short."""


class Outage(Model):
    """A workload has no pod for a time."""

    subject: ObjectRef
    pods: int
    """How many pods it wants."""
    occasion: str
    """When that first happens, such as "node-3 is drained"."""
    in_every_run: bool
    """This is false if some orders of nodes, or some choices of the scheduler, avoid it."""


class LostPod(Model):
    """Nothing replaces this pod, since it has no controller."""

    subject: ObjectRef
    node: str


class DeletedData(Model):
    """The contents of these emptyDir volumes are deleted with a workload's pods."""

    subject: ObjectRef
    pods: int
    volumes: list[str]


class ReplayNode(Model):
    name: str
    zone: str = ""
    pods: int | None = None
    """How many pods it has at the start. It is null for a node that joins later."""


class Move(Model):
    """A pod leaves a node, is placed on one, or does both by way of its replacement."""

    workload: str
    """The workload, as `namespace/name`."""
    source: str = ""
    target: str = ""


class ReplayAction(Model):
    """This is one action, with all that follows until controllers and the scheduler have come to rest."""

    step: int
    kind: ActionKind
    nodes: list[str] = Field(default_factory=list)
    summary: str
    moves: list[Move] = Field(default_factory=list)
    """DaemonSets' pods are left out. A long scenario lists the moves of only its first and last actions."""
    more_moves: int = 0
    pods: dict[str, int] = Field(default_factory=dict)
    """This gives the number of pods on each node where it has changed."""
    short: dict[str, int] = Field(default_factory=dict)
    """These workloads, the first 20, then lack this many pods because of the scenario."""
    is_stop: bool = False


class Replay(Model):
    """This is the run that the summary describes, up to the point at which it stops."""

    nodes: list[ReplayNode] = Field(default_factory=list)
    actions: list[ReplayAction] = Field(default_factory=list)


class ScenarioResult(AuditResult):
    """This is the result of a scenario. Its findings have the trigger `scenario`."""

    outcome: Outcome
    summary: str
    """The outcome, where the scenario stops, and why."""
    stop: Stop | None = None
    steps: list[str] = Field(default_factory=list)
    """Each step in words, with the settings that its procedure gives it."""
    order: list[str] = Field(default_factory=list)
    """The nodes are drained in this order in the run that the summary describes."""
    runs: int = 0
    """The scenario was played this often, with different orders of nodes and tie-breaks."""
    failed_runs: int = 0
    notes: list[str] = Field(default_factory=list)
    """These sentences say what the outcome rests on, and what else would happen."""
    outages: list[Outage] = Field(default_factory=list)
    lost_pods: list[LostPod] = Field(default_factory=list)
    deleted_data: list[DeletedData] = Field(default_factory=list)
    replay: Replay = Field(default_factory=Replay)
