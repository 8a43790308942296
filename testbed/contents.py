"""These functions dump a whole cluster, wait for it to settle and empty it."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator

from testbed.client import Client, Json, Resource
from testbed.errors import ApiError
from testbed.kubelet import NOT_MOUNTED, is_held
from testbed.waiting import wait_until

Identity = tuple[str, str, str]

CONTROLLERS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "CronJob", "Job")
SCHEDULING_KINDS = (
    *("Node", "Namespace", "Pod", *CONTROLLERS, "ReplicationController", "Service", "HorizontalPodAutoscaler"),
    *("PodDisruptionBudget", "PriorityClass", "RuntimeClass", "LimitRange", "ResourceQuota", "PersistentVolume"),
    *("PersistentVolumeClaim", "StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment"),
)
# The API server maintains these itself.
_OWNED_BY_API_SERVER = {"APIService", "FlowSchema", "PriorityLevelConfiguration", "IPAddress", "ServiceCIDR"}
# Whatever could refuse a deletion or recreate an object goes first, and whatever holds other objects last.
_FIRST = ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", *CONTROLLERS, "Pod")
_LAST = ("Event", "CustomResourceDefinition", "Namespace")
_IN_EVERY_NAMESPACE = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))


def dump(client: Client, kinds: Iterable[str] = SCHEDULING_KINDS) -> Json:
    """Return what `kubectl get KINDS -A -o json` prints."""
    items = [item for kind in kinds for item in client.list(kind)]
    for item in items:
        item["metadata"].pop("managedFields", None)
    return {"apiVersion": "v1", "kind": "List", "items": items}


def placement(client: Client, namespace: str | None = None) -> set[tuple[str, str]]:
    """Return the uid and the node of each pod. The node is empty if the pod is not bound."""
    return {(pod["metadata"]["uid"], pod["spec"].get("nodeName", "")) for pod in client.list("Pod", namespace)}


def settle(client: Client, quiet: float, timeout: float) -> None:
    """Wait until no component has visible work left, and no pod or workload has changed for `quiet` seconds."""
    seen: list[str] = []
    since = time.monotonic()

    def settled() -> bool:
        nonlocal seen, since
        objects = [obj for kind in ("Pod", *CONTROLLERS) for obj in client.list(kind)]
        versions = [obj["metadata"]["resourceVersion"] for obj in objects]
        if versions != seen or any(map(_awaits_work, objects)):
            seen, since = versions, time.monotonic()
            return False
        return time.monotonic() - since >= quiet

    wait_until(settled, "the cluster to settle", timeout)


def _awaits_work(obj: Json) -> bool:
    meta, spec, status = obj["metadata"], obj["spec"], obj.get("status", {})
    if obj["kind"] == "Job":
        return not (status.get("startTime") or status.get("conditions"))
    if obj["kind"] != "Pod":
        return obj["kind"] != "CronJob" and bool(status.get("observedGeneration", 0) < meta["generation"])
    if is_held(obj):
        return False
    if "nodeName" in spec:
        is_starting = status["phase"] == "Pending" and status.get("reason") != NOT_MOUNTED
        return is_starting or bool(meta.get("deletionGracePeriodSeconds"))
    if spec.get("resourceClaims") and not status.get("resourceClaimStatuses"):
        return False  # The scheduler says nothing about a pod until its claims exist.
    return spec["schedulerName"] == "default-scheduler" and not status.get("conditions")


def inventory(client: Client) -> set[Identity]:
    """Return all existing objects, and those that the controllers are about to add to each namespace."""
    found = {_identity(obj) for resource in _removable(client) for obj in client.list(resource.kind)}
    namespaces = [name for kind, _, name in found if kind == "Namespace"]
    return found | {(kind, namespace, name) for namespace in namespaces for kind, name in _IN_EVERY_NAMESPACE}


def empty(client: Client, kept: set[Identity]) -> None:
    """Delete every object except the kept ones, without waiting for grace periods or finalizers."""
    for namespace in client.list("Namespace"):
        if _identity(namespace) not in kept:
            with _ignoring_races():
                client.delete("Namespace", namespace["metadata"]["name"])  # This stops new objects in it.

    def nothing_left() -> bool:
        return not sum(_delete_kind(client, resource, kept) for resource in _removable(client))

    wait_until(nothing_left, "the cluster to be empty", timeout=300)


def _removable(client: Client) -> list[Resource]:
    usable = {
        kind: resource
        for kind, resource in client.discover().items()
        if {"list", "delete"} <= resource.verbs and kind not in _OWNED_BY_API_SERVER
    }
    order = (*_FIRST, *(kind for kind in usable if kind not in _FIRST + _LAST), *_LAST)
    return [usable[kind] for kind in order if kind in usable]


def _delete_kind(client: Client, resource: Resource, kept: set[Identity]) -> int:
    """Delete the objects of one kind, and return how many there were."""
    by_namespace: dict[str, list[Json]] = defaultdict(list)
    with _ignoring_races():
        for obj in client.list(resource.kind):
            by_namespace[obj["metadata"].get("namespace", "")].append(obj)
    count = 0
    for namespace, objects in by_namespace.items():
        unwanted = [obj for obj in objects if _identity(obj) not in kept and not _is_api_server_lease(obj)]
        count += len(unwanted)
        together = len(unwanted) == len(objects) and "deletecollection" in resource.verbs
        if together:
            with _ignoring_races():
                client.delete(resource.kind, "", namespace, grace=0)
        for obj in unwanted:
            with _ignoring_races():
                if not together and resource.kind != "Namespace":
                    client.delete(resource.kind, obj["metadata"]["name"], namespace, grace=0)
                _remove_finalizers(client, resource, obj)
    return count


def _remove_finalizers(client: Client, resource: Resource, obj: Json) -> None:
    meta = obj["metadata"]
    # A CRD's finalizer is what deletes its objects from etcd.
    if meta.get("finalizers") and resource.kind != "CustomResourceDefinition":
        client.patch(resource.kind, meta["name"], {"metadata": {"finalizers": None}}, meta.get("namespace", ""))
    if resource.kind == "Namespace":
        client.request("PUT", resource.path(None, meta["name"], "finalize"), obj | {"spec": {"finalizers": []}})


def _identity(obj: Json) -> Identity:
    return obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _is_api_server_lease(obj: Json) -> bool:
    return "apiserver.kubernetes.io/identity" in obj["metadata"].get("labels", {})


@contextlib.contextmanager
def _ignoring_races() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 405, 409):
            raise
