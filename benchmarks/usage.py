"""Read from Linux's /proc how much a process and its descendants use together."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

_PSS = re.compile(r"^Pss:\s+(\d+) kB", re.MULTILINE)


def megabytes(pid: int) -> float:
    """Return the sum of the proportional set sizes, in which a shared page counts once."""
    return sum(int(size) for text in _of_process_tree(pid, "smaps_rollup") for size in _PSS.findall(text)) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    fields = [text.rpartition(")")[2].split() for text in _of_process_tree(pid, "stat")]
    return sum(int(stat[11]) + int(stat[12]) for stat in fields) / os.sysconf("SC_CLK_TCK")


def _of_process_tree(pid: int, file: str) -> Iterator[str]:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
        yield Path(f"/proc/{pid}/{file}").read_text()
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _of_process_tree(int(child), file)
