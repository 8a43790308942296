from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import pod_affinity
from schedaudit.rules.base import Rule
from schedaudit.rules.pod_affinity import affinity_targets
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.inter_pod_affinity import AFFINITY_FIELD
from schedaudit.snapshot.workload import Workload


def _cycle(diagnosis: Diagnosis) -> list[Workload]:
    """Return a chain of workloads without bound pods, each waiting for the next and the last for the victim."""
    import networkx as nx  # It is slow to import, and some commands need no graph.

    state, victim = diagnosis.state, diagnosis.victim
    pending = (model.workload for _, model in sorted(state.models.items()) if model.pending)
    waiting = {workload: shapes_of(workload, state.snapshot)[0] for workload in pending}
    waits_for = nx.DiGraph([(victim, w) for w, _ in affinity_targets.matching_workloads(diagnosis) if w in waiting])
    if not waits_for:
        return []
    needy = {workload: shape for workload, shape in waiting.items() if shape.affinity and workload is not victim}
    for workload, asking in needy.items():
        waits_for.add_edges_from(
            (workload, w) for w, s in needy.items() if affinity_targets.satisfies(s, asking, diagnosis)
        )
    for last, path in nx.single_source_shortest_path(waits_for, victim).items():
        if last in needy and affinity_targets.satisfies(diagnosis.shape, needy[last], diagnosis):
            return path[1:]
    return []


class CircularAffinity(Rule):
    name = "circular-affinity"
    title = "Workloads wait for each other to start"
    description = "Required pod affinities form a cycle, and none of the workloads in it has a pod on a node."
    impact = "This works as long as one of them runs. On a fresh install, or once all are down, none can start first."
    example = "The web tier must run beside the cache, and the cache beside the web tier."
    remediation = "Make one of the terms preferred instead of required."

    is_conclusive = True
    fix_generators = (pod_affinity.prefer_affinity,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return (
            diagnosis.refuses_all(Cause.AFFINITY)
            and not affinity_targets.matching_pods(diagnosis)
            and bool(_cycle(diagnosis))
        )

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        own = affinity_targets.own_term(diagnosis)
        detail = "also waits for a pod that its pod affinity requires"
        field = f"spec.{AFFINITY_FIELD}[0]"
        return [*(own._replace(owner=w.ref, field=w.field(field), detail=detail) for w in _cycle(diagnosis)), own]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim = diagnosis.victim.ref
        chain = ", which waits for ".join(diagnosis.audience.name(culprit.owner) for culprit in culprits)
        return f"{victim.name} must run beside {chain}: none of them can start first"
