"""This module recognises a cluster whose control plane a cloud provider runs."""

from schedaudit.cluster.node import Node
from schedaudit.snapshot.snapshot import Snapshot

_NODE_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "eks.amazonaws.com/compute-type",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/cluster",
)


def is_managed(snapshot: Snapshot) -> bool:
    """Return whether the cluster is one of EKS, GKE and AKS."""

    def find() -> bool:
        nodes = snapshot.table(Node).values()
        return any(key in node.labels for node in nodes for key in _NODE_LABELS)

    return "-eks-" in snapshot.coverage.version or snapshot.scope("").memo.get(is_managed, find)
