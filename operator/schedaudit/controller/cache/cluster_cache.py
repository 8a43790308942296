"""The mirror of the cluster: watches that feed the audit process, and how far their result can be trusted."""

import logging
import signal
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from schedaudit.cluster.kinds import KINDS
from schedaudit.controller.cache.reflector import Gap, Watch, describe_gaps
from schedaudit.controller.common import metrics
from schedaudit.controller.common.audit_summary import Outcome
from schedaudit.controller.common.messages import Assignment, AuditsEnded, AuditsStarted, Epoch, Policy, Setup, Update
from schedaudit.controller.common.options import Options
from schedaudit.controller.worker.admission_queries import Unanswered, ask
from schedaudit.controller.worker.handle import AuditLink
from schedaudit.kube.connection import Connection
from schedaudit.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

_T = TypeVar("_T")

SLOW_AUDIT_SECONDS = 120
HUNG_AUDIT_SECONDS = 900


class Mirror:
    def __init__(self, connection: Connection, options: Options, on_audit: Callable[[], object]) -> None:
        """`on_audit` is called from another thread."""
        self._options = options
        self._on_audit = on_audit
        self._watches = [Watch(connection, kind, options.watch_seconds, self._forward) for kind in KINDS.values()]
        self._warm_up: Callable[[Snapshot], object] | None = None
        self._assignment = Assignment()
        self._audits: AuditsEnded | None = None
        self._auditing_since: float | None = None

    def enable_queries(self, warm_up: Callable[[Snapshot], object]) -> None:
        """Call before `start`. `warm_up`, a module-level function, runs after each audit, so that every
        responder inherits what it has imported and built."""
        self._warm_up = warm_up

    def start(self) -> None:
        self._link = AuditLink(Setup(self._options.log_format, self._options.log_level, self._warm_up), self._receive)
        for watch in self._watches:
            watch.start()

    def stop(self) -> None:
        for watch in self._watches:
            watch.stop()
        self._link.close()

    @property
    def gaps(self) -> int:
        return sum(watch.gaps for watch in self._watches)

    def assign(self, policies: Sequence[Policy], term: str | None, version: str) -> None:
        """Call often: this is also how the audit process learns that the mirror has stopped or resumed."""
        if (status := self._link.exit_status) is not None:
            hint = ", which usually means too little memory" if status == -signal.SIGKILL else ""
            raise ChildProcessError(f"the audit process ended with status {status}{hint}")
        if self._audit_seconds() > HUNG_AUDIT_SECONDS:
            raise ChildProcessError(f"an audit has not ended in {HUNG_AUDIT_SECONDS} s")
        unreadable = tuple((w.kind.name, gap.error) for w, gap in self._open_gaps() if _can_do_without(w, gap))
        assignment = Assignment(tuple(policies), self._is_current(), Epoch(self.gaps, term), version, unreadable)
        if assignment != self._assignment:
            self._assignment = assignment
            self._link.send(assignment)

    def outcome(self, policy: Policy) -> Outcome | str | None:
        """The last audit of this very spec, or its error. None where the mirror has missed anything since."""
        audits = self._audits
        if audits and self._is_current() and audits.epoch == Epoch(self.gaps, self._assignment.epoch.term):
            return audits.outcomes.get(policy)
        return None

    def trouble(self) -> str:
        """What has kept the mirror from being whole and current for longer than a hiccup; empty if nothing."""
        if self._audit_seconds() > SLOW_AUDIT_SECONDS:
            return f"an audit has been running for more than {SLOW_AUDIT_SECONDS} s"
        return describe_gaps(self._watches)

    def problem(self) -> str:
        """Why the mirror is cold or stale; empty if it is neither."""
        return self.trouble() or ("" if self._audits else "the cluster is still being read")

    async def query(self, function: Callable[..., _T], *arguments: object, budget: float) -> _T:
        """`function(snapshot, *arguments)` on the snapshot of the last audit, or Unanswered within `budget` seconds.

        The function is module-level; its arguments and result are pickled.
        """
        if problem := self.problem():
            raise Unanswered(problem)
        answer: _T = await ask(self._link.door, function, arguments, budget)
        return answer

    def _open_gaps(self) -> list[tuple[Watch, Gap]]:
        return [(watch, gap) for watch in self._watches if (gap := watch.gap)]

    def _is_current(self) -> bool:
        return all(_can_do_without(watch, gap) for watch, gap in self._open_gaps())

    def _audit_seconds(self) -> float:
        since = self._auditing_since
        return 0 if since is None else time.monotonic() - since

    def _forward(self, update: Update) -> None:
        self._link.send(update)

    def _receive(self, message: AuditsStarted | AuditsEnded) -> None:
        if isinstance(message, AuditsStarted):
            self._auditing_since = time.monotonic()
            return
        self._audits, self._auditing_since = message, None
        for seconds in message.seconds:
            metrics.AUDIT_SECONDS.observe(seconds)
        metrics.AUDIT_FAILURES.inc(sum(isinstance(outcome, str) for outcome in message.outcomes.values()))
        for kind, count in message.objects.items():
            metrics.MIRROR_OBJECTS.labels(kind).set(count)
        log.debug("audited", extra={"seconds": round(sum(message.seconds), 3), "policies": len(message.outcomes)})
        self._on_audit()


def _can_do_without(watch: Watch, gap: Gap) -> bool:
    return watch.kind.optional and gap.refused
