"""This module lists the files that a path holds: those of a folder or an archive, or the path itself."""

import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from schedaudit.errors import SourceError
from schedaudit.sources.parsing.streams import CHUNK_BYTES, Opener, SizeLimit, chunks_of, display_name, read_chunks

ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip")
# zipfile raises RuntimeError for a file that is encrypted, or compressed in a way that it does not know.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


class File(NamedTuple):
    name: str
    """A file in an archive is named as if the archive were a folder."""
    chunks: Iterator[bytes]
    """They must be read before the next file is asked for."""
    is_named: bool = False
    """This is true if the user gave its path, rather than that of a folder or an archive."""


def files_in(path: str) -> Iterator[File]:
    if os.path.isdir(path):
        return _folder(path)
    if os.path.isfile(path) and path.lower().endswith(ARCHIVE_SUFFIXES):
        return _archive(path, _zip_members(path) if path.lower().endswith(".zip") else _tar_members(path))
    return iter([File(display_name(path), read_chunks(path), is_named=True)])


def _folder(folder: str) -> Iterator[File]:
    """Yield the files by name. Hidden entries are skipped, and a linked folder is visited once."""

    def fail(error: OSError) -> None:
        raise SourceError(f"cannot read {error.filename}: {error.strerror}") from error

    visited = {os.path.realpath(folder)}
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        children = {name: os.path.realpath(os.path.join(parent, name)) for name in sorted(folders)}
        folders[:] = [name for name, real in children.items() if not _is_hidden(name) and real not in visited]
        visited.update(children[name] for name in folders)
        for path in (Path(parent, name) for name in sorted(names) if not _is_hidden(name)):
            if path.is_file() or not path.exists():  # A pipe could block for ever, and a broken link is reported.
                yield File(str(path), read_chunks(str(path)))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") and name != ".."


def _archive(path: str, members: Iterator[tuple[str, Opener]]) -> Iterator[File]:
    """Nothing is extracted, so the names of the members are only ever shown."""
    limit = SizeLimit(path)
    with _archive_errors(path):
        for member, open_member in members:
            parts = PurePosixPath(member.replace("\\", "/").lstrip("/")).parts
            if not any(map(_is_hidden, parts)):
                name = str(Path(path, *parts))
                yield File(name, chunks_of(name, partial(_guarded, path, open_member), limit))


@contextmanager
def _guarded(path: str, open_member: Opener) -> Iterator[IO[bytes]]:
    try:
        with open_member() as stream:
            yield stream
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, RuntimeError) as error:
        raise _damaged(path, error) from error


@contextmanager
def _archive_errors(path: str) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from error
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def _damaged(path: str, reason: object) -> SourceError:
    return SourceError(f"{path} is a damaged, cut-off or encrypted archive: {reason}")


def _tar_members(path: str) -> Iterator[tuple[str, Opener]]:
    unpacked = SizeLimit(path)  # Even a member that is passed over must be decompressed.
    with tarfile.open(path) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would otherwise keep every header.
            unpacked.count(member.size + tarfile.BLOCKSIZE)
            if member.isfile():
                yield member.name, cast(Opener, partial(archive.extractfile, member))
        # tarfile takes a bad or missing header for the end, which in a whole archive is followed by zeros.
        if set(archive.fileobj.read(CHUNK_BYTES)) != {0}:
            raise _damaged(path, "it does not end as a tar file does")


def _zip_members(path: str) -> Iterator[tuple[str, Opener]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, partial(archive.open, member)
