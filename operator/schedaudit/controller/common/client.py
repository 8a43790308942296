"""Small requests to the API server, from the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import msgspec

from schedaudit.api.crd import API_VERSION
from schedaudit.controller.common import metrics
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection, Unreachable

Body = dict[str, Any]

REQUEST_SECONDS = 5
MANAGED_BY = {"app.kubernetes.io/managed-by": "schedaudit"}


class NotLeading(SourceError):
    """A write was held back because the Lease has lapsed."""


def resource_path(api_version: str, plural: str, namespace: str = "", name: str = "") -> str:
    root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    return "/".join(filter(None, [root, namespace and f"namespaces/{namespace}", plural, name]))


def owned_by_policy(name: str, uid: str) -> list[Body]:
    return [{"apiVersion": API_VERSION, "kind": "AuditPolicy", "name": name, "uid": uid, "controller": True}]


def namespace_is_going(error: ApiError) -> bool:
    """Whether a create was refused because its namespace is terminating or gone."""
    return (error.status == 403 and "being terminated" in str(error)) or (
        error.status == 404 and "namespaces " in str(error)
    )


class Client:
    def __init__(self, connection: Connection, may_write: Callable[[], bool] = lambda: True) -> None:
        self._connection = connection
        self._may_write = may_write
        # Threads of its own, so that the Lease never waits behind a slow receiver.
        self._threads = ThreadPoolExecutor(max_workers=4, thread_name_prefix="request")

    async def get(self, path: str) -> Body:
        return await self._request("GET", path, None)

    async def find(self, path: str) -> Body | None:
        try:
            return await self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def write(self, method: str, path: str, body: Body | None, *, resource: str) -> Body:
        if not self._may_write():
            raise NotLeading("this replica no longer holds the Lease")
        succeeded = False
        try:
            answer = await self._request(method, path, body)
            succeeded = True
        finally:
            metrics.WRITES.labels(resource, metrics.result_label(succeeded)).inc()
        return answer

    async def _request(self, method: str, path: str, body: Body | None) -> Body:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        send = partial(
            self._connection.request, method, path, None, body, content_type=content_type, read_seconds=REQUEST_SECONDS
        )
        try:
            response = await asyncio.get_running_loop().run_in_executor(self._threads, send)
            return msgspec.json.decode(response.data, type=Body)
        except Unreachable:
            self._connection.close()  # Whatever silenced this connection has probably silenced the idle ones too.
            raise
        except msgspec.DecodeError as error:
            raise Unreachable(f"the answer to {method} {path} is not JSON") from error
