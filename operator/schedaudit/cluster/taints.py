"""This module defines taints and tolerations."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from schedaudit.cluster.meta import Value
from schedaudit.cluster.selectors import Requirement

# A node has a taint with one of these prefixes only while it joins or leaves the cluster.
_JOINING = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cluster.x-k8s.io/uninitialized",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/unregistered",
    "readiness.k8s.io/",
)
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
_DRAINING = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupt")
_UNREACHABLE = (
    "node.kubernetes.io/unreachable",
    OUT_OF_SERVICE,
    "node.cloudprovider.kubernetes.io/shutdown",
)
_LEAVING = (
    *_UNREACHABLE,
    *_DRAINING,
    "DeletionCandidateOfClusterAutoscaler",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "autoscaling.gke.io/defrag-candidate",
)


class Taint(Value, frozen=True):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""

    @property
    def filters(self) -> bool:
        return self.effect != "PreferNoSchedule"

    @property
    def is_transient(self) -> bool:
        """This is true if the taint marks a node that is joining or leaving."""
        return self.key.startswith(_JOINING) or self.key.endswith("/agent-not-ready") or self.is_leaving

    @property
    def is_leaving(self) -> bool:
        return self.key.startswith(_LEAVING)

    @property
    def announces_drain(self) -> bool:
        return self.key.startswith(_DRAINING) or self.key == CORDON.key

    @property
    def is_unreachable(self) -> bool:
        return self.key in _UNREACHABLE

    @property
    def is_outage(self) -> bool:
        """This is true if the node's kubelet does not answer or is not ready."""
        return self.is_unreachable or self.key == "node.kubernetes.io/not-ready"

    def tolerated_by(self, tolerations: Iterable["Toleration"]) -> bool:
        return any(toleration.tolerates(self) for toleration in tolerations)

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(Value, frozen=True, cache_hash=True):
    key: str = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return Requirement(self.key, self.operator, (self.value,)).accepts(taint.value)
        return self.operator == "Exists" or self.value == taint.value


CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
CONTROL_PLANE_KEYS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


@lru_cache(maxsize=1024)
def tolerates_cordon(tolerations: tuple[Toleration, ...]) -> bool:
    return CORDON.tolerated_by(tolerations)
