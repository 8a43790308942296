"""Finds scheduling fields that are misspelt or misplaced, and so do nothing."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

from schedaudit.sources.fields import OBJECTS, Structure

# The names that different kinds give to one idea.
_TWINS = {"strategy": "updateStrategy", "updateStrategy": "strategy"}
# Too common to show what was meant.
_GENERIC = frozenset({"name", "type", "key", "value", "metadata", "spec"})


class Mistake(NamedTuple):
    field: str
    advice: str


def find_mistakes(kind: str, data: bytes) -> Iterator[Mistake]:
    """`data` is an object's JSON."""
    if kind in OBJECTS:
        yield from _walk(kind, OBJECTS[kind], json.loads(data.decode(errors="replace")), "")


def nearest(word: str, names: list[str], cutoff: float = 0.8) -> str | None:
    by_lower = {name.lower(): name for name in names}
    matches = get_close_matches(word.lower(), by_lower, 1, cutoff)
    return by_lower[matches[0]] if matches else None


def _walk(kind: str, structure: Structure, value: Any, path: str) -> Iterator[Mistake]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(kind, structure, item, f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, child in value.items():
            field = f"{path}.{key}".removeprefix(".")
            if inner := structure.scheduling.get(key):
                yield from _walk(kind, inner, child, field)
            elif key not in structure.scheduling and key not in structure.others:
                advice = _advice(kind, structure, key, path)
                yield from [Mistake(field, advice)] if advice else []


def _advice(kind: str, structure: Structure, key: str, path: str) -> str | None:
    names = list(structure.scheduling)
    if _TWINS.get(key) in names:
        return f"a {kind} calls it {_TWINS[key]}"
    homes = _homes(kind)
    meant = nearest(key, [*names, *structure.others])
    if key in homes and key not in _GENERIC and not (meant and meant.lower().rstrip("s") == key.lower().rstrip("s")):
        return f"it belongs under {_closest(homes[key], path)}"
    if meant:
        return f"did you mean {meant}?" if meant in names else None
    if (meant := nearest(key, list(homes), 0.9)) and meant not in _GENERIC:
        return f"did you mean {meant}, under {_closest(homes[meant], path)}?"
    if not structure.others:  # Every field here bears on scheduling, so a stranger matters.
        meant = nearest(key, names, 0.4)
        return f"did you mean {meant}?" if meant else f"the fields here are {', '.join(names)}"
    return None


def _closest(homes: list[str], path: str) -> str:
    def shared_steps(home: str) -> int:
        pairs = zip(home.split("."), (step.partition("[")[0] for step in path.split(".")), strict=False)
        return next((at for at, (a, b) in enumerate([*pairs, ("", "end")]) if a != b))

    return max(homes, key=lambda home: (shared_steps(home), -len(home))) or "the top level"


@cache
def _homes(kind: str) -> dict[str, list[str]]:
    """Where each scheduling field of a kind may stand."""
    homes: dict[str, list[str]] = {}
    pending = [("", OBJECTS[kind])]
    while pending:
        path, structure = pending.pop()
        for name, inner in structure.scheduling.items():
            homes.setdefault(name, []).append(path)
            if inner:
                pending.append((f"{path}.{name}".removeprefix("."), inner))
    return homes
