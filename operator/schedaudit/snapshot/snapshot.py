"""The snapshot: an immutable view of a cluster, and a record of what it covers."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import is_not
from typing import Any, NamedTuple, TypeVar

from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.meta import Ref, Resource
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod

ClusterObject = Resource | Pod
Table = Mapping[str, Any]
_O = TypeVar("_O", bound=ClusterObject)
_T = TypeVar("_T")
_EMPTY: Table = {}
_SETTING_KINDS = ("Namespace", "Node", "PriorityClass", "RuntimeClass")
LATEST_VERSION = (1, 34, 3)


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

    __slots__ = ("_derived", "_revised", "name", "tables")

    def __init__(self, name: str, tables: dict[str, Table]) -> None:
        self.name = name
        self.tables = tables
        self._derived: dict[object, tuple[tuple[object, ...], Any]] = {}
        self._revised: dict[object, tuple[tuple[object, ...], Any]] = {}

    def successor(self, tables: dict[str, Table]) -> "Scope":
        scope = Scope(self.name, tables)
        scope._revised = self._revised  # Shared, as this scope may yet be the first to be asked.
        return scope

    def table(self, model: type[_O]) -> Mapping[str, _O]:
        return self.tables.get(model.__name__, _EMPTY)

    def derived(self, key: object, build: Callable[[], _T], *inputs: object) -> _T:
        """Remember `build()` for as long as this scope lives and the `inputs` are the same objects."""
        known = self._derived.get(key)
        if known is None or (inputs and any(map(is_not, known[0], inputs))):
            known = self._derived[key] = (inputs, build())
        return known[1]

    def revised(self, key: object, revise: Callable[[_T | None], _T], *inputs: object) -> _T:
        """Like `derived`, but `revise` is given what it made for an earlier version of the scope, if anything."""

        def build() -> _T:
            earlier = self._revised.get(key)
            value = revise(earlier[1] if earlier and not any(map(is_not, earlier[0], inputs)) else None)
            self._revised = dict(self._revised) if earlier else self._revised
            self._revised[key] = inputs, value
            return value

        return self.derived(key, build, *inputs)


class Snapshot:
    def __init__(self, scopes: dict[str, Scope], coverage: Coverage, caches: dict[object, Any]) -> None:
        self.scopes = scopes
        """By namespace; the cluster-scoped objects are under the empty name."""
        self.coverage = coverage
        self.caches = caches
        """Shared by all snapshots that `apply` derives from one another. An entry checks its own validity."""

    @staticmethod
    def of(objects: Iterable[ClusterObject] = (), coverage: Coverage | None = None) -> "Snapshot":
        """Without a coverage, the objects are taken to be the whole cluster."""
        tables: dict[str, dict[str, Any]] = {"": {}}
        for obj in objects:
            tables.setdefault(obj.namespace, {}).setdefault(obj.kind, {})[obj.name] = obj
        return Snapshot({name: Scope(name, kinds) for name, kinds in tables.items()}, coverage or Coverage(), {})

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
            scopes[namespace] = scope.successor({kind: objects for kind, objects in tables.items() if objects})
            if namespace and not scopes[namespace].tables:
                del scopes[namespace]
        return Snapshot(scopes, self.coverage, self.caches)

    def with_coverage(self, coverage: Coverage) -> "Snapshot":
        return self if coverage == self.coverage else Snapshot(self.scopes, coverage, self.caches)

    def scope(self, namespace: str) -> Scope:
        return self.scopes.get(namespace) or Scope(namespace, {})

    def table(self, model: type[_O], namespace: str = "") -> Mapping[str, _O]:
        """The objects of one kind and namespace, by name. It stays the same object until one of them changes."""
        scope = self.scopes.get(namespace)
        return scope.table(model) if scope else _EMPTY

    def gathered(self, question: Hashable, in_namespace: Callable[[str], list[_T]]) -> dict[str, list[_T]]:
        """The answers that are not empty, by namespace in order. Only changed namespaces are asked again.

        An answer may rest on its namespace, on the coverage and on the `_SETTING_KINDS`.
        """
        basis = [self.coverage, *(self.scope("").tables.get(kind) for kind in _SETTING_KINDS)]
        known: tuple[list[object], dict[str, Scope], dict[str, list[_T]]] | None = self.caches.get(question)
        _, scopes, answers = known if known and not any(map(is_not, known[0], basis)) else ([], {}, {})
        if scopes is not self.scopes:
            changed = {name for name, _ in scopes.items() ^ self.scopes.items()} - {""}
            answers = answers | {name: in_namespace(name) if name in self.scopes else [] for name in changed}
            answers = {name: answers[name] for name in sorted(answers) if answers[name]}
            self.caches[question] = basis, self.scopes, answers
        return answers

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

    @property
    def version(self) -> tuple[int, ...]:
        """The Kubernetes version to model: the API server's, else the newest kubelet's, else the latest known."""
        stated = {self.coverage.version} - {""} or {n.status.node_info.kubelet_version for n in self.every(Node)}
        matches = [re.match(r"v?(\d+)\.(\d+)\.?(\d*)", text) for text in stated]
        return max((tuple(int(part or 0) for part in m.groups()) for m in matches if m), default=LATEST_VERSION)
