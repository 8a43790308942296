"""This module holds the Kubernetes version gates, apart from those of the Pod Security Standards.

Ask `Placement.supports(feature)` instead of comparing versions.
"""

from collections.abc import Iterator
from enum import Enum

from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.version import NEWEST_MODELLED, OLDEST_TESTED, Version, cluster_version


class Feature(Enum):
    """Each member is a behaviour of Kubernetes, with the first version that has it. docs/scheduler.md lists them."""

    SPREAD_MATCH_LABEL_KEYS = (1, 27), "Topology spread constraints accept `matchLabelKeys`."
    AFFINITY_MATCH_LABEL_KEYS = (1, 31), "Pod affinity terms accept `matchLabelKeys`."
    SIDECARS_IN_SCORES = (1, 32), "Scores count the requests of running pods' sidecars."
    VOLUME_ATTACHMENTS_IN_LIMITS = (1, 32), "VolumeAttachments count against a CSI driver's limit."
    PRE_FILTER_NODES_IN_MESSAGE = (1, 32), "The message counts the nodes that a PreFilter plugin left out."
    BALANCE_SKIPS_BEST_EFFORT = (1, 33), "NodeResourcesBalancedAllocation skips pods without requests."
    VOLUME_AFFINITY_REWORDED = (1, 33), "The message for a PersistentVolume's node affinity has new wording."
    READ_WRITE_ONCE_POD_REWORDED = (1, 34), "The message for a ReadWriteOncePod conflict has new wording."
    DYNAMIC_RESOURCES_IN_MESSAGE = (1, 34), "The DynamicResources plugin adds its result to the message."
    DYNAMIC_RESOURCES = (1, 34), "The DynamicResources plugin allocates ResourceClaims."
    SIDECAR_HOST_PORTS = (1, 34), "NodePorts checks the host ports of sidecars."
    PREEMPTION_SKIPS_SMALL_NODES = (1, 34), "Preemption skips nodes that are smaller than the pod's requests."
    TAINT_HIDDEN_IN_MESSAGE = (1, 34, 2), "The message no longer names the untolerated taint."
    DEVICE_PREFERENCES_SCORED = (1, 35), "Nodes score higher for an earlier entry of a claim's `firstAvailable`."
    BROKEN_DEVICE_POOLS_SKIPPED = (1, 35), "Incomplete and invalid device pools are passed over."
    STATEFUL_SET_MAX_UNAVAILABLE = (
        (1, 35),
        "A StatefulSet's `maxUnavailable` counts, except from 1.35.4 through 1.36.",
        ((1, 35, 4), (1, 37)),
    )
    EXTENDED_RESOURCES_BY_DRA = (1, 36), "A DeviceClass can serve an extended resource."
    ALL_DEVICES_AS_FALLBACK = (1, 36), "A later `firstAvailable` entry can ask for all devices, and gets them all."
    NODE_DECLARED_FEATURES = (1, 36), "A node must declare the kubelet features that a pod needs."
    BALANCE_SCORES_THE_CHANGE = (1, 36), "NodeResourcesBalancedAllocation scores the change in balance."
    CSI_DRIVER_MAY_BE_REQUIRED = (1, 37), "A CSIDriver's `preventPodSchedulingIfMissing` counts."

    def __init__(self, since: Version, description: str, gap: tuple[Version, Version] = ((), ())) -> None:
        """The feature is off again from the first version of the `gap` until just before the second."""
        self.since = since
        self.description = description
        self._gap = gap

    def is_in(self, version: Version) -> bool:
        return version >= self.since and not self._gap[0] <= version < self._gap[1]


def format_version(version: Version) -> str:
    return ".".join(map(str, version))


def version_warnings(snapshot: Snapshot) -> Iterator[str]:
    if not OLDEST_TESTED <= (minor := cluster_version(snapshot)[:2]) <= NEWEST_MODELLED:
        who = "the cluster" if snapshot.coverage.version else "the newest kubelet"
        yield (
            f"{who} runs Kubernetes {format_version(minor)}, but schedaudit models only "
            f"{format_version(OLDEST_TESTED)} to {format_version(NEWEST_MODELLED)}, so results may be inaccurate"
        )
