"""This module detects the format of a file, unwraps its Lists, and yields each object with its kind."""

import pickle
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec

from schedaudit.cluster.kinds import KINDS, Kind
from schedaudit.errors import FileError, ParseError
from schedaudit.sources.parsing.json_stream import read_json
from schedaudit.sources.parsing.streams import display_name, read_chunks
from schedaudit.sources.parsing.tokens import MIB, Document, ListStart, Token
from schedaudit.sources.parsing.yaml_stream import read_yaml

_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[{\]])')
_KUBECTL_HEAD = re.compile(rb'\{\s*"apiVersion":\s*"([\w./-]+)",\s*"kind":\s*"(\w+)"')
_KUBERNETES_WORD = re.compile(rb"""\b(?:apiVersion|kind)["']?\s*:|^\s*"?(?:items|metadata)"?:""", re.MULTILINE)
_MAX_NESTED_LISTS = 8


class NotKubernetesError(ParseError):
    """The file cannot be parsed, and nothing in it suggests Kubernetes objects."""


class TypedDocument(msgspec.Struct, gc=False):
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
"""It is called with the fields of a List twice: at the start with None, and at the end with the number of items."""


@lru_cache(maxsize=1024)
def known_kind(api_version: str, name: str) -> Kind | None:
    """Return the modelled kind of this name, unless it is another group's, such as Knative's Service."""
    kind = KINDS.get(name)
    return kind if kind and (not api_version or api_version.rpartition("/")[0] == kind.group) else None


def read_objects(path: str, on_list: OnList) -> Iterator[TypedDocument]:
    file = display_name(path)
    return _unwrap(file, _tokenize(file, read_chunks(path)), on_list, 0)


def read_values(path: str) -> list[Document]:
    """Return every document of a small file, whether or not it is a Kubernetes object."""
    tokens = _tokenize(display_name(path), read_chunks(path))
    return [token for token in tokens if isinstance(token, Document) and token.data != b"null"]


def _tokenize(file: str, chunks: Iterator[bytes]) -> Iterator[Token]:
    first, second = next(chunks, b""), next(chunks, None)
    if second is not None:
        reader = read_json if _JSON_START.match(first) else read_yaml
        return reader(file, chain([first, second], chunks))
    try:
        return iter(_small_file(file, first))
    except ParseError as error:
        if _KUBERNETES_WORD.search(first):
            raise
        raise NotKubernetesError(*error.args) from error


def _small_file(file: str, text: bytes) -> list[Token]:
    if not _JSON_START.match(text):
        return list(read_yaml(file, iter([text])))
    try:
        return list(read_json(file, iter([text])))
    except ParseError as error:
        try:  # kubectl retries too, because YAML's flow style looks like JSON but allows comments and trailing commas.
            return list(read_yaml(file, iter([text])))
        except ParseError:
            raise error from None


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
    elif head.metadata and head.spec:
        raise FileError(file, document.line, "this object has no kind")
