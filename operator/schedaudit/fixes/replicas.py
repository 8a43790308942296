"""These candidates lower the number of a workload's pods."""

from collections.abc import Iterable, Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.mistyped_count import MistypedCount, mistyped_count
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, consumer_at_fault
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
        wanted = diagnosis.state.peek(workload).wanted
        if typo := mistyped_count(workload, diagnosis):
            yield from undo_typo(typo, diagnosis.audience)
        yield from scale_down(workload, wanted - missing, diagnosis.audience)


def undo_typo(typo: MistypedCount, audience: Audience) -> Iterator[Candidate]:
    """As many pods as fit would leave no room for any rollout."""
    workload, with_room = typo.workload, (typo.fitting - typo.displacing) * 9 // 10
    bound = [pod for pod in workload.pods if pod.node]
    keeping_all, why = len(bound), "as many as it runs now"
    if isinstance(workload.obj, StatefulSet) and bound:  # With a gap in the ordinals, fewer would delete the last pods.
        keeping_all = max(map(ordinal_of, bound)) + 1 - workload.obj.spec.first_ordinal
        why = why if keeping_all == len(bound) else "which keeps every pod that it runs now"
    replicas = keeping_all if 0 < keeping_all < with_room else with_room
    if replicas != keeping_all:
        room = "room for the pods of lower priority, and" if typo.displacing else "a tenth of their room"
        why = f"which leaves {room} for rollouts"
    for each in scale_down(workload, replicas, audience):
        cost = f"{each.gives_up.removesuffix('.')}, {why}. If the count was mistyped, set the intended one instead."
        yield each._replace(gives_up=cost)


def scale_consumer_down(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """Its controller picks the pods that go, so it may have to give up many more than would make room."""
    if diagnosis.shortage.case.trigger is Trigger.NOW and (workload := consumer_at_fault(diagnosis)):
        if typo := mistyped_count(workload, diagnosis):
            yield from undo_typo(typo, diagnosis.audience)
            return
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
