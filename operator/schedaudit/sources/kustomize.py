"""This module reads what kustomizations say about the files beside them. It applies only their namespace."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

_NESTED = ("resources", "bases", "components")


class Kustomizations:
    def __init__(self, by_file: Mapping[str, dict[str, Any]]) -> None:
        self._settings = {_folder_of(name): settings for name, settings in by_file.items()}
        nested = {path for folder in self._settings for path in self.members(folder)}
        self._roots = [folder for folder in self._settings if folder not in nested]
        self.files = dict(sorted(((name, _folder_of(name)) for name in by_file), key=lambda each: each[1] in nested))
        """This maps each file to its folder. Those that no other kustomization includes come first."""

    def members(self, folder: str) -> list[str]:
        return list(_paths(folder, *map(self._settings[folder].get, _NESTED)))

    def patches(self, folder: str) -> list[str]:
        return list(_paths(folder, *map(self._settings[folder].get, ("patches", "patchesStrategicMerge"))))

    def helm_values(self, folder: str) -> list[str]:
        """Return the files of generated ConfigMaps and Secrets whose names suggest that they hold a chart's values."""
        generators = (_list(self._settings[folder].get(key)) for key in ("configMapGenerator", "secretGenerator"))
        entries = (each for listed in generators for each in listed if isinstance(each, dict))
        files = [str(file) for each in entries for file in _list(each.get("files"))]
        return list(_paths(folder, [file.rpartition("=")[2] for file in files if "values" in file]))

    def namespaces(self) -> dict[str, str]:
        """Return the namespace of each file that all its kustomizations put in the same one."""
        found: dict[str, set[str]] = {}
        pending = [(folder, "") for folder in self._roots]
        for path, namespace in pending:
            if namespace in found.setdefault(path, set()):
                continue
            found[path].add(namespace)
            if path in self._settings:  # The outermost namespace wins.
                inner = namespace or str(self._settings[path].get("namespace") or "")
                pending += [(member, inner) for member in self.members(path)]
        return {path: min(names) for path, names in found.items() if len(names) == 1 and min(names)}


def _folder_of(file: str) -> str:
    return os.path.normpath(os.path.dirname(file))


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _paths(folder: str, *lists: object) -> Iterator[str]:
    for entry in (entry for entries in lists for entry in _list(entries)):
        if isinstance(path := entry.get("path") if isinstance(entry, dict) else entry, str):
            yield os.path.normpath(os.path.join(folder, path))
