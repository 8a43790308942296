"""These candidates change a workload's rollout strategy."""

from collections.abc import Iterator

from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.rollout import Rollout
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind
from schedaudit.snapshot.snapshot import ClusterObject
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count


def is_rolling(diagnosis: Diagnosis) -> bool:
    return not all(map(diagnosis.model.is_current, diagnosis.model.bound()))


def one_unavailable(obj: ClusterObject | None, name: str, waiting: int = 0) -> Candidate | None:
    """Let a rollout stop a running pod first, if it does not already. `waiting` counts old pods without a node."""
    if isinstance(obj, Deployment) and not obj.obeys_max_unavailable:
        return None
    if isinstance(obj, Deployment) and waiting >= obj.spec.wanted:  # No pod runs, so only later rollouts matter.
        waiting = 0
    stops = (
        f"{waiting + 1} pods before their replacements start" if waiting else "one pod before its replacement starts"
    )
    summary = f"Let a rollout of {name} stop {stops}"
    if isinstance(obj, Deployment) and obj.surge_and_unavailable(obj.spec.wanted)[1] <= waiting < obj.spec.wanted:
        edit = Edit(obj.ref, obj.max_unavailable_path, waiting + 1)
        loss = "may be down" if obj.spec.wanted == waiting + 1 else f"may run {count(waiting + 1, 'pod')} short"
        return Candidate(FixKind.ONE_UNAVAILABLE, summary, [edit], f"During a rollout, {name} {loss}.")
    if isinstance(obj, DaemonSet) and obj.surge_and_unavailable(1)[0]:
        path = "spec", "updateStrategy", "rollingUpdate"
        edits = [Edit(obj.ref, (*path, "maxSurge"), 0), Edit(obj.ref, (*path, "maxUnavailable"), 1)]
        return Candidate(
            FixKind.ONE_UNAVAILABLE, summary, edits, f"During a rollout, each node in turn is without {name}."
        )
    return None


def stop_old_pods_first(victim: Workload) -> Iterator[Candidate]:
    obj, name = victim.obj, victim.ref.name
    if gentle := one_unavailable(obj, name):
        yield gentle
    elif type(obj) is Deployment and obj.strategy.type != "Recreate":  # Kinds that extend it may lack this strategy.
        yield Candidate(
            FixKind.RECREATE,
            f"Let a rollout of {name} stop all old pods first",
            [Edit(obj.ref, ("spec", "strategy"), {"type": "Recreate"})],
            f"During a rollout, {name} is down.",
        )
    if isinstance(obj, Rollout):
        yield from _lower_peak(obj)


def _lower_peak(rollout: Rollout) -> Iterator[Candidate]:
    """Let an Argo Rollout's canary run fewer pods at once. A blue-green update has no such setting."""
    name, canary, path = rollout.name, rollout.canary, ("spec", "strategy", "canary")
    if rollout.obeys_max_unavailable and canary.steps:  # A step may want one pod more than the replicas.
        unavailable = max(1, rollout.surge_and_unavailable(rollout.spec.wanted)[1])
        yield Candidate(
            FixKind.ONE_UNAVAILABLE,
            f"Let the canary of {name} run no more pods than its replicas",
            [Edit(rollout.ref, (*path, "maxSurge"), 0), Edit(rollout.ref, (*path, "maxUnavailable"), unavailable)],
            f"During a rollout, {name} may run {count(unavailable, 'pod')} short, and a step's weight "
            f"is matched less closely.",
        )
    elif canary.traffic_routing and not canary.dynamic_stable_scale:
        yield Candidate(
            FixKind.ONE_UNAVAILABLE,
            f"Let the stable pods of {name} go as the traffic moves to the canary",
            [Edit(rollout.ref, (*path, "dynamicStableScale"), True)],
            "An abort then has to start the stable pods again before it can move the traffic back.",
            ("Remove scaleDownDelaySeconds if it is set, because Argo Rollouts refuses it with dynamicStableScale.",),
        )
