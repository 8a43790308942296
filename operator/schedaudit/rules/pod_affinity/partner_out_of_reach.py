from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import pod_affinity, replicas
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
from schedaudit.rules.pod_affinity import affinity_targets
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


class PartnerOutOfReach(Rule):
    name = "partner-out-of-reach"
    title = "The nodes that satisfy the pod affinity cannot take the pod"
    description = "A required pod affinity confines a pod to nodes that are full, tainted, cordoned or not selected."
    impact = "The cluster has capacity, but not where the pod must run, and the scheduler does not move the other pod."
    example = "A sidecar service must share a node with the database, whose node has 100m of CPU left."
    remediation = "Free capacity on those nodes, use a wider topology key, or make the term preferred."

    causes = (Cause.AFFINITY,)
    fix_generators = (pod_affinity.prefer_affinity, replicas.run_fewer_pods)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        targets = affinity_targets.matching_pods(diagnosis)
        names = affinity_targets.owner_names(targets, diagnosis) or affinity_targets.wanted(diagnosis)
        beside = diagnosis.spared_by(Cause.AFFINITY)
        keys = listing(term.topology_key for term in diagnosis.shape.affinity)
        why = phrases.why_refused(diagnosis, beside) if beside.any() else f"no node shares a {keys} with them"
        return f"{diagnosis.victim.ref.name} must run beside {names}, and {why}"
