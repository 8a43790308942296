"""This module builds a generated cluster on a control plane, acts on it, and reads which workloads are short."""

import contextlib
import time
from collections import Counter
from collections.abc import Collection, Iterator

from kubernetes.utils import parse_quantity

from testbed.client import Json
from testbed.contents import placement
from testbed.control_plane import ControlPlane
from testbed.eviction import is_daemon_pod
from testbed.faults.generate import HealthyCluster
from testbed.faults.workload import Workload
from testbed.waiting import wait_until

Key = tuple[str, str, str]
"""A key is an object's kind, namespace and name."""

_REVISION = "deployment.kubernetes.io/revision"


class LiveCluster:
    def __init__(self, control_plane: ControlPlane) -> None:
        self.control_plane = control_plane
        self.client = control_plane.client

    def build(self, cluster: HealthyCluster) -> list[Workload]:
        """Let the controllers place the workloads. Delete any that did not fit, and return the others."""
        self.control_plane.reset()
        self.client.create_all(cluster.base)
        companions = [each for workload in cluster.workloads for each in workload.companions()]
        self.client.create_all(each for each in companions if each["kind"] == "PersistentVolume")
        self.client.create_all(each for each in companions if each["kind"] != "PersistentVolume")
        self.client.create_all(workload.controller() for workload in cluster.workloads)
        unplaced = self.short_at_rest()
        for kind, namespace, name in unplaced:
            self.client.delete(kind, name, namespace)
        deleted = [workload for workload in cluster.workloads if workload.key in unplaced]
        wait_until(lambda: not any(map(self.pods, deleted)), "the pods of the deleted workloads to stop")
        return [workload for workload in cluster.workloads if workload.key not in unplaced]

    def short(self) -> set[Key]:
        """Return the workloads that have fewer pods of their current revision on a ready node than they want."""
        ready = {each["metadata"]["name"] for each in self.client.list("Node") if _is_ready(each)}
        pods = [pod for pod in self.client.list("Pod") if "deletionTimestamp" not in pod["metadata"]]
        placed = Counter(_revision(pod) for pod in pods if pod["spec"].get("nodeName") in ready)
        pending = {_revision(pod)[0] for pod in pods if "nodeName" not in pod["spec"]}
        replica_sets = {
            (_owner(each), each["metadata"]["annotations"][_REVISION]): each["metadata"]["uid"]
            for each in self.client.list("ReplicaSet")
        }

        def is_short(workload: Json) -> bool:
            meta, status = workload["metadata"], workload["status"]
            if status.get("observedGeneration") != meta["generation"]:
                return True
            if workload["kind"] == "DaemonSet":
                updated = status.get("updatedNumberScheduled", 0)
                return meta["uid"] in pending or bool(updated < status["desiredNumberScheduled"])
            if workload["kind"] == "StatefulSet":
                current = (meta["uid"], status["updateRevision"])
            else:
                current = (replica_sets.get((meta["uid"], meta.get("annotations", {}).get(_REVISION))), "")
            return bool(placed[current] < workload["spec"]["replicas"])

        return {
            (kind, each["metadata"]["namespace"], each["metadata"]["name"])
            for kind in ("Deployment", "StatefulSet", "DaemonSet")
            for each in self.client.list(kind)
            if is_short(each)
        }

    def short_at_rest(self, tolerated: Collection[Key] = ()) -> set[Key]:
        """Return the workloads that stay short when every component retries. Stop once only tolerated ones are."""
        before = None
        while True:
            self.settle()
            if (short := self.short()) <= set(tolerated):
                return short
            if before == (now := placement(self.client)):
                return short
            before = now
            self._retry()

    def settle(self) -> None:
        self.control_plane.settle(quiet=0.2)

    def pods(self, workload: Workload) -> list[Json]:
        """Return the workload's pods in the order of their nodes, since their names are random."""
        pods = self.client.list("Pod", workload.namespace, labels=f"app={workload.name}")
        return sorted(pods, key=lambda pod: pod["spec"].get("nodeName", ""))

    def pods_on(self, nodes: Collection[str]) -> list[Json]:
        return [pod for pod in self.client.list("Pod") if pod["spec"].get("nodeName") in nodes]

    def free_millicores(self, node: str) -> int:
        allocatable = self.node(node)["status"]["allocatable"]["cpu"]
        return int(1000 * parse_quantity(allocatable)) - sum(map(millicores, self.pods_on([node])))

    def node(self, name: str) -> Json:
        return self.client.list("Node", fields=f"metadata.name={name}")[0]

    def patch(self, workload: Workload, spec: Json) -> None:
        self.client.patch(workload.kind, workload.name, {"spec": spec}, workload.namespace)

    def delete(self, pod: Json) -> None:
        self.client.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"])

    def delete_pods_on(self, nodes: Collection[str]) -> None:
        """Delete the nodes' pods, except those of DaemonSets, as `kubectl drain --disable-eviction` does."""
        for pod in self.pods_on(nodes):
            if not is_daemon_pod(pod):
                self.delete(pod)

    def cordon(self, nodes: Collection[str], unschedulable: bool = True) -> None:
        for name in nodes:
            self.client.patch("Node", name, {"spec": {"unschedulable": unschedulable}})
        self.settle()  # The scheduler watches nodes and pods separately, and must see the nodes change first.

    def place(self, controller: Json, nodes: Collection[str]) -> None:
        """Create a workload while all other nodes are cordoned, so that its pods land here with no rule to say so."""
        schedulable = [each["metadata"]["name"] for each in self.client.list("Node", fields="spec.unschedulable=false")]
        others = [name for name in schedulable if name not in nodes]
        self.cordon(others)
        meta = self.client.create(controller)["metadata"]
        key = (controller["kind"], meta["namespace"], meta["name"])
        wait_until(lambda: key not in self.short(), f"the pods of {meta['name']} to be placed")
        self.cordon(others, unschedulable=False)

    @contextlib.contextmanager
    def stopped(self, workload: Workload) -> Iterator[None]:
        """Scale the workload to zero during the block, so that another one can take its nodes."""
        self.patch(workload, {"replicas": 0})
        wait_until(lambda: not self.pods(workload), f"the pods of {workload.name} to stop")
        yield
        self.patch(workload, {"replicas": workload.replicas})

    def _retry(self) -> None:
        """End the back-off of the controllers and the scheduler, which would otherwise retry within minutes."""
        touch = {"metadata": {"annotations": {"testbed.schedaudit.io/retry": str(time.time())}}}
        for kind in ("ReplicaSet", "StatefulSet", "DaemonSet"):
            for each in self.client.list(kind):
                self.client.patch(kind, each["metadata"]["name"], touch, each["metadata"]["namespace"])
        if self.client.list("Pod", fields="spec.nodeName="):
            self.control_plane.scheduler.restart()
        self.control_plane.settle(quiet=0.5)


def millicores(pod: Json) -> int:
    requests = [each["resources"].get("requests", {}) for each in pod["spec"]["containers"]]
    return int(sum(1000 * parse_quantity(each.get("cpu", 0)) for each in (*requests, pod["spec"].get("overhead", {}))))


def _is_ready(node: Json) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in node["status"]["conditions"])


def _owner(obj: Json) -> str:
    return str(obj["metadata"]["ownerReferences"][0]["uid"])


def _revision(pod: Json) -> tuple[str | None, str]:
    """Return the pod's owner and revision. A ReplicaSet has only one revision, so its pods have no such label."""
    return _owner(pod), pod["metadata"]["labels"].get("controller-revision-hash", "")
