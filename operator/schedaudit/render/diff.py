"""This module shows a patch as the YAML lines that it removes and adds, under the keys that lead to them."""

from contextlib import suppress
from difflib import unified_diff
from typing import Any

import jsonpatch
import msgspec

from schedaudit.api.findings import Patch
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import Snapshot


def patch_diff(patch: Patch, snapshot: Snapshot) -> list[tuple[str, str]]:
    """Return lines with their marks (+, - or a space). Return the snippet if the patch does not fit the snapshot."""
    if obj := snapshot.get(patch.kind, patch.namespace, patch.name):
        with suppress(jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
            before = encode(obj)
            return _changes_and_parents(before, jsonpatch.apply_patch(before, patch.patch))
    return [(" ", line) for line in patch.snippet.splitlines()]


def _changes_and_parents(before: Any, after: Any) -> list[tuple[str, str]]:
    old, new = (msgspec.yaml.encode(value).decode().splitlines() for value in (before, after))
    lines = list(unified_diff(old, new, n=len(old)))[3:]  # The first three lines are headers.
    kept, depth_below = [], 0
    for mark, text in ((line[0], line[1:]) for line in reversed(lines)):
        # The dash of a list item is indented no further than its parent key.
        depth = len(text) - len(text.lstrip()) + text.lstrip().startswith("- ")
        if mark != " " or depth < depth_below:
            kept.append((mark, text))
            depth_below = depth
    return kept[::-1]
