"""This module infers kinds from names and text, for the files of support bundles and repositories that do not parse."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePath

from schedaudit.cluster.kinds import KINDS, Kind

_TROUBLESHOOT_FOLDER = "cluster-resources"
_ERRORS = "-errors"
_BY_FILE_NAME = {name.lower(): kind for name, kind in KINDS.items()} | {kind.plural: kind for kind in KINDS.values()}
_BY_FILE_NAME |= {"pvs": KINDS["PersistentVolume"], "pvcs": KINDS["PersistentVolumeClaim"]}
_KEY = re.compile(rb"""\b(apiVersion|kind)["']?:[^\w\n]{0,8}([\w./-]+)""")


def kind_by_name(file: str) -> Kind | None:
    """Older versions of troubleshoot and Sonobuoy write objects without a kind, into a file named after it."""
    path = PurePath(os.path.abspath(file))
    is_per_namespace = path.parent.parent.name == _TROUBLESHOOT_FOLDER
    word = path.parent.name if is_per_namespace else path.name.removesuffix(".gz").rpartition(".")[0]
    return _BY_FILE_NAME.get(word.rpartition("_")[2].replace("-", "").lower())


def kind_not_collected(file: str) -> Kind | None:
    """troubleshoot writes a file such as pods-errors.json if it could not list a kind."""
    path = PurePath(os.path.abspath(file))
    is_error = path.parent.name == _TROUBLESHOOT_FOLDER and path.stem.endswith(_ERRORS)
    return kind_by_name(str(path.with_stem(path.stem.removesuffix(_ERRORS)))) if is_error else None


def kinds_in_text(chunks: Iterable[bytes]) -> set[tuple[str, str]]:
    """Return the apiVersions and kinds that a broken file seems to hold. A mere reference is indented further."""
    found: dict[int, set[tuple[str, str]]] = {}
    for chunk in chunks:
        for column, api_version, kind in _heads(chunk):
            if kind != "List":
                found.setdefault(column, set()).add((api_version, kind.removesuffix("List")))
    return found[min(found)] if found else set()


def _heads(text: bytes) -> list[tuple[int, str, str]]:
    """Return the column and value of each `kind`, with the `apiVersion` that stands beside it."""
    keys: list[tuple[int, bytes, str]] = []
    line_start = searched = 0
    for match in _KEY.finditer(text):
        line_start, searched = text.rfind(b"\n", searched, match.start()) + 1 or line_start, match.start()
        if not text[line_start : min(searched, line_start + 80)].lstrip().startswith(b"#"):
            keys.append((searched - line_start, match[1], match[2].decode()))
    heads = []
    for index, (column, key, name) in enumerate(keys):
        # Of the versions in the same column, the one above is the nearer: it is written first, and sorts first.
        near = [keys[at] for at in (index - 1, index + 1, *range(index - 2, index - 9, -1)) if 0 <= at < len(keys)]
        versions = sorted((each for each in near if each[1] != b"kind"), key=lambda each: each[0] != column)
        if key == b"kind" and versions:
            heads.append((column, versions[0][2], name))
    return heads
