"""The kopf process starts the audit process and exchanges messages with it through this module."""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing import Pipe
from queue import SimpleQueue

from schedaudit.controller.common.messages import Assignment, AuditProgress, Setup, Update

BACKLOG_BYTES = 32 << 20
"""Updates that arrive during an audit are buffered up to this size. Beyond it, the reflectors wait."""


class AuditProcess:
    def __init__(self, setup: Setup, receive: Callable[[AuditProgress], None]) -> None:
        self._receive = receive
        self._backlog: SimpleQueue[bytes] = SimpleQueue()
        self._backlog_bytes = 0
        self._backlog_shrank = threading.Condition()
        self._pipe, their_pipe = Pipe()
        self.request_socket, their_socket = socket.socketpair(type=socket.SOCK_DGRAM)
        self.request_socket.setblocking(False)
        with their_pipe, their_socket:
            descriptors = [their_pipe.fileno(), their_socket.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "schedaudit.controller.worker.main", *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # A process that forks must have one thread.
            )
        self.send(setup)
        for work in (self._send_backlog, self._receive_all):
            threading.Thread(target=work, name="audit pipe", daemon=True).start()

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def send(self, message: Setup | Assignment | Update) -> None:
        """Queue the message. Only an Update, which comes from a reflector's thread, can block."""
        data = pickle.dumps(message)
        with self._backlog_shrank:
            if isinstance(message, Update):
                self._backlog_shrank.wait_for(lambda: self._backlog_bytes < BACKLOG_BYTES)
            self._backlog_bytes += len(data)
        self._backlog.put(data)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self.request_socket.close()

    def _send_backlog(self) -> None:
        with contextlib.suppress(OSError):  # `exit_status` reports that the process has ended.
            while True:
                data = self._backlog.get()
                with self._backlog_shrank:
                    self._backlog_bytes -= len(data)
                    self._backlog_shrank.notify_all()
                self._pipe.send_bytes(data)

    def _receive_all(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            while True:
                self._receive(self._pipe.recv())
