"""This module finds the line of a field in an object's source. It is slow, so only errors and warnings use it."""

import re
from typing import Any

import yaml

from schedaudit.sources.parsing.tokens import MAX_INSPECTED_BYTES, Document

_INDEX = re.compile(r"\[(\d+)\]")


def line_of(document: Document, field: str) -> int:
    """Return the line of a path such as spec.containers[0].name, or of the longest prefix that the source has."""
    if len(document.text) > MAX_INSPECTED_BYTES:
        return document.line
    try:
        node = yaml.compose(document.text.decode().replace("\t", " "), yaml.CSafeLoader)
    except yaml.YAMLError:  # An alias refers to another item, or the JSON is not valid YAML.
        return document.line
    if isinstance(node, yaml.SequenceNode) and node.value:  # The source of a List item includes its dash.
        node = node.value[0]
    offset = 0
    while step := _step(node, field.removeprefix(".")):
        node, offset, field = step
    return document.line + offset


def _step(node: Any, path: str) -> tuple[Any, int, str] | None:
    if isinstance(node, yaml.SequenceNode):
        if (index := _INDEX.match(path)) and int(index[1]) < len(node.value):
            item = node.value[int(index[1])]
            return item, item.start_mark.line, path[index.end() :]
    elif isinstance(node, yaml.MappingNode):
        # Keys may hold dots, and of duplicates the last one counts.
        entries = {str(key.value): (value, key.start_mark.line) for key, value in node.value}
        if names := [name for name in entries if path == name or path.startswith((f"{name}.", f"{name}["))]:
            name = max(names, key=len)
            return *entries[name], path[len(name) :]
    return None
