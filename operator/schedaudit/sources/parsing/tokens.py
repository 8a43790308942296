"""What the JSON and YAML readers cut a file into. A List is never held whole."""

from typing import Any, NamedTuple

from msgspec import Struct


class Document(Struct, gc=False):
    """One object: a whole document, or an item of the open List."""

    data: bytes
    """The object as JSON."""
    line: int
    text: bytes
    """The object as it was written, beginning on `line`."""


class ListStart(NamedTuple):
    fields: dict[str, Any]
    """The List's fields that come before its items."""


class ListEnd(NamedTuple):
    fields: dict[str, Any]
    """All the List's fields but its items."""


Piece = Document | ListStart | ListEnd

# `kubectl cluster-info dump` writes each container's log between its lists.
LOG_START = b"==== START logs for "
LOG_END = b"==== END logs for "
