"""An audit run keeps a snapshot's result with its dependencies, so that a change costs only what it affects."""

import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import AuditResult, Finding, Skipped, WaitingPods
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.node import Node
from schedaudit.engine.evaluation.evaluator import Evaluator, worst_first
from schedaudit.engine.evaluation.finding_group import FindingGroup
from schedaudit.engine.evaluation.selection import Subset
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.incremental.finding_diff import Comparison, compare
from schedaudit.engine.incremental.invalidation import Affected, affected
from schedaudit.engine.incremental.snapshot_diff import Edits, edits_between
from schedaudit.limits import DEFAULT_LIMITS, Limits
from schedaudit.scheduler import filters
from schedaudit.scheduler.profiles import Profiles
from schedaudit.simulation.core.steps import WorkLimitError
from schedaudit.simulation.dependencies import Dependencies
from schedaudit.simulation.runner import Progress, Simulation
from schedaudit.simulation.triggers import are_incremental
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex


@dataclass(frozen=True)
class AuditSettings:
    """These settings are the same for an audit and for the audits of changed snapshots that follow from it."""

    policy: PolicySpec
    now: datetime
    limits: Limits = DEFAULT_LIMITS
    cache: AuditCache = field(default_factory=AuditCache)
    is_verdict_only: bool = False
    """The findings lack their evidence and certainty, which a trial of a fix does not need."""
    undiagnosed: frozenset[Ref] = frozenset()
    """The findings of these victims lack their root cause and evidence."""
    most_work: float = math.inf
    """An audit that would take more work raises WorkLimitError."""

    @property
    def is_incremental(self) -> bool:
        """This is true if a change needs only the workloads that it affects to be audited again."""
        are_filters_known = all(plugin.is_incremental for plugin in filters.FILTERS)
        return self.limits.incremental and are_filters_known and are_incremental(self.policy.triggers)


@dataclass(frozen=True)
class AuditRun:
    snapshot: Snapshot
    settings: AuditSettings
    result: AuditResult
    """Its findings have no fixes yet."""
    worst_cases: list[Finding]
    """These are its Blocking and Latent findings, as `Evaluator.worst_cases` describes them."""
    dependencies: Dependencies
    work: int
    """This is what the run took, in the units of `Placement.work`."""
    search_work_left: int
    """The proofs have left this much of their budget for fixes."""
    in_scope: dict[str, frozenset[Ref]]
    """The policy's workloads are grouped by namespace."""
    groups: dict[str, FindingGroup]
    """These cover only the workloads that were judged in this run."""
    rejudged: set[Ref] | None = None
    """These workloads were judged in this run. None stands for all."""
    is_complete: bool = True
    """This is true if the result covers all the policy's workloads."""

    @staticmethod
    def of(
        snapshot: Snapshot, settings: AuditSettings, subset: Subset | None = None, progress: Progress | None = None
    ) -> "AuditRun":
        """Judge the policy's workloads, or only a subset of them."""
        result = None
        # The error is raised again outside, or the cache would lose its placement.
        with settings.cache.placement(snapshot) as placement, suppress(WorkLimitError):
            evaluator = Evaluator(
                placement,
                settings.policy,
                settings.now,
                settings.limits,
                settings.is_verdict_only,
                settings.undiagnosed,
            )
            work = placement.work
            simulation = evaluator.simulation
            simulation.work_limit = work + settings.most_work
            result = evaluator.run(subset, progress)
        if result is None:
            raise WorkLimitError
        result.skipped.sort(key=_by_subject)
        result.waiting.sort(key=_by_subject)
        result.awaiting_retry.sort(key=_by_ref)
        return AuditRun(
            snapshot,
            settings,
            result,
            evaluator.worst_cases,
            replace(simulation.dependencies, proved_with_others=simulation.certainty.proved_with_others),
            placement.work - work,
            simulation.certainty.most_work - simulation.certainty.work,
            _by_namespace(evaluator.in_scope),
            evaluator.groups,
            rejudged=subset.victims | {finding.victim.ref for finding in result.findings} if subset else None,
            is_complete=subset is None,
        )

    @staticmethod
    def from_cache(snapshot: Snapshot, settings: AuditSettings, also: Collection[Ref] = ()) -> "AuditRun":
        """Update the cache's last run under this policy, or audit everything if there is none."""
        known = settings.cache.last_run(settings.policy) if settings.limits.incremental else None
        if known is None or settings.now.timestamp() < known.settings.now.timestamp():
            return settings.cache.keep(AuditRun.of(snapshot, settings))
        return replace(known, settings=settings).after(snapshot, also)

    def for_trials(self, policy: PolicySpec) -> "AuditRun":
        """Return the baseline with which trials of fixes are compared."""
        settings = replace(self.settings, policy=policy, is_verdict_only=True)
        return replace(self, settings=settings, result=self.result.model_copy(update={"findings": self.worst_cases}))

    def limited_to(self, most_work: float, is_for_bystanders: bool = False) -> "AuditRun":
        """Return the same run, whose later audits raise WorkLimitError if they take more work."""
        limits = self.settings.limits
        if is_for_bystanders:
            limits = limits.with_fewer_ties()
        return replace(self, settings=replace(self.settings, most_work=most_work, limits=limits))

    def after(self, snapshot: Snapshot, also: Collection[Ref] = ()) -> "AuditRun":
        """Audit a changed snapshot. The workloads in `also` are judged again whatever has changed."""
        until = self.result.valid_until
        has_expired = until is not None and until.timestamp() <= self.settings.now.timestamp()
        if snapshot is self.snapshot and not also and not has_expired:
            return replace(self, rejudged=set())
        # Some rules treat a cluster of one node, or of none, differently.
        sizes = self.result.nodes, len(snapshot.table(Node))
        is_comparable = self.settings.is_incremental and (min(sizes) > 1 or sizes == (1, 1))
        edits = edits_between(self.snapshot, snapshot) if is_comparable else None
        if edits is None or (changed := self._affected(edits, snapshot)) is None:
            return AuditRun.of(snapshot, self.settings)
        victims, lost, relieved = changed
        victims.update(also, self._not_at_rest(snapshot) if has_expired or edits.alters_node_pools else ())
        lints_others = edits.alters_node_pools and not self.settings.is_verdict_only
        while True:
            victims = self.dependencies.with_coupled(victims)
            if self.dependencies.work_to_repeat(victims, relieved) > self.settings.most_work:
                raise WorkLimitError  # The budget is then left for a trial that can end.
            part = self.only(victims, snapshot, lints_others)
            if (wider := part.dependencies.with_coupled(victims)) == victims:
                return self._updated(part, victims, lost, None if has_expired else until)
            victims = wider

    def only(self, victims: set[Ref], snapshot: Snapshot, lints_others: bool = False) -> "AuditRun":
        """Judge some workloads in a changed snapshot, with the same budgets as if all were judged."""
        others = len(self.dependencies.tie_searches - victims)
        return AuditRun.of(snapshot, self.settings, Subset(victims, lints_others, other_tie_searches=others))

    def _not_at_rest(self, snapshot: Snapshot) -> set[Ref]:
        """The clock and the node pools matter only to pods that do not run, and to what is short or reported."""
        short = self.dependencies.margins.narrower_than(1, without_own=False)
        index = WorkloadIndex(snapshot)
        unready = index.those("unready", lambda workload: workload.has_unready_pods)
        ending = (w.ref for found in snapshot.by_namespace("ending", index.ending_in_namespace).values() for w in found)
        # An unready pod also uses up the PodDisruptionBudgets that it shares with other workloads.
        near = (w.ref for name in unready for w in _sharing_budgets(name, unready[name], snapshot))
        listed: list[WaitingPods | Skipped] = [*self.result.waiting, *self.result.skipped]
        reported = [finding.victim for finding in self.result.findings] + [each.subject for each in listed]
        return {*self.dependencies.outcomes, *short, *near, *ending, *(subject.ref for subject in reported)}

    def _affected(self, edits: Edits, snapshot: Snapshot) -> Affected | None:
        """Return None if every workload may be affected."""
        settings = self.settings
        with settings.cache.placement(snapshot) as placement:
            profiles = Profiles(settings.policy.scheduler_configuration)
            clock = Clock(settings.now, snapshot.coverage.taken_at)
            simulation = Simulation(placement, profiles, settings.limits, clock)
            list(simulation.shortages((), [Trigger.NOW]))
            if simulation.dependencies.unavailable_webhooks != self.dependencies.unavailable_webhooks:
                return None
            victims = set() if settings.is_verdict_only else {finding.victim.ref for finding in self.worst_cases}
            return affected(edits, self.snapshot, self.dependencies, placement, simulation.dependencies, victims)

    def _updated(self, part: "AuditRun", victims: set[Ref], lost: int, until: datetime | None) -> "AuditRun":
        def merged(old: list[Finding], new: list[Finding]) -> list[Finding]:
            return sorted([finding for finding in old if finding.victim.ref not in victims] + new, key=worst_first)

        old, new, in_scope = self.result, part.result, dict(self.in_scope)
        for name, refs in _by_namespace(victims).items():
            if remaining := (in_scope.pop(name, frozenset()) - refs) | part.in_scope.get(name, frozenset()):
                in_scope[name] = remaining
        workloads = sum(map(len, in_scope.values()))
        skipped = [skipped for skipped in old.skipped if skipped.subject.ref not in victims] + new.skipped
        subjects = {warning: each for warning, each in old.warning_subjects.items() if each.ref not in victims}
        subjects |= new.warning_subjects
        # Every run works out the warnings about the whole cluster anew, but a rule may fail only for other workloads.
        warnings = [warning for warning in new.warnings if warning not in subjects]
        warnings += [failure.message for failure in old.failures if failure.message in old.warnings] + sorted(subjects)
        failures = [f for f in old.failures if not (f.subject and f.subject.ref in victims) and f not in new.failures]
        waiting = [each for each in old.waiting if each.subject.ref not in victims] + new.waiting
        awaiting = [each for each in old.awaiting_retry if each.ref not in victims] + new.awaiting_retry
        result = new.model_copy(
            update={
                "findings": merged(old.findings, new.findings),
                "skipped": sorted(skipped, key=_by_subject),
                "waiting": sorted(waiting, key=_by_subject),
                "judged": workloads - len({each.subject.ref for each in skipped if each.trigger is None}),
                "workloads": workloads,
                "warnings": list(dict.fromkeys(warnings)),
                "warning_subjects": subjects,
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
            worst_cases=merged(self.worst_cases, part.worst_cases),
            dependencies=self.dependencies.updated(part.dependencies, victims, lost),
        )

    def since(self, earlier: "AuditRun") -> Comparison:
        """Compare with the run from which this one was derived by `after`."""
        before, after = (
            [f for f in audit_run.result.findings if self.rejudged is None or f.victim.ref in self.rejudged]
            for audit_run in (earlier, self)
        )
        return compare(before, after, self.unjudged)

    @property
    def unjudged(self) -> set[Ref]:
        return {skipped.subject.ref for skipped in self.result.skipped if skipped.trigger is None}


def _sharing_budgets(namespace: str, unready: list[Workload], snapshot: Snapshot) -> list[Workload]:
    return (
        WorkloadIndex(snapshot).in_namespace(namespace) if snapshot.table(PodDisruptionBudget, namespace) else unready
    )


def _by_subject(entry: Skipped | WaitingPods) -> tuple[str, Ref]:
    return _by_ref(entry.subject)


def _by_ref(subject: ObjectRef) -> tuple[str, Ref]:
    return subject.namespace, subject.ref


def _by_namespace(refs: Iterable[Ref]) -> dict[str, frozenset[Ref]]:
    grouped: dict[str, list[Ref]] = {}
    for ref in refs:
        grouped.setdefault(ref.namespace, []).append(ref)
    return {name: frozenset(members) for name, members in grouped.items()}
