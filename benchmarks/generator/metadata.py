"""This module derives uids and other metadata from the plan alone, so that they are the same on every run."""

from hashlib import md5

from benchmarks.generator.parts import Json

CREATED = "2025-06-01T08:00:00Z"
_API_VERSIONS = {
    "apps/v1": ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"),
    "autoscaling/v2": ("HorizontalPodAutoscaler",),
    "batch/v1": ("CronJob", "Job"),
    "policy/v1": ("PodDisruptionBudget",),
    "scheduling.k8s.io/v1": ("PriorityClass",),
    "storage.k8s.io/v1": ("CSINode", "StorageClass"),
}
_API_VERSION_OF = {kind: version for version, kinds in _API_VERSIONS.items() for kind in kinds}


def digest(text: str) -> str:
    return md5(text.encode(), usedforsecurity=False).hexdigest()


def new(kind: str, namespace: str, name: str, metadata: Json | None = None, **fields: object) -> Json:
    uid = digest(f"{kind}/{namespace}/{name}")
    own = {"creationTimestamp": CREATED, "name": name} | ({"namespace": namespace} if namespace else {})
    own["uid"] = f"{uid[:8]}-{uid[8:12]}-{uid[12:16]}-{uid[16:20]}-{uid[20:]}"
    return {"apiVersion": _API_VERSION_OF.get(kind, "v1"), "kind": kind, "metadata": own | (metadata or {}), **fields}


def owned_by(owner: Json) -> Json:
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
    flags = {"blockOwnerDeletion": True, "controller": True}
    return {"ownerReferences": [reference | flags | {"uid": owner["metadata"]["uid"]}]}
