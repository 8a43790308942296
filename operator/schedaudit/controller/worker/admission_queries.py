"""This module runs a function on the last audited snapshot without waiting for an audit that is in progress.

After each audit, the audit process forks a query worker, which shares its memory copy-on-write. Each request gets its
own socket pair, sent to the workers over a shared Unix socket, so a late or failed request does not affect the others.
"""

import asyncio
import contextlib
import os
import pickle
import select
import signal
import socket
import time
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

from schedaudit.snapshot.snapshot import Snapshot

_T = TypeVar("_T")

OVERTIME_SECONDS = 5
"""A late query may finish, because it warms the caches for the next one. After this long, its worker is killed."""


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


class QueryWorkers:
    """The audit process forks the workers through this class. Forking is safe because that process has one thread."""

    def __init__(self, request_socket: socket.socket, pipe_descriptor: int) -> None:
        request_socket.setblocking(False)
        self._request_socket = request_socket
        self._pipe_descriptor = pipe_descriptor
        self.parent_pipe: socket.socket | None = None
        """The worker exits when this socket is closed, and the socket becomes readable if the worker dies."""

    def replace(self, snapshot: Snapshot) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the workers.
        if self.parent_pipe:
            self.parent_pipe.close()
        self.parent_pipe, other_end = socket.socketpair()
        if os.fork() == 0:
            self.parent_pipe.close()
            self._serve(snapshot, other_end)
        other_end.close()

    def _serve(self, snapshot: Snapshot, parent_pipe: socket.socket) -> NoReturn:
        try:
            os.close(self._pipe_descriptor)  # Only the audit process may hold its pipe to the kopf process open.
            while parent_pipe not in select.select([self._request_socket, parent_pipe], [], [])[0]:
                with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):  # The caller has timed out.
                    for descriptor in socket.recv_fds(self._request_socket, 1, 1)[1]:
                        with socket.socket(fileno=descriptor) as connection:
                            _answer(connection, snapshot)
        finally:
            os._exit(0)


def _answer(connection: socket.socket, snapshot: Snapshot) -> None:
    connection.settimeout(OVERTIME_SECONDS)
    with connection.makefile("rb") as stream:
        deadline, function, arguments = pickle.load(stream)
    if (left := deadline - time.monotonic()) <= 0:
        return
    signal.setitimer(signal.ITIMER_REAL, left + OVERTIME_SECONDS)
    try:
        answer = pickle.dumps(("", function(snapshot, *arguments)))
    except Exception as error:
        answer = pickle.dumps((f"it failed with {type(error).__name__}: {error}", None))
    signal.setitimer(signal.ITIMER_REAL, 0)
    connection.sendall(answer)
