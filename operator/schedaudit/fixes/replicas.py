"""These candidates lower the number of a workload's pods."""

from collections.abc import Iterable, Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.replica_count import ReplicaCount, mistyped_count, replica_count
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, consumer_at_fault, created
from schedaudit.fixes.rollout_strategy import is_rolling, stop_old_pods_first
from schedaudit.simulation.controllers.ordinals import ordinal_of
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count


def run_fewer_pods(diagnosis: Diagnosis) -> Iterable[Candidate]:
    return *(stop_old_pods_first(diagnosis.victim) if is_rolling(diagnosis) else ()), *want_fewer_pods(diagnosis)


def want_fewer_pods(diagnosis: Diagnosis) -> Iterator[Candidate]:
    case, missing = diagnosis.shortage.case, diagnosis.shortage.missing
    workload = case.subject or diagnosis.victim
    if case.trigger in (Trigger.NOW, Trigger.SCALE) and (workload.replica_range or not is_rolling(diagnosis)):
        lacks_room = not diagnosis.shortage.denial and diagnosis.full_nodes.any()
        found = replica_count(workload, diagnosis) if lacks_room else mistyped_count(workload, diagnosis)
        leaving_room = list(leave_room(found, diagnosis.audience))
        yield from leaving_room
        if not (found and found.displacing and leaving_room):  # As many as fit would keep the displaced pods Pending.
            yield from scale_down(workload, diagnosis.state.peek(workload).wanted - missing, diagnosis.audience)


def leave_room(found: ReplicaCount | None, audience: Audience) -> Iterator[Candidate]:
    """Lower a count that is mistyped, or that displaces other pods, so far that rollouts have room too."""
    if not (found and (found.is_likely_typo or found.displacing)):
        return
    workload, room = found.workload, found.fitting - found.displacing
    if found.displacing:  # Its own surge, a quarter by default, would preempt them again.
        replicas, why = room * 4 // 5 or room, "which leaves room for the pods of lower priority"
    else:
        replicas, why = room * 9 // 10, "which leaves a tenth of their room for rollouts"
    keeping_all = _keeping_all(workload)
    if 0 < keeping_all[0] <= replicas and not workload.replica_range:
        replicas, why = keeping_all
    doubt = " If the count was mistyped, set the intended one instead." * found.is_likely_typo
    for each in scale_down(workload, replicas, audience):
        yield each._replace(gives_up=f"{each.gives_up.removesuffix('.')}, {why}.{doubt}")


def _keeping_all(workload: Workload) -> tuple[int, str]:
    """Return the least count that deletes no running pod, and a clause that says so."""
    bound = [pod for pod in workload.pods if pod.node]
    least = len(bound)
    if isinstance(workload.obj, StatefulSet) and bound:  # With a gap in the ordinals, fewer would delete the last pods.
        least = max(map(ordinal_of, bound)) + 1 - workload.obj.spec.first_ordinal
    return least, "as many as it runs now" if least == len(bound) else "which keeps every pod that it runs now"


def _outranks_a_newcomer(workload: Workload, diagnosis: Diagnosis) -> bool:
    """Return whether all its pods are older than the victim and of higher priority, so that it need not make way."""
    pods, came = diagnosis.state.peek(workload).pods, created(diagnosis.victim)
    return all(pod.uid and pod.created < came and pod.shape.priority > diagnosis.shape.priority for pod in pods)


def scale_consumer_down(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """Its controller picks the pods that go, so it may have to give up many more than would make room."""
    if diagnosis.shortage.case.trigger is Trigger.NOW and (workload := consumer_at_fault(diagnosis)):
        found, wanted = replica_count(workload, diagnosis), diagnosis.state.peek(workload).wanted
        is_typo = found and found.is_likely_typo
        if _outranks_a_newcomer(workload, diagnosis) and not is_typo:
            return
        candidates = list(leave_room(found, diagnosis.audience))
        if not is_typo:
            for replicas in dict.fromkeys(wanted * quarters // 4 for quarters in (3, 2, 1)):
                candidates += scale_down(workload, replicas, diagnosis.audience)
        yield from (each._replace(kind=FixKind.SCALE_CONSUMER_DOWN) for each in candidates)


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
