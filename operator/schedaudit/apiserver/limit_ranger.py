"""This module applies the default requests and limits of LimitRanges, and checks their bounds."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from schedaudit.apiserver.denial import Denial, DeniedError, Denier
from schedaudit.cluster.namespace_objects import LimitRange, LimitRangeItem
from schedaudit.cluster.podspec import Container, PodSpec, Resources
from schedaudit.cluster.quantity import format_milli_units, format_thousandths, milli_units, parse_all
from schedaudit.cluster.requests import ResourceList, container_limits, container_requests, pod_limits, pod_requests


def _items(ranges: Sequence[LimitRange]) -> Iterator[tuple[LimitRange, str, LimitRangeItem]]:
    for limit_range in ranges:
        for index, item in enumerate(limit_range.spec.limits):
            yield limit_range, f"spec.limits[{index}]", item


def defaults_of(resource: str, ranges: Sequence[LimitRange]) -> Iterator[tuple[LimitRange, str]]:
    """Yield the fields from which a container gets an amount of the resource if it states none."""
    for limit_range, where, item in _items(ranges):
        if item.type == "Container" and resource in item.max | item.default:
            yield limit_range, f"{where}.default"
        elif item.type == "Container" and resource in item.min | item.default_request:
            yield limit_range, f"{where}.defaultRequest"


def request_default_of(resource: str, ranges: Sequence[LimitRange]) -> tuple[LimitRange, str]:
    """Return the field from which `with_defaults` takes the request for a resource that some LimitRange covers."""
    return next(
        (limit_range, f"spec.limits[{index}].{field}")
        for limit_range in ranges
        for index, item in reversed(list(enumerate(limit_range.spec.limits)))
        for field, values in (
            ("defaultRequest", item.default_request),
            ("default", item.default),
            ("max", item.max),
            ("min", item.min),
        )
        if item.type == "Container" and resource in values
    )


def with_defaults(spec: PodSpec, ranges: Sequence[LimitRange]) -> PodSpec:
    requests, limits = {}, {}  # type: ignore[var-annotated]
    for limit_range in reversed(ranges):  # The first LimitRange wins, and within it the last item.
        for item in limit_range.spec.limits:
            if item.type == "Container":
                limits |= item.max | item.default
                requests |= item.min | item.max | item.default | item.default_request

    def fill(container: Container) -> Container:
        own = container.resources or Resources()
        return replace(container, resources=Resources(requests | own.limits | own.requests, limits | own.limits))

    if not requests:
        return spec
    return replace(
        spec, containers=tuple(map(fill, spec.containers)), init_containers=tuple(map(fill, spec.init_containers))
    )


def check_requests_within_limits(spec: PodSpec, written: PodSpec, ranges: Sequence[LimitRange]) -> None:
    """Validate that no request exceeds its limit, which a default limit can bring about."""
    for field, container in spec.all_containers():
        if container.resources is None or not container.resources.limits:
            continue
        requests = container_requests(container)
        for resource, limit in container_limits(container).items():
            if requests[resource] > limit:
                message = (
                    f"spec.{field}.resources.requests: Invalid value: "
                    f'"{format_milli_units(resource, requests[resource])}": '
                    f"must be less than or equal to {resource} limit of {format_milli_units(resource, limit)}"
                )
                stated = {own.name: container_limits(own) for _, own in written.all_containers()}
                is_default = resource not in stated.get(container.name, ())
                for limit_range, where in defaults_of(resource, ranges) if is_default else ():
                    if where.endswith(".default"):
                        raise DeniedError(Denial(Denier.LIMIT_RANGE, message, limit_range.ref, where, resource))
                raise DeniedError(Denial(Denier.OTHER, message, None, f"{field}.resources.requests", resource))


def check_bounds(spec: PodSpec, ranges: Sequence[LimitRange]) -> None:
    for limit_range, where, item in _items(ranges):
        if item.type == "Container":
            subjects = [(container_requests(c), container_limits(c)) for _, c in spec.all_containers()]
        elif item.type == "Pod":
            subjects = [(pod_requests(spec, overhead=False), pod_limits(spec, overhead=False))]
        else:
            continue
        for requests, limits in subjects:
            for field, resource, message in _breaches(item, requests, limits):
                raise DeniedError(Denial(Denier.LIMIT_RANGE, message, limit_range.ref, f"{where}.{field}", resource))


def claim_denial(size: int, ranges: Sequence[LimitRange]) -> Denial | None:
    """Check the size of a PersistentVolumeClaim."""
    for limit_range, where, item in _items(ranges):
        bounds = (("min", "minimum", -1, item.min), ("max", "maximum", 1, item.max))
        for field, word, sign, stated in bounds if item.type == "PersistentVolumeClaim" else ():
            if "storage" in stated and sign * (size - milli_units(stated["storage"])) > 0:
                rule = f"{word} storage usage per PersistentVolumeClaim is {stated['storage']}"
                message = f"{rule}, but request is {format_milli_units('storage', size)}"
                return Denial(Denier.LIMIT_RANGE, message, limit_range.ref, f"{where}.{field}", "storage")
    return None


def _breaches(item: LimitRangeItem, requests: ResourceList, limits: ResourceList) -> Iterator[tuple[str, str, str]]:
    for field, word, sign, stated in (
        ("min", "minimum", -1, (("request", requests), ("limit", limits))),
        ("max", "maximum", 1, (("limit", limits), ("request", requests))),
    ):
        for resource, bound in parse_all(getattr(item, field)).items():
            rule = f"{word} {resource} usage per {item.type} is {format_milli_units(resource, bound)}"
            if resource not in stated[0][1]:
                yield field, resource, f"{rule}.  No {stated[0][0]} is specified"
            for name, values in stated:
                if sign * (values.get(resource, bound) - bound) > 0:
                    yield field, resource, f"{rule}, but {name} is {format_milli_units(resource, values[resource])}"
    for resource, ratio in item.max_limit_request_ratio.items():
        rule = f"{resource} max limit to request ratio per {item.type} is {format_thousandths(milli_units(ratio))}"
        request, limit = requests.get(resource, 0), limits.get(resource, 0)
        if not request or not limit:
            absent = "limit" if request else "request"
            yield "maxLimitRequestRatio", resource, f"{rule}, but no {absent} is specified or {absent} is 0"
        elif limit * 1000 > milli_units(ratio) * request:
            yield "maxLimitRequestRatio", resource, f"{rule}, but provided ratio is {limit / request:f}"
