"""The rules whose root cause is a condition of some nodes share this base class."""

from typing import ClassVar

from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import minimal_culprits, node_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis, family_of
from schedaudit.diagnosis.root_cause.node_conditions import NodeCondition, State
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule, SharedCause
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.topology import Mask
from schedaudit.text import domain


def condition_of(diagnosis: Diagnosis) -> NodeCondition | None:
    subject = diagnosis.suspect and diagnosis.suspect.subject
    return subject if isinstance(subject, NodeCondition) else None


def affected_nodes(diagnosis: Diagnosis) -> Mask:
    return diagnosis.nodes.union(diagnosis.root.conditions.values() if diagnosis.root else ())


def needed_nodes(diagnosis: Diagnosis, remark: str = "") -> str:
    """Write a summary such as "c1 is cordoned, and kafka needs it: its volume is tied to that zone"."""
    parts = diagnosis.root.conditions if diagnosis.root else {}
    clauses = ", and ".join(condition.clause(diagnosis.nodes, nodes) for condition, nodes in parts.items())
    is_one = affected_nodes(diagnosis).sum() == 1 or [condition.state for condition in parts] == [State.ZONE_DOWN]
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
        condition, suspect = condition_of(diagnosis), diagnosis.suspect
        if condition is None or suspect is None:
            return super().culprits(diagnosis)
        # If the victim must tolerate a taint, other tainted nodes are alternatives. Otherwise they are bystanders.
        affected = affected_nodes(diagnosis) if condition.taint and not suspect.is_stray else diagnosis.nodes.everywhere
        others = (
            c
            for c in minimal_culprits(diagnosis)
            if c.owner.kind != "Node" or not affected[diagnosis.nodes.index[c.owner.name]]
        )
        return [*node_culprits(diagnosis), *others]

    def unlisted_culprits(self, diagnosis: Diagnosis) -> int:
        return int(affected_nodes(diagnosis).sum()) - len(node_culprits(diagnosis)) if condition_of(diagnosis) else 0

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        return needed_nodes(diagnosis)

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        condition = condition_of(diagnosis)
        return SharedCause(condition.key, condition.clause(diagnosis.nodes)) if condition else None
