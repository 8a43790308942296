"""Follows one kind: a paged list, then a watch, and a new list whenever the watch cannot be resumed."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec
import urllib3

from schedaudit.cluster.kinds import Kind
from schedaudit.controller.common import metrics
from schedaudit.controller.common.messages import Step, Update
from schedaudit.controller.common.rate_limit import Backoff
from schedaudit.errors import SourceError
from schedaudit.kube.connection import ApiError, Connection, Query, Unreachable, collection_path, collection_query

log = logging.getLogger(__name__)

SILENCE_MARGIN_SECONDS = 5
"""The server ends each watch on time, so one that outlasts its timeout by this much has gone silent."""
CATCH_UP_SECONDS = 1
"""A resumed watch is answered 200 before it replays the gap, or says that it cannot."""
HICCUP_SECONDS = 3
"""A shorter gap holds back writes like any other, but is not worth a condition or a failed probe."""
LIST_SECONDS = 120
"""The same, for a gap in which nothing has failed."""


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Metadata(msgspec.Struct, rename="camel"):
    resource_version: str


class _Versioned(msgspec.Struct):
    metadata: _Metadata


class _Failure(msgspec.Struct):
    code: int = 500
    message: str = ""


class Gap(NamedTuple):
    """Why what is known of a kind may be out of date."""

    since: float
    error: str = ""
    """Empty while the kind is merely being listed."""
    refused: bool = False
    """Whether the server is there, and will not serve this kind."""
    ends_at: float = float("inf")


class Watch:
    def __init__(self, connection: Connection, kind: Kind, seconds: int, deliver: Callable[[Update], None]) -> None:
        self.kind = kind
        self._connection = connection
        self._seconds = seconds
        self._deliver = deliver
        self._stopped = threading.Event()
        self._version = ""
        self._gap = Gap(time.monotonic())
        self.gaps = 0
        """How many gaps have begun."""
        self.served = True
        """False while the cluster lacks this optional kind."""
        metrics.KIND_SYNCED.labels(kind.name).set_function(lambda: self.gap is None)

    @property
    def gap(self) -> Gap | None:
        gap = self._gap
        return gap if time.monotonic() < gap.ends_at else None

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"watch {self.kind.plural}", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        backoff = None
        while not self._stopped.is_set():
            started = time.monotonic()
            try:
                resuming = bool(self._version)
                if not resuming:
                    self._list()
                self._follow(CATCH_UP_SECONDS if resuming else 0)
            except SourceError as error:
                self._handle(error)
            except Exception as error:  # A thread that died would leave the mirror stale for ever, and silently.
                log.exception("the watch of %s failed", self.kind.plural)
                self._version = ""
                self._open_gap(repr(error))
            if not self.served:
                self._stopped.wait(self._seconds)
            elif time.monotonic() - started < CATCH_UP_SECONDS:
                backoff = backoff or Backoff(first=0.25, longest=5)
                self._stopped.wait(backoff.fail() * random.uniform(0.5, 1))
            else:
                backoff = None

    def _handle(self, error: SourceError) -> None:
        status = error.status if isinstance(error, ApiError) else None
        if status in (404, 410, 504):  # 504: the version lies ahead of the server's, as after a restore of etcd.
            self._version = ""
        if status == 404 and self.kind.optional:
            if self.served:
                self._send(Step.LIST_STARTED)
                self._send(Step.LIST_ENDED)
            self.served = False
            self._close_gap(0)
        elif status == 410:
            log.info("the watch of %s expired, so they are listed again", self.kind.plural)
            self._open_gap("")
        else:
            if status is None:
                self._connection.close()  # The idle connections are probably dead too.
            if str(error) != getattr(self.gap, "error", None):
                log.warning("cannot read %s: %s", self.kind.plural, error)
            self._open_gap(str(error), refused=status in (403, 500, 503))

    def _list(self) -> None:
        version = ""
        for page in self._connection.pages(self.kind):
            if not version:
                self._open_gap("")
                self._send(Step.LIST_STARTED)
            self._send(Step.LISTED, *map(bytes, page.items))
            version = page.resource_version
        self._send(Step.LIST_ENDED)
        self._version = version
        self.served = True
        metrics.LISTS.labels(self.kind.name).inc()

    def _follow(self, catch_up_seconds: float) -> None:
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
        self._close_gap(catch_up_seconds)
        try:
            for line in _lines(response):
                self._take(msgspec.json.decode(line, type=_Event))
        except urllib3.exceptions.ReadTimeoutError as error:
            raise Unreachable(f"the connection to {self._connection.host} has gone silent") from error
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"the connection to {self._connection.host} broke") from error
        finally:
            response.close()
            response.release_conn()

    def _take(self, event: _Event) -> None:
        if event.type == "ERROR":
            failure = msgspec.json.decode(event.object, type=_Failure)
            raise ApiError(failure.code, f"the watch ended with {failure.code}: {failure.message}")
        if event.type != "BOOKMARK":
            self._send(Step.DELETED if event.type == "DELETED" else Step.CHANGED, bytes(event.object))
        self._version = msgspec.json.decode(event.object, type=_Versioned).metadata.resource_version

    def _send(self, step: Step, *objects: bytes) -> None:
        self._deliver(Update(self.kind.name, step, list(objects)))

    def _open_gap(self, error: str, *, refused: bool = False) -> None:
        gap = self.gap
        self._gap = Gap(gap.since, error or gap.error, refused) if gap else Gap(time.monotonic(), error, refused)
        if gap is None or gap.refused != refused:
            self.gaps += 1

    def _close_gap(self, after_seconds: float) -> None:
        if gap := self.gap:
            self._gap = gap._replace(ends_at=min(gap.ends_at, time.monotonic() + after_seconds))


def describe_gaps(watches: Iterable[Watch]) -> str:
    """The gaps that have lasted, in one sentence; empty if there is none."""
    lasting = {
        watch.kind.plural: gap
        for watch in watches
        if (gap := watch.gap) and time.monotonic() - gap.since > (HICCUP_SECONDS if gap.error else LIST_SECONDS)
    }
    if not lasting:
        return ""
    kinds = list(lasting)
    named = ", ".join(kinds[:5]) + (f" and {len(kinds) - 5} more kinds" if kinds[5:] else "")
    error = next((gap.error for gap in lasting.values() if gap.error), "the list has not ended yet")
    return f"cannot read {named}: {error}"


def _lines(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    rest = b""
    for chunk in response.stream(1 << 20):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
