"""One piece of YAML to JSON, with kubectl's meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import yaml
from ryaml import InvalidYamlError, loads

from schedaudit.errors import FileError, Malformed
from schedaudit.sources.parsing import limits
from schedaudit.sources.parsing.yaml_scalars import as_key, plain_scalar

Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
Anchors = dict[str, tuple[Any, int]]
"""Each anchor's value, and its size once expanded."""

# ryaml is several times faster, but speaks YAML 1.2 and has no limits. It is trusted only where neither matters.
_NEEDS_CARE = re.compile(r"&(?<![\w&>\"'=/]&)[^\s&]|!(?<![\w#]!)[\w!<]|\.(?i:inf|nan)\b|\{\{")
_MAY_BE_MISREAD = re.compile(
    rb'"(?:[yYnN]|(?i:yes|no|on|off)|<<|[-+]?0[0-9_xXoObB][0-9a-fA-F_.+-]*|[-+.0-9][-+.0-9eE]*_[^"]*)"'
)
_FLOAT = re.compile(
    rb'\.(?:0(?:[,\]}]|$)|[0-9]+":)|e(?<=[0-9]e)(?:\+?[0-9]+(?:[,\]}]|$)|[-+]?[0-9]+":)|[0-9]{19}(?:[,\]}]|":|$)'
)
"""A number that kubectl reads as a whole one or cannot hold in 64 bits, or a float that is a key."""
_MOST_BRACKETS = 4000  # The parser takes quadratic time in the depth of brackets.

_HIDDEN_CAUSES = {
    r" *\t": "the line is indented with a tab; use spaces",
    r"[^#]*\xa0": "the line holds a no-break space, as text copied from a web page does; use spaces",
    r"```": "remove the Markdown fence",
    r"<{7} |={7}\s*$|>{7} ": "a merge conflict is unresolved",
}

_MERGE = object()
_NO_KEY = object()
_STRING_TAGS = {"!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:binary"}
_ALIAS_OVERHEAD = 4  # Quotes and separators, so that empty values count too.


def yaml_to_json(text: str, file: str, line: int, anchors: Anchors) -> bytes:
    """`text` is one document, which begins on `line` of `file`."""
    return _quickly(text) or msgspec.json.encode(parse_exactly(text, file, line, anchors))


def _quickly(text: str) -> bytes | None:
    if text.count("[") + text.count("{") > _MOST_BRACKETS or _NEEDS_CARE.search(text):
        return None
    try:
        data = msgspec.json.encode(loads(text))
    except (InvalidYamlError, ValueError, TypeError):
        return None
    return None if _MAY_BE_MISREAD.search(data) or _FLOAT.search(data) else data


def parse_exactly(text: str, file: str, line: int, anchors: Anchors) -> Any:
    builder = _Builder(anchors)
    try:
        events: Iterator[Any] = yaml.parse(text, Loader)
        for event in events:
            try:
                builder.feed(event)
            except _Invalid as error:
                raise Malformed(file, line + event.start_mark.line, f"not valid YAML: {error}") from None
            except _OverLimit as error:
                raise FileError(file, line + event.start_mark.line, str(error)) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file, line) from error
    except yaml.reader.ReaderError as error:
        line += text.encode().count(b"\n", 0, error.position)
        raise Malformed(file, line, f"not valid YAML: {error.reason}; is this a text file?") from error
    return builder.result


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str, line: int) -> FileError:
    offset = error.problem_mark.line if error.problem_mark else 0
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may meet a limit of its own first.
        return FileError(file, line + offset, limits.TOO_DEEP)
    problem = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line != offset:
        problem += f" ({error.context} from line {line + error.context_mark.line})"
    lines = text.split("\n")
    for near in range(min(offset, len(lines) - 1), max(offset - 2, -1), -1):  # The parser may notice a line late.
        for pattern, cause in _HIDDEN_CAUSES.items():
            if re.match(pattern, lines[near]):
                return Malformed(file, line + near, f"not valid YAML: {cause}")
    return Malformed(file, line + offset, problem)


class _Invalid(Exception):
    pass


class _OverLimit(Exception):
    pass


@dataclass(slots=True)
class _Open:
    """A mapping or sequence whose end has not come."""

    value: Any
    anchor: str | None
    size_before: int
    key: Any = _NO_KEY


class _Builder:
    """Builds a value from parser events. Unlike PyYAML's own, it neither recurses nor expands without bound."""

    def __init__(self, anchors: Anchors) -> None:
        self.result: Any = None
        self._anchors = anchors
        self._open: list[_Open] = []
        self._size = 0
        self._aliased = 0

    def feed(self, event: Any) -> None:
        if isinstance(event, yaml.ScalarEvent):
            self._scalar(event)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) >= limits.DEPTH:
                raise _OverLimit(limits.TOO_DEEP)
            self._open.append(_Open({} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor, self._size))
            self._size += _ALIAS_OVERHEAD
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = self._open.pop()
            self._add(closed.value, closed.anchor, self._size - closed.size_before)
        elif isinstance(event, yaml.AliasEvent):
            self._alias(event.anchor or "")

    def _scalar(self, event: Any) -> None:
        size = len(event.value) + _ALIAS_OVERHEAD
        self._size += size
        value = event.value
        if (event.tag not in _STRING_TAGS) if event.tag else not event.style:
            value = _MERGE if value == "<<" and self._wants_key() else plain_scalar(value)
        self._add(value, event.anchor, size)

    def _alias(self, anchor: str) -> None:
        if anchor not in self._anchors:
            raise _Invalid(f"*{anchor} refers to no finished anchor of this document")
        value, size = self._anchors[anchor]
        self._size += size
        self._aliased += size
        if self._aliased > limits.ALIAS_BYTES:
            raise _OverLimit(f"aliases expand beyond the limit of {limits.ALIAS_BYTES // limits.MIB} MiB")
        self._add(value, None, size)

    def _wants_key(self) -> bool:
        return bool(self._open) and isinstance(self._open[-1].value, dict) and self._open[-1].key is _NO_KEY

    def _add(self, value: Any, anchor: str | None, size: int) -> None:
        if anchor and value is not _MERGE:
            self._anchors[anchor] = (value, size)
        if not self._open:
            self.result = value
            return
        parent = self._open[-1]
        if isinstance(parent.value, list):
            parent.value.append(value)
        elif parent.key is _NO_KEY:
            if isinstance(value, dict | list):
                raise _Invalid("a key must be a plain value")
            parent.key = value if value is _MERGE else as_key(value)
        else:
            if parent.key is _MERGE:
                _merge(parent.value, value)
            else:
                parent.value[parent.key] = value
            parent.key = _NO_KEY


def _merge(mapping: dict[str, Any], merged: Any) -> None:
    """As in kubectl, a merge overrides the keys written above it, and the first of several mappings wins."""
    for source in reversed(merged) if isinstance(merged, list) else [merged]:
        if not isinstance(source, dict):
            raise _Invalid("<< needs a mapping, or a list of mappings")
        mapping.update(source)
