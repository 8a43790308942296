"""The audit process holds the snapshot and audits it, so that an audit never blocks the kopf process."""

import contextlib
import gc
import math
import os
import signal
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from multiprocessing.connection import Connection, wait
from operator import methodcaller
from typing import TypeVar

from schedaudit.controller.common.audit_summary import AuditSummary
from schedaudit.controller.common.logs import configure_logs
from schedaudit.controller.common.messages import (
    Assignment,
    AuditsEnded,
    AuditsStarted,
    AuditsStopped,
    Policy,
    Setup,
    Update,
    VerdictsReady,
)
from schedaudit.controller.worker.admission_queries import QueryServer
from schedaudit.controller.worker.policy_auditor import PolicyAuditor
from schedaudit.controller.worker.scenarios import ScenarioRunner
from schedaudit.controller.worker.store import Store
from schedaudit.snapshot.snapshot import Coverage, Snapshot

_T = TypeVar("_T")

DEBOUNCE_SECONDS = 0.25
"""An audit starts when no change has arrived for this long."""
LONGEST_DELAY_SECONDS = 0.5
"""If changes keep arriving, an audit starts this long after the first one."""
STANDBY_PAUSE_FACTOR = 4
"""A standby replica audits only to keep its caches warm, so it pauses for this multiple of its last audit time."""
LONGEST_STANDBY_PAUSE_SECONDS = 20
QUICK_FIX_WORK = 40_000
"""If the fixes take more work than this, a few tenths of a second, the reports are written without them first."""
LONGEST_FIX_DELAY_SECONDS = 20
"""Once changes have kept a search for fixes from ending for this long, the next change waits for it."""
FULL_COLLECTION_SECONDS = 600
"""A full garbage collection runs at least this often."""


class AuditLoop:
    def __init__(self, pipe: Connection, setup: Setup, queries: QueryServer) -> None:
        self._pipe = pipe
        self._warm_up = setup.warm_up
        self._queries = queries
        self._store = Store()
        self._scenarios = ScenarioRunner()
        self._assignment = Assignment()
        self._auditors: dict[str, PolicyAuditor] = {}
        self._first_change = self._last_change = math.inf
        self._pause_until = 0.0
        self._clock_due = math.inf
        """An audit starts at this time even if nothing changes."""
        self._fixes_due = math.inf
        """After this time, a change no longer stops the search for fixes."""
        self._collection_due = math.inf
        self._failed_queries = 0

    def run(self) -> None:
        while True:
            delay = self._due() - time.monotonic()
            if delay <= 0:
                self._audit()
                continue
            requests, scenario_pipe = self._queries.socket if self._queries.is_open else None, self._scenarios.pipe
            ready = wait([each for each in (self._pipe, requests, scenario_pipe) if each], min(delay, 3600))
            if scenario_pipe in ready:
                self._scenarios.receive()
                self._note_change()
            if self._pipe in ready:
                self._receive(self._pipe.recv())
            if requests in ready:
                self._queries.answer_one()

    def _due(self) -> float:
        if not self._assignment.synced:
            return math.inf
        debounced = min(self._last_change + DEBOUNCE_SECONDS, self._first_change + LONGEST_DELAY_SECONDS)
        return max(min(debounced, self._clock_due), self._pause_until)

    def _receive(self, message: Update | Assignment) -> None:
        if isinstance(message, Assignment):
            # Readiness and requests wait for an audit to end, so the first one of an assignment is never stopped.
            self._assignment, self._pause_until, self._fixes_due = message, 0, 0
        elif not self._store.apply(message):
            return
        self._note_change()

    def _note_change(self) -> None:
        self._last_change = time.monotonic()
        self._first_change = min(self._first_change, self._last_change)

    def _snapshot(self) -> Snapshot:
        unreadable = dict(self._assignment.unreadable)
        return self._store.snapshot(Coverage(unreadable=unreadable, version=self._assignment.server_version))

    def _audit(self) -> None:
        self._pipe.send(AuditsStarted())
        self._first_change = self._last_change = math.inf
        assignment, snapshot, seconds = self._assignment, self._snapshot(), defaultdict[str, float](float)
        self._auditors = {
            policy.uid: self._auditors.get(policy.uid) or PolicyAuditor(policy) for policy in assignment.policies
        }

        def timed(policy: Policy, action: Callable[[PolicyAuditor], _T]) -> _T:
            started = time.monotonic()
            try:
                return action(self._auditors[policy.uid])
            finally:
                seconds[policy.uid] += time.monotonic() - started

        def summaries() -> dict[Policy, AuditSummary | str]:
            return {
                policy: timed(
                    policy, methodcaller("summary", self._store.undecodable, self._scenarios.report(policy, snapshot))
                )
                for policy in assignment.policies
            }

        for policy in assignment.policies:
            # A standby replica's findings are never published, so they need no fixes.
            spec = policy.spec if assignment.epoch.term else policy.spec.model_copy(update={"suggest_fixes": False})
            timed(policy, methodcaller("judge", replace(policy, spec=spec), snapshot, datetime.now(UTC)))
        if self._warm_up:
            self._queries.switch_to(snapshot, self._warm_up)
        slow = [each for each in assignment.policies if not timed(each, methodcaller("search_fixes", QUICK_FIX_WORK))]
        if slow:
            self._pipe.send(VerdictsReady(assignment.epoch, summaries()))
            self._fixes_due = min(self._fixes_due, time.monotonic() + LONGEST_FIX_DELAY_SECONDS)
        while slow:
            if self._should_judge_again():
                self._pipe.send(AuditsStopped())
                return
            if timed(slow[0], methodcaller("search_fixes", 1)):  # It pauses after each step that took any work.
                del slow[0]
        self._fixes_due = math.inf
        self._pipe.send(AuditsEnded(assignment.epoch, summaries(), list(seconds.values()), self._store.counts))
        self._collect_garbage()

        self._scenarios.start_due(assignment.policies if assignment.epoch.term else (), snapshot, datetime.now(UTC))
        moments = (self._scenarios.due, *(auditor.due for auditor in self._auditors.values()))
        dues = [moment.timestamp() - time.time() for moment in moments if moment]
        self._clock_due = time.monotonic() + max(min(dues, default=math.inf), LONGEST_DELAY_SECONDS)
        if assignment.epoch.term is None:
            pause = min(sum(seconds.values()) * STANDBY_PAUSE_FACTOR, LONGEST_STANDBY_PAUSE_SECONDS)
            self._pause_until = time.monotonic() + pause

    def _should_judge_again(self) -> bool:
        """Return whether the search for fixes should stop, so that the verdicts of a new change do not wait for it."""
        if time.monotonic() > self._fixes_due or any(auditor.is_incremental for auditor in self._auditors.values()):
            return False
        while self._first_change == math.inf and self._pipe.poll():
            self._receive(self._pipe.recv())
        return self._first_change < math.inf

    def _collect_garbage(self) -> None:
        """Freeze the survivors, because a collection of the whole snapshot holds up a review for most of a second."""
        # The garbage of a review just before the freeze would be frozen, along with the snapshot that it refers to.
        with self._queries.deferred():
            was_whole = all(auditor.was_whole for auditor in self._auditors.values())
            # A review that fails drops its placement, which is frozen and has reference cycles.
            if was_whole or self._queries.failures > self._failed_queries or time.monotonic() > self._collection_due:
                gc.unfreeze()
                self._failed_queries = self._queries.failures
                self._collection_due = time.monotonic() + FULL_COLLECTION_SECONDS
            gc.collect()
            gc.freeze()


def main(pipe_descriptor: int, socket_descriptor: int) -> None:
    # The kopf process handles these signals, and kills this process once it has shut down.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    gc.set_threshold(100_000, 5, 100)  # The snapshot is large and has no cycles, and each audit ends with a collection.
    pipe = Connection(pipe_descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        setup: Setup = pipe.recv()
        configure_logs(setup.log_format, setup.log_level)
        AuditLoop(pipe, setup, QueryServer(socket.socket(fileno=socket_descriptor))).run()
    os._exit(0)  # Freeing a large snapshot object by object takes seconds.


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
