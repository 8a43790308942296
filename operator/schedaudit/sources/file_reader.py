"""This module decodes the objects of one file, and notes what is wrong with it."""

import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import msgspec

from schedaudit.api.findings import Location, Unrendered
from schedaudit.cluster.kinds import KINDS, Kind, makes_pods
from schedaudit.cluster.meta import Origin, Ref
from schedaudit.errors import FileError, SourceError, TemplateError, UnreadableError, VariableError
from schedaudit.snapshot.decode import DecodeError, Decoder
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.repeated_warnings import MAX_WARNINGS, KeyedWarning
from schedaudit.snapshot.snapshot import ClusterObject
from schedaudit.sources.bundles import kind_by_name, kinds_in_text
from schedaudit.sources.parsing.documents import TypedDocument, known_kind, read_objects
from schedaudit.sources.parsing.line_numbers import line_of
from schedaudit.sources.parsing.tokens import VARIABLE, Document
from schedaudit.sources.paths import File
from schedaudit.sources.unknown_fields import intended_kind, unknown_fields
from schedaudit.sources.unrendered import (
    VARIABLES,
    digest,
    is_known_to_make_pods,
    unrendered,
    unrendered_object,
    variables_in,
)

# Only so many objects are checked for misspelled fields. The API server has checked a dump, but people edit small ones.
MAX_CHECKED_MANIFESTS = 5000
MAX_CHECKED_DUMPED = 300
_HELM_EXPRESSION = re.compile(rb"\{\{-? *(?:\.Values|\.Release|\.Chart|include |template |toYaml )")
_KUBECTL_ERROR = re.compile(rb"Error from server|error: |Unable to connect|The connection to the server")
_KINDS_OF_VERSION = {"apps/v1": "Deployment", "batch/v1": "Job", "v1": "Pod"}


class _Identity(msgspec.Struct):
    uid: Any = None
    namespace: Any = None
    name: Any = None


class _Object(msgspec.Struct):
    metadata: _Identity | None = None


_decode_identity = msgspec.json.Decoder(_Object).decode


@dataclass
class FileContents:
    name: str
    objects: list[ClusterObject] = field(default_factory=list)
    documents: int = 0
    """It holds this many objects, of any kind."""
    kinds: set[str] = field(default_factory=set)
    """It holds objects, or an empty List, of these modelled kinds."""
    without_namespace: list[Ref] = field(default_factory=list)
    warnings: list[KeyedWarning] = field(default_factory=list)
    unrendered: list[Unrendered] = field(default_factory=list)
    ignored_workloads: list[str] = field(default_factory=list)
    """These are the digests of the workloads whose kind or apiVersion Kubernetes does not serve."""
    error: SourceError | None = None
    """This is its first error. A file that the user named raises it instead."""
    lost_kinds: set[str] = field(default_factory=set)
    """Errors hid some objects of these modelled kinds."""
    is_collectors_error: bool = False
    """The file is not broken itself, but says what the tool that made the bundle could not list."""
    checksum: int = 0
    is_blank: bool = True
    config_checksums: dict[str, int] = field(default_factory=dict)
    """In a change, this holds a checksum for each name of a ConfigMap or Secret, which may hold a chart's values."""


class FileReader:
    def __init__(
        self, namespace: str, on_list: Callable[[str, dict[str, Any], int | None], None], is_change: bool
    ) -> None:
        self._namespace, self._on_list, self._is_change = namespace, on_list, is_change
        self._decoder, self._origin = Decoder(), Origin("")
        self._dumped = self._misspelled = 0

    def read(self, file: File) -> FileContents:
        contents, text = FileContents(file.name), deque[bytes](maxlen=3)
        chunks = _noted(file.chunks, contents, text, file.is_named)
        try:
            for typed in read_objects(file.name, chunks, partial(self._note_list, contents)):
                self._read_object(contents, typed, file.is_named)
        except (FileError, UnreadableError) as error:
            if file.is_named:
                raise
            contents.error = contents.error or error
            contents.lost_kinds |= contents.kinds
            for api_version, name in kinds_in_text(chain(list(text), _readable(chunks))):
                if kind := known_kind(api_version, name):
                    contents.lost_kinds.add(kind.name)
                elif self._is_change and is_known_to_make_pods(api_version, name):
                    contents.lost_kinds.add("Deployment")  # It stands for whatever workloads would be made.
            if not text:  # Nothing could be read, so it may hold anything.
                contents.lost_kinds.add((kind_by_name(file.name) or KINDS["Pod"]).name)
        if not (self._is_change or file.is_named or contents.documents or contents.kinds or contents.lost_kinds):
            _note_failed_dump(contents, b"".join(text))
        # The few ConfigMaps and Events that matter are written by machines.
        contents.lost_kinds = {name for name in contents.lost_kinds if not KINDS[name].field_selector}
        return contents

    def move(self, contents: FileContents, namespace: str) -> None:
        """Put a file's manifests in another namespace, as a kustomization does."""
        contents.without_namespace = []
        for index, obj in enumerate(contents.objects):
            if obj.namespace not in ("", namespace) and not obj.is_live:
                data = encode(obj)
                data["metadata"]["namespace"] = namespace
                contents.objects[index] = self._decoder.decode(obj.kind, msgspec.json.encode(data), obj.origin)

    def _note_list(self, contents: FileContents, fields: dict[str, Any], length: int | None) -> None:
        kind = known_kind(str(fields.get("apiVersion") or ""), str(fields.get("kind")).removesuffix("List"))
        if kind := kind or (kind_by_name(contents.name) if length == 0 and not fields.get("kind") else None):
            contents.kinds.add(kind.name)
        self._on_list(contents.name, fields, length)

    def _read_object(self, contents: FileContents, typed: TypedDocument, is_named: bool) -> None:
        document = typed.document
        kind = known_kind(typed.api_version, typed.kind) or _kind_of_dumped(contents.name, typed)
        if kind and not (typed.api_version or is_named or _identity(document)):
            return  # A chart's values may say `kind: DaemonSet`.
        contents.documents += bool(kind or typed.kind)
        if self._is_change and typed.kind in ("ConfigMap", "Secret"):
            name = str((_identity(document) or _Identity()).name)
            contents.config_checksums[name] = zlib.crc32(document.data, contents.config_checksums.get(name, 0))
        try:
            if kind:
                self._add(contents, kind, document, is_named)
            elif typed.kind:
                self._note_unmodelled(contents, typed)
            elif b'"spec"' in document.data and (is_named or typed.api_version in _KINDS_OF_VERSION):
                raise FileError(contents.name, document.line, "this object has no kind")
        except FileError as error:
            if is_named or isinstance(error, TemplateError):
                raise
            contents.error = contents.error or error
            contents.lost_kinds.add(kind.name if kind else _KINDS_OF_VERSION[typed.api_version])

    def _add(self, contents: FileContents, kind: Kind, document: Document, is_named: bool) -> None:
        file = contents.name
        contents.kinds.add(kind.name)
        if document.line != self._origin.line or file != self._origin.file:  # A compact dump is all one line.
            self._origin = Origin(file, document.line)
        try:
            obj = self._decoder.decode(kind.name, document.data, self._origin, self._namespace)
        except DecodeError as error:
            if kind.field_selector:
                return
            _refuse_if_template(file, document)
            if variable := VARIABLE.search(str(error.value)):
                if is_named:
                    raise VariableError(file, line_of(document, error.field), variable[0]) from error
                contents.unrendered.append(_with_variables(file, error.subject._replace(group=kind.group), document))
                return
            raise FileError(file, line_of(document, error.field), str(error)) from error
        if kind.field_selector and not _matches_list_query(kind, obj):
            return
        if not obj.is_live:
            if self._depends_on_variables(contents, obj, document):
                return
            if (
                kind.namespaced
                and obj.namespace == self._namespace
                and not (_identity(document) or _Identity()).namespace
            ):
                contents.without_namespace.append(obj.ref)
        self._dumped += obj.is_live
        if contents.documents <= MAX_CHECKED_MANIFESTS and (not obj.is_live or self._dumped <= MAX_CHECKED_DUMPED):
            self._check_fields(contents, obj, document)
        contents.objects.append(obj)
        if kind.name == "ReplicationController":
            self._note_unmodelled(contents, TypedDocument(kind.api_version, kind.name, document))

    def _depends_on_variables(self, contents: FileContents, obj: ClusterObject, document: Document) -> bool:
        """An image or a label that no selector of the object names can be judged as it is written."""
        if b"${" not in document.data:
            return False
        encoded = encode(obj)
        if any(variables_in(encoded, ("image", "labels", "annotations"))):
            contents.unrendered.append(_with_variables(contents.name, obj.ref, document))
            return True
        if variable := next(variables_in(encoded, ("annotations",)), None):
            text = (
                f"{contents.name}:{document.line}: {obj.ref} was judged with the variable {variable} as "
                f"written; `envsubst` fills it in"
            )
            contents.warnings.append(KeyedWarning("variable", text))
        return False

    def _check_fields(self, contents: FileContents, obj: ClusterObject, document: Document) -> None:
        if b"{{" in document.data and _HELM_EXPRESSION.search(msgspec.json.encode(encode(obj))):
            _refuse_if_template(contents.name, document)
        for path, advice in unknown_fields(obj.kind, document.data):
            self._misspelled += 1
            line = line_of(document, path) if self._misspelled < 10 * MAX_WARNINGS else document.line
            text = f"{contents.name}:{line}: {obj.ref}: {path} is not a field, and was ignored: {advice}"
            contents.warnings.append(KeyedWarning((path.rpartition(".")[2], advice), text))

    def _note_unmodelled(self, contents: FileContents, typed: TypedDocument) -> None:
        file, line = contents.name, typed.document.line
        is_dumped = not self._is_change and (_identity(typed.document) or _Identity()).uid
        if not known_kind(typed.api_version, typed.kind) and (meant := intended_kind(typed.api_version, typed.kind)):
            what = f"a {typed.kind} of {typed.api_version or 'no apiVersion'}"
            text = (
                f"{file}:{line}: ignored {what}, which Kubernetes does not serve: did you mean a "
                f"{meant.name} of {meant.api_version}?"
            )
            contents.warnings.append(KeyedWarning(what, text))
            if makes_pods(meant.name):
                contents.ignored_workloads.append(digest(typed.document.data))
        elif not is_dumped and (found := unrendered_object(file, typed)):  # A dump has the pods that were made.
            contents.unrendered.append(found)


def _noted(chunks: Iterator[bytes], contents: FileContents, text: deque[bytes], is_named: bool) -> Iterator[bytes]:
    """Pass the chunks on. In a folder, keep the last few, in which an error may occur."""
    for chunk in chunks:
        contents.is_blank &= not chunk or chunk.isspace()
        if not is_named:
            text.append(chunk)
            contents.checksum = zlib.crc32(chunk, contents.checksum)
        yield chunk


def _note_failed_dump(contents: FileContents, text: bytes) -> None:
    """A file such as pods.json is empty, or holds an error message, if the kubectl that wrote it has failed."""
    if (kind := kind_by_name(contents.name)) and (contents.is_blank or _KUBECTL_ERROR.match(text)):
        problem = "is empty" if contents.is_blank else "holds an error message of kubectl's"
        contents.error, contents.lost_kinds = UnreadableError(f"{contents.name} {problem}"), {kind.name}
        contents.is_collectors_error = True


def _readable(chunks: Iterator[bytes]) -> Iterator[bytes]:
    with suppress(UnreadableError):
        yield from chunks


def _identity(document: Document) -> _Identity | None:
    with suppress(msgspec.ValidationError):
        return _decode_identity(document.data).metadata
    return _Identity()


def _kind_of_dumped(file: str, typed: TypedDocument) -> Kind | None:
    """Find the kind of an object from a cluster that has none, or that is in the group of Kubernetes before 1.16."""
    if typed.kind and typed.api_version != "extensions/v1beta1":
        return None
    is_dumped = (_identity(typed.document) or _Identity()).uid
    return (KINDS.get(typed.kind) if typed.kind else kind_by_name(file)) if is_dumped else None


def _with_variables(file: str, ref: Ref, document: Document) -> Unrendered:
    location = Location(file=file, line=document.line)
    return unrendered(
        VARIABLES, str(ref), location, digest=digest(document.data), subject=ref, kinds=frozenset([ref.kind])
    )


def _matches_list_query(kind: Kind, obj: ClusterObject) -> bool:
    """Return whether the field selector that a live read uses for this kind selects the object."""
    path, _, value = kind.field_selector.partition("=")
    return bool(getattr(obj, path.removeprefix("metadata.")) == value)


def _refuse_if_template(file: str, document: Document) -> None:
    """Raise an error for a Helm template. One whose expressions are all quoted is valid YAML, and gets this far."""
    if found := _HELM_EXPRESSION.search(document.text):
        raise TemplateError(file, document.line + document.text.count(b"\n", 0, found.start()))
