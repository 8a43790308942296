"""The generators share this seeded source of randomness and these builders of manifests."""

import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from testbed.client import Json

T = TypeVar("T")

_API_VERSIONS = {
    "apps/v1": ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
    "batch/v1": ("Job",),
    "autoscaling/v2": ("HorizontalPodAutoscaler",),
    "policy/v1": ("PodDisruptionBudget",),
    "scheduling.k8s.io/v1": ("PriorityClass",),
    "resource.k8s.io/v1": ("DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate"),
    "node.k8s.io/v1": ("RuntimeClass",),
    "storage.k8s.io/v1": ("StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment"),
    "admissionregistration.k8s.io/v1": ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
}


class RandomSource(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *options: T) -> T:
        return self.choice(options)

    def maybe(self, probability: float, value: T) -> T | None:
        return value if self.chance(probability) else None

    def some(self, options: Sequence[T], least: int = 1, most: int = 2) -> list[T]:
        return self.sample(options, min(len(options), self.randint(least, most)))

    def several(self, probability: float, make: Callable[[], T], most: int = 2) -> list[T] | None:
        """With this probability, return a list of usually one and at most `most` items. Otherwise return None."""
        if not self.chance(probability):
            return None
        return [make() for _ in range(self.pick(1, self.randint(1, most)))]


def present(**fields: Any) -> Json:
    """Return the fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def manifest(kind: str, name: str, namespace: str | None = None, *, metadata: Json | None = None, **body: Any) -> Json:
    api_version = next((version for version, kinds in _API_VERSIONS.items() if kind in kinds), "v1")
    metadata = present(name=name, namespace=namespace, **(metadata or {}))
    return present(apiVersion=api_version, kind=kind, metadata=metadata, **body)


def requirement(key: str, operator: str, *values: str) -> Json:
    return present(key=key, operator=operator, values=list(values) or None)
