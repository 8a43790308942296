"""These helpers build short English phrases, and make text from a cluster safe to print."""

import re
from collections.abc import Iterable
from typing import Any

from schedaudit.cluster.node import HOSTNAME, ZONE


def listing(items: Iterable[str], most: int = 3, more: int = 0) -> str:
    """Join distinct items as "a, b and c", or as "a, b, c and 4 more". `more` counts items that were not passed."""
    names = list(dict.fromkeys(items))
    if len(names) > most or more:
        return f"{', '.join(names[:most])} and {max(0, len(names) - most) + more} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def stuck_rollout(updated: int, wanted: int, old_serving: int) -> str:
    serve = "serves" if old_serving == 1 else "serve"
    return f"stuck at {updated} of {wanted} updated; {count(old_serving, 'old pod')} still {serve}"


def domain(topology_key: str) -> str:
    return {HOSTNAME: "node", ZONE: "zone"}.get(topology_key, topology_key)


# This matches control characters, line separators, lone surrogates, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return the text as one line in which control characters are escaped."""
    return _UNSAFE.sub(lambda found: found.group().encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> list[str]:
    return [printable(line) for line in text.rstrip("\n").split("\n")]


def printable_json(value: Any) -> Any:
    """Escape the control characters, other than line feeds, in every string. A patch must stay exactly as it is."""
    if isinstance(value, dict):
        return {key: inner if key == "patch" else printable_json(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(printable_json, value))
    if isinstance(value, str) and not value.isprintable():
        return "\n".join(map(printable, value.split("\n")))
    return value


class _WithCommand(str):
    command: str


def with_command(lead: str, command: str) -> str:
    """Return a sentence that ends in a command. It remembers the command, so that a renderer need not search for it."""
    sentence = _WithCommand(f"{lead}: {command}")
    sentence.command = command
    return sentence


def quoted_commands(sentences: Iterable[str]) -> list[str]:
    return [each.command for each in sentences if isinstance(each, _WithCommand)]
