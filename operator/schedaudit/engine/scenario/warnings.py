"""This module warns about what a scenario's drains may meet, and that no run shows."""

from collections.abc import Iterator

from schedaudit.diagnosis.dead_nodes import DeadNodes
from schedaudit.engine.evaluation.coverage_warnings import missing_nodes, warnings_about
from schedaudit.engine.scenario.exploration import Exploration
from schedaudit.scenario.stages import Drains
from schedaudit.text import listing


def warnings_of(exploration: Exploration) -> Iterator[str]:
    setting = exploration.scenario.first_setting
    state, plan = setting.at_start, setting.plan
    yield from warnings_about(state.snapshot, True, missing_nodes(state.placement))
    yield from setting.profiles.warnings
    drained = {plan.nodes[node].name for stage in plan.stages if isinstance(stage, Drains) for node in stage.old}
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
    returning = {ref: node for played in exploration.played for ref, node in played.journal.returning.items()}
    for ref, node in sorted(returning.items()):
        yield (
            f"{ref} tolerates a cordon, so its pod can come back to {node} during the drain, which may then not finish"
        )
