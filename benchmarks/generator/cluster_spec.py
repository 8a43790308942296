"""A ClusterSpec says which cluster to generate."""

from dataclasses import dataclass
from enum import StrEnum

MAX_NODES = 5000
"""Kubernetes supports at most this many nodes."""


class Form(StrEnum):
    """A cluster is either the usual one, or one of several that are difficult to audit."""

    USUAL = "usual"
    SHARED_LABEL = "shared-label"
    """Every workload has an anti-affinity to one label, which one workload in a hundred carries."""
    OWN_TEMPLATES = "own-templates"
    """Every pod is a separate workload."""
    ONE_PER_NODE = "one-per-node"
    """One workload has a replica on every node, and an anti-affinity to itself."""
    HUGE_HPA = "huge-hpa"
    """One HPA's maximum is a million."""
    FULL = "full"
    """No CPU is free and no Deployment may lose a pod, so every rollout gets stuck."""
    PENDING = "pending"
    """Two pods for each node are Pending, because no node has enough CPU."""


@dataclass(frozen=True)
class ClusterSpec:
    """The cluster has 30 pods and 3 workloads for each node."""

    nodes: int = MAX_NODES
    fullness: float = 0.9
    """This share of all CPU is requested."""
    form: Form = Form.USUAL
    seed: int = 1
    padded: bool = True
    """If true, pods carry the probes, variables and statuses that bring them to 5 KB."""

    def __str__(self) -> str:
        return f"{self.form}-{self.nodes}-{self.fullness:g}-{self.seed}{'' if self.padded else '-small'}"
