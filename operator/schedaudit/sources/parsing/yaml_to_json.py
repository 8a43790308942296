"""This module converts one YAML document to JSON, and gives every value the meaning that kubectl gives it."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

import msgspec
import ryaml
import yaml

from schedaudit.errors import FileError, ParseError
from schedaudit.sources.parsing.tokens import MAX_DEPTH, MAX_INSPECTED_BYTES, MIB, TOO_DEEP

Anchors = dict[str, tuple[bytes, int]]
"""It maps the name of an anchor to its value as JSON, and to the number of levels in that value."""

# ryaml reads a dump several times faster than PyYAML. But it has no limits, and it types unquoted scalars by YAML 1.2
# in version 0.5 and by YAML 1.1 in 0.6, and neither is kubectl's dialect. So it only gets text on which all dialects
# agree, which is nearly all that kubectl prints.
_DIALECT_SPECIFIC_TOKEN = r"""
    &[^\s&] | ! | \{\{ | \d{4}-\d\d?-\d\d?\b                     # An anchor, a tag, a template or a date.
    | (?: << | (?i: y | n | yes | no | on | off | [-+]?\.(?:inf|nan) )
        | (?! (?:0|-?[1-9]\d{0,17}) (?![\w.]|:\S) )              # Any number but a short decimal integer.
          [-+]? (?: 0[xX][\da-fA-F_]+ | 0[oObB][\d_]+ | [-+.\deE]*_[\w.+-]*
                  | (?=\.?\d) [\d_]* (?::\d+)* (?:\.[\d_]*)? (?:[eE][-+]?\d+)? )
      ) [ \t]* (?: [^\S \t] | [,\]}\#] | :[\s,\]}] )             # The scalar ends here.
"""
_TOKEN_START = r"""[\s\[{,?:] (?<![^"']:) (?<![\w"']\ )"""
# Scanning for the token's first character, and only then looking back, is twice as fast as the obvious order.
_DIALECT_SPECIFIC = re.compile(rf"[-+.0-9&!<{{ynoYNO] (?<={_TOKEN_START}(?={_DIALECT_SPECIFIC_TOKEN}).)", re.VERBOSE)
_MAX_BRACKETS = 4000  # ryaml takes quadratic time in the depth of brackets.

_WORDS = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, " ~ null"))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER_BASES = {
    re.compile(r"[-+]?0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)"): 0,
    re.compile(r"[-+]?0[0-7]+"): 8,
    re.compile(r"[-+]?[0-9]{1,19}"): 10,
}
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_INTEGER_LIMIT = 1 << 63
_STRING_TAGS = {"!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:binary"}
_MAX_ALIAS_BYTES = 32 * MIB  # Aliases may add this much to one object, and its anchors may hold as much.
_MAX_KEYS_HELD = 10_000  # Beyond this a key may be written twice, and the reader of the JSON takes the later value.
_encode = msgspec.json.Encoder().encode
_decode_merged = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[dict[str, msgspec.Raw]]).decode

_COMMON_MISTAKES = {
    r" *\t": "the line is indented with a tab; use spaces",
    r"[^#]*\xa0": "the line holds a no-break space, as text copied from a web page does; use spaces",
    r"```": "remove the Markdown fence",
    r"\s*(?://|/\*)": "kubectl accepts no such comment; remove it, or begin it with #",
    r"<{7} |={7}\s*$|>{7} ": "a merge conflict is unresolved",
}


def yaml_to_json(text: str, file: str, line: int, anchors: Anchors) -> bytes:
    """Convert the document `text`, which begins on `line` of `file`."""
    is_small = len(text) <= MAX_INSPECTED_BYTES and text.count("[") + text.count("{") <= _MAX_BRACKETS
    if is_small and not _DIALECT_SPECIFIC.search(f"\n{text}\n"):
        with suppress(ValueError, TypeError, RecursionError):  # The parser below words the error.
            return _encode(ryaml.loads(text))
    return convert_like_kubectl(text, file, line, anchors)


def convert_like_kubectl(text: str, file: str, line: int, anchors: Anchors) -> bytes:
    events = yaml.parse(text, yaml.CSafeLoader)
    builder = _Builder(events, file, line, anchors)
    try:
        values = [builder.build(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file, line) from error
    except yaml.reader.ReaderError as error:
        line += text.encode().count(b"\n", 0, error.position)
        raise ParseError(
            file,
            line,
            f"not valid YAML: {error.reason}; is this a text file? An archive needs a name that ends in "
            f".tar, .tar.gz or .zip",
        ) from error
    return values[-1] if values else b"null"


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str, line: int) -> FileError:
    offset = error.problem_mark.line if error.problem_mark else 0
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and may reach its own limit first.
        return FileError(file, line + offset, TOO_DEEP)
    lines = text.split("\n")
    for near in range(min(offset, len(lines) - 1), max(offset - 2, -1), -1):  # The parser may notice a line late.
        for pattern, cause in _COMMON_MISTAKES.items():
            if re.match(pattern, lines[near]):
                return ParseError(file, line + near, f"not valid YAML: {cause}")
    problem = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line != offset:
        problem += f" ({error.context} from line {line + error.context_mark.line})"
    return ParseError(file, line + offset, problem)


def _unquoted_scalar(text: str) -> Any:
    """Type a scalar as kubectl does: it has the booleans and octals of YAML 1.1, but no dates and no base 60."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    for pattern, base in _INTEGER_BASES.items():
        if pattern.fullmatch(digits) and abs(integer := int(digits, base)) < _INTEGER_LIMIT:
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # kubectl passes YAML through JSON, where 3.0 becomes 3.
        return int(number) if number.is_integer() and abs(number) < _INTEGER_LIMIT else number
    return text


class _Builder:
    """It writes JSON from parser events, which takes far less memory than building values.

    Unlike PyYAML's loader, it limits depth and the expansion of aliases.
    """

    def __init__(self, events: Iterator[Any], file: str, line: int, anchors: Anchors) -> None:
        self._events, self._file, self._line, self._anchors = events, file, line, anchors
        self._deepest = self._aliased_bytes = self._anchored_bytes = 0

    def build(self, event: Any, depth: int) -> bytes:
        """Return the value that begins with `event`, and consume the rest of its events."""
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if not event.anchor:
            return self._value(event, depth)
        outer, self._deepest = self._deepest, depth
        value = self._value(event, depth)
        self._anchors[event.anchor] = value, self._deepest - depth
        self._deepest = max(outer, self._deepest)
        self._anchored_bytes += len(value)
        self._limit_aliases(event)
        return value

    def _value(self, event: Any, depth: int) -> bytes:
        if isinstance(event, yaml.ScalarEvent):
            return _encode(event.value if _is_string(event) else _unquoted_scalar(event.value))
        self._reach(event, depth + 1)
        if isinstance(event, yaml.SequenceStartEvent):
            return _enclosed(b"[", (self.build(child, depth + 1) for child in self._children()), b"]")
        return _enclosed(b"{", map(b":".join, self._entries(depth + 1)), b"}")

    def _children(self) -> Iterator[Any]:
        return takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), self._events)

    def _entries(self, depth: int) -> Iterator[tuple[bytes, bytes]]:
        mapping: dict[bytes, bytes] = {}
        for event in self._children():
            if len(mapping) > _MAX_KEYS_HELD:
                yield from mapping.items()
                mapping.clear()
            key = self.build(event, depth)
            if key.startswith((b"{", b"[")):
                raise ParseError(*self._place(event), "not valid YAML: a key must be a plain value")
            value = self.build(next(self._events), depth)
            if key != b'"<<"' or not isinstance(event, yaml.ScalarEvent) or _is_string(event):
                mapping[key if key.startswith(b'"') else b'"%b"' % key] = value
                continue
            try:
                merged = _decode_merged(value)
            except msgspec.ValidationError:
                problem = "not valid YAML: << needs a mapping, or a list of mappings"
                raise ParseError(*self._place(event), problem) from None
            # As in kubectl, a merge overrides the keys written above it, and the first of several mappings wins.
            for each in reversed(merged) if isinstance(merged, list) else [merged]:
                mapping.update((_encode(name), bytes(item)) for name, item in each.items())
        yield from mapping.items()

    def _alias(self, event: Any, depth: int) -> bytes:
        if event.anchor not in self._anchors:
            problem = f"not valid YAML: *{event.anchor} refers to no finished anchor of this document"
            raise ParseError(*self._place(event), problem)
        value, levels = self._anchors[event.anchor]
        self._reach(event, depth + levels)
        self._aliased_bytes += len(value)
        self._limit_aliases(event)
        return value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise FileError(*self._place(event), TOO_DEEP)
        self._deepest = max(self._deepest, depth)

    def _limit_aliases(self, event: Any) -> None:
        if max(self._aliased_bytes, self._anchored_bytes) > _MAX_ALIAS_BYTES:
            raise FileError(*self._place(event), f"aliases expand beyond the limit of {_MAX_ALIAS_BYTES // MIB} MiB")

    def _place(self, event: Any) -> tuple[str, int]:
        return self._file, self._line + event.start_mark.line


def _enclosed(opener: bytes, members: Iterable[bytes], closer: bytes) -> bytes:
    text = bytearray()  # `join` would first collect all the members.
    for member in members:
        text += member + b","
    return b"".join((opener, memoryview(text)[:-1], closer))


def _is_string(event: Any) -> bool:
    return event.tag in _STRING_TAGS if event.tag else bool(event.style)
