"""The rules whose root cause is a condition of some nodes share this base class."""

from typing import ClassVar

from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import node_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis, family_of
from schedaudit.diagnosis.root_cause.node_conditions import NodeCondition, State
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule, SharedCause
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import domain


def condition_of(diagnosis: Diagnosis) -> NodeCondition | None:
    subject = diagnosis.suspect and diagnosis.suspect.subject
    return subject if isinstance(subject, NodeCondition) else None


def needed_nodes(diagnosis: Diagnosis, remark: str = "") -> str:
    """Write a summary such as "c1 is cordoned, and kafka needs it: its volume is tied to that zone"."""
    root = diagnosis.root
    assert root is not None
    parts = {
        each.subject: root.nodes_with(each.subject) for each in root.suspects if isinstance(each.subject, NodeCondition)
    }
    clauses = ", and ".join(condition.clause(diagnosis.nodes, numbers) for condition, numbers in parts.items())
    is_one = len({node for numbers in parts.values() for node in numbers}) == 1 or [c.state for c in parts] == [
        State.ZONE_DOWN
    ]
    return f"{clauses}{remark}, and {diagnosis.victim.ref.name} needs {'it' if is_one else 'them'}: {_why(diagnosis)}"


def _why(diagnosis: Diagnosis) -> str:
    """Say why the nodes in service are not enough."""
    if not diagnosis.usable.any():
        return "it may use no other node"
    if diagnosis.fits_no_empty_node:
        resource, amount = min(
            diagnosis.unmet_requests,
            key=lambda need: diagnosis.nodes.allocatable(need[0])[diagnosis.usable].max() / need[1],
        )
        return f"it requests {format_amount(resource, amount)} {resource}"
    for cause in (Cause.VOLUME_LOCATION, Cause.SPREAD, Cause.ANTI_AFFINITY):
        nodes = diagnosis.usable if diagnosis.refuses_all(cause) else diagnosis.refused_only_by(*family_of(cause))
        refusal = next((each for each in diagnosis.refusals(cause) if (each.nodes & nodes).any()), None)
        if refusal and cause is Cause.VOLUME_LOCATION:
            tie = diagnosis.feasibility.obstacles(refusal, int((refusal.nodes & nodes).argmax()))[0]
            return f"its volume {diagnosis.owner_of(tie).name} {tie.detail}"
        if refusal and cause is Cause.SPREAD:
            spread = refusal.subject.spread
            return f"it allows a skew of {spread.max_skew} over {spread.topology_key}"
        if refusal and diagnosis.placement.selects(refusal.subject.pods, diagnosis.shape):
            return f"it allows one pod per {domain(refusal.subject.topology_key)}"
    return f"its other nodes cannot take the pod ({phrases.reasons(diagnosis, diagnosis.usable)})"


class NodeConditionRule(Rule):
    states: ClassVar[tuple[State, ...]]

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        condition = condition_of(diagnosis)
        return condition is not None and condition.state in self.states

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        return node_culprits(diagnosis) if condition_of(diagnosis) else super().culprits(diagnosis)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        return needed_nodes(diagnosis)

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        condition = condition_of(diagnosis)
        return SharedCause(condition.key, condition.clause(diagnosis.nodes)) if condition else None
