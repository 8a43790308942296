"""Standard output, standard error and the exit status."""

import os
import shutil
import sys
from typing import TextIO

from schedaudit.render.terminal import Screen
from schedaudit.text import inert

FINDINGS = 1
COULD_NOT_RUN = 2
_WIDEST = 140


def installed_version() -> str:
    from importlib.metadata import version

    return version("schedaudit")


def wants_color(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def screen() -> Screen:
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else None
    return Screen(width, wants_color(sys.stdout))


def emit(result: str | bytes) -> None:
    """Writes UTF-8 whatever the locale. A reader that stops early, as `head` does, changes no exit status."""
    try:
        sys.stdout.buffer.write(result if isinstance(result, bytes) else result.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(message: str) -> None:
    print(f"schedaudit: {inert(message)}", file=sys.stderr)
