"""An outlook is a snapshot's whole audit, kept so that a changed snapshot's costs only what the change affects."""

import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import AuditResult, Finding, Skipped
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import DEFAULT_TRIGGERS, Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.engine.evaluation.evaluator import Evaluator, FindingGroup, worst_first
from schedaudit.engine.incremental.finding_diff import Comparison, compare
from schedaudit.engine.incremental.invalidation import Affected, affected
from schedaudit.engine.incremental.snapshot_diff import Edits, edits_between
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.core.steps import WorkLimitError
from schedaudit.simulation.dependencies import Dependencies
from schedaudit.simulation.runner import Progress, Simulation
from schedaudit.snapshot.snapshot import Snapshot

_NO_BEARING = {"suggest_fixes", "grace_period", "alerts", "admission", "hide_other_namespaces", "reports"}
_LONGEST_MEMORY = 100
"""In snapshots. An outlook that nobody asks for any more would keep an old cluster alive."""


@dataclass(frozen=True)
class AuditRun:
    snapshot: Snapshot
    policy: PolicySpec
    now: datetime
    use_bounds: bool
    result: AuditResult
    """Without fixes."""
    sketches: list[Finding]
    """Its Blocking and Latent findings, as `Evaluator.sketches` has them."""
    dependencies: Dependencies
    work: int
    """What it took; see `Placement.work`."""
    in_scope: dict[str, frozenset[Ref]]
    """By namespace."""
    groups: dict[str, FindingGroup]
    """Of the workloads that were judged in making this outlook."""
    rejudged: set[Ref] | None = None
    """Those workloads, where they are not all."""
    is_complete: bool = True
    """Whether the result covers all the policy's workloads."""
    is_verdict_only: bool = False
    """Whether its findings are only sketches, and those of the outlooks after it."""
    most_work: float = math.inf
    """An outlook after it that would take more raises TooLongError."""

    @staticmethod
    def of(
        snapshot: Snapshot,
        policy: PolicySpec,
        now: datetime,
        use_bounds: bool = True,
        victims: set[Ref] | None = None,
        progress: Progress | None = None,
        is_verdict_only: bool = False,
        most_work: float = math.inf,
    ) -> "AuditRun":
        result = None
        # The error is raised again outside, or the snapshot would lose its placement.
        with Placement.of(snapshot) as placement, suppress(WorkLimitError):
            evaluator, work = Evaluator(placement, policy, now, use_bounds, is_verdict_only), placement.work
            evaluator.simulation.work_limit = work + most_work
            result = evaluator.run(victims, progress)
        if result is None:
            raise WorkLimitError
        result.skipped.sort(key=_by_subject)
        result.awaiting_retry.sort(key=_by_ref)
        return AuditRun(
            snapshot,
            policy,
            now,
            use_bounds,
            result,
            evaluator.sketches,
            evaluator.simulation.dependencies,
            placement.work - work,
            _by_namespace(evaluator.in_scope),
            evaluator.groups,
            rejudged=victims,
            is_complete=victims is None,
            is_verdict_only=is_verdict_only,
        )

    @staticmethod
    def recalled(
        snapshot: Snapshot, policy: PolicySpec, now: datetime, use_bounds: bool = True, also: Collection[Ref] = ()
    ) -> "AuditRun":
        """From the last audit of this snapshot or a related one under this policy, where there is one."""
        known = AuditRun.last(snapshot, policy) if use_bounds else None
        if known is None or now.timestamp() < known.now.timestamp():
            return AuditRun.of(snapshot, policy, now, use_bounds).remembered()
        return replace(known, policy=policy, now=now).after(snapshot, also)

    @staticmethod
    def last(snapshot: Snapshot, policy: PolicySpec) -> "AuditRun | None":
        known: tuple[int, AuditRun] | None = snapshot.caches.get(AuditRun, {}).get(_key(policy))
        return known[1] if known else None

    def remembered(self) -> "AuditRun":
        kept: dict[str, tuple[int, AuditRun]] = self.snapshot.caches.get(AuditRun, {})
        if all(other.snapshot is not self.snapshot for _, other in kept.values()):
            kept = {key: (age + 1, other) for key, (age, other) in kept.items() if age < _LONGEST_MEMORY}
        self.snapshot.caches[AuditRun] = kept | {_key(self.policy): (0, replace(self, groups={}))}
        return self

    def as_sketch(self, most_work: float = math.inf) -> "AuditRun":
        result = self.result.model_copy(update={"findings": self.sketches})
        return replace(self, result=result, is_verdict_only=True, most_work=most_work)

    def of_some(self, snapshot: Snapshot, victims: set[Ref] | None) -> "AuditRun":
        """Judges some workloads of another snapshot, or all, in the same way."""
        how = self.policy, self.now, self.use_bounds
        return AuditRun.of(snapshot, *how, victims, is_verdict_only=self.is_verdict_only, most_work=self.most_work)

    def after(self, snapshot: Snapshot, also: Collection[Ref] = ()) -> "AuditRun":
        """The outlook of a changed snapshot. The workloads in `also` are judged again whatever has changed."""
        until = self.result.valid_until
        has_expired = until is not None and until.timestamp() <= self.now.timestamp()
        if snapshot is self.snapshot and not also and not has_expired:
            return replace(self, rejudged=set())
        is_local = self.use_bounds and self.result.nodes and not self.moves_crowds
        edits = edits_between(self.snapshot, snapshot) if is_local else None
        if edits is None:
            return self.of_some(snapshot, None)
        victims, lost = self._affected(edits, snapshot)
        victims.update(also, self._resting_on_the_clock() if has_expired else ())
        while True:
            victims = self.dependencies.with_coupled(victims)
            part = self.of_some(snapshot, victims)
            if (wider := part.dependencies.with_coupled(victims)) == victims:
                return self._updated(part, victims, lost, None if has_expired else until)
            victims = wider

    @property
    def moves_crowds(self) -> bool:
        """A drain or a lost zone moves the pods of many workloads at once, so that any may be in another's way."""
        return not set(self.policy.triggers) <= set(DEFAULT_TRIGGERS)

    def _resting_on_the_clock(self) -> set[Ref]:
        """Only waiting pods, shortages and waivers have an age that matters."""
        short = self.dependencies.margins.narrower_than(1, without_own=False)
        return {*self.dependencies.moves, *short, *(finding.victim.ref for finding in self.result.findings)}

    def _affected(self, edits: Edits, snapshot: Snapshot) -> Affected:
        with Placement.of(snapshot) as placement:
            simulation = Simulation(placement, Profiles(self.policy.scheduler_configuration))
            list(simulation.shortages((), [Trigger.NOW]))
            return affected(edits, self.snapshot, self.dependencies, placement, simulation.dependencies)

    def _updated(self, part: "AuditRun", victims: set[Ref], lost: int, until: datetime | None) -> "AuditRun":
        def merged(old: list[Finding], new: list[Finding]) -> list[Finding]:
            return sorted([finding for finding in old if finding.victim.ref not in victims] + new, key=worst_first)

        old, new, in_scope = self.result, part.result, dict(self.in_scope)
        for name, refs in _by_namespace(victims).items():
            if remaining := (in_scope.pop(name, frozenset()) - refs) | part.in_scope.get(name, frozenset()):
                in_scope[name] = remaining
        workloads = sum(map(len, in_scope.values()))
        skipped = [skipped for skipped in old.skipped if skipped.subject.ref not in victims] + new.skipped
        named = set(map(str, victims))
        warnings = [warning for warning in old.warnings if warning.partition(": ")[0] not in named] + new.warnings
        failures = [f for f in old.failures if not (f.subject and f.subject.ref in victims) and f not in new.failures]
        awaiting = [each for each in old.awaiting_retry if each.ref not in victims] + new.awaiting_retry
        result = new.model_copy(
            update={
                "findings": merged(old.findings, new.findings),
                "skipped": sorted(skipped, key=_by_subject),
                "judged": workloads - len({each.subject.ref for each in skipped if each.trigger is None}),
                "workloads": workloads,
                "warnings": list(dict.fromkeys(warnings)),
                "awaiting_retry": sorted(awaiting, key=_by_ref),
                "failures": failures + new.failures,
                "valid_until": min(filter(None, (until, new.valid_until)), default=None),
            }
        )
        return replace(
            part,
            is_complete=True,
            in_scope=in_scope,
            result=result,
            sketches=merged(self.sketches, part.sketches),
            dependencies=self.dependencies.updated(part.dependencies, victims, lost),
        )

    def since(self, earlier: "AuditRun") -> Comparison:
        """`earlier` is the outlook of which this one is the `after`."""
        before, after = (
            [f for f in audit_run.result.findings if self.rejudged is None or f.victim.ref in self.rejudged]
            for audit_run in (earlier, self)
        )
        return compare(before, after, self.unjudged)

    @property
    def unjudged(self) -> set[Ref]:
        return {skipped.subject.ref for skipped in self.result.skipped if skipped.trigger is None}


def _key(policy: PolicySpec) -> str:
    return policy.model_dump_json(exclude=_NO_BEARING)


def _by_subject(skipped: Skipped) -> tuple[str, Ref]:
    return _by_ref(skipped.subject)


def _by_ref(subject: ObjectRef) -> tuple[str, Ref]:
    return subject.namespace, subject.ref


def _by_namespace(refs: Iterable[Ref]) -> dict[str, frozenset[Ref]]:
    grouped: dict[str, list[Ref]] = {}
    for ref in refs:
        grouped.setdefault(ref.namespace, []).append(ref)
    return {name: frozenset(members) for name, members in grouped.items()}
