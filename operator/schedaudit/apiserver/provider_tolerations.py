"""This module adds the tolerations that the admission of EKS, GKE and AKS gives a pod."""

from schedaudit.cluster.node_autoscaling import COMPUTE_CLASS
from schedaudit.cluster.pod_shape import Demands
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.taints import Toleration
from schedaudit.snapshot.provider import is_managed
from schedaudit.snapshot.snapshot import Snapshot


def _implied(spec: PodSpec) -> list[Toleration]:
    """ExtendedResourceToleration adds one for each extended resource, and GKE one for a selected ComputeClass."""
    demands = Demands.of(spec)
    found = [Toleration(name, "Exists", effect="NoSchedule") for name in demands.requests if "/" in name]
    if name := (spec.node_selector or {}).get(COMPUTE_CLASS):
        found.append(Toleration(COMPUTE_CLASS, "Equal", name, "NoSchedule"))
    return [each for each in found if all(own.key not in ("", each.key) for own in spec.tolerations)]


def provider_tolerations(spec: PodSpec, live: PodSpec | None, snapshot: Snapshot) -> list[Toleration]:
    """List what the provider would add to the spec, unless a `live` pod of the workload shows that it does not."""
    if not is_managed(snapshot):
        return []
    withheld = _implied(live) if live else []
    return [each for each in _implied(spec) if each not in withheld]
