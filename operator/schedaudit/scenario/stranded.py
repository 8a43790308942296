"""This module finds the pods on failed nodes that get no working replacement until a person acts."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import PersistentVolumeClaim
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.scenario.cluster import Cluster
from schedaudit.scheduler.state.placement import Placement
from schedaudit.snapshot.workload import Workload


class Reason(Enum):
    TOLERATES = auto()
    """It tolerates the node's taint without a time limit, and so is never evicted."""
    KEEPS_ITS_NAME = auto()
    """It stays Terminating, and its controller creates no pod of the same name until it has gone."""
    HOLDS_A_VOLUME = auto()
    """It stays Terminating, with a volume attached that its replacement needs on another node."""


class Stranded(NamedTuple):
    pod: Pod
    node: int
    reason: Reason
    claim: PersistentVolumeClaim | None = None


def stranded_pods(cluster: Cluster) -> dict[Workload, list[Stranded]]:
    found: dict[Workload, list[Stranded]] = {}
    for node in sorted(cluster.failed):
        for pod in cluster.placement.pods_on(node):
            workload = cluster.state.workloads.of(pod)
            if workload and pod.owner and not pod.is_static and not workload.is_daemon:
                found.setdefault(workload, []).extend(islice(_reasons(pod, node, workload, cluster.placement), 1))
    return {workload: pods for workload, pods in found.items() if pods}


def _reasons(pod: Pod, node: int, workload: Workload, placement: Placement) -> Iterator[Stranded]:
    if not pod.terminating:
        yield Stranded(pod, node, Reason.TOLERATES)
    if workload.is_like(StatefulSet) or workload.obj is None:
        yield Stranded(pod, node, Reason.KEEPS_ITS_NAME)
    for use in placement.storage.claims(pod):
        if use.claim and not use.is_ephemeral and placement.storage.attaches_to_one_node(use.claim):
            yield Stranded(pod, node, Reason.HOLDS_A_VOLUME, use.claim)
