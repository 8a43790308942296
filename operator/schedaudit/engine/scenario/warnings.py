"""This module warns about what a scenario's drains may meet, and that no run shows."""

from collections.abc import Collection, Iterator

from schedaudit.cluster.meta import Ref
from schedaudit.diagnosis.dead_nodes import DeadNodes
from schedaudit.diagnosis.evictions import Budget, budgets_of
from schedaudit.engine.evaluation.coverage_warnings import nodes_left_out, warnings_about
from schedaudit.engine.scenario.exploration import Exploration
from schedaudit.simulation.core.health import is_healthy
from schedaudit.simulation.core.state import SimulationState
from schedaudit.text import listing


def warnings_of(exploration: Exploration) -> Iterator[str]:
    setting = exploration.scenario.first_setting
    state, plan = setting.at_start, setting.plan
    yield from warnings_about(state.snapshot, True, nodes_left_out(state.placement))
    yield from setting.profiles.warnings
    drained = {plan.nodes[node].name for node in plan.drained}
    if drained and not state.snapshot.coverage.has_admission_fields:
        yield "version 0.1.0 saved this snapshot without emptyDir volumes and eviction annotations; take it again"
    dead = DeadNodes.of(state)
    if down := sorted(name for name in drained if name in dead):
        yield (
            f"no pod can stop on {listing(down)}, which {'are' if down[1:] else 'is'} down, so a drain may "
            f"wait there until the node is deleted"
        )
    if stuck := [pod.ref.seen_from("") for pod in dead.stuck_pods if pod.node in drained and pod.node not in dead]:
        yield f"a drain may wait for {listing(stuck)}, which {'stay' if stuck[1:] else 'stays'} Terminating"
    yield from _starting_pods(state, drained)
    yield from (warning for step in exploration.steps.values() for warning in step.warnings)
    returning = {ref: node for played in exploration.played for ref, node in played.journal.returning.items()}
    for ref, node in sorted(returning.items()):
        yield (
            f"{ref} tolerates a cordon, so its pod can come back to {node} during the drain, which may then not finish"
        )


def _starting_pods(state: SimulationState, drained: Collection[str]) -> Iterator[str]:
    """A run takes a young pod to become ready. A budget that waits for such pods holds up a drain if they never do."""
    starting: dict[Ref, tuple[Budget, list[str]]] = {}
    for pod in state.placement.node_of if drained else ():
        if not pod.ready and pod.created and is_healthy(pod, state.clock):
            for budget in budgets_of(pod, state):
                starting.setdefault(budget.pdb.ref, (budget, []))[1].append(pod.name)
    for ref, (budget, names) in sorted(starting.items()):
        is_drained = any(pod.node in drained for workload in budget.workloads for pod in workload.pods)
        if is_drained and 0 < budget.status.disruptions_allowed <= len(names):
            yield (
                f"{ref} allows no disruption now, since {listing(sorted(names))} "
                f"{'are' if names[1:] else 'is'} not ready; the result assumes that such new pods become ready"
            )
