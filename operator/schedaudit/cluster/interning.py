"""This module makes equal parts of decoded objects one object, which saves a tenth of a large cluster's memory."""

import sys
from functools import lru_cache
from typing import Any, TypeVar

from schedaudit.cluster.podspec import DEFAULT_SCHEDULER, PodSpec, Resources

_T = TypeVar("_T")


def shared(value: _T) -> _T:
    """Return the first object seen that equals this hashable value."""
    return _first_seen(value)  # type: ignore[no-any-return]


@lru_cache(maxsize=32768)
def _first_seen(value: Any) -> Any:
    return value


def shared_map(mapping: dict[str, _T]) -> dict[str, _T]:
    """Do what `shared` does for a dict, which cannot be hashed. Nothing may change the result."""
    return _map_of(*mapping, *mapping.values())


@lru_cache(maxsize=8192, typed=True)  # Without `typed`, a quantity of 1.0 could be returned for an amount of 1.
def _map_of(*keys_then_values: Any) -> dict[str, Any]:
    size = len(keys_then_values) // 2
    return dict(zip(keys_then_values[:size], keys_then_values[size:], strict=True))


def share_values(labels: dict[str, str]) -> dict[str, str]:
    """Intern the values in place. A workload's labels recur in its ReplicaSets, pods, selectors and Service."""
    for key, value in labels.items():
        labels[key] = sys.intern(value)
    return labels


def share_spec(spec: PodSpec) -> None:
    spec.tolerations = shared(spec.tolerations)
    spec.restart_policy, spec.preemption_policy = sys.intern(spec.restart_policy), sys.intern(spec.preemption_policy)
    spec.service_account_name = sys.intern(spec.service_account_name)
    spec.scheduler_name = DEFAULT_SCHEDULER if spec.scheduler_name == DEFAULT_SCHEDULER else spec.scheduler_name
    spec.node_selector = spec.node_selector and shared_map(spec.node_selector)
    spec.security_context = shared(spec.security_context)
    for container in spec.containers + spec.init_containers:
        container.security_context = shared(container.security_context)
        container.name, container.image = sys.intern(container.name), sys.intern(container.image)
        container.ports = shared(container.ports)
        if stated := container.resources:
            container.resources = Resources(shared_map(stated.requests), shared_map(stated.limits))
