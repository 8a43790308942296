"""This module makes the operator's small API requests without blocking the event loop."""

import asyncio
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec

from schedaudit.api.crd import API_VERSION
from schedaudit.api.report import POLICY_LABEL
from schedaudit.cluster.kinds import KINDS, Kind
from schedaudit.controller.common import metrics
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection, Unreachable, collection_path
from schedaudit.kube.own_kinds import POLICIES

Body = dict[str, Any]

REQUEST_SECONDS = 5
MANAGED_BY = {"app.kubernetes.io/managed-by": "schedaudit"}
SECRETS = Kind("Secret", "", "v1", "secrets", namespaced=True)
CONFIG_MAPS = KINDS["ConfigMap"]


def path_of(kind: Kind, namespace: str = "", name: str = "") -> str:
    return f"{collection_path(kind, namespace)}/{name}".removesuffix("/")


def owned_by_policy(name: str, uid: str) -> Body:
    """Return the labels and ownerReferences of an object that the operator keeps for a policy."""
    owner = {"apiVersion": API_VERSION, "kind": POLICIES.name, "name": name, "uid": uid, "controller": True}
    return {"labels": MANAGED_BY | {POLICY_LABEL: name}, "ownerReferences": [owner]}


def namespace_is_terminating(error: ApiError) -> bool:
    """Return whether the API server refused a create because the namespace is terminating or already deleted."""
    phrase = {403: "being terminated", 404: "namespaces "}.get(error.status)
    return phrase is not None and phrase in str(error)


def is_about_the_object(error: ApiError) -> bool:
    """Return whether validation, a quota or an admission policy refused one object. Other writes can still succeed."""
    lacks_permission = error.status == 403 and re.search(r'is forbidden: User ".*" cannot ', str(error))
    return error.status in (400, 403, 413, 422) and not lacks_permission


@contextmanager
def ignore_status(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


class Client:
    def __init__(self, connection: Connection, may_write: Callable[[], bool] = lambda: True) -> None:
        self._connection = connection
        self._may_write = may_write
        # Each client has its own threads, so that a Lease renewal never waits behind a slow alert receiver.
        self._threads = ThreadPoolExecutor(max_workers=4, thread_name_prefix="request")

    async def get(self, path: str) -> Body:
        return await self._request("GET", path, None)

    async def find(self, kind: Kind, namespace: str, name: str) -> Body | None:
        with ignore_status(404):
            return await self.get(path_of(kind, namespace, name))
        return None

    async def save(self, kind: Kind, body: Body, suffix: str = "") -> Body:
        """Update the object if it has a resourceVersion, or else create it. `suffix` adds a subresource or a query."""
        metadata = body["metadata"]
        method, name = ("PUT", metadata["name"]) if "resourceVersion" in metadata else ("POST", "")
        path = path_of(kind, metadata.get("namespace", ""), name) + suffix
        return await self._write(method, kind, path, {"apiVersion": kind.api_version, "kind": kind.name} | body)

    async def patch(self, kind: Kind, namespace: str, name: str, patch: Body) -> None:
        await self._write("PATCH", kind, path_of(kind, namespace, name), patch)

    async def delete(self, kind: Kind, namespace: str, name: str) -> None:
        with ignore_status(404):
            await self._write("DELETE", kind, path_of(kind, namespace, name), None)

    async def _write(self, method: str, kind: Kind, path: str, body: Body | None) -> Body:
        if not self._may_write():
            raise SourceError("this replica no longer holds the Lease")
        with metrics.count_result(metrics.WRITES, kind.plural):
            return await self._request(method, path, body)

    async def _request(self, method: str, path: str, body: Body | None) -> Body:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        send = partial(
            self._connection.request, method, path, None, body, content_type=content_type, read_seconds=REQUEST_SECONDS
        )
        try:
            response = await asyncio.get_running_loop().run_in_executor(self._threads, send)
            return msgspec.json.decode(response.data, type=Body)
        except Unreachable:
            self._connection.close()  # The idle connections are probably dead too.
            raise
        except msgspec.DecodeError as error:
            raise Unreachable(f"the response to {method} {path} is not JSON") from error
