from collections.abc import Iterator

from schedaudit.cluster.namespace_objects import PriorityClass
from schedaudit.cluster.requests import qos_class
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.rules.base import Rule, StaticFinding

_NEVER_EVICTED = 2_000_000_000
"""A kubelet treats pods of at least this priority as critical."""


class EvictedFirst(Rule):
    name = "evicted-first"
    title = "A high-priority pod is among the first to be evicted"
    description = "A BestEffort workload has a priority above the default and below that of system-critical pods."
    impact = (
        "A kubelet that runs out of memory first evicts the pods that use more than they request, and considers "
        "priority only among those. A pod that requests nothing is always one of them."
    )
    example = "A payment service has the PriorityClass business-critical and no requests. A batch job outlives it."
    remediation = "Request the memory that it uses."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        classes = context.state.snapshot.table(PriorityClass).values()
        usual = max([0, *(known.value for known in classes if known.global_default)])
        for victim in context.subjects:
            shape = context.shape(victim)
            if usual < shape.priority < _NEVER_EVICTED and qos_class(context.admitted(victim)) == "BestEffort":
                field = victim.field("spec.containers[0].resources")
                culprit = Culprit(victim.ref, field, 0, "BestEffort", "requests no CPU or memory")
                rank = shape.spec.priority_class_name or shape.priority
                summary = (
                    f"{victim.ref.name} has the priority {rank} but {culprit.detail}, "
                    "so a node that runs out of memory evicts it before less important pods"
                )
                yield StaticFinding(victim, summary, [culprit])
