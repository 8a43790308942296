from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from schedaudit.autoscaler.node_groups import is_lasting, startup_keys
from schedaudit.cluster.node import PLATFORM_KEYS
from schedaudit.cluster.pod_shape import ANY_NODE, Shape
from schedaudit.cluster.taints import Taint
from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.lint_context import Hazard, Survey
from schedaudit.fixes import node_selector
from schedaudit.fixes.candidate import Candidate
from schedaudit.fixes.tolerations import near_miss, tolerate
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count, listing


def _aims_at_a_pool(shape: Shape) -> bool:
    """Whether its selector picks particular nodes, and does not merely rule out unsuitable ones."""
    requirements = (r for alternative in shape.demands.node_rule.alternatives() for r in alternative)
    return any(r.operator in ("In", "Exists") and not r.key.startswith(PLATFORM_KEYS) for r in requirements)


def _taints_in_the_way(diagnosis: Diagnosis) -> list[Taint]:
    """Those of the nodes that are easiest to open come first."""
    tolerations, nodes = diagnosis.shape.spec.tolerations, diagnosis.nodes.nodes
    in_service = ~(diagnosis.placement.cordoned | diagnosis.in_transit)
    direct = [
        barrier.node
        for barrier in diagnosis.barriers
        if in_service[barrier.node]
        and not barrier.lacks_room
        and all(o.cause is Cause.TAINT for o in barrier.obstacles)
    ]
    if not direct and diagnosis.is_shut_out:
        direct = np.flatnonzero(diagnosis.aimed & ~diagnosis.too_small).tolist()
    found = [list(filter(diagnosis.is_barred_by, nodes[node].spec.taints)) for node in direct]
    ranked = sorted(found, key=lambda taints: (len(taints), not any(near_miss(t, tolerations) for t in taints)))
    return list(dict.fromkeys(taint for taints in ranked for taint in taints))


def _summary(victim: Workload, shape: Shape, taints: Sequence[Taint], nodes: str) -> str:
    summary = f"{victim.ref.name} does not tolerate {listing(map(str, taints))}, on {nodes}"
    miss = near_miss(taints[0], shape.spec.tolerations)
    return f"{summary}: {miss[1]}" if miss else summary


class UntoleratedTaint(Rule):
    name = "untolerated-taint"
    title = "It is aimed at nodes whose taint it does not tolerate"
    finds = (
        "A workload whose selector or requests lead to tainted nodes, with no toleration or one that narrowly "
        "misses. It is Potential where other nodes of its pool still take it."
    )
    hurts = "A NoSchedule taint leaves running pods alone, so the harm shows only at the next restart."
    example = "An add-on tolerates infra:NoSchedule, and the infrastructure nodes are tainted infra:NoExecute."
    way_out = "Add or correct the toleration, or aim the workload at other nodes."

    causes = (Cause.TAINT,)
    remedies = (node_selector.drop_requirement,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        taints, shape = _taints_in_the_way(diagnosis), diagnosis.shape
        if diagnosis.is_shut_out and not diagnosis.out_of_service.any():
            return bool(taints)
        return any(_aims_at_a_pool(shape) or near_miss(taint, shape.spec.tolerations) for taint in taints)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        taints, nodes = _taints_in_the_way(diagnosis), diagnosis.nodes
        tainted = nodes.mask(node for taint in taints for node in nodes.tainted[taint])
        closed = count(int((tainted & diagnosis.aimed & ~diagnosis.too_small).sum()), "node")
        return _summary(diagnosis.victim, diagnosis.shape, taints, f"{closed} that it could use")

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        yield from tolerate(diagnosis, _taints_in_the_way(diagnosis))
        yield from super().candidates(diagnosis)

    def hazards(self, survey: Survey) -> Iterator[Hazard]:
        nodes, startup = survey.world.placement.nodes, startup_keys(survey.world.snapshot)
        known: dict[Hashable, tuple[list[Taint], list[Blame], str]] = {}
        lasting = [taint for taint in nodes.tainted if taint.filters and is_lasting(taint, startup)]
        for victim in survey.subjects if lasting else ():
            shape = survey.shape(victim)
            if shape.demands.node_rule is ANY_NODE or victim.ref in survey.short:
                continue
            key = shape.demands.node_rule, shape.spec.tolerations
            if key not in known:
                known[key] = _closed_part(shape, lasting if _aims_at_a_pool(shape) else [], nodes)
            taints, blames, part = known[key]
            if taints:
                yield Hazard(victim, _summary(victim, shape, taints, part), blames)


def _closed_part(shape: Shape, lasting: list[Taint], nodes: NodeTable) -> tuple[list[Taint], list[Blame], str]:
    """The taints that close some of the nodes that it selects, those nodes, and their share in words."""
    aimed = ~nodes.excluded_by(shape.demands.node_rule)
    taints = [t for t in lasting if not t.tolerated_by(shape.spec.tolerations) and aimed[nodes.tainted[t]].any()]
    blames = {}
    for taint in reversed(taints):
        for node in (nodes.nodes[number] for number in nodes.tainted[taint] if aimed[number]):
            field = f"spec.taints[{node.spec.taints.index(taint)}]"
            blames[node.name] = Blame(node.ref, field, 1, str(taint), f"has the taint {taint}")
    part = f"{len(blames)} of the {aimed.sum()} nodes" if aimed.sum() > 1 else "the only node"
    return taints, [blames[name] for name in sorted(blames)], f"{part} that it selects"
