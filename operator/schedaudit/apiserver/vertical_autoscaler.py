"""This module sets the requests that the webhook of an active VerticalPodAutoscaler would set."""

from msgspec.structs import replace

from schedaudit.cluster.autoscaling import ContainerPolicy, VerticalPodAutoscaler
from schedaudit.cluster.podspec import Container, PodSpec, Resources
from schedaudit.cluster.quantity import Quantities, format_milli_units, milli_units
from schedaudit.cluster.requests import container_limits, container_requests


def _within(target: Quantities, policy: ContainerPolicy) -> Quantities:
    raised = {r: max(amount, policy.min_allowed.get(r, amount), key=milli_units) for r, amount in target.items()}
    return {r: min(amount, policy.max_allowed.get(r, amount), key=milli_units) for r, amount in raised.items()}


def with_recommendation(spec: PodSpec, autoscaler: VerticalPodAutoscaler) -> PodSpec:
    """Apply the recommendation. Return the same object if it changes nothing."""
    targets = {r.container_name: r.target for r in autoscaler.status.recommendation.container_recommendations}
    policies = {policy.container_name: policy for policy in autoscaler.spec.resource_policy.container_policies}

    def resize(container: Container) -> Container:
        policy = policies.get(container.name) or policies.get("*") or ContainerPolicy()
        if policy.mode == "Off" or not targets.get(container.name):
            return container
        own, before = container.resources or Resources(), container_requests(container)
        requests, limits = own.requests | _within(targets[container.name], policy), dict(own.limits)
        for resource, limit in container_limits(container).items():
            if resource not in targets[container.name]:
                continue
            if policy.controlled_values == "RequestsOnly" or not before[resource]:
                requests[resource] = min(requests[resource], limits[resource], key=milli_units)
            else:  # The limit keeps its proportion to the request.
                scaled = limit * milli_units(requests[resource]) // before[resource]
                limits[resource] = format_milli_units(resource, scaled)
        return replace(container, resources=Resources(requests, limits))

    containers = tuple(map(resize, spec.containers))
    if autoscaler.spec.update_policy.update_mode == "Off" or containers == spec.containers:
        return spec
    return replace(spec, containers=containers)
