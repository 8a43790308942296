"""This module reads a stream as chunks of UTF-8, however it is compressed and encoded."""

import codecs
import gzip
import json
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from typing import IO, cast

from schedaudit.errors import SourceError, UnreadableError
from schedaudit.sources.parsing.tokens import MIB

STANDARD_INPUT = "-"
CHUNK_BYTES = MIB
MAX_INPUT_BYTES = 16 << 30  # This applies after decompression. kubectl's JSON for 150,000 pods is 2 GB.
_GZIP_MAGIC = b"\x1f\x8b"

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class SizeLimit:
    """It counts the bytes of one input. All the files of an archive share one."""

    def __init__(self, name: str) -> None:
        self._name, self._size = name, 0

    def count(self, size: int) -> None:
        self._size += size
        if self._size > MAX_INPUT_BYTES:
            raise SourceError(f"{self._name} is larger than the limit of {MAX_INPUT_BYTES >> 30} GiB")


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_INPUT else path


def read_chunks(path: str) -> Iterator[bytes]:
    name = display_name(path)
    return chunks_of(
        name, lambda: nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb"), SizeLimit(name)
    )


def chunks_of(name: str, open_stream: Opener, limit: SizeLimit) -> Iterator[bytes]:
    try:
        with open_stream() as stream:
            chunks = _decompressed(stream)
            first = next(chunks, b"")
            for text in codecs.iterdecode(chain([first], chunks), json.detect_encoding(first), "replace"):
                limit.count(len(chunk := text.encode()))
                yield chunk
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UnreadableError(f"{name} is a damaged or cut-off gzip file: {error}") from error
    except OSError as error:
        raise UnreadableError(f"cannot read {name}: {error.strerror or error}") from error


class _Rewound:
    """It puts the first bytes of a stream back, because a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = head, rest

    def read(self, size: int) -> bytes:
        head, self._head = self._head[:size], self._head[size:]
        return head + self._rest.read(size - len(head))


def _decompressed(stream: IO[bytes]) -> Iterator[bytes]:
    head = stream.read(len(_GZIP_MAGIC))
    whole = cast(IO[bytes], _Rewound(head, stream))
    reader = gzip.GzipFile(fileobj=whole, mode="rb") if head == _GZIP_MAGIC else whole
    return iter(partial(reader.read, CHUNK_BYTES), b"")
