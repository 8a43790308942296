"""These models hold the output of `explain`, which says why a pod fits or fails on each node."""

from typing import Literal

from pydantic import Field

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import Finding, RefusingNodes, Skipped
from schedaudit.api.scenario_result import Outcome


class NodeReason(Model):
    """A NodeReason is one reason why a node rejects a pod."""

    plugin: str
    reason: str
    """reason is the text that kube-scheduler reports."""
    details: list[str] = Field(default_factory=list)
    """details add what kube-scheduler leaves out, such as which taint or pod is in the way."""


class Preemption(Model):
    """A Preemption names the pods that the scheduler would evict, and their node."""

    node: str
    evicted: list[ObjectRef]
    budget_violations: int = 0
    tied_nodes: list[str] = Field(default_factory=list)
    """tiedNodes lists the equally good nodes, if there are several."""


class Disagreement(Model):
    """The model finds a node for a pod that kube-scheduler refused, or refuses it for other reasons."""

    only_recorded: list[str] = Field(default_factory=list)
    """onlyRecorded lists the reasons that only kube-scheduler gave."""
    only_modelled: list[str] = Field(default_factory=list)
    """onlyModelled lists the reasons that only the model gives. It is empty if the model finds a node."""


class Explanation(Model):
    subject: ObjectRef
    finding: Finding | None = None
    """finding holds the root cause and the fixes, from an audit of the subject's workload."""
    recorded_message: str | None = None
    """recordedMessage is what the real scheduler wrote in the Pending pod's PodScheduled condition."""
    disagreement: Disagreement | None = None
    """disagreement is set if the model contradicts recordedMessage."""
    scheduling_gates: list[str] = Field(default_factory=list)
    """schedulingGates names the pod's gates. A gated pod is not tried on any node."""
    feasible_nodes: list[str] = Field(default_factory=list)
    scheduler_message: str | None = None
    """schedulerMessage is what the model expects kube-scheduler to say. It is null if the pod fits on a node."""
    scores: dict[str, dict[str, int]] = Field(default_factory=dict)
    """scores holds the weighted scores by node and plugin. A single feasible node is not scored."""
    chosen_node: str | None = None
    tied_nodes: list[str] = Field(default_factory=list)
    """tiedNodes lists the nodes with the best score, if there are several. kube-scheduler picks one at random."""
    refusal: str | None = None
    """refusal says why the API server would not create the pod."""
    nodes: list[RefusingNodes] = Field(default_factory=list)
    """nodes groups the nodes that reject the pod by the reason that the scheduler reports."""
    reasons: dict[str, list[NodeReason]] = Field(default_factory=dict)
    """reasons lists, for each node that rejects the pod, all of its reasons."""
    nearest_miss: str | None = None
    preemption: Preemption | None = None
    assumptions: list[str] = Field(default_factory=list)


class SkippedSubject(Skipped):
    """The model cannot judge this pod or workload."""

    recorded_message: str | None = None
    """recordedMessage is what the real scheduler wrote in the Pending pod's PodScheduled condition."""


ObstacleKind = Literal[
    "budget",
    "no-other-node",
    "do-not-disrupt",
    "safe-to-evict",
    "local-storage",
    "bare-pod",
    "custom-controller",
    "system-pod",
    "scale-down-disabled",
    "utilization",
]


class NodeObstacle(Model):
    """This is one thing that is in the way of removing a node."""

    kind: ObstacleKind
    subject: ObjectRef
    """subject is a workload with pods on the node, a bare pod, or the node itself."""
    detail: str
    """detail is a phrase that follows the subject's name."""
    stops_drain: bool = False
    """stopsDrain is true if a drain would wait for ever."""
    drain_flag: str = ""
    """drainFlag is the flag without which `kubectl drain` refuses to begin."""
    stops_scale_down: bool = False
    """stopsScaleDown is true if the node's autoscaler leaves the node alone because of it."""


class NodeExplanation(Model):
    node: str
    pods: int
    """pods counts the pods that a drain would evict."""
    autoscaler: Literal["Karpenter", "Cluster Autoscaler", ""] = ""
    """autoscaler is the one that manages the node, if any was detected."""
    obstacles: list[NodeObstacle] = Field(default_factory=list)
    outcome: Outcome
    """outcome and summary are those of `simulate --remove` for the node."""
    summary: str
    findings: list[Finding] = Field(default_factory=list)
    """findings hold the root causes and fixes from that simulation."""
    notes: list[str] = Field(default_factory=list)


class ExplainResult(Model):
    node: NodeExplanation | None = None
    """node is set in place of `explanations` if the subject is a node."""
    explanations: list[Explanation] = Field(default_factory=list)
    skipped: list[SkippedSubject] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
