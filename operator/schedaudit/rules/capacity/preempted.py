from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import replicas
from schedaudit.rules.base import Rule, SharedCause, is_now
from schedaudit.rules.capacity.common import lack_of_room


class Preempted(Rule):
    name = "preempted"
    title = "A higher-priority workload preempts the pod, which then fits nowhere"
    description = "The scheduler preempts a pod for one of higher priority, and its replacement fits on no node."
    impact = "The workload that was changed looks healthy. Another one, which nobody touched, loses pods."
    example = "A checkout service scales up on a full cluster, and preempts the report builder."
    remediation = "Add capacity, lower the other workload's maxReplicas, or review the two priorities."

    is_conclusive = True
    fix_generators = (replicas.want_fewer_pods,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.shortage.preempted_by is not None

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        by = diagnosis.shortage.preempted_by
        assert by is not None
        workload = diagnosis.state.workloads.of(by)
        owner, field = (workload or by).ref, workload.field("spec.priorityClassName") if workload else "spec.priority"
        detail = f"preempts it, with priority {by.shape.priority} against {diagnosis.shape.priority}"
        if workload and is_now(diagnosis) and not diagnosis.audience.hides(owner):
            state, model = diagnosis.state, diagnosis.state.peek(workload)
            missing = state.memo.get((Preempted, owner, state.digest), model.missing)  # Hundreds of victims may ask.
            if missing > model.wanted / 2 > 1:  # The number of replicas may be a mistake.
                detail += f", and wants {model.wanted} pods, of which {model.wanted - missing} fit"
        return minimal_culprits(diagnosis, own=[Culprit(owner, field, 1, by.shape.spec.priority_class_name, detail)])

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        return lack_of_room(diagnosis.shortage.case) if diagnosis.shortage.case.place else None

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim = diagnosis.victim.ref
        preempts, fits = ("preempts", "then fits") if is_now(diagnosis) else ("would preempt", "would then fit")
        return (
            f"{diagnosis.audience.name(culprits[0].owner)} {preempts} a pod of {victim.name}, which {fits} on no node"
        )
