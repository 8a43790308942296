"""This module sets the requests that the webhook of an active VerticalPodAutoscaler would set."""

from collections.abc import Sequence

from msgspec.structs import replace

from schedaudit.cluster.autoscaling import ContainerPolicy, VerticalPodAutoscaler
from schedaudit.cluster.namespace_objects import LimitRange
from schedaudit.cluster.podspec import Container, PodSpec, Resources
from schedaudit.cluster.quantity import format_milli_units, milli_units, parse_all
from schedaudit.cluster.requests import ResourceList, container_limits, container_requests


def _bounds(kind: str, resource: str, ranges: Sequence[LimitRange]) -> tuple[int, int]:
    """Return the strictest minimum and maximum of the LimitRanges. 0 stands for none."""
    items = [item for each in ranges for item in each.spec.limits if item.type == kind]
    least = max((milli_units(item.min.get(resource, 0)) for item in items), default=0)
    return least, min((milli_units(item.max[resource]) for item in items if resource in item.max), default=0)


def _limit_for(request: int, resource: str, container: Container) -> int:
    """Return the limit that keeps its proportion to the request, or 0 if the container has none."""
    limit, before = container_limits(container).get(resource, 0), container_requests(container).get(resource, 0)
    return limit and (limit * request // before if before else request)


def _rounded_down(resource: str, amount: int) -> int:
    return amount if resource == "cpu" else amount // 1000 * 1000


def _within_pod_range(targets: dict[str, ResourceList], spec: PodSpec, ranges: Sequence[LimitRange]) -> None:
    """Scale all the containers' targets alike, so that their sum meets a LimitRange of the type Pod."""
    for resource in ("cpu", "memory"):
        least, most = _bounds("Pod", resource, ranges)
        asked = [
            (each, (container_requests(each) | targets.get(each.name, {})).get(resource, 0)) for each in spec.containers
        ]
        requests = sum(amount for _, amount in asked)
        limits = sum(_limit_for(amount, resource, each) for each, amount in asked)
        for target in (each for each in targets.values() if resource in each and limits):
            if 0 < requests < least:
                target[resource] = -_rounded_down(resource, -target[resource] * least // requests)
            elif 0 < most < limits:
                target[resource] = _rounded_down(resource, target[resource] * most // limits)


def _capped(
    amount: int, resource: str, container: Container, policy: ContainerPolicy, ranges: Sequence[LimitRange]
) -> int:
    """The autoscaler's own bounds come after the LimitRange's, and so can break them."""
    least, most = _bounds("Container", resource, ranges)
    limit, request = container_limits(container).get(resource, 0), container_requests(container).get(resource, 0)
    amount = max(amount, least)
    if most and limit:
        amount = min(amount, _rounded_down(resource, most * request // limit) if request else most)
    amount = max(amount, milli_units(policy.min_allowed.get(resource, 0)))
    amount = min(amount, milli_units(policy.max_allowed.get(resource, 0)) or amount)
    return min(amount, limit or amount) if policy.controlled_values == "RequestsOnly" else amount


def with_recommendation(spec: PodSpec, autoscaler: VerticalPodAutoscaler, ranges: Sequence[LimitRange]) -> PodSpec:
    """Apply the recommendation. Return the same object if it changes nothing."""
    policies = {policy.container_name: policy for policy in autoscaler.spec.container_policies}

    def policy_of(name: str) -> ContainerPolicy:
        return policies.get(name) or policies.get("*") or ContainerPolicy()

    targets = {
        each.container_name: {
            resource: amount
            for resource, amount in parse_all(each.target).items()
            if controlled is None or resource in controlled
        }
        for each in autoscaler.status.recommendation.container_recommendations
        if policy_of(each.container_name).mode != "Off"
        for controlled in [policy_of(each.container_name).controlled_resources]
    }
    _within_pod_range(targets, spec, ranges)

    def resize(container: Container) -> Container:
        policy, own = policy_of(container.name), container.resources or Resources()
        requests, limits = dict(own.requests), dict(own.limits)
        for resource, target in targets.get(container.name, {}).items():
            amount = _capped(target, resource, container, policy, ranges)
            if amount == container_requests(container).get(resource):
                continue
            requests[resource] = format_milli_units(resource, amount)
            if policy.controlled_values != "RequestsOnly" and (limit := _limit_for(amount, resource, container)):
                limits[resource] = format_milli_units(resource, _rounded_down(resource, limit))
        return container if requests == own.requests else replace(container, resources=Resources(requests, limits))

    containers = tuple(map(resize, spec.containers))
    return spec if containers == spec.containers else replace(spec, containers=containers)
