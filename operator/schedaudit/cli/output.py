"""This module writes to standard output and standard error, and names the exit statuses."""

import os
import shutil
import sys
from typing import TextIO

from schedaudit.render.terminal import Screen
from schedaudit.text import printable

FINDINGS = 1
COULD_NOT_RUN = 2
_MAX_WIDTH = 140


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


def print_result(result: str | bytes) -> None:
    """Write UTF-8 in any locale. A reader that stops early, such as `head`, does not change the exit status."""
    try:
        sys.stdout.buffer.write(result if isinstance(result, bytes) else result.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_error(message: str) -> None:
    print(f"schedaudit: {printable(message)}", file=sys.stderr)
