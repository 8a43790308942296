"""The snapshot: an immutable view of a cluster, and a record of what it covers."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.meta import Ref, Resource
from schedaudit.cluster.pod import Pod
from schedaudit.memo import Memo

ClusterObject = Resource | Pod
Table = Mapping[str, Any]
_O = TypeVar("_O", bound=ClusterObject)
_T = TypeVar("_T")
_Found = tuple[dict[str, "Scope"], dict[str, list[_T]]]
_EMPTY: Table = {}
_SETTING_KINDS = ("Namespace", "Node", "PriorityClass", "RuntimeClass")


@dataclass(frozen=True)
class Coverage:
    kinds: frozenset[str] = frozenset(KINDS)
    """The kinds of which the snapshot holds every object. For files: those that occur in them."""
    namespaces: frozenset[str] | None = None
    """The namespaces whose pods it holds, where that is known not to be all."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """Kinds that could not be read, with the reason."""
    version: str = ""
    """The API server's version, such as v1.34.3, where known."""
    taken_at: str = ""
    """When a saved snapshot was taken, in RFC 3339. The ages of its pods are reckoned from then."""
    warnings: tuple[str, ...] = ()
    """What the reader has to say of its input."""


class Deletion(NamedTuple):
    ref: Ref


class Scope:
    """The objects of one namespace, or the cluster-scoped ones. A change replaces the scopes that it touches."""

    __slots__ = ("memo", "name", "tables")

    def __init__(self, name: str, tables: dict[str, Table], memo: Memo | None = None) -> None:
        self.name = name
        self.tables = tables
        self.memo = memo or Memo()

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
        """Without a coverage, the objects are taken to be the whole cluster."""
        tables: dict[str, dict[str, Any]] = {"": {}}
        for obj in objects:
            tables.setdefault(obj.namespace, {}).setdefault(obj.kind, {})[obj.name] = obj
        return Snapshot({name: Scope(name, kinds) for name, kinds in tables.items()}, coverage or Coverage())

    def apply(self, changes: Iterable[ClusterObject | Deletion]) -> "Snapshot":
        """A snapshot with these objects replaced or deleted, at the cost of the tables that they touch."""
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
        """The objects of one kind and namespace, by name. It stays the same object until one of them changes."""
        scope = self.scopes.get(namespace)
        return scope.table(model) if scope else _EMPTY

    def by_namespace(self, key: Hashable, find: Callable[[str], list[_T]]) -> dict[str, list[_T]]:
        """Return what `find` gives for each namespace, in order and without the empty lists.

        Only changed namespaces are searched again, so `find` may depend only on its namespace, on the coverage and on
        the `_SETTING_KINDS`.
        """

        def update(earlier: _Found[_T] | None) -> _Found[_T]:
            scopes, found = earlier or ({}, {})
            changed = {name for name, _ in scopes.items() ^ self.scopes.items()} - {""}
            found = found | {name: find(name) if name in self.scopes else [] for name in changed}
            return self.scopes, {name: found[name] for name in sorted(found) if found[name]}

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

    def covers(self, kind: str) -> bool:
        return kind in self.coverage.kinds and kind not in self.coverage.unreadable
