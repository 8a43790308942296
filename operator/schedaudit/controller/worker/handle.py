"""The kopf process's end of the audit process."""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from multiprocessing import Pipe

from schedaudit.controller.common.messages import Assignment, AuditsEnded, AuditsStarted, Setup, Update

BACKLOG_BYTES = 32 << 20
"""Room for the updates that arrive during an audit. Beyond it, lists and watches wait."""


class AuditLink:
    def __init__(self, setup: Setup, receive: Callable[[AuditsStarted | AuditsEnded], None]) -> None:
        self._receive = receive
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._backlog_changed = threading.Condition()
        self._pipe, their_pipe = Pipe()
        self.door, their_door = socket.socketpair(type=socket.SOCK_DGRAM)
        self.door.setblocking(False)
        with their_pipe, their_door:
            descriptors = [their_pipe.fileno(), their_door.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "schedaudit.controller.worker.main", *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # It forks, and so must have no other threads.
            )
        self.send(setup)
        for work in (self._send_backlog, self._receive_all):
            threading.Thread(target=work, name="audit link", daemon=True).start()

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def send(self, message: Setup | Assignment | Update) -> None:
        """Only updates, which come from the watches' threads, ever wait."""
        data = pickle.dumps(message)
        with self._backlog_changed:
            if isinstance(message, Update):
                self._backlog_changed.wait_for(lambda: self._backlog_bytes < BACKLOG_BYTES)
            self._backlog.append(data)
            self._backlog_bytes += len(data)
            self._backlog_changed.notify_all()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self.door.close()

    def _send_backlog(self) -> None:
        with contextlib.suppress(OSError):  # `exit_status` tells of the process's end.
            while True:
                with self._backlog_changed:
                    self._backlog_changed.wait_for(lambda: self._backlog)
                    data = self._backlog.popleft()
                    self._backlog_bytes -= len(data)
                    self._backlog_changed.notify_all()
                self._pipe.send_bytes(data)

    def _receive_all(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            while True:
                self._receive(self._pipe.recv())
