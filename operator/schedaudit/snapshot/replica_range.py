"""This module says between which numbers of replicas a HorizontalPodAutoscaler or KEDA keeps a workload."""

from typing import NamedTuple

from schedaudit.cluster.autoscaling import KEDA_PAUSE, HorizontalPodAutoscaler, ScaledObject
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.selectors import as_integer


class ReplicaRange(NamedTuple):
    owner: Ref
    """A fix edits the `fields` of this object's spec."""
    least: int
    most: int
    fields: tuple[str, str] = ("minReplicas", "maxReplicas")
    grows: bool = True
    """This is false if scaling up is disabled. The minimum applies all the same."""
    at_zero: int | None = None
    """A workload with no replicas is raised to this many at once. None means that it stays off, and 0 that it idles."""

    @staticmethod
    def of(horizontal: HorizontalPodAutoscaler | None, scaled: ScaledObject | None) -> "ReplicaRange | None":
        """A ScaledObject goes first, because KEDA overwrites the HorizontalPodAutoscaler that it makes."""
        if scaled:
            return _of_scaled_object(scaled)
        if horizontal is None:
            return None
        spec = horizontal.spec
        idles = horizontal.status.conditions or horizontal.labels.get("app.kubernetes.io/managed-by") == "keda-operator"
        least, grows = max(1, spec.min_replicas), spec.behavior.scales_up
        return ReplicaRange(horizontal.ref, least, spec.max_replicas, grows=grows, at_zero=0 if idles else None)

    def applied_to(self, replicas: int | None) -> int:
        """Return the replicas that the autoscaler sets at once, whatever the load is."""
        if replicas == 0:
            return self.at_zero or 0
        return max(self.least, min(replicas or 1, self.most))


def _of_scaled_object(scaled: ScaledObject) -> ReplicaRange | None:
    spec, fields = scaled.spec, ("minReplicaCount", "maxReplicaCount")

    def is_set(suffix: str) -> bool:
        return scaled.annotation(KEDA_PAUSE + suffix).lower() in ("true", "t", "1")

    if (fixed := as_integer(scaled.annotation(f"{KEDA_PAUSE}-replicas"))) is not None:
        return ReplicaRange(scaled.ref, max(0, fixed), max(0, fixed), fields, False, max(0, fixed))
    if is_set(""):
        return None
    grows = spec.advanced.horizontal_pod_autoscaler_config.behavior.scales_up and not is_set("-scale-out")
    at_zero = 0 if spec.idle_replica_count == 0 else spec.min_replica_count
    return ReplicaRange(scaled.ref, max(1, spec.min_replica_count), spec.max_replica_count, fields, grows, at_zero)
