"""Expands folders into the files worth reading."""

import os
from collections.abc import Iterator
from pathlib import Path

from schedaudit.errors import SourceError

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml")


def files_in(folder: str) -> Iterator[str]:
    """In order of name, subfolders included. Hidden entries are left out, and links to folders are followed once."""

    def refuse(error: OSError) -> None:
        raise SourceError(f"cannot read {error.filename}: {error.strerror}") from error

    visited = {os.path.realpath(folder)}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        children = {name: os.path.realpath(os.path.join(parent, name)) for name in sorted(folders)}
        folders[:] = [name for name, real in children.items() if not name.startswith(".") and real not in visited]
        visited.update(children[name] for name in folders)
        for name in sorted(names):
            if not name.startswith(".") and name.lower().removesuffix(".gz").endswith(_SUFFIXES):
                yield str(Path(parent, name))


def is_kustomization(file: str) -> bool:
    return os.path.basename(file) in _KUSTOMIZATIONS
