"""These candidates bring a pod and the LimitRange that refuses it into agreement."""

from collections.abc import Iterator

from schedaudit.cluster.namespace_objects import LimitRange
from schedaudit.cluster.podspec import Container
from schedaudit.cluster.quantity import format_milli_units, parse_all
from schedaudit.cluster.requests import container_limits, container_requests
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, in_pod, path_of, written
from schedaudit.text import listing


def fit_limit_range(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, denial = diagnosis.victim, diagnosis.shortage.denial
    limit_range = diagnosis.state.snapshot.get(*denial.owner[:3]) if denial and denial.owner else None
    assert isinstance(limit_range, LimitRange)
    edits, changes = [], []
    for field, container in written(victim).spec.all_containers():
        for (part, resource), amount in _within(container, limit_range).items():
            value = format_milli_units(resource, amount)
            edits.append(in_pod(victim, (*path_of(f"spec.{field}.resources"), part, resource), value))
            changes.append(f"a {resource} {part[:-1]} of {value}")
    yield Candidate(
        FixKind.STATE_REQUEST,
        f"Give {victim.ref.name} {listing(changes)}",
        edits,
        f"{victim.ref.name} is throttled or killed if it uses more than its limit."
        if any("limits" in edit.path for edit in edits)
        else "",
    )


def _within(container: Container, limit_range: LimitRange) -> dict[tuple[str, str], int]:
    """Return the requests and limits that bring the container within the LimitRange."""
    stated = {"requests": container_requests(container), "limits": container_limits(container)}
    wanted = {}
    for item in (item for item in limit_range.spec.limits if item.type == "Container"):
        least, most = parse_all(item.min), parse_all(item.max)
        for part, amounts in stated.items():
            for resource, amount in amounts.items():
                if (bounded := min(max(amount, least.get(resource, 0)), most.get(resource, 2**90))) != amount:
                    wanted[part, resource] = bounded
        for resource, default in (most | parse_all(item.default)).items():
            request = wanted.get(("requests", resource), stated["requests"].get(resource, 0))
            if request > default and resource not in stated["limits"]:
                wanted["limits", resource] = request
    return wanted


def widen_limit_range(diagnosis: Diagnosis) -> Iterator[Candidate]:
    denial = diagnosis.shortage.denial
    assert denial is not None
    path, resource = path_of(denial.field), denial.resource
    stated = [container for _, container in diagnosis.shape.spec.all_containers()]
    requests = [amount for container in stated if (amount := container_requests(container).get(resource))]
    limits = [amount for container in stated if (amount := container_limits(container).get(resource))]
    if denial.owner and requests and path[-1] in ("min", "max", "default"):
        value = format_milli_units(resource, min(requests) if path[-1] == "min" else max(requests + limits))
        yield Candidate(
            FixKind.CHANGE_ADMISSION,
            f"Set the {path[-1]} {resource} of the LimitRange {denial.owner.name} to {value}",
            [Edit(denial.owner, (*path, resource), value)],
            f"The change applies to every workload in {denial.owner.namespace}.",
        )
