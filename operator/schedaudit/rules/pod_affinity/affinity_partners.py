"""What the rules about required pod affinity have in common."""

from collections.abc import Iterable

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.graph import RelationGraph
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.inter_pod_affinity import AFFINITY_FIELD
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing


def partners(diagnosis: Diagnosis, *selectors: PodSelector) -> list[Pod]:
    """The bound pods that match all the selectors; by default, those of all the victim's terms."""
    placement = diagnosis.placement
    tally = placement.selected(*(selectors or (term.pods for term in diagnosis.shape.affinity)))
    return [pod for node in sorted(tally.by_node) for pod in placement.pods_on(node) if tally.counts(pod)]


def owners(pods: Iterable[Pod], diagnosis: Diagnosis) -> list[Ref]:
    workloads = ((pod, diagnosis.state.workloads.of(pod)) for pod in pods)
    return list(dict.fromkeys(workload.ref if workload else pod.ref for pod, workload in workloads))


def partner_names(pods: Iterable[Pod], diagnosis: Diagnosis) -> str:
    victim = diagnosis.victim.ref
    return listing(
        "its own pods" if ref == victim else ref.seen_from(victim.namespace) for ref in owners(pods, diagnosis)
    )


def answers(shape: PodShape, asking: PodShape, diagnosis: Diagnosis) -> bool:
    return bool(asking.affinity) and all(diagnosis.placement.selects(term.pods, shape) for term in asking.affinity)


def absent_partners(diagnosis: Diagnosis) -> list[tuple[Workload, PodShape]]:
    """Other workloads that would be partners, if they had a pod on a node."""
    state = diagnosis.state
    graph = RelationGraph(state.placement, [(diagnosis.victim.ref, diagnosis.shape)], is_required_only=True)
    others = filter(None, map(state.workloads.get, graph.carriers(diagnosis.shape.affinity[0].pods)))
    shaped = ((w, shapes_of(w, state.snapshot)[0]) for w in others if w is not diagnosis.victim)
    return [(workload, shape) for workload, shape in shaped if answers(shape, diagnosis.shape, diagnosis)]


def wanted(diagnosis: Diagnosis) -> str:
    return listing(str(term.pods) for term in diagnosis.shape.affinity)


def own_term(diagnosis: Diagnosis) -> Blame:
    victim, term = diagnosis.victim, diagnosis.shape.affinity[0]
    closed = int((diagnosis.refused(Cause.AFFINITY) & diagnosis.targeted).sum())
    detail = f"needs a pod with {wanted(diagnosis)} in the same {term.topology_key}"
    return Blame(victim.ref, victim.field(f"spec.{AFFINITY_FIELD}[0]"), closed, str(term.pods), detail)
