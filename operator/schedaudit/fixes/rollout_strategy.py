"""These candidates change a workload's rollout strategy or its number of pods."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, consumer_at_fault
from schedaudit.snapshot.snapshot import ClusterObject
from schedaudit.snapshot.workload import Workload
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
    return *(stop_old_pods_first(diagnosis.victim) if is_rolling(diagnosis) else ()), *want_fewer_pods(diagnosis)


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


def want_fewer_pods(diagnosis: Diagnosis) -> Iterator[Candidate]:
    case, missing = diagnosis.shortage.case, diagnosis.shortage.missing
    workload = case.subject or diagnosis.victim
    if case.trigger in (Trigger.NOW, Trigger.SCALE) and (workload.horizontal_autoscaler or not is_rolling(diagnosis)):
        yield from scale_down(workload, diagnosis.state.peek(workload).wanted - missing, diagnosis.audience)


def scale_consumer_down(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """Its controller picks the pods that go, so it may have to give up many more than would make room."""
    if diagnosis.shortage.case.trigger is Trigger.NOW and (workload := consumer_at_fault(diagnosis)):
        wanted = diagnosis.state.peek(workload).wanted
        for replicas in dict.fromkeys(wanted * quarters // 4 for quarters in (3, 2, 1)):
            yield from (
                each._replace(kind=FixKind.SCALE_CONSUMER_DOWN)
                for each in scale_down(workload, replicas, diagnosis.audience)
            )


def scale_down(workload: Workload, replicas: int, audience: Audience) -> Iterator[Candidate]:
    obj, autoscaler, name = workload.obj, workload.horizontal_autoscaler, audience.name(workload.ref)
    if not isinstance(obj, Replicated) or replicas < 1:
        return
    if autoscaler is None:
        summary = f"Lower {name}'s replicas from {obj.spec.wanted} to {replicas}"
        edits = [Edit(obj.ref, ("spec", "replicas"), replicas)]
        yield Candidate(FixKind.FEWER_REPLICAS, summary, edits, f"{name} then runs only {count(replicas, 'pod')}.")
    elif autoscaler.spec.min_replicas <= replicas < autoscaler.spec.max_replicas:
        # The autoscaler owns `replicas`, and brings it within the new range by itself.
        scaled = replace(obj, spec=replace(obj.spec, replicas=min(replicas, obj.spec.wanted)))
        yield Candidate(
            FixKind.LOWER_MAXIMUM,
            f"Lower maxReplicas of {name}'s HorizontalPodAutoscaler from {autoscaler.spec.max_replicas} to {replicas}",
            [Edit(autoscaler.ref, ("spec", "maxReplicas"), replicas)],
            f"{name} cannot grow beyond {count(replicas, 'pod')}.",
            effects=(scaled,) if obj.spec.wanted > replicas else (),
        )
