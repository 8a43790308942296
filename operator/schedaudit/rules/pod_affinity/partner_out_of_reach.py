from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import pod_affinity, rollout_strategy
from schedaudit.rules.base import Rule
from schedaudit.rules.pod_affinity import affinity_partners
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


class PartnerOutOfReach(Rule):
    name = "partner-out-of-reach"
    title = "The nodes beside its partner cannot take it"
    finds = "A required pod affinity that confines a pod to nodes that are full, tainted, cordoned or not selected."
    hurts = "The cluster has room, but not where the pod must be, and the partner is not moved for it."
    example = "A sidecar service must share a node with the database, whose node has 100m of CPU left."
    way_out = "Make room beside the partner, widen the topology key, or make the term a preference."

    causes = (Cause.AFFINITY,)
    fix_generators = (
        pod_affinity.prefer_affinity,
        rollout_strategy.stop_old_pods_first,
        rollout_strategy.want_fewer_pods,
    )

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        names = affinity_partners.partner_names(
            affinity_partners.partners(diagnosis), diagnosis
        ) or affinity_partners.wanted(diagnosis)
        beside = ~diagnosis.refused(Cause.AFFINITY)
        keys = listing(term.topology_key for term in diagnosis.shape.affinity)
        why = diagnosis.why_refused(beside) if beside.any() else f"no node shares a {keys} with them"
        return f"{diagnosis.victim.ref.name} must run beside {names}, and {why}"
