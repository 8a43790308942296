"""This module holds every Kubernetes version gate. Ask `Placement.supports(feature)` instead of comparing versions."""

from collections.abc import Iterator
from enum import Enum

from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.version import NEWEST_TESTED, OLDEST_TESTED, Version, cluster_version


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
    SIDECAR_HOST_PORTS = (1, 34), "NodePorts checks the host ports of sidecars."
    PREEMPTION_SKIPS_SMALL_NODES = (1, 34), "Preemption skips nodes that are smaller than the pod's requests."
    TAINT_HIDDEN_IN_MESSAGE = (1, 34, 2), "The message no longer names the untolerated taint."

    def __init__(self, since: Version, description: str) -> None:
        self.since = since
        self.description = description


def format_version(version: Version) -> str:
    return ".".join(map(str, version))


def version_warnings(snapshot: Snapshot) -> Iterator[str]:
    if not OLDEST_TESTED <= (minor := cluster_version(snapshot)[:2]) <= NEWEST_TESTED:
        who = "the cluster" if snapshot.coverage.version else "the newest kubelet"
        yield (
            f"{who} runs Kubernetes {format_version(minor)}, but schedaudit is tested only with "
            f"{format_version(OLDEST_TESTED)} to {format_version(NEWEST_TESTED)}, so results may be inaccurate"
        )
