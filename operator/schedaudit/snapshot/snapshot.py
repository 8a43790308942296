"""A snapshot is an immutable view of a cluster, with a record of what it covers."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.meta import Ref, Resource
from schedaudit.cluster.namespace_objects import NAMESPACE_NAME, Namespace
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.selectors import Labels
from schedaudit.memo import Memo

ClusterObject = Resource | Pod
Table = Mapping[str, Any]
_O = TypeVar("_O", bound=ClusterObject)
_T = TypeVar("_T")
_Found = tuple[dict[str, object], dict[str, list[_T]]]
_EMPTY: Table = {}
_SETTING_KINDS = ("Namespace", "Node", "PriorityClass", "RuntimeClass")


@dataclass(frozen=True)
class Coverage:
    kinds: frozenset[str] = frozenset(KINDS)
    """The snapshot holds every object of these kinds. For files, they are the kinds that occur in them."""
    namespaces: frozenset[str] | None = None
    """If this is set, the snapshot holds the pods of these namespaces only."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """This maps each kind that could not be read to the reason."""
    version: str = ""
    """This is the API server's version, such as v1.34.3, if it is known."""
    taken_at: str = ""
    """A saved snapshot was taken at this RFC 3339 time. The ages of its pods are measured at that time."""
    warnings: tuple[str, ...] = ()
    """The reader had these warnings about its input."""
    has_admission_fields: bool = True
    """This is false for a file of version 0.1.0, which lacks ServiceAccounts, and what Pod Security and drains read."""
    unrendered: frozenset[str] = frozenset()
    """The input has charts, templates or the like that may give further objects of these kinds."""
    deleted: frozenset[Ref] = frozenset()
    """A change has deleted these objects, so they are known not to exist even if their kind is not covered."""
    passed_over: str = ""
    """This clause counts the files of folders and archives that have nothing about scheduling."""
    cluster: str = field(default="", compare=False)
    """This names the live cluster from which the snapshot was read."""


class Deletion(NamedTuple):
    ref: Ref


class Scope:
    """A scope holds the objects of one namespace, or the cluster-scoped ones. A change replaces the whole scope."""

    __slots__ = ("memo", "name", "tables", "version")

    def __init__(self, name: str, tables: dict[str, Table], memo: Memo | None = None) -> None:
        self.name = name
        self.tables = tables
        self.memo = memo or Memo()
        self.version = object()
        """This identifies the scope, without keeping its objects in memory after it has been replaced."""

    def table(self, model: type[_O]) -> Mapping[str, _O]:
        return self.tables.get(model.__name__, _EMPTY)


class Snapshot:
    def __init__(self, scopes: dict[str, Scope], coverage: Coverage, memo: Memo | None = None) -> None:
        self.scopes = scopes
        """The scopes are keyed by namespace. The cluster-scoped objects are under the empty name."""
        self.coverage = coverage
        self._memo = memo or Memo()

    @staticmethod
    def of(objects: Iterable[ClusterObject] = (), coverage: Coverage | None = None) -> "Snapshot":
        """Build a snapshot. Without a coverage, the objects are taken to be the whole cluster."""
        tables: dict[str, dict[str, Any]] = {"": {}}
        for obj in objects:
            tables.setdefault(obj.namespace, {}).setdefault(obj.kind, {})[obj.name] = obj
        return Snapshot({name: Scope(name, kinds) for name, kinds in tables.items()}, coverage or Coverage())

    def apply(self, changes: Iterable[ClusterObject | Deletion]) -> "Snapshot":
        """Return a snapshot with these objects replaced or deleted. Only the tables that change are copied."""
        edited: dict[tuple[str, str], dict[str, Any]] = {}
        for change in changes:
            kind, namespace, name, _ = change.ref
            table = edited.get((namespace, kind), self.scope(namespace).tables.get(kind, _EMPTY))
            if table.get(name) == (None if isinstance(change, Deletion) else change):
                continue
            if (namespace, kind) not in edited:
                edited[namespace, kind] = dict(table)
            if isinstance(change, Deletion):
                del edited[namespace, kind][name]
            else:
                edited[namespace, kind][name] = change
        if not edited:
            return self
        scopes = dict(self.scopes)
        for (namespace, kind), table in edited.items():
            scope = scopes.get(namespace) or Scope(namespace, {})
            tables = scope.tables | {kind: table}
            tables = {kind: objects for kind, objects in tables.items() if objects}
            scopes[namespace] = Scope(namespace, tables, scope.memo.successor())
            if namespace and not scopes[namespace].tables:
                del scopes[namespace]
        return Snapshot(scopes, self.coverage, self._memo.successor())

    def with_coverage(self, coverage: Coverage) -> "Snapshot":
        return self if coverage == self.coverage else Snapshot(self.scopes, coverage, self._memo.successor())

    def scope(self, namespace: str) -> Scope:
        return self.scopes.get(namespace) or Scope(namespace, {})

    def table(self, model: type[_O], namespace: str = "") -> Mapping[str, _O]:
        """Return the objects of one kind and namespace by name. The mapping keeps its identity until one changes."""
        scope = self.scopes.get(namespace)
        return scope.table(model) if scope else _EMPTY

    def by_namespace(self, key: Hashable, find: Callable[[str], list[_T]]) -> dict[str, list[_T]]:
        """Return what `find` gives for each namespace, in order and without the empty lists.

        Only changed namespaces are searched again, so `find` may depend only on its namespace, on the coverage and on
        the `_SETTING_KINDS`.
        """

        def update(earlier: _Found[_T] | None) -> _Found[_T]:
            searched, found = earlier or ({}, {})
            versions = self._memo.get(Scope, lambda: {name: scope.version for name, scope in self.scopes.items()})
            changed = {name for name, _ in searched.items() ^ versions.items()} - {""}
            found = found | {name: find(name) if name in self.scopes else [] for name in changed}
            return versions, {name: found[name] for name in sorted(found) if found[name]}

        inputs = self.coverage, *(self.scope("").tables.get(kind) for kind in _SETTING_KINDS)
        return self._memo.revise(key, update, *inputs)[1]

    def every(self, model: type[_O]) -> Iterator[_O]:
        return self.all(model.__name__)

    def get(self, kind: str, namespace: str, name: str) -> ClusterObject | None:
        return self.scope(namespace).tables.get(kind, _EMPTY).get(name)

    def all(self, kind: str) -> Iterator[Any]:
        for scope in self.scopes.values():
            yield from scope.tables.get(kind, _EMPTY).values()

    def objects(self) -> Iterator[ClusterObject]:
        for kind in KINDS:
            yield from self.all(kind)

    def namespace_labels(self, namespace: str) -> Labels:
        known = self.table(Namespace).get(namespace)
        automatic = {NAMESPACE_NAME: namespace}
        return known.metadata.labels | automatic if known else automatic

    def covers(self, kind: str) -> bool:
        coverage = self.coverage
        return kind in coverage.kinds and kind not in coverage.unreadable and kind not in coverage.unrendered

    def has_deleted(self, kind: str, namespace: str, name: str) -> bool:
        return Ref(kind, namespace, name, KINDS[kind].group) in self.coverage.deleted
