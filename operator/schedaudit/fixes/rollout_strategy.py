"""These candidates change a workload's rollout strategy or its number of pods."""

from collections.abc import Iterable, Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.rollout import Rollout
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, consumer_at_fault
from schedaudit.simulation.controllers.ordinals import ordinal_of
from schedaudit.snapshot.snapshot import ClusterObject
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count

_MANY_REPLICAS, _FAR_TOO_MANY_REPLICAS = 20, 100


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


def want_fewer_pods(diagnosis: Diagnosis) -> Iterator[Candidate]:
    case, missing = diagnosis.shortage.case, diagnosis.shortage.missing
    workload = case.subject or diagnosis.victim
    if case.trigger in (Trigger.NOW, Trigger.SCALE) and (workload.replica_range or not is_rolling(diagnosis)):
        wanted = diagnosis.state.peek(workload).wanted
        if is_likely_typo(wanted, wanted - missing) and case.trigger is Trigger.NOW and not workload.replica_range:
            yield from _undo_typo(workload, wanted - missing, diagnosis.audience)
        yield from scale_down(workload, wanted - missing, diagnosis.audience)


def is_likely_typo(wanted: int, fitting: int) -> bool:
    return wanted >= 2 * fitting >= 2 * _MANY_REPLICAS or wanted >= max(_FAR_TOO_MANY_REPLICAS, 10 * fitting)


def _undo_typo(workload: Workload, fitting: int, audience: Audience) -> Iterator[Candidate]:
    """A count far beyond what fits is likely a typo. As many pods as fit would leave no room for any rollout."""
    bound, with_room = [pod for pod in workload.pods if pod.node], fitting * 9 // 10
    keeping_all, why = len(bound), "as many as it runs now"
    if isinstance(workload.obj, StatefulSet) and bound:  # With a gap in the ordinals, fewer would delete the last pods.
        keeping_all = max(map(ordinal_of, bound)) + 1 - workload.obj.spec.first_ordinal
        why = why if keeping_all == len(bound) else "which keeps every pod that it runs now"
    replicas = keeping_all if 0 < keeping_all < with_room else with_room
    why = why if replicas == keeping_all else "which leaves a tenth of their room for rollouts"
    for each in scale_down(workload, replicas, audience):
        cost = f"{each.gives_up.removesuffix('.')}, {why}. If the count was mistyped, set the intended one instead."
        yield each._replace(gives_up=cost)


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
    obj, bounds, name = workload.obj, workload.replica_range, audience.name(workload.ref)
    if not isinstance(obj, Replicated) or replicas < 1:
        return
    if bounds is None:
        summary = f"Lower {name}'s replicas from {obj.spec.wanted} to {replicas}"
        edits = [Edit(obj.ref, ("spec", "replicas"), replicas)]
        yield Candidate(FixKind.FEWER_REPLICAS, summary, edits, f"{name} then runs only {count(replicas, 'pod')}.")
    elif bounds.least <= replicas < bounds.most:
        # The autoscaler owns `replicas`, and brings it within the new range by itself.
        yield Candidate(
            FixKind.LOWER_MAXIMUM,
            f"Lower {bounds.fields[1]} of {name}'s {bounds.owner.kind} from {bounds.most} to {replicas}",
            [Edit(bounds.owner, ("spec", bounds.fields[1]), replicas)],
            f"{name} cannot grow beyond {count(replicas, 'pod')}.",
        )
    elif replicas < bounds.least:
        yield Candidate(
            FixKind.FEWER_REPLICAS,
            f"Lower {' and '.join(bounds.fields)} of {name}'s {bounds.owner.kind} to {replicas}",
            [Edit(bounds.owner, ("spec", field), replicas) for field in bounds.fields],
            f"{name} then runs only {count(replicas, 'pod')}, and cannot grow.",
        )
