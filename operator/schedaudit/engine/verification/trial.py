"""A trial applies a candidate's edits to a snapshot and simulates the result."""

from functools import cached_property

from msgspec.structs import replace

from schedaudit.api.findings import Finding, Fix, Verdict
from schedaudit.cluster.meta import Ref, Resource
from schedaudit.cluster.workloads.base import HasStatus
from schedaudit.diagnosis.audience import Audience
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.incremental.finding_diff import by_victim
from schedaudit.engine.verification import safety
from schedaudit.engine.verification.patch import EditedObject
from schedaudit.fixes import manual_steps
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.fixes.rollout_strategy import one_unavailable
from schedaudit.snapshot.apply import updated
from schedaudit.snapshot.snapshot import ClusterObject, Deletion, Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex

_OVERHEAD = 500
"""An audit run costs this much work before it judges anything."""


class Trial:
    def __init__(self, candidate: Candidate, snapshot: Snapshot, victim: Ref) -> None:
        self.candidate = candidate
        self._snapshot = snapshot
        self._victim = victim
        self._audience = Audience(victim.namespace)

    @cached_property
    def edited(self) -> list[EditedObject]:
        """This is empty if the candidate changes nothing, or edits a field that is not editable."""
        edits, edited = self.candidate.edits, []
        if not all(safety.is_editable(edit, self._snapshot) for edit in edits):
            return []
        for ref in dict.fromkeys(edit.ref for edit in edits):
            current = self._snapshot.get(*ref[:3])
            assert isinstance(current, Resource)
            edited.append(EditedObject(current, [edit for edit in edits if edit.ref == ref]))
        return [each for each in edited if not each.changes_nothing]

    @cached_property
    def _safety_checks(self) -> list[list[safety.Relabeling] | None]:
        return [safety.check(each, self._snapshot) for each in self.edited]

    @property
    def is_safe(self) -> bool:
        return bool(self.edited) and None not in self._safety_checks

    @cached_property
    def _patched_templates(self) -> dict[Workload, bool]:
        """This maps each workload whose template is patched to whether its anti-affinity changes."""
        found, workloads = {}, WorkloadIndex(self._snapshot)
        for each in self.edited:
            if (workload := workloads.get(each.current.ref)) and each.templates:
                old, new = (t.spec.affinity and t.spec.affinity.pod_anti_affinity for t in each.templates)
                found[workload] = old != new
        return found

    @cached_property
    def _deletion_steps(self) -> list[manual_steps.PodDeletionStep]:
        steps = (manual_steps.deletion_step(w, self._audience.name(w.ref)) for w in self._patched_templates)
        return list(filter(None, steps))

    @property
    def changes(self) -> list[ClusterObject | Deletion]:
        patched = [updated(each.current, each.wanted) for each in self.edited]
        if self._deletion_steps:  # Otherwise its status would count pods that the snapshot lacks.
            patched = [_without_pod_counts(obj) for obj in patched]
        return [*patched, *(deletion for deletion_step in self._deletion_steps for deletion in deletion_step.deletions)]

    def strategy_change(self, ref: Ref) -> Candidate | None:
        """Return the change of strategy that lets the edited workload roll out past its old pods."""
        workload = WorkloadIndex(self._snapshot).get(ref)
        obj = next((each.wanted for each in self.edited if each.wanted.ref == ref), self._snapshot.get(*ref[:3]))
        waiting = sum(not pod.node for pod in workload.pods) if workload in self._patched_templates else 0
        return one_unavailable(obj, self._audience.name(ref), waiting)

    def fix(self, is_repelled: bool) -> Fix:
        """Write the fix. Set `is_repelled` if the victim waits for pods that repel it to leave."""
        fix, tenant = self._fix_for(self._audience, is_repelled), Audience(self._victim.namespace, is_tenant=True)
        if self.candidate.is_local and not any(
            tenant.hides(each.current.ref) or each.quotes_other_namespaces for each in self.edited
        ):
            fix.for_tenant = self._fix_for(tenant, is_repelled)
        return fix

    def _fix_for(self, audience: Audience, is_repelled: bool) -> Fix:
        candidate, victim = self.candidate, WorkloadIndex(self._snapshot).get(self._victim)
        relabelings = [each for checked in self._safety_checks for each in checked or ()]
        steps = [*candidate.manual_steps, *(each.manual_step(audience) for each in relabelings)]
        steps += [deletion_step.step for deletion_step in self._deletion_steps]
        if is_repelled and victim and victim.pods:
            is_replaced = candidate.kind not in (FixKind.FEWER_REPLICAS, FixKind.LOWER_MAXIMUM)
            if self._patched_templates.get(victim, is_replaced and not all(pod.node for pod in victim.pods)):
                steps += filter(None, [manual_steps.retry_step(victim, victim.ref.name)])
        gives_up = " ".join(filter(None, [candidate.gives_up, *(each.gives_up(audience) for each in relabelings)]))
        patches = [each.patch() for each in self.edited]
        return Fix(summary=candidate.summary, patches=patches, gives_up=gives_up, manual_steps=steps)


def _without_pod_counts(obj: Resource) -> Resource:
    if not isinstance(obj, HasStatus):
        return obj
    return replace(obj, status=replace(obj.status, replicas=0, current_number_scheduled=0))


class TrialResult:
    """This finds out which workloads are still short once a trial's changes have rolled out."""

    def __init__(self, trial: Trial, before: AuditRun) -> None:
        self._before = before
        self._snapshot = before.snapshot.apply(trial.changes)
        self._patched = {each.current.ref for each in trial.edited}
        self._whole: AuditRun | None = None
        self.work = 0
        """This is the work spent so far, in the units of `Placement.work`."""

    @property
    def is_known(self) -> bool:
        """This is true if `failing` can answer for any finding without more work."""
        return self._whole is not None

    def failing(self, finding: Finding, siblings: list[Finding]) -> set[Ref]:
        """Return the workloads for which the trial fails as a fix. `siblings` are all of the victim's findings."""
        if self._whole is None and self._before.settings.is_incremental:
            # Most candidates fail for the victim or a patched workload, which is far cheaper to check.
            own = AuditRun.of(self._snapshot, self._before.settings, {finding.victim.ref, *self._patched})
            if failing := self._failing_in(self._counted(own), finding, siblings):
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
