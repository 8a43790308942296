from collections.abc import Sequence

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.fixes import affinities, rollouts
from schedaudit.audit.rules import affinity
from schedaudit.audit.rules.base import Rule
from schedaudit.audit.wording import listing
from schedaudit.scheduler.filters.base import Cause


class PartnerOutOfReach(Rule):
    name = "partner-out-of-reach"
    title = "The nodes beside its partner cannot take it"
    finds = "A required pod affinity that confines a pod to nodes that are full, tainted, cordoned or not selected."
    hurts = "The cluster has room, but not where the pod must be, and the partner is not moved for it."
    example = "A sidecar service must share a node with the database, whose node has 100m of CPU left."
    way_out = "Make room beside the partner, widen the topology key, or make the term a preference."

    causes = (Cause.AFFINITY,)
    remedies = (affinities.prefer_affinity, rollouts.stop_old_pods_first, rollouts.want_fewer_pods)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        names = affinity.partner_names(affinity.partners(diagnosis), diagnosis) or affinity.wanted(diagnosis)
        beside = ~diagnosis.refused(Cause.AFFINITY)
        keys = listing(term.topology_key for term in diagnosis.shape.affinity)
        why = diagnosis.why_refused(beside) if beside.any() else f"no node shares a {keys} with them"
        return f"{diagnosis.victim.ref.name} must run beside {names}, and {why}"
