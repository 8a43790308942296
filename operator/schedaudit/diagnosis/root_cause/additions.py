"""This module finds the requests that admission adds to a template, and undoes added requests and node selectors."""

from collections.abc import Collection, Iterator
from copy import copy
from typing import NamedTuple

import msgspec

from schedaudit.apiserver.admitted_pod import Mutator
from schedaudit.apiserver.limit_ranger import request_default_of
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import LimitRange, RuntimeClass
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import Demands
from schedaudit.cluster.quantity import parse_all
from schedaudit.cluster.requests import amounts
from schedaudit.simulation.controllers.base import ControllerModel


class Addition(NamedTuple):
    """An addition is the part of a pod's request that admission adds to what its template says."""

    mutator: Mutator
    owner: Ref
    """A webhook is not in the snapshot, so the victim stands for it."""
    field: str
    amounts: dict[str, int]
    """These are in the scheduler's units."""
    containers: tuple[str, ...] = ()
    """A webhook has added these containers."""


def additions_to(pod: Pod, model: ControllerModel) -> Iterator[Addition]:
    workload, snapshot, spec = model.workload, model.state.snapshot, pod.shape.spec
    runtime = snapshot.table(RuntimeClass).get(spec.runtime_class_name)
    if runtime and spec.overhead:
        yield Addition(Mutator.RUNTIME_CLASS, runtime.ref, "overhead.podFixed", amounts(parse_all(spec.overhead)))
    if workload.controller is None:
        return
    for mutator, (before, after) in model.admitted().mutations.items():
        old, new = (Demands.of(each).requests for each in (before, after))
        added = {resource: more for resource, amount in new.items() if (more := amount - old.get(resource, 0)) > 0}
        if mutator is Mutator.LIMIT_RANGE:
            ranges = [each for _, each in sorted(snapshot.table(LimitRange, pod.namespace).items())]
            for resource, amount in added.items():
                limit_range, field = request_default_of(resource, ranges)
                yield Addition(mutator, limit_range.ref, field, {resource: amount})
        elif added and mutator is Mutator.WEBHOOK:
            own = {container.name for _, container in before.all_containers()}
            injected = tuple(container.name for _, container in after.all_containers() if container.name not in own)
            yield Addition(mutator, workload.ref, workload.field("spec.containers"), added, injected)
        elif added and workload.vertical_autoscaler:
            yield Addition(mutator, workload.vertical_autoscaler.ref, "status.recommendation", added)


def without_addition(pod: Pod, addition: Addition) -> Pod:
    """Return a pod for the filters to judge. Only its requests differ."""
    shape = copy(pod.shape)
    left = (
        (resource, amount - addition.amounts.get(resource, 0)) for resource, amount in shape.demands.requests.items()
    )
    shape.demands = shape.demands.with_requests({resource: amount for resource, amount in left if amount > 0})
    return msgspec.structs.replace(pod, shape=shape)


def without_selector(pod: Pod, keys: Collection[str]) -> Pod:
    """Return a pod for the filters to judge. Only its node selector differs."""
    shape = copy(pod.shape)
    shape.demands = copy(shape.demands)
    rule = shape.demands.node_rule
    shape.demands.node_rule = rule._replace(labels=tuple(label for label in rule.labels if label[0] not in keys))
    return msgspec.structs.replace(pod, shape=shape)
