"""This module runs child processes that never outlive their parent, and reserves ports for them."""

import contextlib
import fcntl
import functools
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from testbed import cleanup
from testbed.errors import ControlPlaneError
from testbed.waiting import wait_until

# Linux takes the ports of outgoing connections from 32768 upwards, and macOS from 49152, so neither takes these.
_PORTS = range(20000, 32768)
_untried_ports = iter(random.sample(_PORTS, len(_PORTS)))


def free_port() -> int:
    """Reserve a loopback port until this process ends, so that parallel test runs never get the same one.

    A server binds its port some time later, and again after a restart, so a port that is merely unused is not enough.
    The reservation is a lock on one byte of a shared file.
    """
    for port in _untried_ports:
        with contextlib.suppress(OSError), socket.socket() as probe:
            fcntl.lockf(_port_lock_file(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            probe.bind(("127.0.0.1", port))
            return port
    raise ControlPlaneError(f"could not reserve any port from {_PORTS[0]} to {_PORTS[-1]}")


@functools.cache
def _port_lock_file() -> int:
    return os.open(
        Path(tempfile.gettempdir(), f"schedaudit-testbed-{os.getuid()}.ports"), os.O_RDWR | os.O_CREAT, 0o600
    )


class Process:
    """A Process can be killed and started again. Its output is appended to the file `log`."""

    def __init__(
        self,
        log: Path,
        command: Sequence[str | Path],
        env: Mapping[str, str] | None,
        ready: Callable[[], object] | None,
        notify_cleanup: Callable[[str], None],
    ) -> None:
        self.log = log
        self.command = [str(word) for word in command]
        self._env = {**os.environ, **(env or {})}
        self._ready = ready
        self._notify_cleanup = notify_cleanup
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        if self._child is None:
            raise ControlPlaneError(f"{self.log.stem} is not started")
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def launch(self) -> None:
        """Start the process without waiting, unless it is running."""
        if self.running:
            return
        self.kill()
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env, start_new_session=True
            )
        self._notify_cleanup(f"+{self._child.pid}")

    def start(self) -> None:
        """Start the process unless it is running, and wait until it is ready."""
        self.launch()
        if ready := self._ready:
            wait_until(lambda: not self.running or ready(), f"{self.log.stem} to be ready", timeout=180)
            if not self.running:
                raise ControlPlaneError(f"{self.log.stem} exited:\n{self.output()[-2000:]}")

    def terminate(self, timeout: float = 30) -> int:
        """Send SIGTERM and return the exit status."""
        if (child := self._child) is None:
            raise ControlPlaneError(f"{self.log.stem} is not started")
        child.terminate()
        try:
            return child.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        """Kill the process and its children at once, as a crash would."""
        if (child := self._child) is None:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        self._notify_cleanup(f"-{child.pid}")
        self._child = None

    def restart(self) -> None:
        self.kill()
        self.start()


class Supervisor:
    """A Supervisor owns a temporary folder and processes. It removes both on `close()`, or when this process dies."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="schedaudit-testbed-"))
        self._processes: list[Process] = []
        self._cleanup = subprocess.Popen(
            [sys.executable, "-I", "-S", cleanup.__file__, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def process(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        ready: Callable[[], object] | None = None,
    ) -> Process:
        """Return a process that is not started yet. `env` is added to this process's environment."""
        log = self.folder / f"{len(self._processes)}-{name}.log"
        self._processes.append(Process(log, command, env, ready, self._notify_cleanup))
        return self._processes[-1]

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
        if self._cleanup.returncode is None:
            self._cleanup.communicate()

    def _notify_cleanup(self, line: str) -> None:
        assert self._cleanup.stdin is not None
        self._cleanup.stdin.write(f"{line}\n".encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
