"""The JSON and YAML readers share these tokens and limits. They never hold a whole List in memory."""

import re
from typing import Any, NamedTuple

from msgspec import Struct

# The limits are far above real use. They stop a runaway file before it exhausts the machine.
MIB = 1 << 20
MAX_OBJECT_BYTES = 32 * MIB  # The API server accepts 3 MiB.
MAX_DEPTH = 200
MAX_INSPECTED_BYTES = MIB  # Built as Python values, a document can take a hundred times its size.
OBJECT_TOO_LARGE = f"an object is larger than the limit of {MAX_OBJECT_BYTES // MIB} MiB"
TOO_DEEP = f"nesting is deeper than the limit of {MAX_DEPTH} levels"

# `kubectl cluster-info dump` writes each container's log between its lists.
LOG_START = b"==== START logs for "
LOG_END = b"==== END logs for "
# kubectl prints lines that begin like this before, between and after its objects.
REMARKS = (b"Cluster info dumped to ", b"Warning: ", b"No resources found")
VARIABLE = re.compile(r"\$\{[A-Za-z_][^{}\n]*\}")


class Document(Struct, gc=False):
    """This is a whole document or one item of a List. `data` is its JSON, and `text` its source from `line` on."""

    data: bytes
    line: int
    text: bytes


class ListStart(NamedTuple):
    fields: dict[str, Any]
    """These are the List's fields that precede its items."""


class ListEnd(NamedTuple):
    fields: dict[str, Any]
    """These are all the List's fields except its items."""


Token = Document | ListStart | ListEnd
