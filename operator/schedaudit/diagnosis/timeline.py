"""This module says what a shortage means for the workload's service, and how a trigger leads to it."""

from schedaudit.api.findings import StalledRollout
from schedaudit.api.trigger import Trigger
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.simulation.shortage import Shortage
from schedaudit.text import count


def stalled_rollout(shortage: Shortage) -> StalledRollout | None:
    if not (serving := sum(pod.ready for pod in shortage.old_pods)):
        return None
    wanted, held_back = shortage.model.goal, shortage.model.held_back_pods()
    serving += sum(pod.ready for pod in held_back)
    return StalledRollout(updated=wanted - shortage.missing - len(held_back), wanted=wanted, old_serving=serving)


def timeline(diagnosis: Diagnosis, cause: str) -> list[str]:
    shortage, audience, name = diagnosis.shortage, diagnosis.audience, diagnosis.victim.ref.name
    case = shortage.case
    if case.trigger is Trigger.NOW:
        return []
    steps = [case.describe(audience.name(case.subject.ref) if case.subject else "")]
    if shortage.preempted_by:
        steps.append(f"{audience.name(diagnosis.workload_of(shortage.preempted_by))} preempts a pod of {name}")
    is_new = case.subject is diagnosis.victim or case.trigger is Trigger.SCENARIO
    pod = f"{'a new' if is_new else 'the replacement'} pod of {name}"
    if shortage.denial:
        steps.append(f"the API server refuses {pod}")
    else:
        steps.append(f"no node accepts {pod}" + (f", because {cause}" if not shortage.preempted_by else ""))
    return [*steps, _ending(shortage)]


def _ending(shortage: Shortage) -> str:
    model, name = shortage.model, shortage.victim.ref.name
    if not shortage.old_pods:
        return f"{name} is left with {model.wanted - shortage.missing} of {count(model.wanted, 'pod')}"
    return model.why_old_pods_stay()
