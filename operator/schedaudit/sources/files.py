"""This module builds a snapshot from files, folders, archives and standard input."""

from collections.abc import Iterable

import msgspec

from schedaudit.cluster.kinds import makes_pods
from schedaudit.cluster.pod import Pod
from schedaudit.errors import SourceError
from schedaudit.snapshot.apply import updated
from schedaudit.snapshot.change import Manifests
from schedaudit.snapshot.decode import gc_paused
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.repeated_warnings import KeyedWarning, grouped
from schedaudit.snapshot.snapshot import ClusterObject, Coverage, Snapshot
from schedaudit.sources.collection import SUFFIXES, Collection
from schedaudit.sources.file_coverage import CoverageTracker
from schedaudit.sources.file_reader import FileContents, FileReader
from schedaudit.sources.parsing.streams import display_name
from schedaudit.sources.unrendered import digest, warnings_about
from schedaudit.text import count, listing


class NoObjectsError(SourceError):
    """None of the paths holds a Kubernetes object."""


def read_files(paths: Iterable[str], namespace: str = "default", *, is_strict: bool = False) -> Snapshot:
    """Read all the paths into one snapshot. Objects that name no namespace are put in `namespace`.

    A broken file in a folder or an archive is recorded in the coverage or, if `is_strict`, is an error.
    """
    return _read(paths, namespace, is_strict, is_change=False).snapshot


def read_manifests(paths: Iterable[str], namespace: str, *, is_strict: bool = True) -> Manifests:
    """Read what is to be applied to a cluster."""
    return _read(paths, namespace, is_strict, is_change=True)


def _read(paths: Iterable[str], namespace: str, is_strict: bool, is_change: bool) -> Manifests:
    tracker = CoverageTracker()
    reader = FileReader(namespace, tracker.note_list, is_change)
    with gc_paused():
        collections = {display_name(path): Collection(path, reader) for path in dict.fromkeys(paths)}
        files = [contents for each in collections.values() for contents in each.manifests]
        unrendered = [found for each in collections.values() for found in each.unrendered]
        broken = [contents for contents in files if contents.lost_kinds]
        empty = [name for name, each in collections.items() if not (each.documents or each.unrendered)]
        for contents in broken:
            is_fatal = is_strict or not (is_change or any(each.objects for each in files))
            if contents.error and not contents.is_collectors_error and is_fatal:
                raise contents.error
        if len(empty) == len(collections) and not (is_change and broken):
            raise NoObjectsError(_why_empty(collections))
        if unrendered and not (is_change or any(each.documents for each in collections.values())):
            raise SourceError(next(warnings_about(unrendered)))
        objects, duplicates, replaced = _merged(files)
        snapshot = Snapshot.of(objects)
    passed_over = _passed_over(collections)
    has_invalid_files = any(each.invalid for each in collections.values())
    warnings = [
        *(KeyedWarning(text, text) for text in warnings_about(unrendered)),
        *(warning for contents in files for warning in contents.warnings),
        *duplicates,
        *(KeyedWarning("empty", f"there are no Kubernetes objects in {name}") for name in empty),
    ]
    if has_invalid_files:
        warnings.append(KeyedWarning("passed over", passed_over))
    unreadable = _unreadable(broken)
    coverage = Coverage(
        frozenset(kind for contents in files for kind in contents.kinds).difference(unreadable),
        unreadable=unreadable,
        warnings=tuple(grouped(warnings)),
        unrendered=frozenset(kind for each in unrendered for kind in each.kinds),
        passed_over="" if has_invalid_files else passed_over,
    )
    return Manifests(
        snapshot.with_coverage(tracker.coverage(snapshot, coverage)),
        unrendered,
        [
            *(each for contents in files for each in contents.ignored_workloads),
            *(digest(msgspec.json.encode(encode(obj))) for obj in replaced if makes_pods(obj.kind)),
            *(digest() for each in collections.values() if each.is_blank),
        ],
        [ref for contents in files for ref in contents.without_namespace],
    )


def _merged(files: list[FileContents]) -> tuple[Iterable[ClusterObject], list[KeyedWarning], list[ClusterObject]]:
    """Keep the last manifest of each object, as kubectl does, and apply it to the last dumped copy if there is one.

    The last list holds the different copies that were replaced.
    """
    objects: dict[tuple[str, str, str, bool], ClusterObject] = {}
    warnings, replaced = [], []
    for later in (obj for contents in files for obj in contents.objects):
        key = later.kind, later.namespace, later.name, later.is_live
        earlier = objects.setdefault(key, later)
        if earlier is later:
            continue
        objects[key] = later
        if _uid(earlier) != _uid(later) or not (later.is_live or encode(earlier) == encode(later)):
            first, second = (f"{obj.origin.file}:{obj.origin.line}" for obj in (earlier, later) if obj.origin)
            text = f"{second}: {later.ref} replaces the different one at {first}"
            if not later.is_live and first.rpartition(":")[0] != second.rpartition(":")[0]:
                text += ", which was not judged; give each environment's folder a run of its own"
            replaced.append(earlier)
            warnings.append(KeyedWarning(("duplicate", later.is_live), text))
    for kind, namespace, name, is_live in list(objects):
        if not is_live and (dumped := objects.get((kind, namespace, name, True))):
            objects[kind, namespace, name, True] = updated(dumped, objects.pop((kind, namespace, name, False)))
    return objects.values(), warnings, replaced


def _uid(obj: ClusterObject) -> str:
    return obj.uid if isinstance(obj, Pod) else obj.metadata.uid


def _unreadable(broken: list[FileContents]) -> dict[str, str]:
    by_kind: dict[str, list[FileContents]] = {}
    for contents in broken:
        for kind in contents.lost_kinds:
            by_kind.setdefault(kind, []).append(contents)
    return {
        kind: f"{first.error}" + (f"; likewise {listing(each.name for each in others)}" if others else "")
        for kind, (first, *others) in by_kind.items()
    }


def _passed_over(collections: dict[str, Collection]) -> str:
    files = {name: each.passed_over for name, each in collections.items() if each.passed_over and not each.is_one_file}
    if not files:
        return ""
    total = count(sum(files.values()), "file")
    return f"passed over {total} in {listing(files)} with nothing about scheduling{_details(collections)}"


def _why_empty(collections: dict[str, Collection]) -> str:
    problem = f"there are no Kubernetes objects in {', '.join(collections)}"
    if all(each.is_one_file for each in collections.values()):
        return problem
    return f"{problem}, where only dumps and {listing(SUFFIXES, len(SUFFIXES))} files are read{_details(collections)}"


def _details(collections: dict[str, Collection]) -> str:
    details = [""]
    if archives := [name for each in collections.values() for name in each.archives]:
        details.append(f"an archive such as {archives[0]} is read only if it is named")
    if invalid := [error for each in collections.values() for error in each.invalid]:
        details.append(f"{len(invalid)} could not be parsed{', such as' if invalid[1:] else ':'} {invalid[0]}")
    return "; ".join(details)
