"""This module finds the pods that a drain would wait for in vain, and the PodDisruptionBudgets that hold them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from schedaudit.apiserver.eviction import BudgetStatus
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.diagnosis.lint_context import LintContext, replicas_of
from schedaudit.simulation.core.eviction import budget_status, drained_pods, is_allowed, pdbs_of, unplaced_pods
from schedaudit.simulation.core.health import is_healthy, placed_pods
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


class Budget(NamedTuple):
    status: BudgetStatus
    pods: PodSelector
    workloads: list[Workload]
    """It selects the pods of these workloads."""
    at_best: BudgetStatus
    """This would be its status if every pod of those workloads were healthy."""

    @property
    def pdb(self) -> PodDisruptionBudget:
        return self.status.pdb

    @property
    def never_allows(self) -> bool:
        return not self.at_best.disruptions_allowed


def never_allow(budgets: list[Budget]) -> bool:
    """Return whether a pod under these budgets could not be evicted even if all their pods were healthy."""
    return len(budgets) > 1 or budgets[0].never_allows


def budgets_of(pod: Pod, state: SimulationState) -> list[Budget]:
    return [_budget(pdb, pods, state) for pdb, pods in pdbs_of(pod.shape, state)]


class RefusedEviction(NamedTuple):
    pod: Pod
    node: int
    budgets: list[Budget]


def refused_evictions(nodes: Iterable[int], state: SimulationState) -> Iterator[RefusedEviction]:
    """Drain each node alone. An evicted pod that has a controller is taken to be replaced, and a bare one is not."""
    budgets: dict[Ref, Budget] = {}
    of_shape: dict[PodShape, list[Budget]] = {}
    for node in nodes:
        lost: Counter[Ref] = Counter()
        for pod in drained_pods(state, node):
            if pod.shape not in of_shape:
                selecting = pdbs_of(pod.shape, state)
                budgets |= {pdb.ref: _budget(pdb, pods, state) for pdb, pods in selecting if pdb.ref not in budgets}
                of_shape[pod.shape] = [budgets[pdb.ref] for pdb, _ in selecting]
            own = [_without(each, lost[each.pdb.ref]) for each in of_shape[pod.shape]]
            if not is_allowed(pod, [each.status for each in own], state.clock):
                yield RefusedEviction(pod, node, own)
            elif pod.owner is None and is_healthy(pod, state.clock):
                lost.update(each.pdb.ref for each in own)


def _without(budget: Budget, pods: int) -> Budget:
    if not pods:
        return budget
    status, at_best = (each._replace(healthy=each.healthy - pods) for each in (budget.status, budget.at_best))
    return budget._replace(status=status, at_best=at_best)


def _budget(pdb: PodDisruptionBudget, pods: PodSelector, state: SimulationState) -> Budget:
    status, placed = budget_status(pdb, pods, state), [pod for pod in placed_pods(pods, state) if not pod.terminating]
    waiting = [
        *(each[0] for each in state.queue.pods.values()),
        *(m.denial[1] for m in state.denied.values() if m.denial),
    ]
    selected = [*placed, *(pod for pod in waiting if state.placement.selects(pods, pod.shape))]
    workloads = sorted(set(filter(None, map(state.workloads.of, selected))), key=lambda workload: workload.ref)
    missing = sum(max(0, model.wanted - len(model.bound())) for model in map(state.peek, workloads))
    return Budget(status, pods, workloads, status._replace(healthy=len(placed) + missing))


def budget_of_manifests(pdb: PodDisruptionBudget, pods: PodSelector, context: LintContext) -> Budget:
    """Describe the budget as it is once every workload that it selects has all its pods."""
    state = context.state
    carriers = list(filter(None, map(state.workloads.get, context.graph.carriers(pods))))
    covered = sum(selected_replicas(workload, pods, context) for workload in carriers)
    owners = (*carriers, *filter(None, map(state.workloads.of, unplaced_pods(pdb, pods, state))))
    status = BudgetStatus.of(pdb, covered, covered, {workload: replicas_of(workload) for workload in owners})
    return Budget(status, pods, carriers, status)


def selected_replicas(workload: Workload, pods: PodSelector, context: LintContext) -> int:
    """Count the selected pods. A selector may match only some of a workload's pods, such as its leader."""
    replicas, shapes = replicas_of(workload), [pod.shape for pod in workload.pods]
    verdicts = {shape: context.state.placement.selects(pods, shape) for shape in set(shapes)}
    return min(replicas, sum(map(verdicts.__getitem__, shapes))) if len(set(verdicts.values())) > 1 else replicas
