"""This module applies PodDisruptionBudgets as the Eviction API does in a drain."""

from collections.abc import Sequence
from itertools import chain

from schedaudit.apiserver.eviction import BudgetStatus, needs_scale
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.simulation.core.health import is_healthy, placed_pods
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


def unplaced_pods(pdb: PodDisruptionBudget, pods: PodSelector, state: SimulationState) -> list[Pod]:
    """List the selected pods that are on no node in the snapshot. A budget counts finished ones too."""
    scope = state.snapshot.scope(pdb.namespace)
    found = scope.memo.get(unplaced_pods, lambda: [p for p in scope.table(Pod).values() if p.finished or not p.node])
    return [pod for pod in found if state.placement.selects(pods, pod.shape)]


def budget_status(pdb: PodDisruptionBudget, pods: PodSelector, state: SimulationState) -> BudgetStatus:
    placed = list(placed_pods(pods, state))
    queued = (
        each
        for shape, each in state.queue.pods.items()
        if shape.namespace == pdb.namespace and state.placement.selects(pods, shape)
    )
    selected = {*placed, *unplaced_pods(pdb, pods, state), *chain.from_iterable(queued)}
    owners = set(filter(None, map(state.workloads.of, selected))) if needs_scale(pdb) else set()
    healthy = sum(is_healthy(pod, state.clock) for pod in placed)
    return BudgetStatus.of(pdb, healthy, len(selected), {owner: state.peek(owner).wanted for owner in owners})


def is_drained(pod: Pod) -> bool:
    """Return whether `kubectl drain --ignore-daemonsets` evicts the pod."""
    return not (pod.terminating or pod.is_static or (pod.owner and pod.owner.kind == "DaemonSet"))


def drained_pods(state: SimulationState, node: int) -> list[Pod]:
    return list(filter(is_drained, state.placement.pods_on(node)))


def is_allowed(pod: Pod, statuses: Sequence[BudgetStatus], clock: Clock) -> bool:
    """Decide the eviction of a pod on a node. The Eviction API always refuses one that has several budgets."""
    is_ready = is_healthy(pod, clock)
    if not statuses or pod.terminating or (pod.phase == "Pending" and not is_ready):
        return True
    return len(statuses) == 1 and statuses[0].allows(is_ready)


def may_evict(pod: Pod, state: SimulationState) -> bool:
    return is_allowed(pod, [budget_status(pdb, pods, state) for pdb, pods in pdbs_of(pod.shape, state)], state.clock)
