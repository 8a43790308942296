"""From a file to its objects, each with its kind: finds the format, and unwraps Lists."""

import pickle
import re
from collections.abc import Callable, Iterator
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec

from schedaudit.errors import FileError, Malformed
from schedaudit.sources.parsing import limits
from schedaudit.sources.parsing.json_stream import read_json
from schedaudit.sources.parsing.streams import display_name, read_chunks
from schedaudit.sources.parsing.tokens import Document, ListStart, Piece
from schedaudit.sources.parsing.yaml_stream import read_yaml

_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[{\]])')
_USUAL_HEAD = re.compile(rb'\{\s*"apiVersion":\s*"([\w./-]+)",\s*"kind":\s*"(\w+)"')
_KUBERNETES_WORD = re.compile(rb"""\b(?:apiVersion|kind)["']?\s*:|^\s*"?(?:items|metadata)"?:""", re.MULTILINE)
_MOST_NESTED_LISTS = 8


class NotKubernetes(Malformed):
    """A malformed file that shows no sign of holding objects."""


class Typed(msgspec.Struct, gc=False):
    api_version: str
    kind: str
    document: Document


class _Head(msgspec.Struct, rename="camel"):
    api_version: Any = None
    kind: Any = None
    items: msgspec.Raw = msgspec.Raw()
    metadata: msgspec.Raw = msgspec.Raw()
    spec: msgspec.Raw = msgspec.Raw()


_decode_head = msgspec.json.Decoder(_Head).decode
OnList = Callable[[dict[str, Any], int | None], None]
"""Is told a List's own fields: those known at its start, with None, and all at its end, with its length."""


def read_objects(path: str, on_list: OnList = lambda fields, length: None) -> Iterator[Typed]:
    file = display_name(path)
    return _unwrap(file, _pieces(file, read_chunks(path)), on_list, 0)


def read_values(path: str) -> list[Document]:
    """Every document of a small file, whatever it holds."""
    pieces = _pieces(display_name(path), read_chunks(path))
    return [piece for piece in pieces if isinstance(piece, Document) and piece.data != b"null"]


def _pieces(file: str, chunks: Iterator[bytes]) -> Iterator[Piece]:
    first, second = next(chunks, b""), next(chunks, None)
    if second is not None:
        reader = read_json if _JSON_START.match(first) else read_yaml
        return reader(file, chain([first, second], chunks))
    try:
        return iter(_small_file(file, first))
    except Malformed as error:
        if _KUBERNETES_WORD.search(first):
            raise
        raise NotKubernetes(*error.args) from error


def _small_file(file: str, text: bytes) -> list[Piece]:
    if not _JSON_START.match(text):
        return list(read_yaml(file, iter([text])))
    try:
        return list(read_json(file, iter([text])))
    except Malformed as error:
        try:  # As kubectl does: YAML's flow style looks like JSON, and allows comments and trailing commas.
            return list(read_yaml(file, iter([text])))
        except Malformed:
            raise error from None


def _unwrap(file: str, pieces: Iterator[Piece], on_list: OnList, depth: int) -> Iterator[Typed]:
    for piece in pieces:
        if isinstance(piece, ListStart):
            yield from _list(file, piece, pieces, on_list, depth)
        elif isinstance(piece, Document):
            yield from _typed(file, piece, _head(file, piece), on_list, depth)


def _list(file: str, start: ListStart, pieces: Iterator[Piece], on_list: OnList, depth: int) -> Iterator[Typed]:
    """The items of a PodList state no kind. Where the List's own comes last, they wait on disk."""
    on_list(start.fields, None)
    fields, length, waiting = start.fields, 0, 0
    with SpooledTemporaryFile(8 * limits.MIB) as spool:
        for piece in pieces:
            if not isinstance(piece, Document):
                fields = piece.fields
                break
            length += 1
            usual = _USUAL_HEAD.match(piece.data)
            if usual and not usual[2].endswith(b"List"):
                yield Typed(usual[1].decode(), usual[2].decode(), piece)
            elif (head := _head(file, piece)).kind or ("kind" in fields and "apiVersion" in fields):
                yield from _typed(file, piece, _inherit(head, fields), on_list, depth)
            else:
                pickle.dump(piece, spool)
                waiting += 1
        on_list(fields, length)
        spool.seek(0)
        for _ in range(waiting):
            item = pickle.load(spool)
            yield from _typed(file, item, _inherit(_head(file, item), fields), on_list, depth)


def _inherit(head: _Head, list_fields: dict[str, Any]) -> _Head:
    list_kind = str(list_fields.get("kind", ""))
    if not head.kind and list_kind.endswith("List"):
        head.api_version, head.kind = list_fields.get("apiVersion"), list_kind.removesuffix("List")
    return head


def _head(file: str, document: Document) -> _Head:
    if not document.data.startswith(b"{"):
        return _Head(items=msgspec.Raw(document.data))
    try:
        return _decode_head(document.data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Malformed(file, document.line, f"not valid JSON: {error}") from error


def _typed(file: str, document: Document, head: _Head, on_list: OnList, depth: int) -> Iterator[Typed]:
    kind = head.kind if isinstance(head.kind, str) else ""
    if kind and not head.items:
        yield Typed(str(head.api_version or ""), kind, document)
    elif bytes(head.items).startswith(b"["):
        if depth == _MOST_NESTED_LISTS:
            raise FileError(file, document.line, f"Lists are nested deeper than the limit of {depth}")
        pieces = read_json(file, iter([document.data]), document.line)
        yield from _unwrap(file, pieces, on_list, depth + 1)
    elif kind:  # Go writes an empty list's items as null.
        on_list({"apiVersion": head.api_version, "kind": kind}, 0)
    elif head.metadata and head.spec:
        raise FileError(file, document.line, "this object has no kind")
