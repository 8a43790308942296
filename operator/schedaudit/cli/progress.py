"""This module shows a progress bar on standard error during long runs on a terminal."""

import sys
import threading
from typing import Self

from schedaudit.cli.output import wants_color

_DELAY_SECONDS = 1.0


class Progress:
    """It shows a bar, and imports Rich, only once the work has lasted a second. Call it with `done` and `total`."""

    def __init__(self, activity: str, afterwards: str = "Finishing") -> None:
        self._activity = activity
        self._afterwards = afterwards
        self._state: tuple[int, int | None] = (0, None)
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __call__(self, done: int, total: int) -> None:
        self._state = (done, total)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._thread.is_alive():
            self._thread.join()

    def _show(self) -> None:
        if self._finished.wait(_DELAY_SECONDS):
            return
        from rich import console, progress

        screen = console.Console(stderr=True, no_color=not wants_color(sys.stderr))
        with progress.Progress(console=screen, transient=True, auto_refresh=False, redirect_stdout=False) as bar:
            task = bar.add_task(self._activity, total=None)
            while True:
                done, total = self._state
                if done == total:  # The remaining work has no known size, and a full bar would look like a hang.
                    bar.remove_task(task)
                    task, self._state = bar.add_task(self._afterwards, total=None), (0, None)
                else:
                    bar.update(task, completed=done, total=total, refresh=True)
                if self._finished.wait(0.2):
                    return
