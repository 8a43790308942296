from collections.abc import Sequence

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.rules import affinity
from schedaudit.audit.rules.base import Rule
from schedaudit.audit.wording import count, listing
from schedaudit.scheduler.filters.base import Cause


class PartnerOutOfReach(Rule):
    name = "partner-out-of-reach"
    title = "The nodes beside its partner cannot take it"
    finds = "A required pod affinity that confines a pod to nodes that are full, tainted, cordoned or not selected."
    hurts = "The cluster has room, but not where the pod must be, and the partner is not moved for it."
    example = "A sidecar service must share a node with the database, whose node has 100m of CPU left."
    way_out = "Make room beside the partner, widen the topology key, or make the term a preference."

    causes = (Cause.AFFINITY,)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim = diagnosis.victim.ref
        names = listing(
            ref.seen_from(victim.namespace) for ref in affinity.owners(affinity.partners(diagnosis), diagnosis)
        )
        beside = ~diagnosis.refused(Cause.AFFINITY)
        why = listing(diagnosis.feasibility.reasons(beside))
        return f"{victim.name} must run beside {names or affinity.wanted(diagnosis)}, and the {count(int(beside.sum()), 'node')} there cannot take it: {why}"
