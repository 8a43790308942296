"""This module counts how many more replicas of a workload fit, and finds what stops the next one."""

from collections.abc import Iterator
from datetime import datetime

from schedaudit.api.base import ObjectRef
from schedaudit.api.capacity import CapacityResult
from schedaudit.api.findings import NewNodes
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.autoscaler.advice import NodeAdvisor
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.root_cause.ranking import CauseFinder
from schedaudit.engine.evaluation import coverage_warnings, finding_builder
from schedaudit.engine.evaluation.candidates import Explained
from schedaudit.engine.subject import workload_named
from schedaudit.errors import SourceError
from schedaudit.rules import symptom_of
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.deployment import DeploymentModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import settle
from schedaudit.simulation.shortage import Shortage
from schedaudit.simulation.skip_reasons import skip_reason
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.simulation.triggers.now import now_case, unsettled
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.text import count

_MOST_REPLICAS = 1_000_000
_MOST_SIMULATED = 10_000
_MOST_SIMULATED_IN_ORDER = 1000
"""Each step of a StatefulSet takes longer the more pods it has."""


def capacity(snapshot: Snapshot, policy: PolicySpec, subject: Ref, now: datetime) -> CapacityResult:
    clock, profiles = Clock(now, snapshot.coverage.taken_at), Profiles(policy.scheduler_configuration)
    state = SimulationState(Placement(snapshot), profiles, new_model, clock=clock)
    workload = workload_named(subject, state.workloads)
    model = state.model(workload)
    if not model.scales:
        raise SourceError(
            f"{workload.ref} has no replicas to scale; name a Deployment, StatefulSet, ReplicaSet or Rollout"
        )
    if reason := skip_reason(model) or ("" if state.placement.nodes.size else "the snapshot holds no nodes"):
        raise SourceError(f"{workload.ref} cannot be judged: {reason}")
    now_case(each for each in unsettled(state) if not skip_reason(state.peek(each))).start(state)
    settle(state)
    replicas, pod = model.wanted, model.next_pods()[-1]
    notes = list(_notes(model, pod))
    profiles.of(pod.shape).preempts = False
    state.continue_with([model])
    settle(state)
    room = state.capacity(pod)
    at_least = 0 if pod.shape.new_claims else state.quotas.allowed(pod.shape, room.at_least(room.sure_slots))
    more = 0 if model.missing() else _fill(model, pod, room)
    if bounds := workload.replica_range:
        lacking = bounds.most - (model.wanted - model.missing())
        beyond = f", which is {lacking} more than fit" if model.missing() and lacking > 0 else ""
        notes.append(f"Its {bounds.owner.kind} allows at most {count(bounds.most, 'replica')}{beyond}.")
    result = CapacityResult(
        subject=ObjectRef.of(workload.ref), replicas=replicas, more=more, at_least=min(at_least, more), notes=notes
    )
    left_out = coverage_warnings.nodes_left_out(state.placement)
    result.warnings = [*coverage_warnings.warnings_about(snapshot, True, left_out), *profiles.warnings]
    case = TriggerCase(Trigger.SCALE, lambda _: f"it is scaled to {count(model.wanted, 'replica')}", lambda _: None)
    if not (shortage := Shortage.of(model, case)):
        return result.model_copy(update={"is_cut": True})
    diagnosis, advisor = Diagnosis(shortage), NodeAdvisor(snapshot, policy.autoscaler, clock)
    root = Explained(symptom_of(diagnosis), diagnosis).traced(CauseFinder(state.limits))
    awaited = advisor.awaited_nodes(shortage)
    if awaited:
        result.notes += [f"For the next replica, {awaited}."]
    new_nodes = NewNodes(cures=False) if awaited else advisor.prospect(shortage, is_overdue=False).new_nodes
    result.next_replica = finding_builder.from_diagnosis(*root, new_nodes)
    return result


def _fill(model: ControllerModel, pod: Pod, room: Capacity) -> int:
    """Add replicas until one has no node, and return how many have one."""
    state, replicas, slots = model.state, model.wanted, room.slots
    total, most = int(slots.sum()), _MOST_SIMULATED
    is_sum = (
        room.has_independent_slots and not room.has_other_limits and state.quotas.allowed(pod.shape, total) == total
    )
    if not isinstance(model, DeploymentModel):
        most = _MOST_SIMULATED_IN_ORDER
    elif is_sum and total < _MOST_REPLICAS and not model.may_pause and not model.refusal(pod, model.admitted()):
        model.fill(room.nodes_for(total).tolist())  # Every slot ends up taken anyway.
        most = total + 1
    _scale(model, replicas + most)
    more = most - model.missing()
    if more < most:
        _scale(model, replicas + more + 1)
    return max(0, more)


def _scale(model: ControllerModel, replicas: int) -> None:
    model.scale_to(replicas)
    model.state.wake(model)
    settle(model.state)


def _notes(model: ControllerModel, pod: Pod) -> Iterator[str]:
    if missing := model.missing():
        yield f"It is already {count(missing, 'pod')} short."
    if can_preempt(model.state.feasibility(pod)):
        yield "Its priority lets it preempt other pods, so more would run at their expense."
