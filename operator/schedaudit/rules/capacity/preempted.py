from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame, minimal_blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import rollout_strategy
from schedaudit.rules.base import Rule, is_now


class Preempted(Rule):
    name = "preempted"
    title = "A workload of higher priority displaces it for good"
    finds = "A workload whose pod is evicted to make room for a more important one, and then fits nowhere."
    hurts = "The workload that was changed looks healthy. Another one, which nobody touched, loses pods."
    example = "A checkout service scales up on a full cluster, and evicts the report builder."
    way_out = "Add room, lower the other workload's maximum, or review the two priorities."

    fix_generators = (rollout_strategy.want_fewer_pods,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.shortage.preempted_by is not None

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        by = diagnosis.shortage.preempted_by
        assert by is not None
        workload = diagnosis.state.workloads.of(by)
        owner, field = (
            (workload.ref, workload.field("spec.priorityClassName")) if workload else (by.ref, "spec.priority")
        )
        detail = f"preempts it, with priority {by.shape.priority} against {diagnosis.shape.priority}"
        first = Blame(owner, field, 1, by.shape.spec.priority_class_name, detail)
        return [first, *(blame for blame in minimal_blame(diagnosis) if blame.owner != owner)]

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim = diagnosis.victim.ref
        preempts, fits = ("preempts", "then fits") if is_now(diagnosis) else ("would preempt", "would then fit")
        return (
            f"{culprits[0].owner.seen_from(victim.namespace)} {preempts} a pod of {victim.name}, which {fits} nowhere"
        )
