"""Compare each decision with the Eviction API's. The model is not shown the status of the budgets."""

from collections import Counter
from datetime import timedelta

from schedaudit.cluster.clock import Clock
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.core.eviction import may_evict
from schedaudit.simulation.core.state import SimulationState
from testbed.client import Json
from testbed.differential.outcome import Outcome, moment_of, snapshot_of


def objects(recording: Json) -> list[Json]:
    items = recording["cluster"]["items"]
    return [each | {"status": {}} if each["kind"] == "PodDisruptionBudget" else each for each in items]


def compare(recording: Json) -> Outcome:
    snapshot = snapshot_of(objects(recording), recording["version"])
    later = Clock(moment_of(objects(recording)) + timedelta(hours=1))  # No pod counts as still starting.
    state, outcome = SimulationState(Placement(snapshot), Profiles(), new_model, clock=later), Outcome()
    for namespace in filter(None, snapshot.scopes):
        real = {pod: recording["allowed"][pod.uid] for pod in snapshot.table(Pod, namespace).values()}
        wrong = [pod for pod, allowed in real.items() if (pod.finished or may_evict(pod, state)) != allowed]
        outcome.differences += [f"seed {recording['seed']}, {pod.ref}: really allowed: {real[pod]}" for pod in wrong]
        if real:
            refused = sum(not allowed for allowed in real.values())
            outcome.counts.update({"cases": 1, "agreed": not wrong, "evictions": len(real), "refused": refused})
    return outcome


def summary(counts: Counter[str]) -> str:
    evictions = f"{counts['evictions']} evictions, {counts['refused']} refused"
    return f"{counts['agreed']} of {counts['cases']} cases agree on every pod ({evictions})"
