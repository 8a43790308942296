"""This module sends raw requests to an API server. The official client's typed models are several times slower."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
from kubernetes.client.rest import RESTClientObject

from schedaudit.cluster.kinds import Kind
from schedaudit.errors import SourceError
from schedaudit.kube.kubeconfig import find_cluster

PAGE_SIZE = 500
CONNECT_SECONDS = 10
READ_SECONDS = 70  # The API server gives up on a list after 60.
_RELOAD_SECONDS = 1  # Every watch gets a 401 at once, and a credential plugin should not run for each.

Query = Mapping[str, str | int]
_Response = TypeVar("_Response")

# A busy server sends 429 with Retry-After. Only reads are sent again, as a write may have been carried out.
_RETRIES = urllib3.Retry(
    total=5,
    connect=0,
    read=1,
    other=0,
    redirect=False,
    allowed_methods=["GET"],
    status_forcelist=[429],
    backoff_factor=0.5,
    raise_on_status=False,
)


class Unreachable(SourceError):
    """The API server gave no answer."""


class ApiError(SourceError):
    """The API server refused a request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _ListMeta(msgspec.Struct, rename={"resource_version": "resourceVersion", "token": "continue"}):
    resource_version: str = ""
    token: str = ""


class Page(msgspec.Struct):
    """This is one page of a list. Its items are undecoded JSON, and those of built-in kinds have no `kind`."""

    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class _Status(msgspec.Struct):
    message: str


class _Version(msgspec.Struct, rename="camel"):
    git_version: str


def collection_path(kind: Kind, namespace: str = "") -> str:
    root = f"/apis/{kind.group}/{kind.version}" if kind.group else f"/api/{kind.version}"
    return f"{root}/namespaces/{namespace}/{kind.plural}" if namespace else f"{root}/{kind.plural}"


def collection_query(kind: Kind) -> dict[str, str | int]:
    selectors = {"fieldSelector": kind.field_selector, "labelSelector": kind.label_selector}
    return {name: selector for name, selector in selectors.items() if selector}


class Connection:
    """It connects to one cluster, and threads may share it. It refreshes credentials, and reloads them after a 401."""

    def __init__(self, configuration: Any, namespace: str = "default", reload: Callable[[], Any] | None = None) -> None:
        self.configuration = configuration
        self.namespace = namespace
        """This is the namespace of the kubeconfig's context, or of the pod that runs this process."""
        self.host: str = configuration.host.rstrip("/")
        self.server = re.sub("(?<=://)[^/]*@", "", self.host, count=1)
        """This is the URL to show in messages. A proxy's URL can hold a password, which is left out."""
        if not configuration.verify_ssl:  # The kubeconfig asks for this, and kubectl does not warn either.
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        self._pool: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
        self._reload = reload
        self._reloaded_at = time.monotonic()
        self._is_unauthorized = False

    @classmethod
    def open(cls, kubeconfig: str | None = None, context: str | None = None, *, pool_size: int = 8) -> Self:
        configuration, namespace = find_cluster(kubeconfig, context)
        configuration.connection_pool_maxsize = pool_size
        return cls(configuration, namespace, lambda: find_cluster(kubeconfig, context)[0])

    @property
    def description(self) -> str:
        """This names the cluster for a reader."""
        return f"{self.configuration.context} ({self.server})" if self.configuration.context else self.server

    def reload_credentials(self) -> None:
        """Read the credentials again. Keep the old ones if the kubeconfig is unusable or now names another cluster."""
        self._is_unauthorized, self._reloaded_at = False, time.monotonic()
        with contextlib.suppress(SourceError):
            if self._reload and (configuration := self._reload()).host.rstrip("/") == self.host:
                configuration.connection_pool_maxsize = self.configuration.connection_pool_maxsize
                self.configuration, self._pool = configuration, RESTClientObject(configuration).pool_manager

    def authorization(self) -> str:
        """Return the Authorization header, which is empty when a client certificate is used."""
        return next((str(each["value"]).strip() for each in self.configuration.auth_settings().values()), "")

    def close(self) -> None:
        self._pool.clear()

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        *,
        content_type: str = "application/json",
        read_seconds: float = READ_SECONDS,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        """Send `body` as JSON. With `stream`, the caller reads the response and must handle urllib3's errors."""
        headers = urllib3.HTTPHeaderDict({"Accept": "application/json", "User-Agent": "schedaudit"})
        if not stream:
            headers["Accept-Encoding"] = "gzip"
        if body is not None:
            headers["Content-Type"] = content_type
        if self._is_unauthorized and time.monotonic() > self._reloaded_at + _RELOAD_SECONDS:
            self.reload_credentials()
        if authorization := self.authorization():
            headers["Authorization"] = authorization
        for name, value in self.configuration.impersonation:
            headers.add(name, value.encode().decode("latin-1"))  # http.client sends Latin-1, and Go reads UTF-8.
        try:
            response = self._pool.request(
                method,
                self.host + path + (f"?{urlencode(query)}" if query else ""),
                body=None if body is None else msgspec.json.encode(body),
                headers=headers,
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=read_seconds),
                retries=_RETRIES,
                redirect=False,
                preload_content=not stream,
            )
            self._is_unauthorized |= response.status == 401
            if response.status >= 300:
                raise ApiError(response.status, self._error_message(response, path))
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"cannot reach the cluster at {self.server}: {_root_cause(error)}") from error
        return response

    def pages(self, kind: Kind, namespace: str = "") -> Iterator[Page]:
        """List a kind page by page. Raise ApiError with status 410 if the continue token expires."""
        query = collection_query(kind) | {"limit": PAGE_SIZE}
        while True:
            page = self._get(collection_path(kind, namespace), query, Page)
            yield page
            if not page.metadata.token:
                return
            query["continue"] = page.metadata.token

    def server_version(self) -> str:
        """Return the API server's version, such as v1.34.3."""
        return self._get("/version", None, _Version).git_version

    def _get(self, path: str, query: Query | None, model: type[_Response]) -> _Response:
        try:
            return msgspec.json.decode(self.request("GET", path, query).data, type=model)
        except msgspec.DecodeError as error:
            raise SourceError(f"{self.server} does not answer {path} as a Kubernetes API server: {error}") from error

    def _error_message(self, response: urllib3.BaseHTTPResponse, path: str) -> str:
        if response.status == 401:
            return f"the cluster at {self.server} does not accept the credentials: they may have expired"
        try:
            message = msgspec.json.decode(response.data, type=_Status).message
        except msgspec.DecodeError:
            message = f"{response.reason} for {path}"
        return f"the cluster at {self.server} answered {response.status}: {message}"


def _root_cause(error: BaseException) -> str:
    while isinstance(inner := error.__cause__ or error.__context__, OSError | urllib3.exceptions.HTTPError):
        error = inner
    return getattr(error, "strerror", None) or str(error)
