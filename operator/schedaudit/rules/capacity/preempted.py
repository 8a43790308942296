from collections.abc import Iterable, Iterator
from itertools import pairwise

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.replica_count import ReplicaCount, mistyped_count, replica_count
from schedaudit.fixes import replicas
from schedaudit.fixes.candidate import Candidate
from schedaudit.rules.base import Rule, SharedCause, is_now
from schedaudit.rules.capacity.common import advice_on_shortfall, lack_of_room, too_many_pods


def _typo_behind(diagnosis: Diagnosis) -> ReplicaCount | None:
    return mistyped_count(diagnosis.state.workloads.of(diagnosis.preemptors[-1]), diagnosis)


def _scale_preemptor_down(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """The victim's own replicas stay, since nobody would give those up for pods that another workload has taken."""
    if diagnosis.shortage.case.trigger in (Trigger.NOW, Trigger.SCALE):
        workload = diagnosis.state.workloads.of(diagnosis.preemptors[-1])
        yield from replicas.leave_room(replica_count(workload, diagnosis), diagnosis.audience)


def _culprit(by: Pod, whom: str, their_priority: int, diagnosis: Diagnosis) -> Culprit:
    workload = diagnosis.state.workloads.of(by)
    field = workload.field("spec.priorityClassName") if workload else "spec.priority"
    detail = f"preempts {whom}, with priority {by.shape.priority} against {their_priority}"
    return Culprit(diagnosis.workload_of(by), field, 1, by.shape.spec.priority_class_name, detail)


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
        chain = diagnosis.preemptors
        found = [_culprit(chain[0], "it", diagnosis.shape.priority, diagnosis)]
        for lower, by in pairwise(chain):
            whom = diagnosis.audience.name(diagnosis.workload_of(lower))
            found.insert(0, _culprit(by, whom, lower.shape.priority, diagnosis))
        if typo := _typo_behind(diagnosis):
            blamed = typo.blamed(found[0])
            found[0] = blamed._replace(detail=f"{found[0].detail}, and {blamed.detail}")
        return minimal_culprits(diagnosis, own=found)

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        if typo := _typo_behind(diagnosis):
            return too_many_pods(typo.workload.ref, typo.wanted, typo.fitting, diagnosis.audience)
        case, by, first = diagnosis.shortage.case, diagnosis.preemptors[-1], culprits[0]
        if case.place:
            return lack_of_room(case)
        if first.owner != diagnosis.workload_of(by):
            return None
        name = diagnosis.audience.name(first.owner)
        clause = f"{name} has priority {by.shape.priority}, and preempts pods of lower priority"
        return SharedCause((self.name, first.owner, first.label), clause)

    def advice(self, diagnosis: Diagnosis) -> Iterable[str]:
        yield from advice_on_shortfall(diagnosis)
        if typo := _typo_behind(diagnosis):
            yield typo.advice(diagnosis.audience)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim = diagnosis.victim.ref
        preempts, fits = ("preempts", "then fits") if is_now(diagnosis) else ("would preempt", "would then fit")
        preemptor = diagnosis.audience.name(diagnosis.workload_of(diagnosis.preemptors[0]))
        return f"{preemptor} {preempts} a pod of {victim.name}, which {fits} on no node"
