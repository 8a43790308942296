"""What cluster to generate."""

from dataclasses import dataclass
from enum import StrEnum

ENVELOPE = 5000
"""The most nodes that Kubernetes supports."""


class Form(StrEnum):
    """The usual cluster, and the awkward ones."""

    USUAL = "usual"
    SHARED_LABEL = "shared-label"
    """Every workload repels one label, which one in a hundred carries."""
    OWN_TEMPLATES = "own-templates"
    """Every pod is a workload of its own."""
    ONE_PER_NODE = "one-per-node"
    """One workload has a replica on every node, and repels itself."""
    HUGE_HPA = "huge-hpa"
    """One HPA's maximum is a million."""
    FULL = "full"
    """No CPU is free and no Deployment may lose a pod, so every rollout sticks."""
    PENDING = "pending"
    """Two pods for each node are Pending, for want of room."""


@dataclass(frozen=True)
class Recipe:
    """A node brings 30 pods and 3 workloads."""

    nodes: int = ENVELOPE
    fullness: float = 0.9
    """The share of all CPU that is requested."""
    form: Form = Form.USUAL
    seed: int = 1
    padded: bool = True
    """Whether pods carry the probes, variables and statuses that bring them to 5 KB."""

    def __str__(self) -> str:
        return f"{self.form}-{self.nodes}-{self.fullness:g}-{self.seed}{'' if self.padded else '-small'}"
