"""A reflector lists one kind in pages and then watches it. It lists again whenever the watch cannot be resumed."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
import urllib3

from schedaudit.cluster.kinds import Kind
from schedaudit.controller.common import metrics
from schedaudit.controller.common.messages import Update, UpdateType
from schedaudit.controller.common.rate_limit import Backoff
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection, Query, Unreachable, collection_path, collection_query
from schedaudit.text import listing

log = logging.getLogger(__name__)

SILENCE_MARGIN_SECONDS = 5
"""The API server ends each watch on time, so a connection that outlasts its timeout by this much is dead."""
CATCH_UP_SECONDS = 1
"""A resumed watch returns 200 before it replays the missed events or reports that it cannot."""
TOLERATED_ERROR_SECONDS = 3
"""A shorter outage still pauses writes, but it changes no condition and fails no probe."""
TOLERATED_LIST_SECONDS = 120
"""A list that has not failed may take this long before the cache counts as stale."""


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Metadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""


class _Object(msgspec.Struct):
    """These fields are read from a watched object, or from the Status in an ERROR event."""

    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    code: int = 500
    message: str = ""


class OutOfSync(NamedTuple):
    """This records a period in which the cached objects of a kind may be out of date."""

    since: float
    error: str = ""
    """The error is empty during a normal list."""
    refused: bool = False
    """This is true if the API server is reachable but refuses to serve the kind."""
    ends_at: float = float("inf")


class Reflector:
    def __init__(self, connection: Connection, kind: Kind, seconds: int, deliver: Callable[[Update], None]) -> None:
        self.kind = kind
        self._connection = connection
        self._seconds = seconds
        self._deliver = deliver
        self._stopped = threading.Event()
        self._version = ""
        self._out_of_sync = OutOfSync(time.monotonic())
        self.interruptions = 0
        self.is_served = True
        """This is false while the cluster does not have this optional kind."""
        metrics.KIND_SYNCED.labels(kind.name).set_function(lambda: self.out_of_sync is None)

    @property
    def out_of_sync(self) -> OutOfSync | None:
        state = self._out_of_sync
        return state if time.monotonic() < state.ends_at else None

    @property
    def tolerated_error(self) -> str:
        """Return the error if the API server refuses an optional kind, in which case audits go on without it."""
        state = self.out_of_sync
        return state.error if state and state.refused and self.kind.optional else ""

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"watch {self.kind.plural}", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        backoff = Backoff(first=0.25, longest=5)
        while not self._stopped.is_set():
            started = time.monotonic()
            try:
                resuming = bool(self._version)
                if not resuming:
                    self._list()
                self._watch(CATCH_UP_SECONDS if resuming else 0)
            except SourceError as error:
                self._handle_error(error)
            except Exception as error:  # If the thread died, the cache would silently stay stale for ever.
                log.exception("the watch of %s failed", self.kind.plural)
                self._version = ""
                self._mark_out_of_sync(repr(error))
            if not self.is_served:
                self._stopped.wait(self._seconds)
            elif time.monotonic() - started < CATCH_UP_SECONDS:
                self._stopped.wait(backoff.fail() * random.uniform(0.5, 1))
            else:
                backoff.reset()

    def _handle_error(self, error: SourceError) -> None:
        status = error.status if isinstance(error, ApiError) else None
        if status in (404, 410, 504):  # 504 means that our version is ahead, as after an etcd restore.
            self._version = ""
        if status == 404 and self.kind.optional:
            if self.is_served:
                self._send(UpdateType.LIST_STARTED)
                self._send(UpdateType.LIST_ENDED)
            self.is_served = False
            self._mark_synced(0)
        elif status == 410:
            log.info("the watch of %s expired, so they are listed again", self.kind.plural)
            self._mark_out_of_sync("")
        else:
            if status is None:
                self._connection.close()  # The idle connections are probably dead too.
            if str(error) != getattr(self.out_of_sync, "error", None):
                log.warning("cannot read %s: %s", self.kind.plural, error)
            self._mark_out_of_sync(str(error), refused=status in (403, 500, 503))

    def _list(self) -> None:
        version = ""
        for page in self._connection.pages(self.kind):
            if not version:
                self._mark_out_of_sync("")
                self._send(UpdateType.LIST_STARTED)
            self._send(UpdateType.LISTED, *map(bytes, page.items or ()))
            version = page.metadata.resource_version
        self._send(UpdateType.LIST_ENDED)
        self._version = version
        self.is_served = True
        metrics.LISTS.labels(self.kind.name).inc()

    def _watch(self, catch_up_seconds: float) -> None:
        query: Query = {
            **collection_query(self.kind),
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": self._seconds,
        }
        read_seconds = self._seconds + SILENCE_MARGIN_SECONDS
        response = self._connection.request(
            "GET", collection_path(self.kind), query, read_seconds=read_seconds, stream=True
        )
        self._mark_synced(catch_up_seconds)
        try:
            for line in response:
                self._handle_event(msgspec.json.decode(line, type=_Event))
        except urllib3.exceptions.ReadTimeoutError as error:
            raise Unreachable(f"the connection to {self._connection.server} has gone silent") from error
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"the connection to {self._connection.server} broke") from error
        finally:
            response.close()
            response.release_conn()

    def _handle_event(self, event: _Event) -> None:
        obj = msgspec.json.decode(event.object, type=_Object)
        if event.type == "ERROR":
            raise ApiError(obj.code, f"the watch ended with {obj.code}: {obj.message}")
        if event.type != "BOOKMARK":
            self._send(UpdateType.DELETED if event.type == "DELETED" else UpdateType.CHANGED, bytes(event.object))
        self._version = obj.metadata.resource_version

    def _send(self, update_type: UpdateType, *objects: bytes) -> None:
        self._deliver(Update(self.kind.name, update_type, list(objects)))

    def _mark_out_of_sync(self, error: str, *, refused: bool = False) -> None:
        before = self.out_of_sync
        since, error = (before.since, error or before.error) if before else (time.monotonic(), error)
        self._out_of_sync = OutOfSync(since, error, refused)
        if before is None or before.refused != refused:
            self.interruptions += 1

    def _mark_synced(self, after_seconds: float) -> None:
        if state := self.out_of_sync:
            self._out_of_sync = state._replace(ends_at=min(state.ends_at, time.monotonic() + after_seconds))


def sync_problem(reflectors: Iterable[Reflector]) -> str:
    """Name the kinds that have been out of sync for too long, or return "" if there are none."""
    errors = {
        reflector.kind.plural: state.error
        for reflector in reflectors
        if (state := reflector.out_of_sync)
        and not (reflector.tolerated_error and reflector.kind.is_dispensable)
        and time.monotonic() - state.since > (TOLERATED_ERROR_SECONDS if state.error else TOLERATED_LIST_SECONDS)
    }
    error = next(filter(None, errors.values()), "the list has not ended yet")
    return f"cannot read {listing(errors, 5)}: {error}" if errors else ""
