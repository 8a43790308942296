"""This module runs a function on the last audited snapshot without waiting for an audit that is in progress.

A request raises SIGIO in the audit process, whose handler answers it while the audit stands still. A second process
would have to copy most of the snapshot's memory. Each request gets its own socket pair, sent over a shared Unix socket,
so a late or failed request does not affect the others.
"""

import asyncio
import contextlib
import fcntl
import os
import pickle
import select
import signal
import socket
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, TypeVar, cast

from schedaudit.snapshot.snapshot import Snapshot

_T = TypeVar("_T")

_LONGEST_BURST_SECONDS = 3.0
"""Queries may hold up an audit for this long. After that, they get no more time than the audit does."""
_REPEAT_SECONDS = 0.001


class QueryError(Exception):
    """A query returned no result. The message says why."""


async def ask(
    request_socket: socket.socket, function: Callable[..., _T], arguments: tuple[Any, ...], timeout: float
) -> _T:
    request = pickle.dumps((time.monotonic() + timeout, function, arguments))
    loop = asyncio.get_running_loop()
    mine, theirs = socket.socketpair()
    with mine:
        mine.setblocking(False)
        answer = bytearray()
        try:
            with theirs:
                socket.send_fds(request_socket, [b"?"], [theirs.fileno()])
            async with asyncio.timeout(timeout):
                await loop.sock_sendall(mine, request)
                while chunk := await loop.sock_recv(mine, 1 << 20):
                    answer += chunk
            error, value = pickle.loads(answer)
        except TimeoutError:
            raise QueryError(f"the simulation timed out after {timeout:g} s") from None
        except (OSError, EOFError, pickle.UnpicklingError) as failure:
            raise QueryError("the audit process is too busy to answer") from failure
    if error:
        raise QueryError(error)
    return cast(_T, value)


class _Overdue(BaseException):
    """This stops a query at its deadline. It is not an Exception, so that no handler in the query catches it."""


class QueryServer:
    """A query shares only immutable objects and their memos with the audit that it interrupts."""

    def __init__(self, request_socket: socket.socket) -> None:
        self.socket = request_socket
        self._snapshot: Snapshot | None = None
        self._is_busy = False
        self.failures = 0
        """This many queries have timed out or raised an error."""
        # The credit is in seconds. It grows while no query runs, and each query uses up the time that it takes.
        self._credit, self._credited_at = _LONGEST_BURST_SECONDS, time.monotonic()
        for number in (signal.SIGIO, signal.SIGVTALRM):
            signal.signal(number, self._interrupt)
        fcntl.fcntl(request_socket, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(request_socket, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)

    @property
    def is_open(self) -> bool:
        return self._snapshot is not None

    def switch_to(self, snapshot: Snapshot, warm_up: Callable[[Snapshot], object]) -> None:
        with self.deferred():
            with contextlib.suppress(Exception):  # Queries will fail in the same way and report the error.
                warm_up(snapshot)
            self._snapshot = snapshot

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Let no query interrupt the block, and then answer those that have arrived."""
        self._is_busy = True
        try:
            yield
        finally:
            self._is_busy = False
        self._interrupt()

    def _interrupt(self, *_: object) -> None:
        while self.is_open and not self._is_busy and select.select([self.socket], [], [], 0)[0]:
            started = time.monotonic()
            self._credit = min(self._credit + started - self._credited_at, _LONGEST_BURST_SECONDS)
            self._credited_at = started
            if self._credit < 0:
                signal.setitimer(signal.ITIMER_VIRTUAL, -self._credit)  # It runs only while the audit does.
                return
            self.answer_one()
            self._credit -= self._credited_at - started

    def answer_one(self) -> None:
        self._is_busy = True
        try:
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):  # The caller has timed out.
                for descriptor in socket.recv_fds(self.socket, 1, 1)[1]:
                    with socket.socket(fileno=descriptor) as connection:
                        self._answer(connection)
        finally:
            self._credited_at, self._is_busy = time.monotonic(), False

    def _answer(self, connection: socket.socket) -> None:
        connection.settimeout(_LONGEST_BURST_SECONDS)
        with connection.makefile("rb") as stream:
            deadline, function, arguments = pickle.load(stream)
        if (left := deadline - time.monotonic()) <= 0:
            return
        try:
            with _time_limit(left):
                answer = pickle.dumps(("", function(self._snapshot, *arguments)))
        except (_Overdue, Exception) as error:
            self.failures += 1
            reason = f"it failed with {type(error).__name__}: {error}"
            answer = pickle.dumps(("the simulation timed out" if isinstance(error, _Overdue) else reason, None))
        connection.sendall(answer)


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raise _Overdue in the block after this time. The alarm repeats, since a `finally` block can replace the error."""

    def stop(_: int, frame: FrameType | None) -> None:
        if frame and frame.f_globals["__name__"] not in (__name__, contextlib.__name__):
            raise _Overdue

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds, _REPEAT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
