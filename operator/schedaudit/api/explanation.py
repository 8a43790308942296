"""Why one pod fits or fails, node by node, as `explain` prints it."""

from pydantic import Field

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import RefusingNodes, Skipped


class NodeReason(Model):
    """One reason for which a node refuses a pod."""

    plugin: str
    reason: str
    """The scheduler's own words."""
    details: list[str] = Field(default_factory=list)
    """What the scheduler withholds."""


class Preemption(Model):
    """What the scheduler would evict to make room."""

    node: str
    evicted: list[ObjectRef]
    budget_violations: int = 0
    tied_nodes: list[str] = Field(default_factory=list)
    """Every node that is as good a choice, where there are several."""


class Explanation(Model):
    subject: ObjectRef
    feasible_nodes: list[str] = Field(default_factory=list)
    scheduler_message: str | None = None
    """Null where a node fits."""
    scores: dict[str, dict[str, int]] = Field(default_factory=dict)
    """Weighted scores by node and plugin. The scheduler does not score a lone feasible node."""
    chosen_node: str | None = None
    tied_nodes: list[str] = Field(default_factory=list)
    """Every node with the best score, where there are several. The real scheduler picks one at random."""
    refusal: str | None = None
    """Why the API server would not create the pod."""
    nodes: list[RefusingNodes] = Field(default_factory=list)
    """The nodes that refuse, grouped by the reason that the scheduler reports."""
    reasons: dict[str, list[NodeReason]] = Field(default_factory=dict)
    """Every reason of every node that refuses."""
    nearest_miss: str | None = None
    preemption: Preemption | None = None
    assumptions: list[str] = Field(default_factory=list)


class ExplainResult(Model):
    explanations: list[Explanation] = Field(default_factory=list)
    skipped: list[Skipped] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
