from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from schedaudit.autoscaler.node_templates import is_lasting, startup_keys
from schedaudit.cluster.pod_shape import ANY_NODE, PodShape
from schedaudit.cluster.taints import Taint
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.graph import Conflict
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.diagnosis.near_miss import near_miss
from schedaudit.diagnosis.root_cause.node_conditions import State
from schedaudit.diagnosis.root_cause.suspects import selects_a_pool
from schedaudit.fixes import node_repair, node_selector
from schedaudit.fixes.candidate import Candidate
from schedaudit.fixes.tolerations import tolerate
from schedaudit.rules.base import StaticFinding
from schedaudit.rules.nodes.common import NodeConditionRule, affected_nodes, needed_nodes
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count, listing


def _blocking_taints(diagnosis: Diagnosis) -> list[Taint]:
    """List the blocking taints, starting with those of the nodes that need the smallest change."""
    if diagnosis.root:
        return [condition.taint for condition in diagnosis.root.conditions if condition.taint]
    tolerations, nodes = diagnosis.shape.spec.tolerations, diagnosis.nodes.nodes
    in_service = ~(diagnosis.placement.cordoned | diagnosis.in_transit)
    direct = [
        blockers.node
        for blockers in diagnosis.node_blockers
        if in_service[blockers.node]
        and not blockers.lacks_capacity
        and all(o.cause is Cause.TAINT for o in blockers.obstacles)
    ]
    if not direct and diagnosis.fits_no_empty_node:
        direct = np.flatnonzero(diagnosis.targeted & ~diagnosis.too_small).tolist()
    found = [list(filter(diagnosis.is_excluded_by, nodes[node].spec.taints)) for node in direct]
    ranked = sorted(found, key=lambda taints: (len(taints), not any(near_miss(t, tolerations) for t in taints)))
    return list(dict.fromkeys(taint for taints in ranked for taint in taints))


def _summary(victim: Workload, shape: PodShape, taints: Sequence[Taint], nodes: str) -> str:
    summary = f"{victim.ref.name} does not tolerate {listing(map(str, taints))}, on {nodes}"
    miss = near_miss(taints[0], shape.spec.tolerations)
    return f"{summary}: {miss[1]}" if miss else summary


class UntoleratedTaint(NodeConditionRule):
    name = "untolerated-taint"
    title = "The pod does not tolerate the taint of the nodes that it needs"
    description = (
        "The workload's selector or requests lead to tainted nodes, and its toleration is missing or slightly wrong. "
        "The finding is Potential if other nodes of its pool still accept it."
    )
    impact = "A NoSchedule taint does not affect running pods, so the problem appears only at the next restart."
    example = "An add-on tolerates infra:NoSchedule, and the infrastructure nodes are tainted infra:NoExecute."
    remediation = "Remove a taint that was left behind. Otherwise add or correct the toleration, or select other nodes."

    causes = (Cause.TAINT,)
    states = (State.TAINTED,)
    fix_generators = (node_repair.restore_nodes, node_selector.drop_requirement)

    def explains(self, diagnosis: Diagnosis) -> bool:
        taints, shape = _blocking_taints(diagnosis), diagnosis.shape
        if diagnosis.fits_no_empty_node and not diagnosis.out_of_service.any():
            return bool(taints)
        return any(selects_a_pool(shape) or near_miss(taint, shape.spec.tolerations) for taint in taints)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        if diagnosis.suspect and diagnosis.suspect.is_stray:
            return needed_nodes(diagnosis, " (no workload tolerates it)" * (len(_blocking_taints(diagnosis)) == 1))
        taints, nodes = _blocking_taints(diagnosis), diagnosis.nodes
        tainted = nodes.mask(node for taint in taints for node in nodes.tainted[taint])
        closed = affected_nodes(diagnosis) if diagnosis.root else tainted & diagnosis.targeted & ~diagnosis.too_small
        ruled_out = count(int(closed.sum()), "node")
        return _summary(diagnosis.victim, diagnosis.shape, taints, f"{ruled_out} that it could use")

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        yield from tolerate(diagnosis, _blocking_taints(diagnosis), diagnosis.targeted)
        yield from super().candidates(diagnosis)

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        nodes, startup = context.state.placement.nodes, startup_keys(context.state.snapshot)
        known: dict[Hashable, tuple[list[Taint], list[Culprit], str]] = {}
        lasting = [taint for taint in nodes.tainted if taint.filters and is_lasting(taint, startup)]
        for victim in context.suspected_of(Conflict.UNTOLERATED_TAINT):
            shape = context.shape(victim)
            if shape.demands.node_rule is ANY_NODE or victim.ref in context.short:
                continue
            key = shape.demands.node_rule, shape.spec.tolerations
            if key not in known:
                known[key] = _tainted_part(shape, lasting if selects_a_pool(shape) else [], nodes)
            taints, culprits, part = known[key]
            if taints:
                yield StaticFinding(victim, _summary(victim, shape, taints, part), culprits)


def _tainted_part(shape: PodShape, lasting: list[Taint], nodes: NodeTable) -> tuple[list[Taint], list[Culprit], str]:
    """Return the taints that rule out some of the selected nodes, those nodes, and their share as a phrase."""
    targeted = ~nodes.excluded_by(shape.demands.node_rule)
    taints = [t for t in lasting if not t.tolerated_by(shape.spec.tolerations) and targeted[nodes.tainted[t]].any()]
    culprits = {}
    for taint in reversed(taints):
        for node in (nodes.nodes[number] for number in nodes.tainted[taint] if targeted[number]):
            field = f"spec.taints[{node.spec.taints.index(taint)}]"
            culprits[node.name] = Culprit(node.ref, field, 1, str(taint), f"has the taint {taint}")
    part = f"{len(culprits)} of the {targeted.sum()} nodes" if targeted.sum() > 1 else "the only node"
    return taints, [culprits[name] for name in sorted(culprits)], f"{part} that it selects"
