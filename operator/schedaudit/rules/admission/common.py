"""The rules about pods that the API server refuses share this base class."""

from typing import ClassVar

from schedaudit.apiserver.denial import Denial, Denier
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import units
from schedaudit.rules.base import Rule, SharedCause, is_now


def denial_of(diagnosis: Diagnosis) -> Denial:
    assert diagnosis.shortage.denial is not None
    return diagnosis.shortage.denial


def is_refused_by(diagnosis: Diagnosis, *deniers: Denier) -> bool:
    return diagnosis.shortage.denial is not None and diagnosis.shortage.denial.denier in deniers


def refuses(diagnosis: Diagnosis) -> str:
    return "refuses" if is_now(diagnosis) else "would refuse"


class RefusalRule(Rule):
    is_conclusive = True
    denier: ClassVar[Denier]

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        subject = diagnosis.suspect and diagnosis.suspect.subject
        return isinstance(subject, Denial) and subject.denier is self.denier

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        denial, victim = denial_of(diagnosis), diagnosis.victim
        nodes = diagnosis.placement.node_count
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
        denial, by = denial_of(diagnosis), culprits[0].owner
        refuser = "the API server" if by == diagnosis.victim.ref else f"the {by.kind} {by.name}"
        name, shows = diagnosis.victim.ref.name, "shows" if is_now(diagnosis) else "would show"
        refusal = f"{refuses(diagnosis)} {name}'s next pod, so no pod {shows} as Pending: {denial.message}"
        if any(units.correct_refusing_object(diagnosis)):
            return f"{refuser} has an amount in the wrong unit, and {refusal}"
        typo = f"{name} has an amount in the wrong unit, and " if any(units.correct_request(diagnosis)) else ""
        return f"{typo}{refuser} {refusal}"
