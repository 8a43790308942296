"""This module groups repeated warnings into one line with a count."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

MAX_WARNINGS = 100


class KeyedWarning(NamedTuple):
    key: Hashable
    """Warnings with the same key differ only in the object or the file that they are about."""
    text: str


def grouped(warnings: Iterable[KeyedWarning]) -> list[str]:
    by_key: dict[Hashable, list[str]] = {}
    for key, text in warnings:
        by_key.setdefault(key, []).append(text)
    lines = [
        first + (f" (the first of {len(rest) + 1:,} like this)" if rest else "") for first, *rest in by_key.values()
    ]
    if rest := lines[MAX_WARNINGS:]:
        lines[MAX_WARNINGS:] = [f"and {len(rest):,} more warnings"]
    return lines
