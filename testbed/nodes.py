"""This module builds Node objects as a kubelet would register them."""

from collections.abc import Iterable, Mapping

from testbed.binaries import NEWEST
from testbed.client import Json

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


def node(
    name: str,
    *,
    cpu: str | float = 4,
    memory: str = "16Gi",
    pods: int = 110,
    labels: Mapping[str, str] | None = None,
    taints: Iterable[str] = (),
    resources: Mapping[str, str] | None = None,
    version: str = NEWEST,
    unschedulable: bool = False,
    conditions: Iterable[Json] = ({"type": "Ready", "status": "True"},),
) -> Json:
    """Return a node, which is Ready by default. Taints are written as for kubectl: "key=value:NoSchedule"."""
    allocatable = {
        "cpu": str(cpu),
        "memory": memory,
        "pods": str(pods),
        "ephemeral-storage": "100Gi",
        **(resources or {}),
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name, "kubernetes.io/os": "linux", **(labels or {})}},
        "spec": {"taints": [_taint(text) for text in taints]} | ({"unschedulable": True} if unschedulable else {}),
        "status": {
            "allocatable": allocatable,
            "capacity": allocatable,
            "conditions": [dict(each) for each in conditions],
            "nodeInfo": {"kubeletVersion": f"v{version}"},
        },
    }


def _taint(text: str) -> Json:
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "effect": effect} | ({"value": value} if value else {})
