"""Runs a function against the warm snapshot, without waiting for an audit.

After each audit the audit process forks a responder, which shares its memory and caches copy-on-write. A query is
a fresh socket, passed through a door that all responders share, so one that dies or is late spoils no other query.
"""

import asyncio
import contextlib
import os
import pickle
import select
import signal
import socket
import time
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from schedaudit.snapshot.snapshot import Snapshot

OVERTIME_SECONDS = 5
"""A late query may finish, since it warms caches for the next. After this long its responder is ended."""


class Unanswered(Exception):
    """A query has no answer. The message says why."""


async def ask(door: socket.socket, function: Callable[..., Any], arguments: tuple[Any, ...], budget: float) -> Any:
    request = pickle.dumps((time.monotonic() + budget, function, arguments))
    loop = asyncio.get_running_loop()
    mine, theirs = socket.socketpair()
    with mine:
        mine.setblocking(False)
        answer = bytearray()
        try:
            with theirs:
                socket.send_fds(door, [b"?"], [theirs.fileno()])
            async with asyncio.timeout(budget):
                await loop.sock_sendall(mine, request)
                while chunk := await loop.sock_recv(mine, 1 << 20):
                    answer += chunk
            error, value = pickle.loads(answer)
        except TimeoutError:
            raise Unanswered(f"its time budget of {budget:g} s was spent") from None
        except (OSError, EOFError, pickle.UnpicklingError) as failure:
            raise Unanswered("the audit process is too busy to answer") from failure
    if error:
        raise Unanswered(error)
    return value


class Responders:
    """The audit process's side. That process has one thread, which makes it safe to fork."""

    def __init__(self, door: socket.socket, private_descriptors: Iterable[int]) -> None:
        door.setblocking(False)
        self._door = door
        self._private_descriptors = list(private_descriptors)
        self.lifeline: socket.socket | None = None
        """Closing it retires the responder, and it turns readable if the responder dies."""
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system reaps them.

    def replace(self, snapshot: Snapshot) -> None:
        if self.lifeline:
            self.lifeline.close()
        self.lifeline, other_end = socket.socketpair()
        if os.fork() == 0:
            self.lifeline.close()
            self._respond(snapshot, other_end)
        other_end.close()

    def _respond(self, snapshot: Snapshot, lifeline: socket.socket) -> NoReturn:
        try:
            for descriptor in self._private_descriptors:
                os.close(descriptor)
            while lifeline not in select.select([self._door, lifeline], [], [])[0]:
                with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):  # The asker has given up.
                    for descriptor in socket.recv_fds(self._door, 1, 1)[1]:
                        with socket.socket(fileno=descriptor) as asker:
                            _answer(asker, snapshot)
        finally:
            os._exit(0)


def _answer(asker: socket.socket, snapshot: Snapshot) -> None:
    asker.settimeout(OVERTIME_SECONDS)
    with asker.makefile("rb") as stream:
        deadline, function, arguments = pickle.load(stream)
    if (left := deadline - time.monotonic()) <= 0:
        return
    signal.setitimer(signal.ITIMER_REAL, left + OVERTIME_SECONDS)
    try:
        answer = pickle.dumps(("", function(snapshot, *arguments)))
    except Exception as error:
        answer = pickle.dumps((f"it failed with {type(error).__name__}: {error}", None))
    signal.setitimer(signal.ITIMER_REAL, 0)
    asker.sendall(answer)
