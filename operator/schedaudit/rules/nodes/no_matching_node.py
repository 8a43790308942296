import numpy as np

from schedaudit.cluster.namespace_objects import RuntimeClass
from schedaudit.cluster.pod_shape import NodeRule
from schedaudit.diagnosis.culprits import culprits_of
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import node_selector
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import count, listing

_MOST_SAMPLED = 50


class NoMatchingNode(Rule):
    name = "no-matching-node"
    title = "The node selector matches no node"
    description = (
        "No node matches the node selector or required node affinity, or its requirements contradict each other."
    )
    impact = "Running pods stay when nodes are relabeled or replaced, but the next pod cannot be scheduled."
    example = "A database requires storage-type=local-ssd, and the nodes now say storage-type=local-nvme."
    remediation = "Correct the selector, or label the nodes."

    causes = (Cause.SELECTOR,)
    is_conclusive = True
    fix_generators = (node_selector.correct_selector, node_selector.drop_requirement)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return not diagnosis.targeted.any() or bool(diagnosis.led_by(Cause.OTHER))

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        if diagnosis.targeted.any():  # A filter that has no rule of its own refuses the nodes.
            return super().culprits(diagnosis)
        nodes, spec = diagnosis.nodes, diagnosis.shape.spec
        found = (
            (obstacle, node)
            for refusal in diagnosis.refusals(Cause.SELECTOR)
            for node in np.flatnonzero(refusal.nodes)[:_MOST_SAMPLED].tolist()
            for obstacle in diagnosis.feasibility.obstacles(refusal, node)
        )
        culprits = [culprit._replace(nodes=diagnosis.placement.node_count) for culprit in culprits_of(diagnosis, found)]
        runtime = diagnosis.state.snapshot.table(RuntimeClass).get(spec.runtime_class_name)
        added = NodeRule(tuple(sorted(runtime.scheduling.node_selector.items())) if runtime else ())
        ruled_out = nodes.excluded_by(added) & diagnosis.placement.present
        if not (runtime and ruled_out.any()):
            return culprits
        detail = f"confines the pod to nodes with {added}"
        culprit = Culprit(runtime.ref, "scheduling.nodeSelector", 0, str(added), detail).ruling_out(ruled_out, nodes)
        return [culprit] if culprit.nodes == diagnosis.placement.node_count else [*culprits, culprit]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        name, nodes, rule = diagnosis.victim.ref.name, diagnosis.nodes, diagnosis.shape.demands.node_rule
        if diagnosis.targeted.any():
            return f"{name} is refused by {listing(r.plugin.name for r in diagnosis.refusals(Cause.OTHER))}"
        if not diagnosis.placement.node_count:
            return f"no node is left for {name}"
        requirements = rule.alternatives()[0]
        unmet = [requirement for requirement in requirements if not nodes.meeting(requirement).any()]
        if unmet:
            near = node_selector.nearest_label(unmet[0], nodes)
            hint = f"; the most similar node label is {near[0]}={near[1]}" if near else ""
            if culprits and culprits[0].owner.kind == "RuntimeClass":
                hint += f"; its RuntimeClass {culprits[0].owner.name} adds the selector"
            return f"{name} needs a node with {listing(map(str, unmet))}, and there is none{hint}"
        if len(requirements) > 1 and not nodes.meeting_all(requirements).any():
            parts = listing((f"{r} ({count(int(nodes.meeting(r).sum()), 'node')})" for r in requirements), most=5)
            return f"{name} needs {parts}: each matches some nodes, but no node matches them all"
        return f"{name} needs a node with {culprits[0].label if culprits else rule}, and there is none"
