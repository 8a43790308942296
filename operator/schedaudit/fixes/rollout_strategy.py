"""These candidates change a workload's rollout strategy or its number of pods."""

from collections.abc import Iterable, Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, names
from schedaudit.snapshot.snapshot import ClusterObject
from schedaudit.text import count


def is_rolling(diagnosis: Diagnosis) -> bool:
    return not all(map(diagnosis.model.is_current, diagnosis.model.bound()))


def one_unavailable(obj: ClusterObject | None, name: str, waiting: int = 0) -> Candidate | None:
    """Let a rollout stop a running pod first, if it does not already. `waiting` counts old pods without a node."""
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


def run_fewer_pods(diagnosis: Diagnosis) -> Iterable[Candidate]:
    return *_stop_old_pods_first(diagnosis), *want_fewer_pods(diagnosis)


def _stop_old_pods_first(diagnosis: Diagnosis) -> Iterator[Candidate]:
    obj, name = diagnosis.victim.obj, diagnosis.victim.ref.name
    if not is_rolling(diagnosis):
        return
    if gentle := one_unavailable(obj, name):
        yield gentle
    elif type(obj) is Deployment and obj.strategy.type != "Recreate":  # Kinds that extend it may lack this strategy.
        yield Candidate(
            FixKind.RECREATE,
            f"Let a rollout of {name} stop all old pods first",
            [Edit(obj.ref, ("spec", "strategy"), {"type": "Recreate"})],
            f"During a rollout, {name} is down.",
        )


def want_fewer_pods(diagnosis: Diagnosis) -> Iterator[Candidate]:
    case, missing = diagnosis.shortage.case, diagnosis.shortage.missing
    workload = case.subject or diagnosis.victim
    obj, autoscaler, name = workload.obj, workload.horizontal_autoscaler, names([workload], diagnosis)
    if case.trigger not in (Trigger.NOW, Trigger.SCALE) or not isinstance(obj, Replicated):
        return
    fit = diagnosis.state.peek(workload).wanted - missing
    if autoscaler and max(autoscaler.spec.min_replicas, 1) <= fit < autoscaler.spec.max_replicas:
        edits = [Edit(autoscaler.ref, ("spec", "maxReplicas"), fit)]
        edits += [Edit(obj.ref, ("spec", "replicas"), fit)] if obj.spec.wanted > fit else []
        summary = f"Lower maxReplicas of {name}'s HorizontalPodAutoscaler from {autoscaler.spec.max_replicas} to {fit}"
        yield Candidate(FixKind.LOWER_MAXIMUM, summary, edits, f"{name} cannot grow beyond {count(fit, 'pod')}.")
    elif not autoscaler and fit > 0 and not is_rolling(diagnosis):
        summary = f"Lower {name}'s replicas from {obj.spec.wanted} to {fit}"
        edits = [Edit(obj.ref, ("spec", "replicas"), fit)]
        yield Candidate(FixKind.FEWER_REPLICAS, summary, edits, f"{name} then runs only {count(fit, 'pod')}.")
