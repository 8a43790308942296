"""This module keeps the work of one audit for the next, so that no audit has to change its snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from schedaudit.api.policy import PolicySpec
from schedaudit.scheduler.state.placement import Placement
from schedaudit.snapshot.snapshot import Snapshot

if TYPE_CHECKING:
    from schedaudit.engine.incremental.audit_run import AuditRun

_IRRELEVANT_FIELDS = {"suggest_fixes", "grace_period", "alerts", "admission", "reports"}
_WORK_OF_AN_AUDIT = 400
"""An audit run costs this much before it judges anything."""
_LONGEST_AGE = 100
"""A run is dropped after this many other snapshots, since it would keep an old version of the cluster in memory."""


class AuditCache:
    """A caller that audits a changing cluster passes the same cache each time. It is not thread-safe."""

    def __init__(self) -> None:
        self.work = 0
        """This counts the `Placement.work` of all its audits, including those that were given up."""
        self.clear()

    def clear(self) -> None:
        self._placement: Placement | None = None
        self._runs: dict[str, tuple[int, AuditRun]] = {}

    @contextmanager
    def placement(self, snapshot: Snapshot) -> Iterator[Placement]:
        """Lend a fork of the snapshot's placement. After an exception it is not kept, since it may be half updated."""
        placement, self._placement = self._placement, None
        if placement is None:
            placement = Placement(snapshot)
        else:
            placement.move_to(snapshot)
        before = placement.work
        with placement.undo.fork():
            yield placement
        self.work += _WORK_OF_AN_AUDIT + placement.work - before
        self._placement = placement

    def follow(self, other: "AuditCache", snapshot: Snapshot) -> None:
        """Take over another cache's runs, and bring this cache's own placement up to date."""
        self._runs = dict(other._runs)
        with self.placement(snapshot):
            pass

    def last_run(self, policy: PolicySpec) -> "AuditRun | None":
        known = self._runs.get(_key(policy))
        return known[1] if known else None

    def keep(self, run: "AuditRun") -> "AuditRun":
        if all(other.snapshot is not run.snapshot for _, other in self._runs.values()):
            self._runs = {key: (age + 1, other) for key, (age, other) in self._runs.items() if age < _LONGEST_AGE}
        self._runs[_key(run.settings.policy)] = 0, replace(run, groups={})
        return run


def _key(policy: PolicySpec) -> str:
    return policy.model_dump_json(exclude=_IRRELEVANT_FIELDS)
