from collections.abc import Iterator

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.selectors import Selector
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import pod_affinity
from schedaudit.fixes.candidate import Candidate
from schedaudit.rules.base import Rule
from schedaudit.rules.pod_affinity import affinity_targets
from schedaudit.scheduler.filters.base import Cause


def _matching_in_any_namespace(diagnosis: Diagnosis) -> list[Pod]:
    """Return the pods that have the required labels, whatever their namespace."""
    return affinity_targets.matching_pods(
        diagnosis, *(PodSelector(t.pods.labels, frozenset(), Selector()) for t in diagnosis.shape.affinity)
    )


class NoPartner(Rule):
    name = "no-partner"
    title = "No running pod satisfies the pod affinity"
    description = (
        "A required pod affinity matches no running pod. The label is wrong, the pod is in another namespace, or two "
        "terms match only two different pods."
    )
    impact = "A term covers only its own namespace unless it lists others, and one pod must match all the terms."
    example = "A volume server must share a node with app=catalog, which runs in another namespace."
    remediation = "Correct the label, list the other pod's namespace, or make the term preferred."

    causes = (Cause.AFFINITY,)
    is_conclusive = True
    fix_generators = (pod_affinity.prefer_affinity,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.refuses_all(Cause.AFFINITY) and not affinity_targets.matching_pods(diagnosis)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        return [affinity_targets.own_term(diagnosis)]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim, terms = diagnosis.victim.ref, diagnosis.shape.affinity
        need = f"{victim.name} must run beside a pod with {affinity_targets.wanted(diagnosis)}"
        if len(terms) > 1 and all(affinity_targets.matching_pods(diagnosis, term.pods) for term in terms):
            return f"{need}: each term matches some pods, but the scheduler requires one pod that matches them all"
        if absent := [workload.ref for workload, _ in affinity_targets.matching_workloads(diagnosis)]:
            return f"{need}, and {diagnosis.audience.clause(absent, 'has', 'have')} no pod on a node"
        if diagnosis.audience.is_tenant:  # A tenant must not be able to probe the labels of other namespaces.
            return f"{need}, and there is none in the namespaces that the term covers"
        if elsewhere := list(map(diagnosis.workload_of, _matching_in_any_namespace(diagnosis))):
            who = diagnosis.audience.clause(elsewhere, "carries", "carry")
            return f"{need}: {who} those labels, but in a namespace that the term does not list"
        return f"{need}, and there is none"

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        if not affinity_targets.matching_workloads(diagnosis):
            yield from pod_affinity.list_namespaces(
                diagnosis, sorted({p.namespace for p in _matching_in_any_namespace(diagnosis)})
            )
        yield from super().candidates(diagnosis)
