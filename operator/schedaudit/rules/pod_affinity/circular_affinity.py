from collections.abc import Sequence

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import pod_affinity
from schedaudit.rules.base import Rule
from schedaudit.rules.pod_affinity import affinity_partners
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.inter_pod_affinity import AFFINITY_FIELD
from schedaudit.snapshot.workload import Workload


def _circle(diagnosis: Diagnosis) -> list[Workload]:
    """Workloads without a bound pod that wait, one for the next, and the last for the victim."""
    state = diagnosis.state
    waiting = {
        a.workload: shapes_of(a.workload, state.snapshot)[0] for _, a in sorted(state.models.items()) if a.pending
    }
    import networkx as nx  # It is slow to import, and some commands need no graph.

    victim = diagnosis.victim
    waits_for = nx.DiGraph([(victim, w) for w, _ in affinity_partners.absent_partners(diagnosis) if w in waiting])
    if not waits_for:
        return []
    needy = {workload: shape for workload, shape in waiting.items() if shape.affinity and workload is not victim}
    for workload, asking in needy.items():
        waits_for.add_edges_from(
            (workload, w) for w, s in needy.items() if affinity_partners.answers(s, asking, diagnosis)
        )
    for last, path in nx.single_source_shortest_path(waits_for, victim).items():
        if last in needy and affinity_partners.answers(diagnosis.shape, needy[last], diagnosis):
            return path[1:]
    return []


class CircularAffinity(Rule):
    name = "circular-affinity"
    title = "Workloads each wait for the other to start"
    finds = "Workloads whose required pod affinities form a circle, while none of them has a pod on a node."
    hurts = "It works for as long as one of them runs. On a fresh install, or once all are down, none can be first."
    example = "The web tier must run beside the cache, and the cache beside the web tier."
    way_out = "Make one of the terms a preference."

    fix_generators = (pod_affinity.prefer_affinity,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return (
            diagnosis.closes_all(Cause.AFFINITY)
            and not affinity_partners.partners(diagnosis)
            and bool(_circle(diagnosis))
        )

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        own = affinity_partners.own_term(diagnosis)
        detail = "waits for a partner too"
        return [
            *(
                Blame(w.ref, w.field(f"spec.{AFFINITY_FIELD}[0]"), own.nodes, own.label, detail)
                for w in _circle(diagnosis)
            ),
            own,
        ]

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim = diagnosis.victim.ref
        chain = ", which waits for ".join(blame.owner.seen_from(victim.namespace) for blame in culprits)
        return f"{victim.name} must run beside {chain}: none of them can be first"
