"""This module applies PodDisruptionBudgets as the Eviction API does in a drain."""

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.base import resolve
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.snapshot import Scope


def pdbs_in(scope: Scope) -> list[tuple[PodDisruptionBudget, PodSelector]]:
    def compile_all() -> list[tuple[PodDisruptionBudget, PodSelector]]:
        pdbs = [pdb for _, pdb in sorted(scope.table(PodDisruptionBudget).items())]
        return [(b, PodSelector(b.spec.selector.compile(), frozenset((scope.name,)))) for b in pdbs if b.spec.selector]

    return scope.memo.get(pdbs_in, compile_all)


def pdbs_of(shape: PodShape, state: SimulationState) -> list[tuple[PodDisruptionBudget, PodSelector]]:
    pdbs = pdbs_in(state.snapshot.scope(shape.namespace))
    return [(pdb, pods) for pdb, pods in pdbs if state.placement.selects(pods, shape)]


def must_stay(pdb: PodDisruptionBudget, expected: int) -> int:
    """Return how many of the expected pods must stay healthy."""
    if pdb.spec.max_unavailable is not None:
        return max(0, expected - resolve(pdb.spec.max_unavailable, expected, round_up=True))
    return resolve(pdb.spec.min_available or 0, expected, round_up=True)


def disruptions_allowed(pdb: PodDisruptionBudget, pods: PodSelector, state: SimulationState) -> int:
    placement, spec = state.placement, pdb.spec
    healthy = sum(placement.selected(pods, with_terminating=False).by_node.values())
    if isinstance(spec.min_available, int):
        return healthy - spec.min_available
    shapes = [shape for shape in placement.index.shapes.candidates(pods) if placement.selects(pods, shape)]
    owners = {state.workloads.of(pod) for shape in shapes for pod in placement.index.pods[shape]}
    expected = sum(state.peek(workload).wanted for workload in owners if workload)
    return healthy - must_stay(pdb, expected)


def is_drained(pod: Pod) -> bool:
    """Return whether `kubectl drain --ignore-daemonsets` evicts the pod."""
    return not (pod.terminating or pod.is_static or (pod.owner and pod.owner.kind == "DaemonSet"))


def drained_pods(state: SimulationState, node: int) -> list[Pod]:
    return list(filter(is_drained, state.placement.pods_on(node)))


def may_evict(pod: Pod, state: SimulationState) -> bool:
    """The Eviction API always refuses to evict a pod that has several PodDisruptionBudgets."""
    pdbs = pdbs_of(pod.shape, state)
    return not pdbs or (len(pdbs) == 1 and disruptions_allowed(*pdbs[0], state) > 0)
