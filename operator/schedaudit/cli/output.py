"""This module writes results, errors and a progress bar, and names the exit statuses."""

import os
import shutil
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from schedaudit.render.terminal import Screen
from schedaudit.text import printable

if TYPE_CHECKING:  # --help need not wait for pydantic to load.
    from schedaudit.api.base import Model

FINDINGS = 1
COULD_NOT_RUN = 2
_MAX_WIDTH = 140
_DELAY_SECONDS = 1.0


def installed_version() -> str:
    from importlib.metadata import version

    return version("schedaudit")


def wants_color(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def screen() -> Screen:
    width = min(shutil.get_terminal_size().columns, _MAX_WIDTH) if sys.stdout.isatty() else None
    return Screen(width, wants_color(sys.stdout))


def to_json(result: "Model") -> str:
    return result.model_dump_json(by_alias=True, indent=2) + "\n"


def print_result(result: str | bytes) -> None:
    """Write UTF-8 in any locale. A reader that stops early, such as `head`, does not change the exit status."""
    try:
        sys.stdout.buffer.write(result if isinstance(result, bytes) else result.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_error(message: str) -> None:
    print(f"schedaudit: {printable(message)}", file=sys.stderr)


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
