"""This module builds a snapshot from files, folders and standard input."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from schedaudit.cluster.kinds import Kind
from schedaudit.cluster.meta import Origin
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.errors import UNRENDERED, FileError, SourceError
from schedaudit.snapshot.apply import updated
from schedaudit.snapshot.decode import DecodeError, Decoder, gc_paused
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import ClusterObject, Coverage, Snapshot
from schedaudit.sources import snapshot_file
from schedaudit.sources.parsing.documents import NotKubernetesError, TypedDocument, known_kind, read_objects
from schedaudit.sources.parsing.line_numbers import line_of
from schedaudit.sources.parsing.streams import display_name
from schedaudit.sources.parsing.tokens import Document
from schedaudit.sources.unknown_fields import intended_kind, unknown_fields

# Only so many objects are checked for misspelled fields. The API server has checked a dump, but people edit small ones.
MAX_CHECKED_MANIFESTS = 5000
MAX_CHECKED_DUMPED = 300
MAX_WARNINGS = 100
_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
_CONTAINERS = re.compile(rb'"containers":\s*\[')
_HELM_EXPRESSION = re.compile(rb"\{\{-? *(?:\.Values|\.Release|\.Chart|include |template |toYaml )")
_SYSTEM = "kube-system"
_WITHOUT_SYSTEM = (
    f"the input holds no pods of {_SYSTEM}; if it was dumped without -A, "
    "the nodes are fuller than they seem, and pods of other namespaces may block these"
)


def read_files(paths: Iterable[str], namespace: str = "default") -> Snapshot:
    """Read all the paths into one snapshot. Objects that name no namespace are put in `namespace`."""
    with gc_paused():
        return _Reader(namespace).read(list(dict.fromkeys(paths)))


def _files_in(folder: str) -> Iterator[str]:
    """Yield the manifests below a folder by name. Hidden entries are skipped, and a linked folder is visited once."""

    def fail(error: OSError) -> None:
        raise SourceError(f"cannot read {error.filename}: {error.strerror}") from error

    visited = {os.path.realpath(folder)}
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        children = {name: os.path.realpath(os.path.join(parent, name)) for name in sorted(folders)}
        folders[:] = [name for name, real in children.items() if not name.startswith(".") and real not in visited]
        visited.update(children[name] for name in folders)
        for name in sorted(names):
            if not name.startswith(".") and name.lower().removesuffix(".gz").endswith(_SUFFIXES):
                yield str(Path(parent, name))


class _Reader:
    def __init__(self, namespace: str) -> None:
        self._namespace, self._decoder = namespace, Decoder()
        self._objects: dict[tuple[str, str, str], ClusterObject] = {}
        self._origin = Origin("")
        self._tracker = CoverageTracker()
        self._warnings: list[str] = []
        self._unmodelled: defaultdict[str, list[str]] = defaultdict(list)

    def read(self, paths: list[str]) -> Snapshot:
        empty = [display_name(path) for path in paths if not self._read_path(path)]
        if len(empty) == len(paths):
            raise SourceError(f"there are no Kubernetes objects in {', '.join(empty)}")
        warnings = [f"there are no Kubernetes objects in {name}" for name in empty] + [
            f"ignored {len(places)} {kind} (the first at {places[0]}): its controller is not modelled, "
            "so its pods are audited only once they exist"
            for kind, places in self._unmodelled.items()
        ]
        warnings += self._warnings
        if rest := warnings[MAX_WARNINGS:]:
            warnings[MAX_WARNINGS:] = [f"and {len(rest):,} more warnings about the input"]
        snapshot = Snapshot.of(self._objects.values())
        return snapshot.with_coverage(self._tracker.coverage(snapshot, warnings))

    def _read_path(self, path: str) -> int:
        if not os.path.isdir(path):
            return self._read_file(path)
        found = 0
        for file in _files_in(path):
            try:
                found += self._read_file(file)
            except NotKubernetesError as error:
                self._warnings.append(f"{error}; the file was ignored")
        return found

    def _read_file(self, path: str) -> int:
        """Read one file, and return how many objects of any kind it holds."""
        file = display_name(path)
        if os.path.basename(path) in ("kustomization.yaml", "kustomization.yml"):
            self._warnings.append(f"{file} was not applied; for its result, pipe in `kustomize build`")
        count = 0
        for count, typed in enumerate(read_objects(path, partial(self._tracker.note_list, file)), 1):
            if kind := known_kind(typed.api_version, typed.kind):
                self._add(file, kind, typed.document, count)
            else:
                self._warn_about_ignored(file, typed)
        return count

    def _add(self, file: str, kind: Kind, document: Document, number: int) -> None:
        self._tracker.kinds.add(kind.name)
        if document.line != self._origin.line or file != self._origin.file:  # A compact dump is all one line.
            self._origin = Origin(file, document.line)
        try:
            obj = self._decoder.decode(kind.name, document.data, self._origin, self._namespace)
        except DecodeError as error:
            if kind.field_selector:  # The few ConfigMaps and Events that matter are written by machines.
                return
            _refuse_if_unrendered(file, document)
            raise FileError(file, line_of(document, error.field), str(error)) from error
        if kind.field_selector and not _matches_list_query(kind, obj):
            return
        if number <= MAX_CHECKED_MANIFESTS and (not obj.is_live or len(self._objects) < MAX_CHECKED_DUMPED):
            self._check_fields(file, obj, document)
        key = kind.name, obj.namespace, obj.name
        earlier = self._objects.setdefault(key, obj)
        if earlier is not obj:
            self._objects[key] = self._merge_duplicates(earlier, obj)

    def _check_fields(self, file: str, obj: ClusterObject, document: Document) -> None:
        if b"{{" in document.data and _HELM_EXPRESSION.search(msgspec.json.encode(encode(obj))):
            _refuse_if_unrendered(file, document)
        for field, advice in unknown_fields(obj.kind, document.data):
            line = line_of(document, field) if len(self._warnings) < MAX_WARNINGS else document.line
            self._warnings.append(f"{file}:{line}: {obj.ref}: {field} is not a field, and was ignored: {advice}")

    def _merge_duplicates(self, earlier: ClusterObject, later: ClusterObject) -> ClusterObject:
        """Apply a manifest to the dumped copy of its object. Otherwise keep the later copy, as kubectl does."""
        if earlier.is_live != later.is_live:
            return updated(earlier, later) if earlier.is_live else updated(later, earlier)
        if not later.is_live and encode(earlier) != encode(later):
            first, second = (f"{obj.origin.file}:{obj.origin.line}" for obj in (earlier, later) if obj.origin)
            self._warnings.append(f"{second}: {later.ref} replaces the different one at {first}")
        return later

    def _warn_about_ignored(self, file: str, typed: TypedDocument) -> None:
        place = f"{file}:{typed.document.line}"
        if meant := intended_kind(typed.api_version, typed.kind):
            self._warnings.append(
                f"{place}: ignored a {typed.kind} of {typed.api_version or 'no apiVersion'}, which Kubernetes "
                f"does not serve: did you mean a {meant.name} of {meant.api_version}?"
            )
        elif _CONTAINERS.search(typed.document.data) and b'"uid"' not in typed.document.data:
            self._unmodelled[f"{typed.kind} of {typed.api_version}"].append(place)


def _matches_list_query(kind: Kind, obj: ClusterObject) -> bool:
    """Return whether the field selector that a live read uses for this kind selects the object."""
    field, _, value = kind.field_selector.partition("=")
    return bool(getattr(obj, field.removeprefix("metadata.")) == value)


def _refuse_if_unrendered(file: str, document: Document) -> None:
    """Raise an error for a Helm template. One whose expressions are all quoted is valid YAML, and gets this far."""
    if found := _HELM_EXPRESSION.search(document.text):
        raise FileError(file, document.line + document.text.count(b"\n", 0, found.start()), UNRENDERED)


class CoverageTracker:
    """It infers which kinds and namespaces of a cluster the files cover, from their Lists and snapshot headers."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self._saved: Coverage | None = None
        self._listed: set[str] = set()
        self._empty_pod_lists = 0

    def note_list(self, file: str, fields: dict[str, Any], length: int | None) -> None:
        if snapshot_file.is_saved_snapshot(fields):
            self._saved = snapshot_file.coverage_of(file, fields, is_complete=length is not None)
        elif length is not None:
            kind = known_kind(str(fields.get("apiVersion") or ""), str(fields.get("kind")).removesuffix("List"))
            if kind:
                self.kinds.add(kind.name)
                self._listed.add(kind.name)
                self._empty_pod_lists += kind.name == "Pod" and not length

    def coverage(self, snapshot: Snapshot, warnings: list[str]) -> Coverage:
        if stated := self._saved:
            return replace(stated, kinds=stated.kinds | self.kinds, warnings=(*stated.warnings, *warnings))
        with_pods = frozenset(
            name for name, scope in snapshot.scopes.items() if any(pod.is_live for pod in scope.table(Pod).values())
        )
        lacks_system = bool(with_pods) and _SYSTEM not in with_pods
        if self._is_partial(lacks_system):
            return Coverage(frozenset(self.kinds), frozenset(snapshot.scopes) - {""}, warnings=tuple(warnings))
        # A node that holds images has a kubelet, and such clusters all run something in kube-system.
        if lacks_system and len(with_pods) == 1 and any(node.status.images for node in snapshot.every(Node)):
            warnings = [*warnings, _WITHOUT_SYSTEM]
        return Coverage(frozenset(self.kinds), warnings=tuple(warnings))

    def _is_partial(self, lacks_system: bool) -> bool:
        if {"Pod", "ReplicationController"} <= self._listed:
            # This is `cluster-info dump`. With --all-namespaces, kube-public and kube-node-lease give empty PodLists.
            return self._empty_pod_lists < 2
        return lacks_system and "Namespace" not in self.kinds
