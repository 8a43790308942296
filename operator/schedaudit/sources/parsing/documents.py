"""This module detects the format of a file, unwraps its Lists, and yields each object with its kind."""

import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec

from schedaudit.cluster.kinds import KINDS, Kind
from schedaudit.errors import FileError, ParseError
from schedaudit.sources.parsing.json_stream import read_json
from schedaudit.sources.parsing.tokens import MIB, REMARKS, Document, ListStart, Token
from schedaudit.sources.parsing.yaml_stream import read_yaml

_LINE_TO_SKIP = b"|".join(map(re.escape, (b"#", *REMARKS)))
_JSON_START = re.compile(rb'\s*(?:(?:%b).*\n\s*)*(?:\{\s*["}]|\[\s*[{\]])' % _LINE_TO_SKIP)
_KUBECTL_HEAD = re.compile(rb'\{\s*"apiVersion":\s*"([\w./-]+)",\s*"kind":\s*"(\w+)"')
_MAX_NESTED_LISTS = 8


class TypedDocument(msgspec.Struct, gc=False):
    api_version: str
    kind: str
    """This is empty for a document that looks like an object, but has no kind."""
    document: Document


class _Head(msgspec.Struct, rename="camel"):
    api_version: Any = None
    kind: Any = None
    items: msgspec.Raw = msgspec.Raw()
    metadata: msgspec.Raw = msgspec.Raw()
    spec: msgspec.Raw = msgspec.Raw()


_decode_head = msgspec.json.Decoder(_Head).decode
OnList = Callable[[dict[str, Any], int | None], None]
"""It is called with the fields of a List twice: at the start with None, and at the end with the number of items."""


@lru_cache(maxsize=1024)
def known_kind(api_version: str, name: str) -> Kind | None:
    """Return the modelled kind of this name, unless it is another group's, such as Knative's Service."""
    kind = KINDS.get(name)
    return kind if kind and (not api_version or api_version.rpartition("/")[0] == kind.group) else None


def read_objects(file: str, chunks: Iterator[bytes], on_list: OnList) -> Iterator[TypedDocument]:
    return _unwrap(file, _tokenize(file, chunks), on_list, 0)


def read_values(file: str, chunks: Iterator[bytes]) -> list[Document]:
    """Return every document of a small file, whether or not it is a Kubernetes object."""
    return [token for token in _tokenize(file, chunks) if isinstance(token, Document) and token.data != b"null"]


def _tokenize(file: str, chunks: Iterator[bytes]) -> Iterator[Token]:
    first, second = next(chunks, b""), next(chunks, None)
    if second is not None:
        reader = read_json if _JSON_START.match(first) else read_yaml
        return reader(file, chain([first, second], chunks))
    return _small_file(file, first)


def _small_file(file: str, text: bytes) -> Iterator[Token]:
    if not _JSON_START.match(text):
        return read_yaml(file, iter([text]))
    try:
        return iter(list(read_json(file, iter([text]))))
    except ParseError:
        # kubectl retries too, because YAML's flow style looks like JSON but allows comments and trailing commas.
        with suppress(ParseError):
            return iter(list(read_yaml(file, iter([text]))))
        return read_json(file, iter([text]))  # It yields what precedes the error, and then raises it.


def _unwrap(file: str, tokens: Iterator[Token], on_list: OnList, depth: int) -> Iterator[TypedDocument]:
    for token in tokens:
        if isinstance(token, ListStart):
            yield from _list(file, token, tokens, on_list, depth)
        elif isinstance(token, Document):
            yield from _objects_in(file, token, _head(file, token), on_list, depth)


def _list(file: str, start: ListStart, tokens: Iterator[Token], on_list: OnList, depth: int) -> Iterator[TypedDocument]:
    """Yield the items of a List. Those of a PodList have no kind, so they wait on disk if the List states it last."""
    on_list(start.fields, None)
    fields, length, waiting = start.fields, 0, 0
    with SpooledTemporaryFile(8 * MIB) as spool:
        for token in tokens:
            if not isinstance(token, Document):
                fields = token.fields
                break
            length += 1
            match = _KUBECTL_HEAD.match(token.data)
            if match and not match[2].endswith(b"List"):
                yield TypedDocument(match[1].decode(), match[2].decode(), token)
            elif (head := _head(file, token)).kind or ("kind" in fields and "apiVersion" in fields):
                yield from _objects_in(file, token, _inherit(head, fields), on_list, depth)
            else:
                pickle.dump(token, spool)
                waiting += 1
        on_list(fields, length)
        spool.seek(0)
        for _ in range(waiting):
            item = pickle.load(spool)
            yield from _objects_in(file, item, _inherit(_head(file, item), fields), on_list, depth)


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
    except msgspec.DecodeError as error:
        raise ParseError(file, document.line, f"not valid JSON: {error}") from error


def _objects_in(file: str, document: Document, head: _Head, on_list: OnList, depth: int) -> Iterator[TypedDocument]:
    kind = head.kind if isinstance(head.kind, str) else ""
    if kind and not head.items:
        yield TypedDocument(str(head.api_version or ""), kind, document)
    elif bytes(head.items).startswith(b"["):
        if depth == _MAX_NESTED_LISTS:
            raise FileError(file, document.line, f"Lists are nested deeper than the limit of {depth}")
        tokens = read_json(file, iter([document.data]), document.line)
        yield from _unwrap(file, tokens, on_list, depth + 1)
    elif kind:  # Go writes an empty list's items as null.
        on_list({"apiVersion": head.api_version, "kind": kind}, 0)
    elif head.metadata and (head.spec or b'"uid"' in bytes(head.metadata)):
        yield TypedDocument(str(head.api_version or ""), "", document)
