from collections.abc import Sequence

from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.culprits import Blame, minimal_blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import pod_affinity
from schedaudit.rules.base import Rule
from schedaudit.rules.pod_affinity import affinity_partners
from schedaudit.scheduler.filters.base import Cause


def _repelling_partners(diagnosis: Diagnosis) -> list[Pod]:
    """The partners, if each one closes to the victim the very domain that it opens."""
    shape, placement = diagnosis.shape, diagnosis.placement
    keys = {term.topology_key for term in shape.affinity}
    found = affinity_partners.partners(diagnosis) if keys else []

    def covers(key: str, node: int) -> bool:
        closed = set(placement.nodes.topology(key).nodes_with(node))
        return any(closed.issuperset(placement.nodes.topology(own).nodes_with(node)) for own in keys)

    def repels(partner: Pod) -> bool:
        terms = [t for t in shape.anti_affinity if placement.selects(t.pods, partner.shape)]
        terms += [t for t in partner.shape.anti_affinity if placement.selects(t.pods, shape)]
        return any(covers(term.topology_key, placement.node_of[partner]) for term in terms)

    return found if all(map(repels, found)) else []


class ContradictoryAffinity(Rule):
    name = "contradictory-affinity"
    title = "It must run both beside and apart from the same pods"
    finds = "A required pod affinity whose every partner is also kept away by a required anti-affinity."
    hurts = "No node can ever satisfy both, however many are added."
    example = "A worker needs app=cache on its node, and avoids tier=backend, which the cache also carries."
    way_out = "Narrow the anti-affinity's selector, or make one of the two a preference."

    causes = (Cause.AFFINITY, Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY)
    fix_generators = (
        pod_affinity.narrow_anti_affinity,
        pod_affinity.prefer_anti_affinity,
        pod_affinity.prefer_affinity,
    )

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(_repelling_partners(diagnosis))

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        victim = diagnosis.victim.ref
        return [
            affinity_partners.own_term(diagnosis),
            *(b for b in minimal_blame(diagnosis, self.causes) if b.owner != victim),
        ]

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim = diagnosis.victim.ref
        names = affinity_partners.partner_names(_repelling_partners(diagnosis), diagnosis)
        need = f"{victim.name} must run beside {names} ({affinity_partners.wanted(diagnosis)})"
        return f"{need}, and an anti-affinity forbids just that"
