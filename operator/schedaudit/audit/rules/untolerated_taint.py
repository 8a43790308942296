from collections.abc import Iterable, Iterator, Sequence

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.rules.base import Rule
from schedaudit.audit.rules.no_matching_node import alternatives
from schedaudit.audit.survey import Hazard, Survey
from schedaudit.audit.wording import count, listing
from schedaudit.cluster.admission.tolerations import is_automatic
from schedaudit.cluster.shape import Shape
from schedaudit.cluster.taints import CONTROL_PLANE_KEYS, Taint, Toleration
from schedaudit.scheduler.filters.base import Cause

_PLATFORM_KEYS = ("kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/", "topology.")


def near_miss(taint: Taint, tolerations: Iterable[Toleration]) -> tuple[Toleration, str] | None:
    """A toleration that was meant for the taint, and what is wrong with it."""
    for toleration in tolerations:
        if is_automatic(toleration):
            continue
        if toleration.key == taint.key and toleration.effect not in ("", taint.effect):
            return toleration, f"its toleration is for {toleration.effect}, and the taint is {taint.effect}"
        if toleration.key == taint.key:
            return (
                toleration,
                f'its toleration is for the value "{toleration.value}", and the taint has "{taint.value}"',
            )
        if toleration.key in CONTROL_PLANE_KEYS and taint.key in CONTROL_PLANE_KEYS:
            return toleration, f"it tolerates only the taint's other name, {toleration.key}"
        if toleration.key and toleration.key.lower().rpartition("/")[2] == taint.key.lower().rpartition("/")[2]:
            return toleration, f"its toleration spells the key {toleration.key}"
    return None


def aims_at_a_pool(shape: Shape) -> bool:
    """Whether its selector picks particular nodes, and does not merely rule out unsuitable ones."""
    requirements = (r for alternative in alternatives(shape.demands.node_rule) for r in alternative)
    return any(r.operator in ("In", "Exists") and not r.key.startswith(_PLATFORM_KEYS) for r in requirements)


def taints_in_the_way(diagnosis: Diagnosis) -> list[Taint]:
    """Those whose toleration would open most nodes come first."""
    tolerations, nodes = diagnosis.shape.spec.tolerations, diagnosis.nodes.nodes
    barriers = [b for b in diagnosis.barriers if not diagnosis.placement.cordoned[b.node]]
    direct = [b for b in barriers if not b.lacks_room and all(o.cause is Cause.TAINT for o in b.obstacles)]
    found = [
        [t for t in nodes[b.node].spec.taints if t.filters and not t.tolerated_by(tolerations)]
        for b in direct or ([] if diagnosis.usable.any() else barriers)
    ]
    ranked = sorted(found, key=lambda taints: (len(taints), not any(near_miss(t, tolerations) for t in taints)))
    return list(dict.fromkeys(taint for taints in ranked for taint in taints))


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

    def explains(self, diagnosis: Diagnosis) -> bool:
        taints, shape = taints_in_the_way(diagnosis), diagnosis.shape
        if not (diagnosis.usable & ~diagnosis.too_small).any():
            return (
                bool(taints)
                and not (
                    diagnosis.aimed
                    & ~diagnosis.nodes.untolerated(shape.spec.tolerations)
                    & ~diagnosis.usable
                    & ~diagnosis.too_small
                ).any()
            )
        return any(aims_at_a_pool(shape) or near_miss(taint, shape.spec.tolerations) for taint in taints)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        taints = taints_in_the_way(diagnosis)
        tainted = count(int((diagnosis.aimed & diagnosis.refused(Cause.TAINT)).sum()), "node")
        miss = near_miss(taints[0], diagnosis.shape.spec.tolerations)
        summary = (
            f"{diagnosis.victim.ref.name} does not tolerate {listing(map(str, taints))}, on {tainted} that it could use"
        )
        return f"{summary}: {miss[1]}" if miss else summary

    def hazards(self, survey: Survey) -> Iterator[Hazard]:
        from schedaudit.audit import graph

        nodes = survey.world.placement.nodes
        for victim in survey.subjects:
            shape = survey.shape(victim)
            group, tolerations = ("node group", shape.demands.node_rule), shape.spec.tolerations
            taints = [taint for _, taint in graph.related(survey.graph, group, graph.TAINTED_WITH)]
            taints = [
                t for t in taints if not t.tolerated_by(tolerations) and not t.key.startswith("node.kubernetes.io/")
            ]
            if not taints or not aims_at_a_pool(shape) or victim.ref in survey.short:
                continue
            aimed = ~nodes.excluded_by(shape.demands.node_rule)
            blames = {
                node: Blame(
                    nodes.nodes[node].ref,
                    f"spec.taints[{nodes.nodes[node].spec.taints.index(taint)}]",
                    1,
                    str(taint),
                    f"has the taint {taint}",
                )
                for taint in taints
                for node in nodes.tainted[taint]
                if aimed[node]
            }
            share = f"{len(blames)} of the {count(int(aimed.sum()), 'node')} that it selects"
            summary = f"{victim.ref.name} does not tolerate {listing(map(str, taints))}, on {share}"
            miss = near_miss(taints[0], tolerations)
            yield Hazard(
                victim, f"{summary}: {miss[1]}" if miss else summary, [blames[node] for node in sorted(blames)]
            )
