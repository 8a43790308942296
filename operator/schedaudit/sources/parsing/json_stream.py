"""This module splits a stream of JSON into documents and List items, without building their values."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from schedaudit.errors import FileError, ParseError
from schedaudit.sources.parsing import tokens
from schedaudit.sources.parsing.tokens import Document, ListEnd, ListStart, Token

_skip_value = msgspec.json.Decoder(msgspec.Raw).decode
_NOT_SPACE = re.compile(rb"[^ \t\r\n]")
_COMMA = re.compile(rb',[ \r\n]*(?=[{"])')
_MSGSPEC_ERROR = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
_TRAILING = "JSON is malformed: trailing characters (byte "
_LONGEST_ESCAPE = 12  # An error this near the buffer's end may be a token that was cut in two.


def read_json(file: str, chunks: Iterator[bytes], first_line: int = 1) -> Iterator[Token]:
    cursor = _Cursor(file, chunks, first_line)
    while first := cursor.peek():
        if first == b"{":
            yield from _object(cursor)
        elif first == b"[":  # `jq .items` prints a List in this way.
            yield ListStart({})
            yield from _items(cursor)
            yield ListEnd({})
        elif cursor.accept(tokens.LOG_START):
            cursor.skip_past(tokens.LOG_END)
            cursor.skip_past(b"\n")
        elif any(map(cursor.accept, (b"#", *tokens.REMARKS))):
            cursor.skip_past(b"\n")
        elif not (cursor.accept(b"---") or cursor.accept(codecs.BOM_UTF8)):
            raise cursor.malformed("expected an object")


def _object(cursor: "_Cursor") -> Iterator[Token]:
    line = cursor.line()
    fields: dict[str, Any] = {}
    is_list = False
    cursor.keep()
    cursor.expect(b"{")
    for _ in cursor.members(b"}"):
        if cursor.peek() != b'"':
            raise cursor.malformed("expected a quoted key")
        key = cursor.value()[1:-1].decode()
        cursor.expect(b":")
        if key == "items" and cursor.peek() == b"[":
            is_list = True
            cursor.release()
            yield ListStart(_parsed(fields))
            yield from _items(cursor)
        else:
            fields[key] = cursor.value()
    if is_list:
        yield ListEnd(_parsed(fields))
    else:
        text = cursor.release()
        yield Document(text, line, text)


def _items(cursor: "_Cursor") -> Iterator[Document]:
    cursor.expect(b"[")
    for _ in cursor.members(b"]"):
        line = cursor.line()
        text = cursor.value()
        yield Document(text, line, text)


def _parsed(fields: dict[str, bytes]) -> dict[str, Any]:
    return {
        key: json.loads(value.decode()) for key, value in fields.items() if len(value) <= tokens.MAX_INSPECTED_BYTES
    }


class _Cursor:
    """It is a position in a stream. Only the current value and one chunk are in memory."""

    def __init__(self, file: str, chunks: Iterator[bytes], first_line: int) -> None:
        self._file, self._chunks = file, chunks
        self._buffer = b""
        self._view = memoryview(self._buffer)
        self._at = 0
        self._kept: int | None = None
        self._line, self._counted = first_line, 0
        self._has_lines = False

    def line(self) -> int:
        if self._has_lines:
            self._line += self._buffer.count(b"\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def keep(self) -> None:
        """Keep everything that is read from here on, until `release` returns it."""
        self._kept = self._at

    def release(self) -> bytes:
        start, self._kept = self._kept, None
        return self._buffer[start : self._at]

    def peek(self) -> bytes:
        """Skip white space and return the next byte, which is empty at the end of the stream."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._fill():
                return b""
        self._at = found.start()
        return found.group()

    def accept(self, token: bytes) -> bool:
        self.peek()
        while len(self._buffer) - self._at < len(token) and self._fill():
            pass
        if matches := self._buffer.startswith(token, self._at):
            self._at += len(token)
        return matches

    def expect(self, token: bytes) -> None:
        if not self.accept(token):
            raise self.malformed(f"expected '{token.decode()}'")

    def members(self, closer: bytes) -> Iterator[None]:
        """Yield before each member of an object or array, so that the caller can read it."""
        if self.accept(closer):
            return
        while True:
            yield
            if comma := _COMMA.match(self._buffer, self._at):  # This is a fast path for the usual case.
                self._at = comma.end()
            elif self.accept(b","):
                self.peek()
            elif self.accept(closer):
                return
            else:
                raise self.malformed(f"expected ',' or '{closer.decode()}'")

    def skip_past(self, marker: bytes) -> None:
        while (found := self._buffer.find(marker, self._at)) < 0:
            self._at = max(self._at, len(self._buffer) - len(marker))
            if not self._fill():
                self._at = len(self._buffer)
                return
        self._at = found + len(marker)

    def value(self) -> bytes:
        """Return the next value. msgspec skips it in C, and its "trailing characters" error tells where it ends."""
        while True:
            try:
                _skip_value(self._view[self._at :])
                message = ""
            except msgspec.DecodeError as error:
                message = str(error)
            except RecursionError:
                raise FileError(self._file, self.line(), tokens.TOO_DEEP) from None
            if message.startswith(_TRAILING):
                return self._take(self._at + int(message[len(_TRAILING) : -1]) - 1)
            syntax_error = _MSGSPEC_ERROR.match(message)
            may_go_on = not syntax_error or self._at + int(syntax_error[2]) > len(self._buffer) - _LONGEST_ESCAPE
            if may_go_on and self._fill():
                continue
            if not message:
                return self._take(len(self._buffer))
            self._at = self._at + int(syntax_error[2]) if syntax_error else len(self._buffer)
            raise self.malformed(syntax_error[1] if syntax_error else message)

    def malformed(self, problem: str) -> ParseError:
        if self._at >= len(self._buffer):
            problem = "it ends in the middle of a value, so it may have been cut off"
        return ParseError(self._file, self.line(), f"not valid JSON: {problem}")

    def _take(self, end: int) -> bytes:
        start, self._at = self._at, end
        return self._buffer[start:end].strip()

    def _fill(self) -> bool:
        chunk = next(self._chunks, None)
        if chunk is None:
            return False
        start = self._at if self._kept is None else self._kept
        if len(self._buffer) - start > tokens.MAX_OBJECT_BYTES:
            raise FileError(self._file, self.line(), tokens.OBJECT_TOO_LARGE)
        self.line()
        self._buffer = self._buffer[start:] + chunk
        self._view = memoryview(self._buffer)
        self._has_lines = b"\n" in self._buffer
        self._at = self._counted = self._at - start
        self._kept = None if self._kept is None else 0
        return True
