"""This module replaces the kubelets, and the part of the node controller that taints a cordoned node."""

import contextlib
import threading
from collections.abc import Callable
from datetime import UTC, datetime

import urllib3

from testbed.client import Client, Json
from testbed.errors import ApiError

HOLD = "testbed.schedaudit.io/hold"
"""A pod with this annotation is left alone: it is neither started nor, once deleted, removed."""

NOT_MOUNTED = "FailedMount"
CORDON_TAINT = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def is_held(pod: Json) -> bool:
    return HOLD in pod["metadata"].get("annotations", {})


def running_status(pod: Json) -> Json:
    """A pod with an image that is tagged `crash` runs, but does not become ready."""
    is_ready = not any(each["image"].endswith(":crash") for each in pod["spec"]["containers"])
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    state = {"ready": is_ready, "restartCount": 0, "imageID": "", "state": {"running": {"startedAt": now}}}
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": [
            {"type": condition, "status": str(is_ready or not condition.endswith("Ready")), "lastTransitionTime": now}
            for condition in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
        ],
        "containerStatuses": [{"name": c["name"], "image": c["image"], **state} for c in pod["spec"]["containers"]],
    }


class Kubelet:
    """This fake kubelet marks bound pods Running and Ready, and finishes their deletion. It survives API restarts."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._stopped = threading.Event()
        self.checks_claims = False
        """If this is set, a pod whose PersistentVolumeClaims are not all bound stays Pending until it is deleted."""
        self._silent_nodes: set[str] = set()

    def start(self) -> None:
        for watched in (("Pod", "spec.nodeName!=", self._sync_pod), ("Node", "", self._sync_node)):
            threading.Thread(target=self._watch, args=watched, name="fake kubelet", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self, kind: str, fields: str, sync: Callable[[Json], None]) -> None:
        while not self._stopped.is_set():
            with contextlib.suppress(ApiError, urllib3.exceptions.HTTPError, OSError):
                objects, version = self._client.list_with_version(kind, fields=fields)
                for obj in objects:
                    self._attempt(sync, obj)
                for event, obj in self._client.watch(kind, version, fields=fields):
                    if event != "DELETED":
                        self._attempt(sync, obj)
            self._stopped.wait(0.2)

    def _attempt(self, sync: Callable[[Json], None], obj: Json) -> None:
        if self._stopped.is_set():
            return
        try:
            sync(obj)
        except ApiError as error:
            # The object has gone or changed meanwhile, so another event follows.
            if error.status not in (404, 409):
                raise

    def _sync_pod(self, pod: Json) -> None:
        meta = pod["metadata"]
        if is_held(pod):
            return
        if pod["spec"]["nodeName"] in self._silent_nodes:
            self._client.patch("Pod", meta["name"], {"metadata": {"annotations": {HOLD: "true"}}}, meta["namespace"])
        elif meta.get("deletionGracePeriodSeconds"):
            # The uid protects a StatefulSet's next pod of the same name.
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
            self._client.request("DELETE", self._client.resource("Pod").path(meta["namespace"], meta["name"]), options)
        elif "deletionTimestamp" not in meta and pod["status"]["phase"] == "Pending":
            status = running_status(pod) if self._can_mount(pod) else {"reason": NOT_MOUNTED}
            patch = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "status": status}
            self._client.patch("Pod", meta["name"], patch, meta["namespace"], subresource="status")

    def _can_mount(self, pod: Json) -> bool:
        volumes = pod["spec"].get("volumes", ()) if self.checks_claims else ()
        names = (each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each)
        claims = (self._client.get("PersistentVolumeClaim", name, pod["metadata"]["namespace"]) for name in names)
        return all(claim and claim["spec"].get("volumeName") for claim in claims)

    def _sync_node(self, node: Json) -> None:
        meta, taints = node["metadata"], node["spec"].get("taints", [])
        is_silent = any(each["status"] == "Unknown" for each in node["status"].get("conditions", ()))
        (self._silent_nodes.add if is_silent else self._silent_nodes.discard)(meta["name"])
        others = [taint for taint in taints if taint["key"] != CORDON_TAINT["key"]]
        wanted = [*others, CORDON_TAINT] if node["spec"].get("unschedulable") else others
        if len(wanted) != len(taints):
            patch = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "spec": {"taints": wanted}}
            self._client.patch("Node", meta["name"], patch)
