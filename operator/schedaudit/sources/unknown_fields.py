"""This module finds misspelled kinds, and scheduling fields that are misspelled or misplaced."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any
from unicodedata import normalize

from schedaudit.cluster.kinds import KINDS, Kind, makes_pods
from schedaudit.sources.parsing.tokens import MAX_INSPECTED_BYTES

FIELD_TABLE = Path(__file__).with_name("fields.json")
"""scripts/generate_fields.py writes this file. For each OpenAPI type, it lists the `scheduling` fields and `others`."""
KIND_TYPO_SIMILARITY = 0.85
"""A less similar name may be the kind of a third-party controller, such as DeploymentConfig."""

_WORKLOAD_GROUPS = ("apps", "batch")
_OTHER_KINDS_OF_WORKLOAD_GROUPS = ("ControllerRevision", "DeleteOptions", "WatchEvent")
_SYNONYMS = {"strategy": "updateStrategy", "updateStrategy": "strategy"}
_TOO_COMMON_TO_SUGGEST = frozenset({"name", "type", "key", "value", "metadata", "spec"})


def nearest(word: str, names: list[str], cutoff: float = 0.8) -> str | None:
    by_lower = {name.lower(): name for name in names}
    matches = get_close_matches(word.lower(), by_lower, 1, cutoff)
    return by_lower[matches[0]] if matches else None


@lru_cache(maxsize=1024)
def intended_kind(api_version: str, name: str) -> Kind | None:
    """Return the kind that was probably meant, if Kubernetes itself serves no such kind in that group."""
    group = api_version.rpartition("/")[0]
    kind = KINDS.get(nearest(name, list(KINDS), KIND_TYPO_SIMILARITY) or "")
    if kind is None and group in _WORKLOAD_GROUPS and name not in _OTHER_KINDS_OF_WORKLOAD_GROUPS:
        names = [each.name for each in KINDS.values() if each.group == group and makes_pods(each.name)]
        return KINDS.get(nearest(normalize("NFKC", name), names, cutoff=0) or "")
    if kind is None or "." not in group:
        return kind
    # A group with a dot may have a kind of its own by that name, as events.k8s.io has Event.
    return kind if group.endswith(".k8s.io") and (group == kind.group or kind.group in _WORKLOAD_GROUPS) else None


def unknown_fields(kind: str, data: bytes) -> Iterator[tuple[str, str]]:
    """Yield the path of each suspect field in an object's JSON, with advice. A kind outside the table has none."""
    if kind in _table()["kinds"] and len(data) <= MAX_INSPECTED_BYTES:
        yield from _walk(kind, kind, json.loads(data), "")


@cache
def _table() -> Any:
    return json.loads(FIELD_TABLE.read_bytes())


def _walk(kind: str, type_name: str, value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(kind, type_name, item, f"{path}[{index}]")
    elif isinstance(value, dict):
        fields = _table()["types"][type_name]
        scheduling, others = fields["scheduling"], fields["others"]
        for key, child in value.items():
            field = f"{path}.{key}".removeprefix(".")
            if inner := scheduling.get(key):
                yield from _walk(kind, inner, child, field)
            elif key not in scheduling and key not in others and (advice := _advice(kind, key, path, **fields)):
                yield field, advice


def _advice(kind: str, key: str, path: str, scheduling: dict[str, Any], others: list[str]) -> str | None:
    if _SYNONYMS.get(key) in scheduling:
        return f"a {kind} calls it {_SYNONYMS[key]}"
    parents = _parent_paths(kind)
    meant = nearest(key, [*scheduling, *others])
    if key in parents and (meant or "").lower().rstrip("s") != key.lower().rstrip("s"):
        return f"it belongs under {_closest(parents[key], path)}"
    if meant:
        return f"did you mean {meant}?" if meant in scheduling else None
    if meant := nearest(key, list(parents), 0.9):
        return f"did you mean {meant}, under {_closest(parents[meant], path)}?"
    if others:  # The field may be new, and have no effect on scheduling.
        return None
    meant = nearest(key, list(scheduling), 0.4)
    return f"did you mean {meant}?" if meant else f"the fields here are {', '.join(scheduling)}"


def _closest(parents: list[str], path: str) -> str:
    """Return the parent path that shares the most leading steps with `path`."""
    steps = [step.partition("[")[0] for step in path.split(".")]
    return max(parents, key=lambda parent: (sum(takewhile(bool, map(eq, parent.split("."), steps))), -len(parent)))


@cache
def _parent_paths(kind: str) -> dict[str, list[str]]:
    """Map each scheduling field of a kind to the paths under which it is valid."""
    parents: dict[str, list[str]] = {}
    pending = [("", kind)]
    for path, type_name in pending:
        for name, inner in _table()["types"][type_name]["scheduling"].items():
            if name not in _TOO_COMMON_TO_SUGGEST:
                parents.setdefault(name, []).append(path)
            if inner:
                pending.append((f"{path}.{name}".removeprefix("."), inner))
    return parents
