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

CORDON_TAINT = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def is_held(pod: Json) -> bool:
    return HOLD in pod["metadata"].get("annotations", {})


def running_status(pod: Json) -> Json:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    state = {"ready": True, "restartCount": 0, "imageID": "", "state": {"running": {"startedAt": now}}}
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": [
            {"type": condition, "status": "True", "lastTransitionTime": now}
            for condition in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
        ],
        "containerStatuses": [{"name": c["name"], "image": c["image"], **state} for c in pod["spec"]["containers"]],
    }


class Kubelet:
    """This fake kubelet marks bound pods Running and Ready, and finishes their deletion. It survives API restarts."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._stopped = threading.Event()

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
        if meta.get("deletionGracePeriodSeconds"):
            # The uid protects a StatefulSet's next pod of the same name.
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
            self._client.request("DELETE", self._client.resource("Pod").path(meta["namespace"], meta["name"]), options)
        elif "deletionTimestamp" not in meta and pod["status"]["phase"] == "Pending":
            patch = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "status": running_status(pod)}
            self._client.patch("Pod", meta["name"], patch, meta["namespace"], subresource="status")

    def _sync_node(self, node: Json) -> None:
        meta, taints = node["metadata"], node["spec"].get("taints", [])
        others = [taint for taint in taints if taint["key"] != CORDON_TAINT["key"]]
        wanted = [*others, CORDON_TAINT] if node["spec"].get("unschedulable") else others
        if len(wanted) != len(taints):
            patch = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "spec": {"taints": wanted}}
            self._client.patch("Node", meta["name"], patch)
