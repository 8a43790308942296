"""This small, thread-safe API client sends and returns plain dictionaries."""

import builtins
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3

from testbed.errors import ApiError
from testbed.waiting import wait_until

Json = dict[str, Any]

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


@dataclass(frozen=True)
class Resource:
    kind: str
    api_version: str
    plural: str
    namespaced: bool
    verbs: frozenset[str]

    def path(self, namespace: str | None = None, name: str = "", subresource: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"namespaces/{namespace}" if namespace and self.namespaced else ""
        return "/" + "/".join(filter(None, (root, self.api_version, scope, self.plural, name, subresource)))


class Client:
    """Kinds are named as in manifests ("Deployment"). Cluster-scoped kinds ignore `namespace`."""

    def __init__(self, url: str, certificate: Path, token: str) -> None:
        self._url = url
        self._token = token
        self._pool = urllib3.PoolManager(maxsize=16, ca_certs=str(certificate), retries=False)
        self._resources: dict[str, Resource] = {}

    def request(
        self, method: str, path: str, body: object = None, query: Mapping[str, object] | None = None, **headers: str
    ) -> Any:
        """Return the response, decoded if it is JSON. Raise ApiError if the server rejects the request."""
        response = self._send(method, path, body, query, headers)
        if "json" in response.headers.get("Content-Type", ""):
            return msgspec.json.decode(response.data)
        return response.data.decode()

    def ready(self) -> bool:
        try:
            return bool(self.request("GET", "/readyz"))
        except (ApiError, urllib3.exceptions.HTTPError):
            return False

    def create(self, obj: Json, *, dry_run: bool = False) -> Json:
        path = self.resource(obj["kind"]).path(obj["metadata"].get("namespace", "default"))
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        created: Json = self.request("POST", path, obj, query)
        return created

    def create_all(self, objects: Iterable[Json], threads: int = 8) -> builtins.list[Json]:
        """Create many objects in parallel, in no particular order."""
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self.create, objects))

    def apply(self, *objects: Json) -> builtins.list[Json]:
        """Apply the objects in order, with server-side apply."""
        applied = []
        for obj in objects:
            meta = obj["metadata"]
            path = self.resource(obj["kind"]).path(meta.get("namespace", "default"), meta["name"])
            query = {"fieldManager": "testbed", "force": "true", "fieldValidation": "Strict"}
            applied.append(self.request("PATCH", path, obj, query, content_type="application/apply-patch+yaml"))
        return applied

    def get(self, kind: str, name: str, namespace: str = "default") -> Json | None:
        found: Json | None = self._unless_absent("GET", self.resource(kind).path(namespace, name))
        return found

    def list(self, kind: str, namespace: str | None = None, *, labels: str = "", fields: str = "") -> list[Json]:
        """List one namespace, or all of them. Each item carries its kind, as in kubectl's output."""
        return self.list_with_version(kind, namespace, labels=labels, fields=fields)[0]

    def list_with_version(
        self, kind: str, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> tuple[builtins.list[Json], str]:
        resource = self.resource(kind)
        page = self.request("GET", resource.path(namespace), query={"labelSelector": labels, "fieldSelector": fields})
        items = [{"apiVersion": resource.api_version, "kind": kind, **item} for item in page["items"] or ()]
        return items, page["metadata"].get("resourceVersion", "")

    def patch(self, kind: str, name: str, patch: object, namespace: str = "default", *, subresource: str = "") -> Json:
        """Send a dictionary as a merge patch, or a list as a JSON patch."""
        content_type = "application/json-patch+json" if isinstance(patch, list) else "application/merge-patch+json"
        path = self.resource(kind).path(namespace, name, subresource)
        patched: Json = self.request("PATCH", path, patch, content_type=content_type)
        return patched

    def delete(self, kind: str, name: str = "", namespace: str = "default", *, grace: int | None = None) -> None:
        """Delete the object if it exists. Without a name, delete every object of the kind in the namespace."""
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        self._unless_absent("DELETE", self.resource(kind).path(namespace, name), options)

    def watch(self, kind: str, version: str, *, fields: str = "", timeout: int = 3600) -> Iterator[tuple[str, Json]]:
        """Yield (type, object) for each event after a resource version, until the watch ends or times out."""
        query = {"watch": "true", "resourceVersion": version, "fieldSelector": fields, "timeoutSeconds": timeout}
        response = self._send("GET", self.resource(kind).path(), None, query, {}, stream=True)
        try:
            rest = b""
            for chunk in response.stream():
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(msgspec.json.decode, lines):
                    if event["type"] == "ERROR":
                        return
                    yield event["type"], event["object"]
        finally:
            response.close()

    def resource(self, kind: str) -> Resource:
        # A new CRD takes a moment to be served.
        return self._resources.get(kind) or wait_until(lambda: self.discover().get(kind), f"the kind {kind}", 20)

    def discover(self) -> dict[str, Resource]:
        """Return every kind that the server serves now, in its preferred version."""
        resources: dict[str, Resource] = {}
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, accept=_DISCOVERY)["items"]:
                for version in group.get("versions", ()):
                    api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for entry in version.get("resources", ()):
                        kind, namespaced = entry["responseKind"]["kind"], entry["scope"] == "Namespaced"
                        resource = Resource(kind, api_version, entry["resource"], namespaced, frozenset(entry["verbs"]))
                        resources.setdefault(kind, resource)
        self._resources = resources
        return resources

    def close(self) -> None:
        self._pool.clear()

    def _unless_absent(self, method: str, path: str, body: object = None) -> Any:
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _send(
        self,
        method: str,
        path: str,
        body: object,
        query: Mapping[str, object] | None,
        headers: Mapping[str, str],
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        response = self._pool.request(
            method,
            f"{self._url}{path}?{urlencode(query or {})}",
            body=None if body is None else msgspec.json.encode(body),
            headers={
                "Authorization": f"Bearer {self._token}",
                "User-Agent": "testbed",
                "Content-Type": headers.get("content_type", "application/json"),
                "Accept": headers.get("accept", "application/json, */*"),
            },
            timeout=urllib3.Timeout(connect=10, read=None if stream else 120),
            preload_content=not stream,
        )
        if response.status >= 400:
            is_status = "json" in response.headers.get("Content-Type", "")
            message = msgspec.json.decode(response.data).get("message", "") if is_status else response.data.decode()
            raise ApiError(f"{method} {path}", response.status, message)
        return response
