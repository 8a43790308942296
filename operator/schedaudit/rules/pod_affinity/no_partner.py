from collections.abc import Iterator, Sequence

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.selectors import Selector
from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import pod_affinity
from schedaudit.fixes.candidate import Candidate
from schedaudit.rules.base import Rule
from schedaudit.rules.pod_affinity import affinity_partners
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import doing


def _partners_elsewhere(diagnosis: Diagnosis) -> list[Pod]:
    """Pods with the right labels, in any namespace."""
    return affinity_partners.partners(
        diagnosis, *(PodSelector(t.pods.labels, frozenset(), Selector()) for t in diagnosis.shape.affinity)
    )


class NoPartner(Rule):
    name = "no-partner"
    title = "It must run beside a pod that does not exist"
    finds = (
        "A required pod affinity that no running pod answers: the label is wrong, the partner is in another "
        "namespace, or two terms are met only by two different pods."
    )
    hurts = "A term looks only in its own namespace unless it lists others, and one pod must answer all the terms."
    example = "A volume server must share a node with app=catalog, which runs in another namespace."
    way_out = "Correct the label, list the partner's namespace, or make the term a preference."

    causes = (Cause.AFFINITY,)
    fix_generators = (pod_affinity.prefer_affinity,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.closes_all(Cause.AFFINITY) and not affinity_partners.partners(diagnosis)

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        return [affinity_partners.own_term(diagnosis)]

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, terms = diagnosis.victim.ref, diagnosis.shape.affinity
        need = f"{victim.name} must run beside a pod with {affinity_partners.wanted(diagnosis)}"
        if len(terms) > 1 and all(affinity_partners.partners(diagnosis, term.pods) for term in terms):
            return f"{need}: each term has its pods, but the scheduler wants one pod that answers them all"
        if absent := [workload.ref for workload, _ in affinity_partners.absent_partners(diagnosis)]:
            return f"{need}, and {doing(absent, victim, 'has', 'have')} no pod on a node"
        if elsewhere := affinity_partners.owners(_partners_elsewhere(diagnosis), diagnosis):
            who = doing(elsewhere, victim, "carries", "carry")
            return f"{need}: {who} that, but in a namespace that the term does not list"
        return f"{need}, and there is none"

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        if not affinity_partners.absent_partners(diagnosis):
            yield from pod_affinity.list_namespaces(
                diagnosis, sorted({p.namespace for p in _partners_elsewhere(diagnosis)})
            )
        yield from super().candidates(diagnosis)
