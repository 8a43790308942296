"""This module infers which kinds and namespaces of a cluster some files contain."""

from dataclasses import replace
from typing import Any

from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.snapshot.snapshot import Coverage, Snapshot
from schedaudit.sources import snapshot_file
from schedaudit.sources.parsing.documents import known_kind

_SYSTEM = "kube-system"
_WITHOUT_SYSTEM = (
    f"the input holds no pods of {_SYSTEM}; if it was dumped without -A, "
    "the nodes are fuller than they seem, and pods of other namespaces may block these"
)


class CoverageTracker:
    """It records the kinds, Lists and snapshot headers that the files have contained so far."""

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
