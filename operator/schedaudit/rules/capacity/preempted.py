from collections.abc import Iterable, Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.replica_count import ReplicaCount, mistyped_count, replica_count
from schedaudit.fixes import replicas
from schedaudit.fixes.candidate import Candidate
from schedaudit.rules.base import Rule, SharedCause, is_now
from schedaudit.rules.capacity.common import lack_of_room, too_many_pods


def _preemptor(diagnosis: Diagnosis) -> Pod:
    assert diagnosis.shortage.preempted_by is not None
    return diagnosis.shortage.preempted_by


def _typo_behind(diagnosis: Diagnosis) -> ReplicaCount | None:
    """The preemptor may itself have been preempted. Priorities rise along that chain, so it ends."""
    state, by = diagnosis.state, diagnosis.shortage.preempted_by
    while by and (workload := state.workloads.of(by)):
        if typo := mistyped_count(workload, diagnosis):
            return typo
        further = state.peek(workload).preempted_by
        by = further if further and further.shape.priority > by.shape.priority else None
    return None


def _scale_preemptor_down(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """The victim's own replicas stay, since nobody would give those up for pods that another workload has taken."""
    workload = diagnosis.state.workloads.of(_preemptor(diagnosis))
    if diagnosis.shortage.case.trigger in (Trigger.NOW, Trigger.SCALE):
        found = _typo_behind(diagnosis) or replica_count(workload, diagnosis)
        yield from replicas.leave_room(found, diagnosis.audience)


class Preempted(Rule):
    name = "preempted"
    title = "A higher-priority workload preempts the pod, which then fits nowhere"
    description = "The scheduler preempts a pod for one of higher priority, and its replacement fits on no node."
    impact = "The workload that was changed looks healthy. Another one, which nobody touched, loses pods."
    example = "A checkout service scales up on a full cluster, and preempts the report builder."
    remediation = "Add capacity, lower the other workload's maxReplicas, or review the two priorities."

    is_conclusive = True
    fix_generators = (_scale_preemptor_down,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.shortage.preempted_by is not None

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        by = _preemptor(diagnosis)
        workload = diagnosis.state.workloads.of(by)
        owner, field = (workload or by).ref, workload.field("spec.priorityClassName") if workload else "spec.priority"
        detail = f"preempts it, with priority {by.shape.priority} against {diagnosis.shape.priority}"
        found = [Culprit(owner, field, 1, by.shape.spec.priority_class_name, detail)]
        if (typo := _typo_behind(diagnosis)) and typo.workload is workload:
            found = [(blamed := typo.blamed(found[0]))._replace(detail=f"{detail}, and {blamed.detail}")]
        elif typo:
            found.insert(0, typo.blamed(Culprit(typo.workload.ref, "", 1, "", "")))
        return minimal_culprits(diagnosis, own=found)

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        if typo := _typo_behind(diagnosis):
            return too_many_pods(typo.workload.ref, typo.wanted, typo.fitting, diagnosis.audience)
        case, by, first = diagnosis.shortage.case, _preemptor(diagnosis), culprits[0]
        if case.place:
            return lack_of_room(case)
        if first.owner != diagnosis.workload_of(by):
            return None
        name = diagnosis.audience.name(first.owner)
        clause = f"{name} has priority {by.shape.priority}, and preempts pods of lower priority"
        return SharedCause((self.name, first.owner, first.label), clause)

    def advice(self, diagnosis: Diagnosis) -> Iterable[str]:
        return [typo.advice(diagnosis.audience)] if (typo := _typo_behind(diagnosis)) else []

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim = diagnosis.victim.ref
        preempts, fits = ("preempts", "then fits") if is_now(diagnosis) else ("would preempt", "would then fit")
        preemptor = diagnosis.audience.name(diagnosis.workload_of(_preemptor(diagnosis)))
        return f"{preemptor} {preempts} a pod of {victim.name}, which {fits} on no node"
