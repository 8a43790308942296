"""This module infers which kinds and namespaces of a cluster some files cover, from their Lists and headers."""

from dataclasses import replace
from typing import Any

from schedaudit.cluster.namespace_objects import Namespace
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.snapshot.snapshot import Coverage, Snapshot
from schedaudit.sources import snapshot_file

_SYSTEM = "kube-system"
_WITHOUT_SYSTEM = (
    f"the input holds no pods of {_SYSTEM}; if it was dumped without -A, "
    "the nodes are fuller than they seem, and pods of other namespaces may block these"
)


class CoverageTracker:
    def __init__(self) -> None:
        self._saved: Coverage | None = None
        self._lists: set[str] = set()
        self._pod_lists = self._empty_pod_lists = 0

    def note_list(self, file: str, fields: dict[str, Any], length: int | None) -> None:
        if snapshot_file.is_saved_snapshot(fields):
            self._saved = snapshot_file.coverage_of(file, fields, is_complete=length is not None)
        elif length is not None:
            self._lists.add(kind := str(fields.get("kind")))
            self._pod_lists += kind == "PodList"
            self._empty_pod_lists += kind == "PodList" and not length

    def coverage(self, snapshot: Snapshot, read: Coverage) -> Coverage:
        """Add a saved snapshot's header to `read` or, for other files, infer which namespaces they hold."""
        if saved := self._saved:
            return replace(
                saved,
                kinds=saved.kinds | read.kinds,
                unreadable={**saved.unreadable, **read.unreadable},
                warnings=saved.warnings + read.warnings,
                unrendered=saved.unrendered | read.unrendered,
                passed_over=read.passed_over,
            )
        with_pods = frozenset(
            name for name, scope in snapshot.scopes.items() if any(pod.is_live for pod in scope.table(Pod).values())
        )
        lacks_system = bool(with_pods) and _SYSTEM not in with_pods
        if self._is_partial(lacks_system, read):
            return replace(read, namespaces=frozenset(snapshot.scopes) - {""})
        # A node that holds images has a kubelet, and nearly all such clusters run something in kube-system.
        is_suspect = len(with_pods) == 1 or _SYSTEM not in snapshot.table(Namespace)
        if lacks_system and is_suspect and any(node.status.images for node in snapshot.every(Node)):
            return replace(read, warnings=(*read.warnings, _WITHOUT_SYSTEM))
        return read

    def _is_partial(self, lacks_system: bool, read: Coverage) -> bool:
        if {"PodList", "ReplicationControllerList"} <= self._lists:
            # This is `cluster-info dump`. With --all-namespaces, kube-public and kube-node-lease give empty PodLists.
            return self._empty_pod_lists < 2 or self._pod_lists <= 2
        return lacks_system and "Namespace" not in read.kinds
