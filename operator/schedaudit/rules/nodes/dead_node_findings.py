"""The rules about pods on dead nodes share their culprits, cause and fixes."""

from collections.abc import Iterable

from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.culprits import node_culprit
from schedaudit.diagnosis.diagnosis import MOST_CULPRITS
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.diagnosis.root_cause.node_conditions import NodeCondition, State
from schedaudit.fixes.candidate import Candidate
from schedaudit.fixes.dead_nodes import give_up_nodes
from schedaudit.fixes.node_repair import restoring
from schedaudit.rules.base import SharedCause, StaticFinding
from schedaudit.scheduler.state.topology import Mask


def blaming_nodes(found: StaticFinding, names: Iterable[str], context: LintContext) -> StaticFinding:
    """Complete a finding whose root cause is that these nodes are dead. Its summary is to follow that clause."""
    dead, table, ordered = context.dead_nodes, context.state.placement.nodes, sorted(set(names))
    parts = {dead.conditions[name]: dead.conditions[name].nodes & table.named(ordered) for name in ordered}
    culprits = [node_culprit(dead.node(name), dead.conditions[name]) for name in ordered[:MOST_CULPRITS]]
    first, clauses = next(iter(parts)), (condition.clause(table, nodes) for condition, nodes in parts.items())
    repair, *others = context.state.memo.get((blaming_nodes, *ordered), lambda: _candidates(parts, ordered, context))
    # A DaemonSet may still want a pod on a node that is out of service.
    may_taint = not found.victim.is_daemon and not dead.written_off.issuperset(ordered)
    step = (
        f"If a node will not come back, power it off, and then {'taint it as out-of-service or ' * may_taint}delete it."
    )
    return found._replace(
        summary=f"{', and '.join(clauses)}, {found.summary}",
        culprits=[*culprits, *found.culprits],
        more_culprits=len(ordered) - len(culprits),
        cause=SharedCause(first.key, first.clause(table)),
        candidates=[repair._replace(manual_steps=(*repair.manual_steps, step)), *others, *found.candidates],
    )


def _candidates(parts: dict[NodeCondition, Mask], names: list[str], context: LintContext) -> list[Candidate]:
    whole = {each: each.nodes if each.state is State.ZONE_DOWN else nodes for each, nodes in parts.items()}
    return [restoring(whole, context.state, Audience("")), *give_up_nodes(names, context.dead_nodes)]
