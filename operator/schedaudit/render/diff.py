"""A patch as the YAML lines that it removes and adds, under the keys that lead to them."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import jsonpatch

from schedaudit.api.findings import Patch
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import Snapshot

Line = tuple[str, str]
"""A mark (+, - or a space) and a line of YAML."""

_MOST_CONTEXT = 4
_SAFE_UNQUOTED = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)(?:[A-Za-z][\w./-]*|\d+(?:%|[mkMG]|[KMGT]i))")


def patch_diff(patch: Patch, snapshot: Snapshot) -> list[Line]:
    """Where the snapshot does not hold the object as it is patched, the snippet stands in."""
    if obj := snapshot.get(patch.kind, patch.namespace, patch.name):
        before = encode(obj)
        try:
            after = jsonpatch.apply_patch(before, patch.patch)
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
            pass
        else:
            return list(_mapping(before, after, context=False))
    return [(" ", line) for line in patch.snippet.splitlines()]


def _changes(before: Any, after: Any) -> list[Line] | None:
    """None where the two are too unlike to be compared part by part."""
    if before and after and isinstance(before, dict) and isinstance(after, dict):
        return list(_mapping(before, after))
    if before and after and isinstance(before, list) and isinstance(after, list):
        return list(_sequence(before, after))
    return None


def _mapping(before: dict[str, Any], after: dict[str, Any], context: bool = True) -> Iterator[Line]:
    same = [key for key in before if key in after and before[key] == after[key] and not _is_nested(before[key])]
    for key in same:
        if context and (len(same) <= _MOST_CONTEXT or key == "name"):
            yield from _whole(" ", {key: before[key]})
    for key in before | after:
        if key in before and key in after and before[key] == after[key]:
            continue
        if (inner := _changes(before.get(key), after.get(key))) is not None:
            yield from _under(" ", key, inner)
        else:
            for mark, side in (("-", before), ("+", after)):
                yield from _whole(mark, {key: side[key]}) if key in side else ()


def _sequence(before: list[Any], after: list[Any]) -> Iterator[Line]:
    matcher = SequenceMatcher(None, [*map(json.dumps, before)], [*map(json.dumps, after)], autojunk=False)
    for operation, start, end, new_start, new_end in matcher.get_opcodes():
        old, new = before[start:end], after[new_start:new_end]
        if operation == "equal":
            yield " ", f"# {len(old)} unchanged"
        elif len(old) == len(new) == 1 and (inner := _changes(old[0], new[0])):
            yield from _item(inner) if inner[0][0] == " " else [(" ", "-"), *_indented(inner)]
        else:
            for mark, items in (("-", old), ("+", new)):
                yield from _whole(mark, items) if items else ()


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _whole(mark: str, value: Any) -> list[Line]:
    if not _is_nested(value):
        return [(mark, _scalar(value))]
    if isinstance(value, list):
        return [line for item in value for line in _item(_whole(mark, item))]
    return [
        line
        for key, item in value.items()
        for line in (
            _under(mark, key, _whole(mark, item)) if _is_nested(item) else [(mark, f"{_scalar(key)}: {_scalar(item)}")]
        )
    ]


def _scalar(value: Any) -> str:
    return value if isinstance(value, str) and _SAFE_UNQUOTED.fullmatch(value) else json.dumps(value)


def _indented(lines: list[Line]) -> list[Line]:
    return [(mark, f"  {text}") for mark, text in lines]


def _under(mark: str, key: str, lines: list[Line]) -> list[Line]:
    return [(mark, f"{_scalar(key)}:"), *_indented(lines)]


def _item(lines: list[Line]) -> list[Line]:
    (mark, first), *rest = lines
    return [(mark, f"- {first}"), *_indented(rest)]
