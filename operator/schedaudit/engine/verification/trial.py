"""A trial turns a candidate into changes of a snapshot and, if they pass, into a fix."""

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from functools import cached_property, reduce

from msgspec.structs import replace

from schedaudit.api.findings import Finding, Fix
from schedaudit.api.trigger import Trigger
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.base import HasStatus
from schedaudit.diagnosis.audience import Audience
from schedaudit.engine.incremental.finding_diff import by_victim
from schedaudit.engine.verification import ownership, safety
from schedaudit.engine.verification.patch import EditedObject
from schedaudit.fixes import manual_steps
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.fixes.priority import higher_priorities
from schedaudit.fixes.rollout_strategy import one_unavailable
from schedaudit.snapshot.apply import updated
from schedaudit.snapshot.snapshot import ClusterObject, Deletion, Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex
from schedaudit.text import listing, quoted_commands


class Trial:
    def __init__(self, candidate: Candidate, snapshot: Snapshot, victim: Ref) -> None:
        self.candidate = candidate
        self._snapshot = snapshot
        self._victim = victim
        self._audience = Audience(victim.namespace)
        self.edited: list[EditedObject] = []
        self._relabelings: list[safety.Relabeling] = []
        self.objection = ""
        """If this is set, it says why the candidate must not be offered, whatever a simulation shows."""
        try:
            objects = {edit.ref: safety.editable_object(edit, snapshot) for edit in candidate.edits}
            edited = (EditedObject(obj, [e for e in candidate.edits if e.ref == ref]) for ref, obj in objects.items())
            self.edited = [each for each in edited if not each.changes_nothing]
            self._relabelings = [
                found for each in self.edited for found in safety.check(each, snapshot, candidate.kind)
            ]
        except safety.UnsafeError as error:
            self.objection = str(error)

    def for_victim(self, candidate: Candidate, victim: Ref) -> "Trial":
        """Return the trial of the same changes for another victim, without checking their safety again."""
        same = copy(self)
        same.candidate, same._victim, same._audience = candidate, victim, Audience(victim.namespace)
        for name in ("_patched_templates", "_deletion_steps"):
            vars(same).pop(name, None)
        return same

    @property
    def is_safe(self) -> bool:
        return bool(self.edited or self.candidate.effects) and not self.objection

    @cached_property
    def _patched_templates(self) -> dict[Workload, bool]:
        """This maps each workload whose template is patched to whether its anti-affinity changes."""
        found, workloads = {}, WorkloadIndex(self._snapshot)
        victim = workloads.get(self._victim)
        for each in self.edited:
            borrows = victim and victim.template_holder == each.current.ref
            if (workload := victim if borrows else workloads.get(each.current.ref)) and each.templates:
                old, new = (t.spec.affinity and t.spec.affinity.pod_anti_affinity for t in each.templates)
                found[workload] = old != new
        return found

    @cached_property
    def _deletion_steps(self) -> list[manual_steps.PodDeletionStep]:
        steps = (manual_steps.deletion_step(w, self._audience.name(w.ref)) for w in self._patched_templates)
        return list(filter(None, steps))

    @property
    def changes(self) -> list[ClusterObject | Deletion]:
        deleted = [deletion for step in self._deletion_steps for deletion in step.deletions]
        changes = [*(updated(each.current, each.wanted) for each in self.edited), *self.candidate.effects, *deleted]
        if not any(isinstance(change, Deletion) for change in changes):
            return changes
        # Otherwise a controller's status would count pods that the snapshot lacks.
        workloads, gone = WorkloadIndex(self._snapshot), (self._snapshot.get(*each.ref[:3]) for each in changes)
        owners = dict.fromkeys(
            (workloads.get(self._victim), *(workloads.of(pod) for pod in gone if isinstance(pod, Pod)))
        )
        return [_without_pod_counts(each) for each in (*(w.controller for w in owners if w and w.controller), *changes)]

    def completed(self, stalled: Iterable[Ref]) -> Candidate:
        """Return the candidate with the further changes, if any, that may let these workloads' rollouts finish."""
        return reduce(Candidate.joined, filter(None, map(self._rollout_change, sorted(stalled))), self.candidate)

    def _rollout_change(self, ref: Ref) -> Candidate | None:
        workload = WorkloadIndex(self._snapshot).get(ref)
        obj = next((each.wanted for each in self.edited if each.wanted.ref == ref), self._snapshot.get(*ref[:3]))
        waiting = sum(not pod.node for pod in workload.pods) if workload in self._patched_templates else 0
        name = self._audience.name(ref)
        change = one_unavailable(obj, name, waiting)
        if change or not (workload in self._patched_templates and workload.is_daemon and ref != self._victim):
            return change
        priority = shapes_of(workload, self._snapshot)[0].priority
        raised = next(higher_priorities(workload, name, priority, self._snapshot))
        why = f"Without the priority, the freed pods could fill a node while the pod of {name} is being replaced there."
        return raised._replace(gives_up=f"{raised.gives_up} {why}")

    def fix(self, is_repelled: bool, side_effects: Sequence[Finding] = ()) -> Fix:
        """Write the fix. Set `is_repelled` if the victim waits for pods that repel it to leave."""
        fix = self._fix_for(self._audience, is_repelled, side_effects)
        tenant = Audience(self._victim.namespace, is_tenant=True)
        if self.candidate.is_local and not any(
            tenant.hides(each.current.ref) or each.quotes_other_namespaces for each in self.edited
        ):
            fix.for_tenant = self._fix_for(tenant, is_repelled, side_effects)
        return fix

    def _fix_for(self, audience: Audience, is_repelled: bool, side_effects: Sequence[Finding]) -> Fix:
        candidate, victim = self.candidate, WorkloadIndex(self._snapshot).get(self._victim)
        relabelings = self._relabelings
        instead = {each: ownership.step_instead_of_patch(each, self._snapshot, audience) for each in self.edited}
        steps = [
            *filter(None, instead.values()),
            *candidate.manual_steps,
            *(each.manual_step(audience) for each in relabelings),
        ]
        steps += [deletion_step.step for deletion_step in self._deletion_steps]
        if is_repelled and victim and victim.pods:
            is_replaced = bool(self._patched_templates) or candidate.kind is FixKind.ONE_UNAVAILABLE
            if self._patched_templates.get(victim, is_replaced and not all(pod.node for pod in victim.pods)):
                steps += filter(None, [manual_steps.retry_step(victim, victim.ref.name)])
        costs = [
            candidate.gives_up,
            *(each.gives_up(audience) for each in relabelings),
            _remark(side_effects, audience),
        ]
        return Fix(
            summary=candidate.summary,
            patches=[each.patch() for each, step in instead.items() if step is None],
            commands=[*candidate.commands, *(step.command for step in self._deletion_steps)],
            last_resort=candidate.kind.is_last_resort,
            gives_up=" ".join(filter(None, costs)),
            manual_steps=steps,
            quoted_commands=quoted_commands(steps),
        )


def _remark(side_effects: Sequence[Finding], audience: Audience) -> str:
    shown = [
        f"{audience.name(ref)} {_remaining(findings)}"
        for ref, findings in by_victim(list(side_effects)).items()
        if not audience.hides(ref)
    ]
    return f"A separate problem remains: {listing(shown)}." if shown else ""


def _remaining(findings: Sequence[Finding]) -> str:
    triggers = {trigger for each in findings if not each.is_about_drain for trigger in each.triggers}
    return f"would be short {when_short(triggers)}" if triggers else "would hold up a drain"


def when_short(triggers: Collection[Trigger]) -> str:
    *first, last = (trigger.phrase for trigger in Trigger if trigger in triggers)
    return f"{', '.join(first)} or {last}" if first else last


def _without_pod_counts(obj: ClusterObject | Deletion) -> ClusterObject | Deletion:
    if not isinstance(obj, HasStatus):
        return obj
    return replace(obj, status=replace(obj.status, replicas=0, current_number_scheduled=0))
