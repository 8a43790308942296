"""This module sums a pod's requests and limits. Sums are in milli-units, and are rounded only at the end."""

from collections.abc import Callable
from functools import lru_cache

from schedaudit.cluster.podspec import Container, PodSpec, Resources
from schedaudit.cluster.quantity import parse_all, to_amount

ResourceList = dict[str, int]
# The NodeResourcesFit score assumes these amounts for a container that requests nothing.
_SCORING_DEFAULTS = {"cpu": 100, "memory": 200 * 1024 * 1024 * 1000}


def container_requests(container: Container) -> ResourceList:
    """Return the requests. A missing request is a copy of the limit."""
    resources = container.resources
    return parse_all(resources.limits | resources.requests) if resources else {}


def container_limits(container: Container) -> ResourceList:
    return parse_all(container.resources.limits) if container.resources else {}


def _add(total: ResourceList, more: ResourceList) -> ResourceList:
    for name, value in more.items():
        total[name] = total.get(name, 0) + value
    return total


def aggregate(spec: PodSpec, of: Callable[[Container], ResourceList]) -> ResourceList:
    """Return the peak of a pod's life: all containers and sidecars, or an init container and the sidecars before it."""
    total = of(spec.containers[0]) if spec.containers else {}
    for container in spec.containers[1:]:
        _add(total, of(container))
    if not spec.init_containers:
        return total
    sidecars: ResourceList = {}
    peaks = []
    for container in spec.init_containers:
        if container.is_sidecar:
            _add(sidecars, of(container))
        else:
            peaks.append(_add(of(container), sidecars))
    _add(total, sidecars)
    for peak in peaks:
        for name, value in peak.items():
            total[name] = max(total.get(name, 0), value)
    return total


def _pod_level(sums: ResourceList) -> ResourceList:
    return {name: value for name, value in sums.items() if name in ("cpu", "memory") or name.startswith("hugepages-")}


def pod_level_requests(spec: PodSpec, resources: Resources) -> ResourceList:
    requests = _pod_level(parse_all(resources.requests))
    if not resources.limits:
        return requests
    of_containers = {k: v for k, v in aggregate(spec, container_requests).items() if k in ("cpu", "memory")}
    return _pod_level(parse_all(resources.limits)) | of_containers | requests


def pod_requests(spec: PodSpec, overhead: bool = True) -> ResourceList:
    total = aggregate(spec, container_requests)
    if spec.resources:
        total |= pod_level_requests(spec, spec.resources)
    return _add(total, parse_all(spec.overhead)) if spec.overhead and overhead else total


def pod_limits(spec: PodSpec, overhead: bool = True) -> ResourceList:
    total = aggregate(spec, container_limits)
    if spec.resources:
        total |= _pod_level(parse_all(spec.resources.limits))
    if spec.overhead and overhead:
        _add(total, {name: value for name, value in parse_all(spec.overhead).items() if name in total})
    return total


def takes_scoring_defaults(spec: PodSpec) -> bool:
    """Return whether the requests that are scored can differ from the real ones."""
    stated = (container.resources for container in spec.containers + spec.init_containers)
    return any(own is None or not own.requests.keys() >= _SCORING_DEFAULTS.keys() for own in stated)


def scoring_requests(spec: PodSpec, pod_level: bool) -> ResourceList:
    """Return the requests that NodeResourcesFit scores. It uses pod-level requests only for bound pods."""
    stated = pod_level_requests(spec, spec.resources) if pod_level and spec.resources else {}
    defaults = _SCORING_DEFAULTS
    if stated:
        requested = pod_requests(spec)
        defaults = {name: value for name, value in defaults.items() if name not in requested}
    total = aggregate(spec, lambda container: defaults | container_requests(container)) | stated
    return _add(total, parse_all(spec.overhead)) if spec.overhead else total


def scoring_requests_without_sidecars(spec: PodSpec) -> ResourceList:
    """Return the requests as scored before Kubernetes 1.32, as if sidecars ended when the containers start."""
    running: ResourceList = {}
    for container in spec.containers:
        _add(running, _SCORING_DEFAULTS | container_requests(container))
    stages = [running]
    sidecars: ResourceList = {}
    for container in spec.init_containers:
        stage = _add(container_requests(container), sidecars)
        stages.append(_SCORING_DEFAULTS | stage)
        if container.is_sidecar:
            sidecars = stage
    peak = {name: max(stage.get(name, 0) for stage in stages) for name in _SCORING_DEFAULTS}
    return _add(aggregate(spec, container_requests) | peak, parse_all(spec.overhead or {}))


def amounts(sums: ResourceList) -> dict[str, int]:
    return {name: to_amount(name, value) for name, value in sums.items() if value > 0}


@lru_cache
def is_accelerator(resource: str) -> bool:
    return "/" in resource and any(word in resource for word in ("gpu", "nvidia.com/", "/tpu", "/neuron", "/gaudi"))


def qos_class(spec: PodSpec) -> str:
    if spec.resources and (spec.resources.requests or spec.resources.limits):
        pairs = [(pod_level_requests(spec, spec.resources), parse_all(spec.resources.limits))]
    else:
        pairs = [(container_requests(c), container_limits(c)) for c in spec.containers + spec.init_containers]
    stated = [(requests.get(r, 0), limits.get(r, 0)) for requests, limits in pairs for r in ("cpu", "memory")]
    if not any(request or limit for request, limit in stated):
        return "BestEffort"
    return "Guaranteed" if all(0 < request == limit for request, limit in stated) else "Burstable"
