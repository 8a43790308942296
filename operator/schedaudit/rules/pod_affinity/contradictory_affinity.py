from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.culprits import minimal_culprits
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import pod_affinity
from schedaudit.rules.base import Rule
from schedaudit.rules.pod_affinity import affinity_targets
from schedaudit.scheduler.filters.base import Cause


def _repelled_targets(diagnosis: Diagnosis) -> list[Pod]:
    """Return the matching pods if an anti-affinity rules out the domain of every one of them."""
    shape, placement = diagnosis.shape, diagnosis.placement
    keys = {term.topology_key for term in shape.affinity}
    found = affinity_targets.matching_pods(diagnosis) if keys else []

    def covers(key: str, node: int) -> bool:
        ruled_out = set(placement.nodes.topology(key).nodes_with(node))
        return any(ruled_out.issuperset(placement.nodes.topology(own).nodes_with(node)) for own in keys)

    def repels(target: Pod) -> bool:
        terms = [t for t in shape.anti_affinity if placement.selects(t.pods, target.shape)]
        terms += [t for t in target.shape.anti_affinity if placement.selects(t.pods, shape)]
        return any(covers(term.topology_key, placement.node_of[target]) for term in terms)

    return found if all(map(repels, found)) else []


class ContradictoryAffinity(Rule):
    name = "contradictory-affinity"
    title = "The pod must run both beside and apart from the same pods"
    description = "Every pod that satisfies a required pod affinity is also ruled out by a required anti-affinity."
    impact = "No node can ever satisfy both, however many are added."
    example = "A worker needs app=cache on its node, and avoids tier=backend, which the cache also carries."
    remediation = "Narrow the anti-affinity's selector, or make one of the two terms preferred."

    causes = (Cause.AFFINITY, Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY)
    is_conclusive = True
    fix_generators = (
        pod_affinity.narrow_anti_affinity,
        pod_affinity.prefer_anti_affinity,
        pod_affinity.prefer_affinity,
    )

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(_repelled_targets(diagnosis))

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        return minimal_culprits(diagnosis, self.causes, own=[affinity_targets.own_term(diagnosis)])

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim = diagnosis.victim.ref
        names = affinity_targets.owner_names(_repelled_targets(diagnosis), diagnosis)
        need = f"{victim.name} must run beside {names} ({affinity_targets.wanted(diagnosis)})"
        return f"{need}, but a required anti-affinity forbids that"
