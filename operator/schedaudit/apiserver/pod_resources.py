"""This module defaults pod-level requests and limits, and checks that they cover those of the containers."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from schedaudit.apiserver.denial import Denial, DeniedError, Denier
from schedaudit.apiserver.limit_ranger import defaults_of
from schedaudit.cluster.namespace_objects import LimitRange
from schedaudit.cluster.podspec import PodSpec, Resources
from schedaudit.cluster.quantity import format_milli_units, parse_all
from schedaudit.cluster.requests import aggregate, container_limits, container_requests, pod_level_requests


def with_pod_level_defaults(spec: PodSpec) -> PodSpec:
    """Default the pod-level requests. This precedes admission, so injected containers do not raise them."""
    if spec.resources is None:
        return spec
    requests = pod_level_requests(spec, spec.resources)
    return replace(
        spec, resources=Resources({r: format_milli_units(r, n) for r, n in requests.items()}, spec.resources.limits)
    )


def check_containers_covered(spec: PodSpec, written: PodSpec, ranges: Sequence[LimitRange]) -> None:
    for resource, message in _faults(spec):
        was_sound = all(other != resource for other, _ in _faults(written))
        for limit_range, field in defaults_of(resource, ranges) if was_sound else ():
            raise DeniedError(Denial(Denier.LIMIT_RANGE, message, limit_range.ref, field, resource))
        raise DeniedError(Denial(Denier.OTHER, message, None, "resources", resource))


def _faults(spec: PodSpec) -> Iterator[tuple[str, str]]:
    def fault(field: str, resource: str, value: int, rule: str, bound: int) -> tuple[str, str]:
        invalid = f'spec.resources.{field}: Invalid value: "{format_milli_units(resource, value)}"'
        return resource, f"{invalid}: must be {rule} of {format_milli_units(resource, bound)}"

    if spec.resources is None:
        return
    needed, limits = aggregate(spec, container_requests), parse_all(spec.resources.limits)
    for resource, request in parse_all(spec.resources.requests).items():
        if request < needed.get(resource, 0):
            rule = "greater than or equal to aggregate container requests"
            yield fault(f"requests[{resource}]", resource, request, rule, needed[resource])
        if request > limits.get(resource, request):
            yield fault("requests", resource, request, f"less than or equal to {resource} limit", limits[resource])
    for index, container in enumerate(spec.containers):
        for resource, limit in container_limits(container).items():
            if limit > limits.get(resource, limit):
                field = f"containers[{index}][{resource}].limits"
                yield fault(field, resource, limit, "less than or equal to pod limits", limits[resource])
