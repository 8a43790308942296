"""These candidates make a ResourceQuota admit the missing pods."""

from collections import Counter
from collections.abc import Iterator, Mapping

from schedaudit.apiserver.resource_quota import Quota, usage
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.quantity import format_milli_units, milli_units
from schedaudit.cluster.requests import container_requests
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, in_pod, path_of, written
from schedaudit.fixes.requests import MEASURE
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.text import listing

_SMALL_AMOUNTS = {"cpu": "100m", "memory": "128Mi"}
_USUAL_LIMITS = {"cpu": "1", "memory": "1Gi"}


def _refusing_quota(diagnosis: Diagnosis) -> tuple[Quota, dict[str, int]]:
    denial = diagnosis.shortage.denial
    return next(
        pair for pair in diagnosis.state.quotas.counting(diagnosis.shape) if denial and pair[0].ref == denial.owner
    )


def raise_quota(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """Make room for every workload that waits for the quota, since any of them may take what is added."""
    quota, used = _refusing_quota(diagnosis)
    totals, is_rolling = Counter(used), False
    for model in diagnosis.state.denied.values():
        denial, pod = model.denial or (None, None)
        if denial and pod and denial.owner == quota.ref:
            pods, is_rolling = _pods_to_admit(model, pod), is_rolling or any(map(model.is_outdated, model.bound()))
            totals.update({name: amount * pods for name, amount in usage(pod.shape.spec).items()})
    if not is_rolling:
        totals += _largest_surge_pod(quota, diagnosis)
    yield raised_to(quota, totals, used)


def raised_to(quota: Quota, totals: Counter[str], used: Mapping[str, int]) -> Candidate:
    raised = {
        name: format_milli_units(name, totals[name])
        for name, hard in quota.hard.items()
        if totals[name] > max(hard, used.get(name, 0))
    }
    return Candidate(
        FixKind.RAISE_QUOTA,
        f"Raise the ResourceQuota {quota.ref.name} to {listing(f'{name}={total}' for name, total in raised.items())}",
        [Edit(quota.ref, ("spec", "hard", name), total) for name, total in raised.items()],
        f"Any workload in {quota.ref.namespace} may use the additional quota.",
    )


def _largest_surge_pod(quota: Quota, diagnosis: Diagnosis) -> Counter[str]:
    """A quota that is exactly used up would stop every rollout that must start a pod before it stops one."""
    state, largest = diagnosis.state, Counter[str]()
    for workload in state.workloads.in_namespace(quota.ref.namespace):
        spec, model = shapes_of(workload, state.snapshot)[0].spec, state.peek(workload)
        if model.rolls_out and model.wanted and not model.surge_and_unavailable()[1] and quota.counts(spec):
            largest |= Counter(usage(spec))
    return largest


def _pods_to_admit(model: ControllerModel, pod: Pod) -> int:
    """A rollout needs room for one pod beside the old ones, if each old pod frees as much as a new one takes."""
    old, needs = [each for each in model.bound() if model.is_outdated(each)], usage(pod.shape.spec)
    reused = sum(all(usage(each.shape.spec).get(name, 0) >= amount for name, amount in needs.items()) for each in old)
    return max(1, model.missing() - len(model.pending) - reused + bool(old))


def state_what_quota_demands(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, (quota, _) = diagnosis.victim, _refusing_quota(diagnosis)
    containers = {container.name: (field, container) for field, container in written(victim).spec.all_containers()}
    edits, changes = [], dict[str, str]()
    for name, lacking in quota.unstated(diagnosis.shape.spec).items():
        part, _, resource = name.rpartition(".")
        for field, container in (containers[each] for each in lacking if each in containers):
            path, request = path_of(f"spec.{field}.resources"), container_requests(container).get(resource)
            values = {} if request else {"requests": _SMALL_AMOUNTS[resource]}  # Otherwise a limit would become one.
            if part == "limits":
                values["limits"] = format_milli_units(
                    resource, max(2 * (request or 0), milli_units(_USUAL_LIMITS[resource]))
                )
            edits += [in_pod(victim, (*path, each, resource), value) for each, value in values.items()]
            changes |= {f"a {resource} {each[:-1]} of {value}": resource for each, value in values.items()}
    yield Candidate(
        FixKind.STATE_REQUEST,
        f"Give {victim.ref.name} {listing(changes, 4)}, as the ResourceQuota {quota.ref.name} demands",
        edits,
        manual_steps=(MEASURE.format(victim.ref.name, listing(changes.values())),),
    )
