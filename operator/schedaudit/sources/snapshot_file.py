"""This module defines the file that `schedaudit snapshot` writes: a List with a header and one object on each line."""

import gzip
import os
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec

from schedaudit.cluster.kinds import KINDS
from schedaudit.errors import SourceError
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import Coverage, Snapshot

FORMAT_VERSION = 1
_API_VERSION = "schedaudit.io/v1alpha1"
_KIND = "Snapshot"


class _Header(msgspec.Struct, rename="camel", kw_only=True):
    api_version: str = _API_VERSION
    kind: str = _KIND
    format_version: int = FORMAT_VERSION
    taken_at: str = ""
    server_version: str = ""
    kinds: list[str]
    namespaces: list[str] | None = None
    unreadable: dict[str, str] = {}
    unrendered: list[str] = []
    warnings: list[str] = []
    has_admission_fields: bool = False


def is_saved_snapshot(fields: dict[str, Any]) -> bool:
    return fields.get("kind") == _KIND and str(fields.get("apiVersion")).startswith("schedaudit.io/")


def coverage_of(file: str, fields: dict[str, Any], *, is_complete: bool) -> Coverage | None:
    """Read the header. Until it is complete, only check the version, so that unknown items are never decoded."""
    version = fields.get("formatVersion")
    if version != FORMAT_VERSION and (is_complete or version is not None):
        raise SourceError(
            f"{file} is a snapshot of format version {version!r}, and this schedaudit reads version {FORMAT_VERSION}: "
            "upgrade schedaudit, or take the snapshot again"
        )
    if not is_complete:
        return None
    try:
        header = msgspec.convert(fields, _Header, strict=False)  # A tool may have written 1 as 1.0.
    except msgspec.ValidationError as error:
        raise SourceError(f"{file}: the snapshot's header is damaged: {error}") from error
    return Coverage(
        kinds=frozenset(header.kinds) & frozenset(KINDS),
        namespaces=None if header.namespaces is None else frozenset(header.namespaces),
        unreadable=header.unreadable,
        version=header.server_version,
        taken_at=header.taken_at,
        warnings=tuple(header.warnings),
        has_admission_fields=header.has_admission_fields,
        unrendered=frozenset(header.unrendered),
    )


def serialize(snapshot: Snapshot) -> Iterator[bytes]:
    coverage = snapshot.coverage
    header = _Header(
        taken_at=coverage.taken_at,
        server_version=coverage.version,
        kinds=sorted(coverage.kinds),
        namespaces=None if coverage.namespaces is None else sorted(coverage.namespaces),
        unreadable=dict(coverage.unreadable),
        unrendered=sorted(coverage.unrendered),
        warnings=list(coverage.warnings),
        has_admission_fields=coverage.has_admission_fields,
    )
    yield msgspec.json.encode(header).removesuffix(b"}") + b',"items":['
    separator = b"\n"
    for obj in snapshot.objects():
        yield separator + msgspec.json.encode(encode(obj))
        separator = b",\n"
    yield b"\n]}\n"


def save(snapshot: Snapshot, path: Path) -> None:
    """Write a snapshot atomically, and compress it if the name ends in .gz."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            _write(snapshot, path)
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".schedaudit-") as folder:
            _write(snapshot, Path(folder, path.name))
            os.replace(Path(folder, path.name), target)
    except OSError as error:
        raise SourceError(f"cannot write {path}: {error.strerror}") from error


def _write(snapshot: Snapshot, path: Path) -> None:
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) if path.suffix == ".gz" else nullcontext(file) as stream,
    ):
        stream.writelines(serialize(snapshot))
