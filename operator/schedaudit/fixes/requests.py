"""These candidates change a request."""

from collections.abc import Iterator
from typing import NamedTuple

from schedaudit.cluster.podspec import Container
from schedaudit.cluster.quantity import format_milli_units
from schedaudit.cluster.requests import container_requests
from schedaudit.diagnosis.culprits import top_consumers
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import (
    Candidate,
    FixKind,
    Path,
    consumer_at_fault,
    in_pod,
    names,
    path_of,
    written,
)
from schedaudit.scheduler.filters.base import Cause
from schedaudit.snapshot.workload import Workload

ROUNDING = {"cpu": 10, "memory": 1000 * 2**20}
"""Only these requests may be lowered. Each is rounded down to a multiple of this many milli-units."""
MEASURE = "schedaudit does not see actual usage: check that {} needs no more {} than that."


class Request(NamedTuple):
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
            (MEASURE.format(name, resource),),
        )


def largest(workload: Workload, resource: str) -> Request | None:
    def find() -> tuple[str, Container, int] | None:
        containers = written(workload).spec.all_containers()
        stated = ((field, each, container_requests(each).get(resource, 0)) for field, each in containers)
        return max((each for each in stated if each[2]), key=lambda each: each[2], default=None)

    if resource not in ROUNDING or not (found := workload.memo.get((largest, resource), find)):
        return None
    field, container, amount = found
    return Request(workload, path_of(f"spec.{field}.resources"), container, resource, amount)


def _lacking(diagnosis: Diagnosis) -> Iterator[Request]:
    refusals = (refusal for refusal in diagnosis.refusals(Cause.RESOURCES) if (refusal.nodes & diagnosis.usable).any())
    return filter(None, (largest(diagnosis.victim, refusal.subject[0]) for refusal in refusals))


def _fractions(request: Request, diagnosis: Diagnosis, kind: FixKind, *quarters: int) -> Iterator[Candidate]:
    step, name = ROUNDING[request.resource], names([request.workload], diagnosis)
    risk = "be throttled" if request.resource == "cpu" else "be evicted"
    for share in quarters:
        gives_up = f"On a busy node, {name} may {risk} when it uses more than it requests."
        yield request.lowered(request.amount * share // 4 // step * step, kind, diagnosis, gives_up)


def lower_request(diagnosis: Diagnosis) -> Iterator[Candidate]:
    for request in _lacking(diagnosis):
        yield from _fractions(request, diagnosis, FixKind.LOWER_REQUEST, 3, 2)


def state_requests(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """Give an explicit request to the largest consumer whose limit became its request."""
    consumers = ((diagnosis.state.workloads.get(culprit.owner), culprit) for culprit in top_consumers(diagnosis)[:3])
    for workload, culprit in consumers:
        is_other = workload is not diagnosis.victim
        if workload and is_other and culprit.is_from_limit and (request := largest(workload, culprit.label)):
            yield from _fractions(request, diagnosis, FixKind.STATE_REQUEST, 2, 1)
            return


def lower_consumer_request(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """Lower the request of the workload whose use of the capacity is the root cause."""
    if (workload := consumer_at_fault(diagnosis)) and (request := largest(workload, diagnosis.deciding_request[0])):
        if request.container.resources and request.resource not in request.container.resources.requests:
            return  # `state_requests` covers it.
        yield from _fractions(request, diagnosis, FixKind.LOWER_CONSUMER_REQUEST, 3, 2)
