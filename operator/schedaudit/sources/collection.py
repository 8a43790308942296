"""This module reads a folder or an archive, and tells its manifests from its charts, patches and other files."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePath
from typing import Any

from schedaudit.api.findings import Location, Unrendered
from schedaudit.cluster.kinds import makes_pods
from schedaudit.errors import FileError, SourceError, TemplateError, UnreadableError, VariableError
from schedaudit.sources.bundles import kind_not_collected
from schedaudit.sources.file_reader import FileContents, FileReader
from schedaudit.sources.kustomize import Kustomizations
from schedaudit.sources.parsing.documents import read_values
from schedaudit.sources.parsing.tokens import MAX_INSPECTED_BYTES
from schedaudit.sources.paths import ARCHIVE_SUFFIXES, File, files_in
from schedaudit.sources.unrendered import CHART, KUSTOMIZATION, TEMPLATE, VARIABLES, digest, unrendered

SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
_DUMP_SUFFIXES = ("", ".txt", ".log", ".out", ".dump")
_DUMP_START = re.compile(rb'(?s).{0,500}?"kind":\s*"NodeList"')
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_CHART = "Chart.yaml"


class Collection:
    """It holds the files of one path. A path that names a file gives a collection of one."""

    def __init__(self, path: str, reader: FileReader) -> None:
        self.manifests: list[FileContents] = []
        """These files hold objects that are needed, or have warnings. Some may be broken."""
        self.unrendered: list[Unrendered] = []
        self.passed_over = 0
        self.invalid: list[SourceError] = []
        """These are the errors of the files that were passed over."""
        self.archives: list[str] = []
        self.documents = 0
        self.is_one_file = False
        self._read: dict[str, FileContents] = {}
        self._settings: dict[str, dict[str, Any]] = {}
        """These are the contents of each Chart.yaml and kustomization."""
        for file in files_in(path):
            self._read_file(file, reader)
        covered = {*self._charts(), *self._kustomizations(reader), *self._settings}
        for name, contents in self._read.items():
            if name not in covered:
                self._classify(contents)
        for each in self.unrendered:
            if each.value_sources:
                self._include_values(each)

    @property
    def is_blank(self) -> bool:
        """This is true for a named file that holds nothing at all, as a command that has failed leaves it."""
        return self.is_one_file and any(each.is_blank for each in self._read.values())

    def _read_file(self, file: File, reader: FileReader) -> None:
        name, self.is_one_file = PurePath(file.name).name, file.is_named
        if name in _KUSTOMIZATIONS or (name == _CHART and not file.is_named):
            self._settings[file.name] = _mapping_in(file)
            return
        if kind := kind_not_collected(file.name):
            error = UnreadableError(f"{file.name} says that they were not all collected")
            self._read[file.name] = FileContents(
                file.name, error=error, lost_kinds={kind.name}, is_collectors_error=True
            )
        elif wanted := file if file.is_named or name.lower().removesuffix(".gz").endswith(SUFFIXES) else _as_dump(file):
            self._read[file.name] = reader.read(wanted)
        else:
            self.passed_over += 1
            if name.lower().endswith(ARCHIVE_SUFFIXES) and os.path.isfile(file.name):
                self.archives.append(file.name)

    def _classify(self, contents: FileContents) -> None:
        error, kinds = contents.error, frozenset(contents.lost_kinds)
        if kinds and isinstance(error, TemplateError | VariableError):
            kind = TEMPLATE if isinstance(error, TemplateError) else VARIABLES
            location = Location(file=contents.name)
            self.unrendered.append(
                unrendered(kind, contents.name, location, digest=str(contents.checksum), kinds=kinds)
            )
            return
        self.documents += contents.documents
        self.unrendered += contents.unrendered
        if kinds or (not error and (contents.kinds or contents.warnings or contents.unrendered)):
            self.manifests.append(contents)
        else:
            self.passed_over += 1
            if error and not isinstance(error, TemplateError):
                self.invalid.append(error)

    def _charts(self) -> Iterator[str]:
        """Note each chart that needs rendering, and yield the names of its files."""
        charts = sorted(PurePath(name).parent for name in self._settings if PurePath(name).name == _CHART)
        members: dict[PurePath, list[FileContents]] = {}
        for chart in charts:  # A chart sorts before its subcharts, which it renders too.
            if members.keys().isdisjoint(chart.parents):
                members[chart] = []
        for name, contents in self._read.items() if members else ():
            for chart in members.keys() & PurePath(name).parents:
                if PurePath(name).relative_to(chart).parts[0].startswith(("templates", "charts", "values")):
                    members[chart].append(contents)
        for chart, files in members.items():
            settings = self._settings[str(chart / _CHART)]
            if (
                settings.get("dependencies")
                or any(each.error for each in files)
                or not any(each.kinds for each in files)
            ):
                written = _digest_of(settings, files)
                self.unrendered.append(
                    unrendered(CHART, str(chart), Location(file=str(chart / _CHART)), digest=written)
                )
                yield from (each.name for each in files)

    def _kustomizations(self, reader: FileReader) -> Iterator[str]:
        """Note each kustomization, and yield the names of its patches, which look like manifests but are not."""
        found = Kustomizations({name: each for name, each in self._settings.items() if PurePath(name).name != _CHART})
        by_path = {os.path.normpath(name): contents for name, contents in self._read.items()}
        for path, namespace in found.namespaces().items():
            if path in by_path:
                reader.move(by_path[path], namespace)
        present = {*by_path, *found.files.values()}
        has_workloads = any(each.unrendered or any(map(makes_pods, each.kinds)) for each in by_path.values())
        for name, folder in found.files.items():
            settings, is_whole = self._settings[name], present.issuperset(found.members(folder))
            patches = [by_path[path] for path in found.patches(folder) if path in by_path]
            values = [by_path[path] for path in found.helm_values(folder) if path in by_path]
            written = _digest_of(settings, [*patches, *values]) if is_whole else ""
            noted = unrendered(KUSTOMIZATION, os.path.dirname(name) or ".", Location(file=name), digest=written)
            if is_whole and not settings.get("helmCharts"):
                noted.kinds, noted.alters_workloads = frozenset(), has_workloads
            self.unrendered.append(noted)
            yield from (each.name for each in patches)

    def _include_values(self, found: Unrendered) -> None:
        """Make the digest depend on the files, ConfigMaps and Secrets from which the object takes values."""
        checksums = [
            checksum
            for name in found.value_sources
            for file, contents in self._read.items()
            for checksum in (
                contents.checksum if f"/{file}".endswith(f"/{name}") else 0,
                contents.config_checksums.get(name),
            )
            if checksum
        ]
        found.digest = digest(found.digest.encode(), repr(sorted(checksums)).encode())


def _as_dump(file: File) -> File | None:
    """People save `kubectl cluster-info dump` as a text file or a log, so such files are known by their start."""
    if PurePath(file.name.removesuffix(".gz")).suffix not in _DUMP_SUFFIXES:
        return None
    try:
        first = next(file.chunks, b"")
    except UnreadableError:
        return None
    return file._replace(chunks=chain([first], file.chunks)) if _DUMP_START.match(first) else None


def _mapping_in(file: File) -> dict[str, Any]:
    try:
        documents = read_values(file.name, file.chunks)
    except (FileError, UnreadableError):
        if file.is_named:
            raise
        return {"resources": ["?"], "dependencies": ["?"]}  # It may list anything.
    value = json.loads(documents[0].data) if documents and len(documents[0].data) <= MAX_INSPECTED_BYTES else None
    return value if isinstance(value, dict) else {}


def _digest_of(settings: dict[str, Any], files: Iterable[FileContents]) -> str:
    return digest(json.dumps([settings, sorted(each.checksum for each in files)], sort_keys=True).encode())
