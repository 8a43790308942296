"""This module lists the kinds that a snapshot holds. The readers, the watches and the RBAC rules all use it."""

from dataclasses import dataclass
from typing import Any

from schedaudit.cluster import autoscaling, devices, namespace_objects, node, node_autoscaling, storage
from schedaudit.cluster.meta import Resource
from schedaudit.cluster.webhooks import WEBHOOK_KINDS
from schedaudit.cluster.workloads import WORKLOAD_KINDS


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    version: str
    plural: str
    namespaced: bool
    model: type[Resource] | None = None
    """This is None for Pod, which has a layout of its own, and for kinds that no snapshot holds."""
    optional: bool = False
    """A cluster may not serve an optional kind, and an audit can run without it."""
    field_selector: str = ""
    label_selector: str = ""
    is_dispensable: bool = False
    """Without such a kind, a shortage is still found once the cluster shows it, so the operator works as usual."""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version


def _kind(model: type[Resource], plural: str, version: str = "v1", namespaced: bool = True, **options: Any) -> Kind:
    return Kind(model.__name__, model.group, version, plural, namespaced, model, **options)


def _add_on(model: type[Resource], plural: str, version: str = "v1", **options: Any) -> Kind:
    return _kind(model, plural, version, optional=True, is_dispensable=True, **options)


def makes_pods(kind: str) -> bool:
    return kind == "Pod" or kind in WORKLOAD_KINDS


KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        _kind(node.Node, "nodes", namespaced=False),
        _kind(namespace_objects.Namespace, "namespaces", namespaced=False),
        *(
            (_kind if model.group in ("apps", "batch") else _add_on)(
                model, model.plural or f"{name.lower()}s", model.version
            )
            for name, model in WORKLOAD_KINDS.items()
        ),
        Kind("Pod", "", "v1", "pods", namespaced=True),
        _kind(namespace_objects.Service, "services"),
        _kind(namespace_objects.ReplicationController, "replicationcontrollers", optional=True),
        _kind(namespace_objects.LimitRange, "limitranges"),
        _kind(namespace_objects.ResourceQuota, "resourcequotas"),
        _kind(namespace_objects.PriorityClass, "priorityclasses", namespaced=False),
        _kind(namespace_objects.RuntimeClass, "runtimeclasses", namespaced=False),
        _kind(namespace_objects.PodDisruptionBudget, "poddisruptionbudgets"),
        _kind(namespace_objects.NetworkPolicy, "networkpolicies"),
        _kind(namespace_objects.Event, "events", optional=True, field_selector="reason=FailedCreate"),
        _add_on(namespace_objects.ServiceAccount, "serviceaccounts"),
        *(_add_on(model, f"{model.__name__.lower()}s", namespaced=False) for model in WEBHOOK_KINDS),
        _kind(storage.PersistentVolumeClaim, "persistentvolumeclaims"),
        _kind(storage.PersistentVolume, "persistentvolumes", namespaced=False),
        _kind(storage.StorageClass, "storageclasses", namespaced=False),
        _kind(storage.CSINode, "csinodes", namespaced=False),
        _kind(storage.CSIDriver, "csidrivers", namespaced=False),
        _kind(storage.CSIStorageCapacity, "csistoragecapacities"),
        _kind(storage.VolumeAttachment, "volumeattachments", namespaced=False),
        _kind(autoscaling.HorizontalPodAutoscaler, "horizontalpodautoscalers", "v2"),
        _add_on(autoscaling.VerticalPodAutoscaler, "verticalpodautoscalers"),
        _add_on(autoscaling.ScaledObject, "scaledobjects", "v1alpha1"),
        _add_on(node_autoscaling.NodePool, "nodepools", namespaced=False),
        _add_on(node_autoscaling.EC2NodeClass, "ec2nodeclasses", namespaced=False),
        _add_on(node_autoscaling.ComputeClass, "computeclasses", namespaced=False),
        _add_on(
            node_autoscaling.ConfigMap,
            "configmaps",
            field_selector=f"metadata.name={node_autoscaling.AUTOSCALER_STATUS}",
        ),
        _add_on(devices.DeviceClass, "deviceclasses", namespaced=False),
        _add_on(devices.ResourceSlice, "resourceslices", namespaced=False),
        _add_on(devices.ResourceClaim, "resourceclaims"),
        _add_on(devices.ResourceClaimTemplate, "resourceclaimtemplates"),
    )
}
