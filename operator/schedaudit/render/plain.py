"""Keeps users' text from acting on whatever shows it."""

import re

# Control characters, line separators, lone surrogates, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """One line, in which control characters are spelt out."""
    return _UNSAFE.sub(lambda found: found.group().encode("unicode_escape").decode(), text)


def inert_lines(text: str) -> list[str]:
    return [inert(line) for line in text.rstrip("\n").split("\n")]
