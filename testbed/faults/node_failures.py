"""This module breaks and restores nodes, in place of their kubelets and the node lifecycle controller."""

from collections.abc import Collection
from datetime import UTC, datetime

from testbed.client import Json
from testbed.eviction import is_daemon_pod
from testbed.faults.live import LiveCluster
from testbed.faults.workload import GPU
from testbed.kubelet import HOLD, running_status

UNREACHABLE = {"status": "Unknown", "reason": "NodeStatusUnknown", "message": "Kubelet stopped posting node status."}
NOT_READY = {"status": "False", "reason": "KubeletNotReady", "message": "container runtime is down"}


def fail(live: LiveCluster, nodes: Collection[str], condition: Json) -> None:
    """Set the nodes' Ready condition, taint them and evict their pods, which no kubelet is left to stop."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    key = "node.kubernetes.io/" + ("unreachable" if condition == UNREACHABLE else "not-ready")
    for name in nodes:
        status = {"conditions": [{"type": "Ready", "lastTransitionTime": now, **condition}]}
        live.client.patch("Node", name, {"status": status}, subresource="status")
        for effect in ("NoSchedule", "NoExecute"):
            add_taint(live, name, {"key": key, "effect": effect, "timeAdded": now})
    live.settle()
    for pod in live.pods_on(nodes):
        conditions = [
            each | {"status": "False"} if each["type"] == "Ready" else each for each in pod["status"]["conditions"]
        ]
        _set_pod(live, pod, "true", {"conditions": conditions})
        if not is_daemon_pod(pod):
            live.delete(pod)


def lose_device_plugin(live: LiveCluster, nodes: Collection[str], fields: Collection[str]) -> None:
    """Set the GPUs to zero in these fields of the nodes' status."""
    for name in nodes:
        live.client.patch("Node", name, {"status": {each: {GPU: "0"} for each in fields}}, subresource="status")
    live.settle()


def add_taint(live: LiveCluster, name: str, taint: Json) -> None:
    live.client.patch("Node", name, {"spec": {"taints": [*live.node(name)["spec"].get("taints", ()), taint]}})


def restore(live: LiveCluster, healthy: Json) -> None:
    """Give a node the status and taints that it had when it was healthy, and let its kubelet work again."""
    name = healthy["metadata"]["name"]
    live.client.patch("Node", name, {"status": healthy["status"]}, subresource="status")
    live.client.patch("Node", name, {"spec": {"taints": healthy["spec"].get("taints")}})
    for pod in live.pods_on([name]):
        if HOLD in pod["metadata"].get("annotations", {}):
            _set_pod(live, pod, None, running_status(pod))


def _set_pod(live: LiveCluster, pod: Json, hold: str | None, status: Json) -> None:
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    live.client.patch("Pod", name, {"status": status}, namespace, subresource="status")
    live.client.patch("Pod", name, {"metadata": {"annotations": {HOLD: hold}}}, namespace)
