"""The audit process plays each policy's scenarios in a child process, so that no audit waits for them."""

import contextlib
import logging
import os
import signal
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NamedTuple, NoReturn

from schedaudit.api.findings import Finding, Verdict, finding_id
from schedaudit.api.policy import PolicySpec, with_operator_defaults
from schedaudit.api.policy_status import ScenarioStatus
from schedaudit.api.scenario import NamedScenario
from schedaudit.controller.common.audit_summary import ScenarioProgress
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.wording import clip
from schedaudit.engine.simulate import simulate
from schedaudit.errors import SourceError
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex

log = logging.getLogger(__name__)

TIME_LIMIT = timedelta(minutes=30)
"""One policy's scenarios may take this long together."""
RETRY_INTERVAL = timedelta(hours=1)
_NICENESS = 10
_MAX_FINDINGS = 200


class Played(NamedTuple):
    status: ScenarioStatus
    findings: list[Finding] | None
    """This is None if the run broke off, so that the earlier findings may still hold."""


def play(scenario: NamedScenario, snapshot: Snapshot, spec: PolicySpec, now: datetime) -> Played:
    try:
        result = simulate(snapshot, scenario.spec, with_operator_defaults(spec), now)
    except SourceError as error:
        return Played(_unknown(scenario.name, str(error), now), [])
    except Exception as error:
        log.exception("the scenario failed", extra={"scenario": scenario.name})
        return Played(_unknown(scenario.name, f"it failed with {type(error).__name__}: {error}", now), None)
    status = ScenarioStatus(
        name=scenario.name,
        outcome=result.outcome.value,
        summary=clip(result.summary, 1000),
        findings=sum(each.verdict is Verdict.LATENT and not each.waived for each in result.findings),
        warnings=[clip(each, 500) for each in result.warnings[:5]],
        last_run_time=now.replace(microsecond=0),
    )
    findings = [
        each.model_copy(
            update={"scenario": scenario.name, "id": finding_id(each.victim.ref, f"{each.rule}/{scenario.name}")}
        )
        for each in result.findings[:_MAX_FINDINGS]
    ]
    return Played(status, findings)


def _unknown(name: str, why: str, now: datetime) -> ScenarioStatus:
    summary = clip(f"It could not be played: {why}", 1000)
    return ScenarioStatus(name=name, outcome="Unknown", summary=summary, last_run_time=now.replace(microsecond=0))


def next_run(spec: PolicySpec, after: datetime) -> datetime:
    """Scenarios are played early enough for a new finding to last the grace period before the digest is sent."""
    lead = spec.grace + TIME_LIMIT
    return spec.alerts.next_digest(after + lead) - lead


class _Results:
    def __init__(self) -> None:
        self.by_name: dict[str, Played] = {}
        self.policy: Policy | None = None
        """All scenarios have been played for this generation of the policy and its audit-now value."""
        self.due = datetime.min.replace(tzinfo=UTC)


class _Child(NamedTuple):
    pid: int
    pipe: Connection
    policy: Policy
    started: datetime
    unplayed: list[str]
    """The child has yet to send the results of these scenarios."""


class ScenarioRunner:
    """One child runs at a time. It shares the snapshot with the audit process, copy-on-write."""

    def __init__(self) -> None:
        self._results: dict[str, _Results] = {}
        self._child: _Child | None = None

    @property
    def pipe(self) -> Connection | None:
        """Call `receive` when this is readable."""
        return self._child.pipe if self._child else None

    @property
    def due(self) -> datetime | None:
        return None if self._child else min((each.due for each in self._results.values()), default=None)

    def start_due(self, policies: Sequence[Policy], snapshot: Snapshot, now: datetime) -> None:
        """Start a child for the first policy that is due, unless one runs. Pass no policies on a standby replica."""
        wanted = {policy.uid: policy for policy in policies if policy.spec.scenarios}
        self._results = {uid: self._results.get(uid) or _Results() for uid in wanted}
        if self._child and wanted.get(self._child.policy.uid) != self._child.policy:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._child.pid, signal.SIGKILL)
            self._close()
        for uid, policy in wanted.items():
            if not self._child and (self._results[uid].policy != policy or self._results[uid].due <= now):
                self._fork(policy, snapshot, now)

    def _fork(self, policy: Policy, snapshot: Snapshot, now: datetime) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the child.
        mine, theirs = Pipe(duplex=False)
        if (pid := os.fork()) == 0:
            _play_all(policy, snapshot, theirs)
        theirs.close()
        self._child = _Child(pid, mine, policy, now, [each.name for each in policy.spec.scenarios])

    def _close(self) -> None:
        assert self._child is not None
        self._child.pipe.close()
        self._child = None

    def receive(self) -> None:
        assert self._child is not None
        _, pipe, policy, started, unplayed = self._child
        results, due = self._results[policy.uid], next_run(policy.spec, started)
        try:
            received: list[Played] = [pipe.recv()]
        except (EOFError, OSError):
            why = f"its process was ended, for want of memory or after {TIME_LIMIT.seconds // 60} minutes"
            received = [Played(_unknown(name, why, started), None) for name in unplayed]
            due = min(due, started + RETRY_INTERVAL)
        for played in received:
            earlier = results.by_name.get(name := played.status.name)
            results.by_name[name] = (
                played._replace(findings=earlier.findings) if earlier and played.findings is None else played
            )
            unplayed.remove(name)
            log.info("played", extra={"policy": policy.name, "scenario": name, "outcome": played.status.outcome})
        if not unplayed:
            results.policy, results.due = policy, due
            self._close()

    def report(self, policy: Policy, snapshot: Snapshot) -> tuple[ScenarioProgress, list[Finding]]:
        """Return the last results. The findings of a workload that has since been deleted are left out."""
        results, workloads = self._results.get(policy.uid) or _Results(), WorkloadIndex(snapshot)
        played = {each.name: results.by_name.get(each.name) for each in policy.spec.scenarios}
        progress = ScenarioProgress(
            {name: each.status if each else None for name, each in played.items()},
            frozenset(name for name, each in played.items() if each is None or each.findings is None),
            is_outdated=bool(played) and results.policy != policy,
        )
        findings = (finding for each in played.values() if each for finding in each.findings or ())
        return progress, [finding for finding in findings if workloads.get(finding.victim.ref)]


def _play_all(policy: Policy, snapshot: Snapshot, pipe: Connection) -> NoReturn:
    try:
        # Other processes notice the end of the audit process by its sockets, so this one must not hold them open.
        os.closerange(3, pipe.fileno())
        os.closerange(pipe.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        os.nice(_NICENESS)
        signal.alarm(TIME_LIMIT.seconds)
        for scenario in policy.spec.scenarios:
            pipe.send(play(scenario, snapshot, policy.spec, datetime.now(UTC)))
    finally:
        os._exit(0)
