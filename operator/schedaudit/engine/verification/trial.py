"""A trial makes a candidate's edits on a snapshot, and rehearses the outcome."""

from functools import cached_property

from msgspec.structs import replace

from schedaudit.api.findings import Finding, Fix, Verdict
from schedaudit.cluster.meta import Ref, Resource
from schedaudit.cluster.workloads.base import Controller, HasStatus
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.incremental.finding_diff import by_victim
from schedaudit.engine.verification import safety
from schedaudit.engine.verification.patch import Draft
from schedaudit.fixes import manual_steps
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.fixes.rollout_strategy import one_unavailable
from schedaudit.snapshot.apply import updated
from schedaudit.snapshot.snapshot import ClusterObject, Deletion, Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex

_OVERHEAD = 500
"""The work of an outlook before it judges anything."""


class Trial:
    def __init__(self, candidate: Candidate, snapshot: Snapshot, victim: Ref) -> None:
        self.candidate = candidate
        self._snapshot = snapshot
        self._victim = victim

    @cached_property
    def drafts(self) -> list[Draft]:
        """Empty where the candidate would change nothing, or what cannot be changed."""
        edits, drafts = self.candidate.edits, []
        if not all(safety.is_editable(edit, self._snapshot) for edit in edits):
            return []
        for ref in dict.fromkeys(edit.ref for edit in edits):
            current = self._snapshot.get(*ref[:3])
            assert isinstance(current, Resource)
            drafts.append(Draft(current, [edit for edit in edits if edit.ref == ref]))
        return [draft for draft in drafts if not draft.changes_nothing]

    @cached_property
    def _clearances(self) -> list[safety.SafetyNotes | None]:
        return [safety.safety_notes(draft.current, draft.wanted, self._snapshot, self._victim) for draft in self.drafts]

    @property
    def is_safe(self) -> bool:
        return bool(self.drafts) and None not in self._clearances

    @cached_property
    def _retemplated(self) -> dict[Workload, bool]:
        """The workloads whose template is patched, each with whether its anti-affinity is."""
        found = {}
        for draft in self.drafts:
            old, new, workload = draft.current, draft.wanted, WorkloadIndex(self._snapshot).get(draft.current.ref)
            if (
                workload
                and isinstance(old, Controller)
                and isinstance(new, Controller)
                and old.template != new.template
            ):
                rules = (t.spec.affinity and t.spec.affinity.pod_anti_affinity for t in (old.template, new.template))
                found[workload] = next(rules) != next(rules)
        return found

    @cached_property
    def _clearings(self) -> list[manual_steps.PodDeletionStep]:
        return list(filter(None, (manual_steps.deletion_step(w, self._name(w.ref)) for w in self._retemplated)))

    @property
    def changes(self) -> list[ClusterObject | Deletion]:
        patched = [updated(draft.current, draft.wanted) for draft in self.drafts]
        if self._clearings:  # Or its status would tell of pods that the snapshot lacks.
            patched = [_without_pod_counts(obj) for obj in patched]
        return [*patched, *(deletion for deletion_step in self._clearings for deletion in deletion_step.deletions)]

    def _name(self, ref: Ref) -> str:
        return ref.seen_from(self._victim.namespace)

    def aid(self, ref: Ref) -> Candidate | None:
        """What lets a workload roll out past its old pods, once the edits are made."""
        workload = WorkloadIndex(self._snapshot).get(ref)
        obj = next((draft.wanted for draft in self.drafts if draft.wanted.ref == ref), self._snapshot.get(*ref[:3]))
        waiting = sum(not pod.node for pod in workload.pods) if workload in self._retemplated else 0
        return one_unavailable(obj, self._name(ref), waiting)

    def fix(self, is_repelled: bool) -> Fix:
        """`is_repelled` says that the victim waits for pods to leave that repel it."""
        cleared = [safety_notes for safety_notes in self._clearances if safety_notes]
        steps = [*self.candidate.manual_steps, *(step for each in cleared for step in each.manual_steps)]
        steps += [deletion_step.step for deletion_step in self._clearings]
        victim = WorkloadIndex(self._snapshot).get(self._victim)
        is_replaced = self.candidate.way not in (FixKind.FEWER_REPLICAS, FixKind.LOWER_MAXIMUM)
        if (
            is_repelled
            and victim
            and self._retemplated.get(victim, is_replaced and not all(p.node for p in victim.pods))
        ):
            steps += filter(None, [manual_steps.retry_step(victim, victim.ref.name) if victim.pods else None])
        losses = [self.candidate.gives_up, *(loss for each in cleared for loss in each.gives_up)]
        return Fix(
            summary=self.candidate.summary,
            patches=[draft.patch() for draft in self.drafts],
            gives_up=" ".join(filter(None, losses)),
            manual_steps=steps,
        )


def _without_pod_counts(obj: Resource) -> Resource:
    if not isinstance(obj, HasStatus):
        return obj
    return replace(obj, status=replace(obj.status, replicas=0, current_number_scheduled=0))


class TrialResult:
    """What is left short once a trial's changes have rolled out."""

    def __init__(self, trial: Trial, before: AuditRun) -> None:
        self._before = before
        self._snapshot = before.snapshot.apply(trial.changes)
        self._patched = {draft.current.ref for draft in trial.drafts}
        self._whole: AuditRun | None = None
        self.work = 0
        """What it has taken so far; see `Placement.work`."""

    @property
    def is_known(self) -> bool:
        """Whether it can answer for any finding without more work."""
        return self._whole is not None

    def failing(self, finding: Finding, siblings: list[Finding]) -> set[Ref]:
        """Workloads on whose account this is no fix for the finding. `siblings` are all of its victim's."""
        if self._whole is None and self._before.settings.is_incremental:
            # Most candidates that fail do so on their own account, which is far cheaper to find out.
            own = self._counted(
                AuditRun.of(self._snapshot, self._before.settings, {finding.victim.ref, *self._patched})
            )
            if failing := self._failing_in(own, finding, siblings):
                return failing
        if self._whole is None:
            self._whole = self._counted(self._before.after(self._snapshot))
        return self._failing_in(self._whole, finding, siblings)

    def _counted(self, audit_run: AuditRun) -> AuditRun:
        self.work += audit_run.work + len(audit_run.result.findings) + _OVERHEAD
        return audit_run

    def _failing_in(self, after: AuditRun, finding: Finding, siblings: list[Finding]) -> set[Ref]:
        left, unjudged = shortages_by_victim(after.result.findings), after.unjudged
        failing = {f.victim.ref for f in after.since(self._before).harmed if f.verdict is not Verdict.POTENTIAL}
        failing |= unjudged - self._before.unjudged
        for ref in self._patched:  # Its own rollout must run to its end, even if it was short before.
            if ref in unjudged or any(each.verdict is Verdict.BLOCKING for each in left.get(ref, ())):
                failing.add(ref)
        victim, others = finding.victim.ref, {sibling.id for sibling in siblings} - {finding.id}
        remains = victim in unjudged or any(
            each.id not in others or set(each.triggers) & set(finding.triggers) for each in left.get(victim, ())
        )
        return failing | {victim} if remains else failing


def shortages_by_victim(findings: list[Finding]) -> dict[Ref, list[Finding]]:
    return by_victim([finding for finding in findings if finding.verdict is not Verdict.POTENTIAL])
