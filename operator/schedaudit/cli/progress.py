"""This module shows a progress bar on standard error during long runs on a terminal."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from schedaudit.cli.output import wants_color

_DELAY_SECONDS = 1.0


@contextmanager
def progress_bar(activity: str, afterwards: str = "Finishing") -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes `done` and `total`. The bar appears, and Rich is imported, only after a delay."""
    latest: deque[tuple[int, int | None]] = deque([(0, None)], maxlen=1)
    finished = threading.Event()

    def show() -> None:
        from rich import console, progress

        screen = console.Console(stderr=True, no_color=not wants_color(sys.stderr))
        with progress.Progress(console=screen, transient=True, auto_refresh=False, redirect_stdout=False) as bar:
            counted, uncounted = (bar.add_task(text, total=None, visible=False) for text in (activity, afterwards))
            while not finished.wait(0.2):
                done, total = latest[-1]
                # The work after the last step has no known size, and a full bar would look like a hang.
                bar.update(counted, completed=done, total=total, visible=done != total)
                bar.update(uncounted, visible=done == total, refresh=True)

    timer = threading.Timer(_DELAY_SECONDS, show)
    if sys.stderr.isatty():
        timer.start()
    try:
        yield lambda done, total: latest.append((done, total))
    finally:
        finished.set()
        timer.cancel()
        if timer.is_alive():
            timer.join()
