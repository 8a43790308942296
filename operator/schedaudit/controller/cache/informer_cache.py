"""The informer cache feeds the audit process from one reflector for each kind, and tracks whether it is in sync."""

import logging
import math
import signal
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from schedaudit.cluster.kinds import KINDS
from schedaudit.controller.cache.reflector import Reflector, sync_problem
from schedaudit.controller.common import metrics
from schedaudit.controller.common.audit_summary import AuditSummary
from schedaudit.controller.common.messages import (
    Assignment,
    AuditProgress,
    AuditsEnded,
    AuditsStarted,
    AuditsStopped,
    Epoch,
    Policy,
    Setup,
    Update,
    VerdictsReady,
)
from schedaudit.controller.common.options import Options
from schedaudit.controller.worker.admission_queries import QueryError, ask
from schedaudit.controller.worker.handle import AuditProcess
from schedaudit.kube.connection import Connection
from schedaudit.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

_T = TypeVar("_T")

SLOW_AUDIT_SECONDS = 120
HUNG_AUDIT_SECONDS = 900


class InformerCache:
    def __init__(self, connection: Connection, options: Options, on_audit: Callable[[], object]) -> None:
        """Another thread calls `on_audit` after each audit."""
        self._options = options
        self._on_audit = on_audit
        self._reflectors = [Reflector(connection, kind, options.watch_seconds, self._send) for kind in KINDS.values()]
        self.warm_up: Callable[[Snapshot], object] | None = None
        """To enable queries, set this to a module-level function before `start`. It runs after each audit."""
        self._assignment = Assignment()
        self._audits: AuditsEnded | None = None
        self._verdicts: VerdictsReady | None = None
        self._auditing_since = math.inf

    def start(self) -> None:
        setup = Setup(self._options.log_format, self._options.log_level, self.warm_up)
        self._process = AuditProcess(setup, self._receive)
        for reflector in self._reflectors:
            reflector.start()

    def stop(self) -> None:
        for reflector in self._reflectors:
            reflector.stop()
        self._process.close()

    @property
    def interruptions(self) -> int:
        return sum(reflector.interruptions for reflector in self._reflectors)

    def assign(self, policies: Sequence[Policy], term: str | None, server_version: str) -> None:
        """Tell the audit process what to audit and whether the cache is in sync. Call this in every reconcile."""
        if (status := self._process.exit_status) is not None:
            hint = ", which usually means too little memory" if status == -signal.SIGKILL else ""
            raise ChildProcessError(f"the audit process ended with status {status}{hint}")
        if time.monotonic() - self._auditing_since > HUNG_AUDIT_SECONDS:
            raise ChildProcessError(f"an audit has not ended in {HUNG_AUDIT_SECONDS} s")
        unreadable = tuple((each.kind.name, each.tolerated_error) for each in self._reflectors if each.tolerated_error)
        epoch = Epoch(self.interruptions, term)
        assignment = Assignment(tuple(policies), self._is_synced(), epoch, server_version, unreadable)
        if assignment != self._assignment:
            self._assignment = assignment
            self._process.send(assignment)

    def summary(self, policy: Policy) -> AuditSummary | str | None:
        """Return the summary or error of this policy's last audit, or None if the cache has lost sync since then."""
        return self._valid_summary(self._audits, policy)

    def early_summary(self, policy: Policy) -> AuditSummary | None:
        """Return the verdicts of an audit that is still searching for fixes, if there is one."""
        summary = self._valid_summary(self._verdicts, policy)
        return summary if isinstance(summary, AuditSummary) else None

    def _valid_summary(self, audits: VerdictsReady | AuditsEnded | None, policy: Policy) -> AuditSummary | str | None:
        if audits and self._is_synced() and audits.epoch == Epoch(self.interruptions, self._assignment.epoch.term):
            return audits.summaries.get(policy)
        return None

    def why_stale(self) -> str:
        """Describe what has kept the cache out of date for too long, or return ""."""
        if time.monotonic() - self._auditing_since > SLOW_AUDIT_SECONDS:
            return f"an audit has been running for more than {SLOW_AUDIT_SECONDS} s"
        return sync_problem(self._reflectors)

    def why_not_ready(self) -> str:
        return self.why_stale() or ("" if self._audits else "the cluster is still being read")

    async def query(self, function: Callable[..., _T], *arguments: object, timeout: float) -> _T:
        """Call `function(snapshot, *arguments)` on the last audited snapshot, or raise QueryError within `timeout`.

        The function must be defined at module level, and its arguments and result must be picklable.
        """
        if problem := self.why_not_ready():
            raise QueryError(problem)
        return await ask(self._process.request_socket, function, arguments, timeout)

    def _is_synced(self) -> bool:
        return all(each.tolerated_error or not each.out_of_sync for each in self._reflectors)

    def _send(self, update: Update) -> None:
        self._process.send(update)

    def _receive(self, message: AuditProgress) -> None:
        if isinstance(message, AuditsStarted):
            self._auditing_since = time.monotonic()
            return
        if isinstance(message, AuditsStopped):
            self._auditing_since = math.inf
            return
        if isinstance(message, VerdictsReady):
            self._verdicts = message
            self._on_audit()
            return
        self._audits, self._verdicts, self._auditing_since = message, None, math.inf
        for seconds in message.seconds:
            metrics.AUDIT_SECONDS.observe(seconds)
        metrics.AUDIT_FAILURES.inc(sum(isinstance(summary, str) for summary in message.summaries.values()))
        for kind, count in message.objects.items():
            metrics.CACHE_OBJECTS.labels(kind).set(count)
        log.debug("audited", extra={"seconds": round(sum(message.seconds), 3), "policies": len(message.summaries)})
        self._on_audit()
