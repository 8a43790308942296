"""These candidates change a request, a limit or a ResourceQuota."""

from collections.abc import Iterator
from typing import NamedTuple

from schedaudit.apiserver.resource_quota import usage
from schedaudit.cluster.namespace_objects import LimitRange, ResourceQuota
from schedaudit.cluster.podspec import Container
from schedaudit.cluster.quantity import format_milli_units, parse_all
from schedaudit.cluster.requests import container_limits, container_requests
from schedaudit.diagnosis.culprits import top_consumers
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind, Path, in_pod, names, path_of, written
from schedaudit.fixes.rollout_strategy import is_rolling
from schedaudit.scheduler.filters.base import Cause
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing

_ROUNDING = {"cpu": 10, "memory": 1000 * 2**20}
"""Only these requests may be lowered. Each is rounded down to a multiple of this many milli-units."""
_MISSING_UNIT = {"cpu": 1000, "memory": 1024}
"""A request is too large by this factor if 500 was written for 500m, or Gi for Mi."""
_MEASURE = "schedaudit does not see actual usage: check that {} needs no more {} than that."


class _Request(NamedTuple):
    workload: Workload
    path: Path
    """This is the path of the container's `resources`."""
    container: Container
    resource: str
    amount: int

    def lowered(self, amount: int, kind: FixKind, diagnosis: Diagnosis, gives_up: str) -> Candidate:
        name, resource = names([self.workload], diagnosis), self.resource
        new = format_milli_units(resource, amount)
        return Candidate(
            kind,
            f"Let {name} request {new} {resource} instead of {format_milli_units(resource, self.amount)}",
            [in_pod(self.workload, (*self.path, "requests", resource), new)] if amount else [],
            gives_up,
            (_MEASURE.format(name, resource),),
        )


def _largest(workload: Workload, resource: str) -> _Request | None:
    stated = (
        _Request(workload, path_of(f"spec.{field}.resources"), container, resource, amount)
        for field, container in written(workload).spec.all_containers()
        if (amount := container_requests(container).get(resource))
    )
    return max(stated, key=lambda request: request.amount, default=None) if resource in _ROUNDING else None


def _lacking(diagnosis: Diagnosis) -> Iterator[_Request]:
    refusals = (refusal for refusal in diagnosis.refusals(Cause.RESOURCES) if (refusal.nodes & diagnosis.usable).any())
    return filter(None, (_largest(diagnosis.victim, refusal.subject[0]) for refusal in refusals))


def _fractions(request: _Request, diagnosis: Diagnosis, kind: FixKind, *quarters: int) -> Iterator[Candidate]:
    step, name = _ROUNDING[request.resource], names([request.workload], diagnosis)
    risk = "be throttled" if request.resource == "cpu" else "be evicted"
    for share in quarters:
        gives_up = f"On a busy node, {name} may {risk} when it uses more than it requests."
        yield request.lowered(request.amount * share // 4 // step * step, kind, diagnosis, gives_up)


def correct_unit(diagnosis: Diagnosis) -> Iterator[Candidate]:
    for request in _lacking(diagnosis):
        meant, rest = divmod(request.amount, _MISSING_UNIT[request.resource])
        largest = int(diagnosis.nodes.allocatable(request.resource).max()) * (1 if request.resource == "cpu" else 1000)
        if not rest and request.amount > 4 * largest:
            yield request.lowered(meant, FixKind.CORRECT, diagnosis, "")


def lower_request(diagnosis: Diagnosis) -> Iterator[Candidate]:
    for request in _lacking(diagnosis):
        yield from _fractions(request, diagnosis, FixKind.LOWER_REQUEST, 3, 2)


def state_requests(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """Give an explicit request to the largest consumer whose limit became its request."""
    consumers = ((diagnosis.state.workloads.get(culprit.owner), culprit) for culprit in top_consumers(diagnosis)[:3])
    for workload, culprit in consumers:
        is_other = workload is not diagnosis.victim
        if workload and is_other and culprit.is_from_limit and (request := _largest(workload, culprit.label)):
            yield from _fractions(request, diagnosis, FixKind.CORRECT, 2, 1)
            return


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
        FixKind.CORRECT,
        f"Give {victim.ref.name} {listing(changes)}",
        edits,
        f"{victim.ref.name} is throttled or killed if it uses more than its limit.",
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


def raise_quota(diagnosis: Diagnosis) -> Iterator[Candidate]:
    denial, namespace = diagnosis.shortage.denial, diagnosis.victim.ref.namespace
    source = diagnosis.state.snapshot.get(*denial.owner[:3]) if denial and denial.owner else None
    assert isinstance(source, ResourceQuota)
    quota, used = next(pair for pair in diagnosis.state.quotas.counting(diagnosis.shape) if pair[0].ref == source.ref)
    needs = usage(diagnosis.shape.spec)
    pods = 1 if is_rolling(diagnosis) else diagnosis.shortage.missing
    totals = {name: used.get(name, 0) + needs[name] * pods for name in quota.hard if needs.get(name)}
    raised = {name: format_milli_units(name, total) for name, total in totals.items() if total > quota.hard[name]}
    yield Candidate(
        FixKind.RAISE_QUOTA,
        f"Raise the ResourceQuota {source.name} to {listing(f'{name}={total}' for name, total in raised.items())}",
        [Edit(source.ref, ("spec", "hard", name), total) for name, total in raised.items()],
        f"Any workload in {namespace} may use the additional quota.",
    )
