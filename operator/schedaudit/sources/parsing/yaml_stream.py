"""This module splits a stream of YAML into documents and List items by looking only at the lines."""

import codecs
import re
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from typing import Any

import msgspec

from schedaudit.errors import FileError, ParseError, TemplateError, VariableError
from schedaudit.sources.parsing import tokens
from schedaudit.sources.parsing.tokens import Document, ListEnd, ListStart, Token
from schedaudit.sources.parsing.yaml_to_json import Anchors, yaml_to_json

_BOUNDARY = re.compile(rb"(?:---|\.\.\.)(?=\s|$)|" + re.escape(tokens.LOG_START))
_ITEMS = re.compile(rb"""["']?items["']?:\s*(?:#.*\s*)?$""")
_TOP_KEY = re.compile(rb"(apiVersion|kind|metadata):")
_DASH = re.compile(rb" *-(?=\s|$)")
_TEMPLATE = re.compile(rb"^[^#\n]*?\{\{", re.MULTILINE)


def read_yaml(file: str, chunks: Iterator[bytes]) -> Iterator[Token]:
    splitter = _Splitter(file)
    in_log = False
    for number, line in enumerate(_lines(file, chunks), 1):
        if splitter.continues_item(line):
            continue
        line = line.removeprefix(codecs.BOM_UTF8)  # `cat` of several files leaves their marks inside.
        if in_log:
            in_log = tokens.LOG_END not in line
        elif line.startswith(tokens.REMARKS):
            splitter.feed(number, b"\n")
        elif (boundary := _BOUNDARY.match(line)) or splitter.ends_before(line):
            yield from splitter.close()
            splitter = _Splitter(file)
            in_log = line.startswith(tokens.LOG_START)
            if not in_log:
                splitter.feed(number, line[boundary.end() :].lstrip(b" \t") if boundary else line)
        elif finished := splitter.feed(number, line):
            yield from finished
    yield from splitter.close()


def _lines(file: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest, count = b"", 0
    for chunk in chunks:
        lines = (rest + chunk).splitlines(keepends=True)
        rest = lines.pop() if lines else b""
        count += len(lines)
        if len(rest) > tokens.MAX_OBJECT_BYTES:
            raise FileError(file, count + 1, tokens.OBJECT_TOO_LARGE)
        yield from lines
    yield rest


def _is_blank(line: bytes) -> bool:
    return line.lstrip()[:1] in (b"", b"#")


class _Splitter:
    """It collects the lines of one document. In a List, it parses each item as soon as the next one begins."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._anchors: Anchors = {}
        self._text = bytearray()
        self._start = 0
        self._top_keys: set[bytes] = set()
        self._items_key_at: int | None = None
        self._list_fields: dict[str, Any] | None = None
        self._item_indent: bytes | None = None  # Within the items, a line with this indentation continues one.

    def ends_before(self, line: bytes) -> bool:
        """Return whether the line begins a new object. Files joined by `cat` or `>>` have no --- between them."""
        return len(self._top_keys) == 3 and line.startswith((b"apiVersion:", b"kind:"))

    def continues_item(self, line: bytes) -> bool:
        """Consume the line if its indentation puts it in the current item, as holds for nearly all lines of a dump."""
        if self._item_indent is None or not line.startswith(self._item_indent):
            return False
        self._append(line)
        return True

    def feed(self, number: int, line: bytes) -> list[Token] | None:
        if not self._text and (_is_blank(line) or line.startswith(b"%")):
            return None
        if key := _TOP_KEY.match(line):
            self._top_keys.add(key[1])
        if self._list_fields is not None and _ITEMS.match(line):
            raise ParseError(self._file, number, "not valid YAML: a second List needs a line of --- before it")
        finished = None if _is_blank(line) else self._cut_before(line)
        if not self._text:
            self._start = number
        self._append(line)
        return finished

    def _append(self, line: bytes) -> None:
        self._text += line
        if len(self._text) > tokens.MAX_OBJECT_BYTES:
            raise FileError(self._file, self._start, tokens.OBJECT_TOO_LARGE)

    def close(self) -> list[Token]:
        if self._list_fields is None:
            return [self._take()] if self._text else []
        if self._item_indent:
            return [self._take_item(), ListEnd(self._list_fields)]
        return [ListEnd(self._list_fields | self._take_fields())]

    def _cut_before(self, line: bytes) -> list[Token] | None:
        dash = _DASH.match(line)
        if self._item_indent:
            if dash and dash.end() == len(self._item_indent):
                return [self._take_item()]
            if line.startswith((b" ", b"}", b"]")):  # The line is misindented, or ends a flow collection.
                return None
            self._item_indent = None
            return [self._take_item()]
        items_key_at, self._items_key_at = self._items_key_at, None
        if items_key_at is not None and dash:
            del self._text[items_key_at:]
            self._list_fields = self._take_fields()
            self._item_indent = b" " * dash.end()
            return [ListStart(self._list_fields)]
        if _ITEMS.match(line):
            self._items_key_at = len(self._text)
        return None

    def _take_item(self) -> Document:
        sequence = self._take()
        return Document(sequence.data[1:-1], sequence.line, sequence.text)

    def _take_fields(self) -> dict[str, Any]:
        document = self._take()
        fields = msgspec.json.decode(document.data) if len(document.data) <= tokens.MAX_INSPECTED_BYTES else {}
        if not isinstance(fields, dict | None):
            raise ParseError(self._file, document.line, "not valid YAML: expected a key of the List, or its next item")
        return fields or {}

    def _take(self) -> Document:
        text, self._text = bytes(self._text), bytearray()
        try:
            data = yaml_to_json(text.decode(), self._file, self._start, self._anchors)
        except ParseError as error:
            if template := _TEMPLATE.search(text):
                line = self._start + text.count(b"\n", 0, template.start())
                raise TemplateError(self._file, line) from error
            bad_line = b"".join(islice(BytesIO(text), error.line - self._start, error.line - self._start + 1))
            if variable := tokens.VARIABLE.search(bad_line.decode()):
                raise VariableError(self._file, error.line, variable[0]) from error
            raise
        return Document(data, self._start, text)
