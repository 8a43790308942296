"""These candidates reduce what a LimitRange, a RuntimeClass or a VerticalPodAutoscaler adds to a pod's request."""

from collections.abc import Iterator

from schedaudit.apiserver.admitted_pod import Mutator
from schedaudit.cluster.quantity import format_milli_units, milli_units
from schedaudit.cluster.requests import container_requests
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.root_cause.additions import Addition
from schedaudit.diagnosis.top_consumers import request_of
from schedaudit.fixes import units
from schedaudit.fixes.candidate import APPEND, Candidate, Edit, FixKind, in_pod, path_of, written
from schedaudit.fixes.requests import MEASURE, ROUNDING
from schedaudit.fixes.stuck_pods import then_delete_pending


def reduce_addition(diagnosis: Diagnosis, addition: Addition, resource: str) -> Iterator[Candidate]:
    victim = diagnosis.victim
    yield from (then_delete_pending(each, victim) for each in units.correct_object(addition.owner, diagnosis))
    if resource not in ROUNDING or addition.mutator is Mutator.WEBHOOK:
        return
    for amount in _smaller_additions(diagnosis, addition, resource):
        if addition.mutator is Mutator.LIMIT_RANGE:
            yield from _instead_of_default(diagnosis, addition, resource, amount)
        elif addition.mutator is Mutator.RUNTIME_CLASS:
            yield then_delete_pending(_lower_overhead(addition, resource, amount), victim)
        else:
            yield then_delete_pending(_cap_autoscaler(diagnosis, addition, resource, amount), victim)


def _smaller_additions(diagnosis: Diagnosis, addition: Addition, resource: str) -> list[int]:
    """List amounts to try, in milli-units: that of the pods that run, and then fractions of what fits."""
    added, scale, step = addition.amounts[resource], 1 if resource == "cpu" else 1000, ROUNDING[resource]
    rest = diagnosis.shape.demands.requests[resource] - added
    earlier = [request_of(pod, resource) - rest for pod in diagnosis.victim.pods if pod.node][:1]
    free = int(diagnosis.placement.free[resource][diagnosis.usable].max(initial=0)) - rest
    fractions = [free * scale // share // step * step for share in (2, 4, 16)]
    return [each for each in (*(amount * scale for amount in earlier), *fractions) if 0 < each < added * scale]


def _instead_of_default(diagnosis: Diagnosis, addition: Addition, resource: str, total: int) -> Iterator[Candidate]:
    victim, source = diagnosis.victim, addition.owner
    fields = [
        field for field, each in written(victim).spec.all_containers() if resource not in container_requests(each)
    ]
    per_container, step = total // max(len(fields), 1), ROUNDING[resource]
    value = format_milli_units(resource, max(per_container // step, 1) * step)
    measure = (MEASURE.format(victim.ref.name, resource),)
    yield Candidate(
        FixKind.STATE_REQUEST,
        f"Let {victim.ref.name} request {value} {resource}, instead of the default of the LimitRange {source.name}",
        [in_pod(victim, (*path_of(f"spec.{field}.resources.requests"), resource), value) for field in fields],
        manual_steps=measure,
    )
    lowered = Candidate(
        FixKind.CHANGE_ADMISSION,
        f"Lower the default {resource} request of the LimitRange {source.name} to {value}",
        [Edit(source, (*path_of(addition.field)[:-1], "defaultRequest", resource), value)],
        f"The change applies to every container in {source.namespace} that states no request.",
        measure,
    )
    yield then_delete_pending(lowered, victim)


def _lower_overhead(addition: Addition, resource: str, amount: int) -> Candidate:
    value, name = format_milli_units(resource, amount), addition.owner.name
    return Candidate(
        FixKind.CHANGE_ADMISSION,
        f"Lower the {resource} overhead of the RuntimeClass {name} to {value}",
        [Edit(addition.owner, ("overhead", "podFixed", resource), value)],
        f"The change applies to every new pod of the RuntimeClass {name}.",
        (MEASURE.format("the runtime", resource),),
    )


def _cap_autoscaler(diagnosis: Diagnosis, addition: Addition, resource: str, amount: int) -> Candidate:
    """Cap the container with the largest target."""
    victim, autoscaler = diagnosis.victim, diagnosis.victim.vertical_autoscaler
    assert autoscaler is not None
    targets = autoscaler.status.recommendation.container_recommendations
    largest = max(targets, key=lambda each: milli_units(each.target.get(resource, 0)))
    excess = addition.amounts[resource] * (1 if resource == "cpu" else 1000) - amount
    value = format_milli_units(resource, max(ROUNDING[resource], milli_units(largest.target[resource]) - excess))
    path = "spec", "resourcePolicy", "containerPolicies"
    names = [policy.container_name for policy in autoscaler.spec.container_policies]
    edit = Edit(
        autoscaler.ref, (*path, APPEND), {"containerName": largest.container_name, "maxAllowed": {resource: value}}
    )
    if governing := next((name for name in (largest.container_name, "*") if name in names), None):
        edit = Edit(autoscaler.ref, (*path, names.index(governing), "maxAllowed", resource), value)
    return Candidate(
        FixKind.CHANGE_ADMISSION,
        f"Cap the VerticalPodAutoscaler {autoscaler.name} at {value} {resource}",
        [edit],
        f"{victim.ref.name} then gets less {resource} than its use suggests. Larger nodes would avoid that.",
    )
