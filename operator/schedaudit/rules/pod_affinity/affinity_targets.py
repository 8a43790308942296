"""The rules about required pod affinity share these functions."""

from collections.abc import Iterable

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.graph import RelationGraph
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.inter_pod_affinity import AFFINITY_FIELD
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing


def matching_pods(diagnosis: Diagnosis, *selectors: PodSelector) -> list[Pod]:
    """Return the bound pods that match all the selectors, which default to those of the victim's terms."""
    placement = diagnosis.placement
    counted = placement.selected(*(selectors or (term.pods for term in diagnosis.shape.affinity)))
    return [pod for node in sorted(counted.by_node) for pod in placement.pods_on(node) if counted.counts(pod)]


def owner_names(pods: Iterable[Pod], diagnosis: Diagnosis) -> str:
    victim, name = diagnosis.victim.ref, diagnosis.audience.name
    return listing("its own pods" if ref == victim else name(ref) for ref in map(diagnosis.workload_of, pods))


def satisfies(shape: PodShape, asking: PodShape, diagnosis: Diagnosis) -> bool:
    return bool(asking.affinity) and all(diagnosis.placement.selects(term.pods, shape) for term in asking.affinity)


def matching_workloads(diagnosis: Diagnosis) -> list[tuple[Workload, PodShape]]:
    """Return the other workloads that would satisfy the affinity if they had a pod on a node."""
    state = diagnosis.state
    graph = RelationGraph(state.placement, [(diagnosis.victim.ref, diagnosis.shape)], is_required_only=True)
    others = filter(None, map(state.workloads.get, graph.carriers(diagnosis.shape.affinity[0].pods)))
    shaped = ((w, shapes_of(w, state.snapshot)[0]) for w in others if w is not diagnosis.victim)
    return [(workload, shape) for workload, shape in shaped if satisfies(shape, diagnosis.shape, diagnosis)]


def wanted(diagnosis: Diagnosis) -> str:
    return listing(diagnosis.audience.selector(term.pods) for term in diagnosis.shape.affinity)


def own_term(diagnosis: Diagnosis) -> Culprit:
    victim, term = diagnosis.victim, diagnosis.shape.affinity[0]
    ruled_out = diagnosis.refused(Cause.AFFINITY) & diagnosis.targeted
    detail = f"needs a pod with {wanted(diagnosis)} in the same {term.topology_key}"
    field = victim.field(f"spec.{AFFINITY_FIELD}[0]")
    own = Culprit(victim.ref, field, 0, diagnosis.audience.selector(term.pods), detail)
    return own.ruling_out(ruled_out, diagnosis.nodes)
