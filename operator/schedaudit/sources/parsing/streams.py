"""From a file, however it was packed and encoded, to chunks of UTF-8."""

import codecs
import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import IO, cast

from schedaudit.errors import SourceError
from schedaudit.sources.parsing import limits

STANDARD_INPUT = "-"
CHUNK_BYTES = limits.MIB

_GZIP_MAGIC = b"\x1f\x8b"
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ZERO_PATTERNS: dict[tuple[bool, ...], str] = {
    (False, True, False, True): "utf-16-le",
    (True, False, True, False): "utf-16-be",
}


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_INPUT else path


def read_chunks(path: str) -> Iterator[bytes]:
    name = display_name(path)
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(open(path, "rb"))
            size = 0
            for chunk in _as_utf8(_unpacked(stream)):
                size += len(chunk)
                if size > limits.INPUT_BYTES:
                    raise SourceError(f"{name} is larger than the limit of {limits.INPUT_BYTES >> 30} GiB")
                yield chunk
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise SourceError(f"{name} is a damaged or cut-off gzip file: {error}") from error
    except OSError as error:
        raise SourceError(f"cannot read {name}: {error.strerror or error}") from error


class _Rewound:
    """A stream with its first bytes put back, as a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = head, rest

    def read(self, size: int) -> bytes:
        head, self._head = self._head[:size], self._head[size:]
        return head + self._rest.read(size - len(head))


def _unpacked(stream: IO[bytes]) -> Iterator[bytes]:
    head = stream.read(len(_GZIP_MAGIC))
    whole = cast(IO[bytes], _Rewound(head, stream))
    reader = gzip.GzipFile(fileobj=whole, mode="rb") if head == _GZIP_MAGIC else whole
    return iter(partial(reader.read, CHUNK_BYTES), b"")


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(chunks, b"")
    encoding = _wide_encoding(first)
    if encoding is None:
        return chain([first.removeprefix(codecs.BOM_UTF8)], chunks)
    return (text.encode() for text in codecs.iterdecode(chain([first], chunks), encoding, "replace"))


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # JSON and YAML begin with ASCII, so without a mark the zero bytes tell.
    zeros = tuple(byte == 0 for byte in head[:4])
    return _ZERO_PATTERNS.get(zeros)
