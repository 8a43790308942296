"""From files, folders and standard input to a snapshot."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import msgspec

from schedaudit.cluster.kinds import Kind
from schedaudit.cluster.meta import Origin
from schedaudit.errors import UNRENDERED, FileError, SourceError
from schedaudit.snapshot.apply import updated
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.decode_errors import DecodeError
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import ClusterObject, Snapshot
from schedaudit.sources.coverage import Evidence
from schedaudit.sources.folders import files_in, is_kustomization
from schedaudit.sources.gc_pause import collector_paused
from schedaudit.sources.parsing.documents import NotKubernetes, Typed, read_objects
from schedaudit.sources.parsing.line_numbers import line_of
from schedaudit.sources.parsing.streams import display_name
from schedaudit.sources.parsing.tokens import Document
from schedaudit.sources.relevance import is_listed, known_kind, mistaken_kind
from schedaudit.sources.unknown_fields import find_mistakes

# How many objects of a file are checked for misspelt fields. The API server has checked those of a dump, but
# people edit small ones.
PROOFREAD_MANIFESTS = 5000
PROOFREAD_DUMPED = 300
MOST_WARNINGS = 100
_CONTAINERS = re.compile(rb'"containers":\s*\[')
_HELM_EXPRESSION = re.compile(rb"\{\{-? *(?:\.Values|\.Release|\.Chart|include |template |toYaml )")


def read_files(paths: Iterable[str], namespace: str = "default") -> Snapshot:
    """`namespace` is for objects that name none."""
    with collector_paused():
        return _Reader(namespace).read(list(dict.fromkeys(paths)))


class _Reader:
    def __init__(self, namespace: str) -> None:
        self._namespace, self._decoder = namespace, Decoder()
        self._objects: dict[tuple[str, str, str], ClusterObject] = {}
        self._origin = Origin("")
        self._evidence = Evidence()
        self._warnings: list[str] = []
        self._unmodelled: defaultdict[str, list[str]] = defaultdict(list)

    def read(self, paths: list[str]) -> Snapshot:
        empty = [display_name(path) for path in paths if not self._read_path(path)]
        if len(empty) == len(paths):
            raise SourceError(f"there are no Kubernetes objects in {', '.join(empty)}")
        warnings = [f"there are no Kubernetes objects in {name}" for name in empty] + [
            f"passed over {len(places)} {kind} (the first at {places[0]}): its controller is not modelled, "
            "so its pods are judged only once they exist"
            for kind, places in self._unmodelled.items()
        ]
        warnings += self._warnings
        if rest := warnings[MOST_WARNINGS:]:
            warnings[MOST_WARNINGS:] = [f"and {len(rest):,} more warnings about the input"]
        snapshot = Snapshot.of(self._objects.values())
        return snapshot.with_coverage(self._evidence.coverage(snapshot, warnings))

    def _read_path(self, path: str) -> int:
        if not os.path.isdir(path):
            return self._read_file(path)
        found = 0
        for file in files_in(path):
            try:
                found += self._read_file(file)
            except NotKubernetes as error:
                self._warnings.append(f"{error}; the file was passed over")
        return found

    def _read_file(self, path: str) -> int:
        """How many objects the file holds, of any kind."""
        file = display_name(path)
        if is_kustomization(path):
            self._warnings.append(f"{file} was not applied; for its result, pipe in `kustomize build`")
        count = 0
        for count, typed in enumerate(read_objects(path, partial(self._evidence.note_list, file)), 1):
            if kind := known_kind(typed.api_version, typed.kind):
                self._add(file, kind, typed.document, count)
            else:
                self._pass_over(file, typed)
        return count

    def _add(self, file: str, kind: Kind, document: Document, number: int) -> None:
        self._evidence.kinds.add(kind.name)
        if document.line != self._origin.line or file != self._origin.file:  # A compact dump is all one line.
            self._origin = Origin(file, document.line)
        try:
            obj = self._decoder.decode(kind.name, document.data, self._origin, self._namespace)
        except DecodeError as error:
            if kind.field_selector:  # The few ConfigMaps and Events that matter are written by machines.
                return
            _refuse_if_unrendered(file, document)
            raise FileError(file, line_of(document, error.field), str(error)) from error
        if kind.field_selector and not is_listed(kind, obj):
            return
        if number <= PROOFREAD_MANIFESTS and (not obj.is_live or len(self._objects) < PROOFREAD_DUMPED):
            self._proofread(file, obj, document)
        key = kind.name, obj.namespace, obj.name
        earlier = self._objects.setdefault(key, obj)
        if earlier is not obj:
            self._objects[key] = self._reconcile(earlier, obj)

    def _proofread(self, file: str, obj: ClusterObject, document: Document) -> None:
        if b"{{" in document.data and _HELM_EXPRESSION.search(msgspec.json.encode(encode(obj))):
            _refuse_if_unrendered(file, document)
        for field, advice in find_mistakes(obj.kind, document.data):
            line = line_of(document, field) if len(self._warnings) < MOST_WARNINGS else document.line
            self._warnings.append(f"{file}:{line}: {obj.ref}: {field} is not a field, and was ignored: {advice}")

    def _reconcile(self, earlier: ClusterObject, later: ClusterObject) -> ClusterObject:
        """A manifest is laid over the same object from a dump. Otherwise the later one counts, as in kubectl."""
        if earlier.is_live != later.is_live:
            return updated(earlier, later) if earlier.is_live else updated(later, earlier)
        if not later.is_live and encode(earlier) != encode(later):
            first, second = (f"{obj.origin.file}:{obj.origin.line}" for obj in (earlier, later) if obj.origin)
            self._warnings.append(f"{second}: {later.ref} replaces the different one at {first}")
        return later

    def _pass_over(self, file: str, typed: Typed) -> None:
        place = f"{file}:{typed.document.line}"
        if meant := mistaken_kind(typed.api_version, typed.kind):
            self._warnings.append(
                f"{place}: passed over a {typed.kind} of {typed.api_version or 'no apiVersion'}, which Kubernetes "
                f"does not serve: did you mean a {meant.name} of {meant.api_version}?"
            )
        elif _CONTAINERS.search(typed.document.data) and b'"uid"' not in typed.document.data:
            self._unmodelled[f"{typed.kind} of {typed.api_version}"].append(place)


def _refuse_if_unrendered(file: str, document: Document) -> None:
    """A template whose expressions are all quoted is valid YAML."""
    if found := _HELM_EXPRESSION.search(document.text):
        raise FileError(file, document.line + document.text.count(b"\n", 0, found.start()), UNRENDERED)
