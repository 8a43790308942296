"""The workloads that are tied to some pods by a term, a spread, a port, a claim or a budget."""

from collections.abc import Container, Iterator

from schedaudit.apiserver.workload_shapes import cross_namespace, selectors_of, shapes_of
from schedaudit.cluster.affinity_terms import PodSelector, Term
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import ShapeIndex, TermIndex
from schedaudit.simulation.core.eviction import pdbs_in
from schedaudit.snapshot.workload import WorkloadIndex


def relatives(shapes: list[PodShape], known: Container[Ref], placement: Placement) -> list[Ref]:
    """Other workloads that select one of these shapes, are selected by one, or share a port, claim or budget."""
    snapshot, workloads = placement.snapshot, WorkloadIndex(placement.snapshot)
    index, near = ShapeIndex(dict.fromkeys(shapes)), {shape.namespace for shape in shapes}

    def selects_one(pods: PodSelector) -> bool:
        return any(placement.selects(pods, shape) for shape in index.candidates(pods))

    selectors = {selector for shape in shapes for selector in selectors_of(shape)}
    selectors.update(pods for name in near for _, pods in pdbs_in(snapshot.scope(name)) if selects_one(pods))
    selecting = TermIndex()
    for selector in selectors:
        selecting.add(Term(selector, ""))
    holdings = {holding for shape in shapes for holding in _holdings(shape)}

    def is_related(shape: PodShape) -> bool:
        return bool(
            selecting.matching(shape, placement.namespace_labels(shape.namespace))
            or any(map(selects_one, selectors_of(shape)))
            or (holdings and not holdings.isdisjoint(_holdings(shape)))
        )

    far = [selector for selector in selectors if selector.namespace_labels is not None or selector.namespaces - near]
    if far:
        near |= {
            name for name in snapshot.scopes if any(s.reaches(name, placement.namespace_labels(name)) for s in far)
        }
    candidates = cross_namespace(workloads) | {name: workloads.in_namespace(name) for name in near if name}
    return [
        workload.ref
        for group in candidates.values()
        for workload in group
        if workload.ref not in known and any(map(is_related, shapes_of(workload, snapshot)))
    ]


def _holdings(shape: PodShape) -> Iterator[object]:
    """Its host ports and claims."""
    yield from (port[:2] for port in shape.demands.ports)
    claims = (volume.persistent_volume_claim for volume in shape.spec.volumes)
    yield from ((shape.namespace, claim.claim_name) for claim in claims if claim)
