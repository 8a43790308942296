"""These candidates bring a pod and the LimitRange that refuses it into agreement."""

from collections.abc import Iterator

from schedaudit.apiserver.denial import Denial
from schedaudit.cluster.namespace_objects import LimitRange
from schedaudit.cluster.podspec import Container
from schedaudit.cluster.quantity import format_milli_units, parse_all
from schedaudit.cluster.requests import container_limits, container_requests
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, created, in_pod, path_of, written
from schedaudit.text import listing


def _refusing_range(diagnosis: Diagnosis) -> tuple[LimitRange, Denial]:
    denial = diagnosis.shortage.denial
    obj = diagnosis.state.snapshot.get(*denial.owner[:3]) if denial and denial.owner else None
    assert denial is not None and isinstance(obj, LimitRange)
    return obj, denial


def fit_limit_range(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, (limit_range, _) = diagnosis.victim, _refusing_range(diagnosis)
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
    """Make the field admit every workload of the namespace. A LimitRange that is newer than the victim is at fault."""
    (obj, denial), state = _refusing_range(diagnosis), diagnosis.state
    *_, index, field = path = path_of(denial.field)
    if field not in ("min", "max", "default") or (item := obj.spec.limits[int(index)]).type != "Container":
        return
    containers = [c for w in state.workloads.in_namespace(obj.namespace) for _, c in written(w).spec.all_containers()]
    values: dict[str, str] = {}
    for resource, bound in parse_all(getattr(item, str(field))).items():
        stated = [(container_requests(c).get(resource), container_limits(c).get(resource)) for c in containers]
        amounts = [limit or request for request, limit in stated if request and not (limit and field == "default")]
        widest = min([bound, *(r for r, _ in stated if r)]) if field == "min" else max([bound, *amounts])
        values |= {resource: format_milli_units(resource, widest)} if widest != bound else {}
    is_newer = obj.creation_order > created(diagnosis.victim)
    yield Candidate(
        FixKind.CORRECT if is_newer else FixKind.CHANGE_ADMISSION,
        f"Set the {field} of the LimitRange {obj.name} to "
        f"{listing(f'{value} {name}' for name, value in values.items())}",
        [Edit(obj.ref, (*path, resource), value) for resource, value in values.items()],
        f"The change applies to every workload in {obj.namespace}.",
    )
