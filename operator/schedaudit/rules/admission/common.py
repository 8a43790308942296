"""The rules about pods that the API server refuses share this base class."""

from typing import ClassVar

from schedaudit.apiserver.denial import Denier
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.rules.base import Rule, SharedCause, is_now


class RefusalRule(Rule):
    is_conclusive = True
    denier: ClassVar[Denier]

    def explains(self, diagnosis: Diagnosis) -> bool:
        denial = diagnosis.shortage.denial
        return denial is not None and denial.denier is self.denier

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        denial, victim = diagnosis.shortage.denial, diagnosis.victim
        assert denial is not None
        nodes = diagnosis.nodes.size
        if denial.owner:
            return [Culprit(denial.owner, denial.field, nodes, denial.resource, "refuses the pod")]
        field = victim.field(f"spec.{denial.field}" if denial.field else "spec")
        return [Culprit(victim.ref, field, nodes, denial.resource, "has a pod spec that the API server refuses")]

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        denial = diagnosis.shortage.denial
        if denial is None or denial.owner is None:
            return None
        return SharedCause((denial.owner,), f"the {denial.owner.kind} {denial.owner.name} refuses new pods")

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        denial, by = diagnosis.shortage.denial, culprits[0].owner
        assert denial is not None
        refuser = "the API server" if by == diagnosis.victim.ref else f"the {by.kind} {by.name}"
        refuses, shows = ("refuses", "shows") if is_now(diagnosis) else ("would refuse", "would show")
        name = diagnosis.victim.ref.name
        return f"{refuser} {refuses} {name}'s next pod, so no pod {shows} as Pending: {denial.message}"
