from collections.abc import Iterator

import numpy as np

from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext, replicas_of
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count


class AllInOnePlace(Rule):
    name = "all-in-one-place"
    title = "All replicas are on one node or in one zone"
    description = (
        "All of a workload's two or more replicas run on one node or in one zone, although it could use others. A "
        "workload that a pod affinity, a ResourceClaim or a shared PersistentVolumeClaim may hold "
        "together is not reported."
    )
    impact = "One failure stops every replica. By default the scheduler only prefers to spread, and never moves a pod."
    example = "Both CoreDNS pods started when the cluster had one node, and are still there."
    remediation = "Add a topology spread constraint, and restart the workload."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        victims = (each for each in context.subjects if len(each.pods) > 1 and each.ref not in context.short)
        return filter(None, (_finding_for(victim, context) for victim in victims))


def _finding_for(victim: Workload, context: LintContext) -> StaticFinding | None:
    placement = context.state.placement
    zones = placement.nodes.topology(ZONE)
    first = placement.node_of.get(victim.pods[0])
    if first is None:
        return None
    shares_node, zone = True, zones.ids[first]
    for pod in victim.pods:
        node = placement.node_of.get(pod)
        if node is None or pod.terminating or zones.ids[node] != zone:
            return None
        shares_node = shares_node and node == first
    if not (shares_node or zones.has[first]) or replicas_of(victim) != len(victim.pods):
        return None
    if _is_held_together(victim, context):
        return None
    domains = placement.nodes.each_alone if shares_node else zones
    fitting_nodes = (
        context.fitting_nodes(context.shape(victim)) & ~placement.cordoned & (domains.ids != domains.ids[first])
    )
    others = int(np.count_nonzero(domains.sum(fitting_nodes)[:-1]))
    if not others:
        return None
    place = domains.value_at(first)
    key, noun, where = (HOSTNAME, "node", f"on {place}") if shares_node else (ZONE, "zone", f"in the zone {place}")
    pods = "both pods" if len(victim.pods) == 2 else f"all {len(victim.pods)} pods"
    summary = f"{pods} of {victim.ref.name} run {where}, although it could use {count(others, f'other {noun}')}"
    field = victim.field("spec.topologySpreadConstraints")
    return StaticFinding(victim, summary, [Culprit(victim.ref, field, 0, key, f"is not required to spread over {key}")])


def _is_held_together(victim: Workload, context: LintContext) -> bool:
    shape, storage = context.shape(victim), context.state.placement.storage
    if shape.affinity or shape.spec.node_name or shape.spec.resource_claims:
        return True
    in_common = {use.name for use in storage.claims(victim.pods[0])}
    shared = (use.claim for use in storage.claims(victim.pods[1]) if use.name in in_common)
    return any(claim is None or storage.is_for_one_node(claim) for claim in shared)
