"""This module finds the setting or the failure that keeps an autoscaler from ending a shortage."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from msgspec import structs

from schedaudit.autoscaler import status
from schedaudit.autoscaler.group import NodeGroup
from schedaudit.autoscaler.karpenter import Karpenter
from schedaudit.autoscaler.scale_up import ScaleUpPlan, plan_scale_up
from schedaudit.cluster.node_autoscaling import ConfigMap, NodePool, NodePoolStatus
from schedaudit.cluster.quantity import format_amount
from schedaudit.cluster.taints import Taint
from schedaudit.simulation.shortage import Shortage
from schedaudit.text import count, listing

_MOST_TRIALS = 24
_TEMPLATE = "spec.template.spec"


class AutoscalerObstacle(NamedTuple):
    source: NodePool | ConfigMap
    field: str
    clause: str
    """This says what is wrong, and names the node group."""
    detail: str
    """This says the same with `source` as its subject."""
    action: str = ""
    """A person does this to get `repaired`, or to set `limits`."""
    repaired: NodePool | ConfigMap | None = None
    limits: Mapping[str, str] = {}
    taint: Taint | None = None
    """The pod does not tolerate this taint of the new nodes."""


def failure_of(plan: ScaleUpPlan) -> AutoscalerObstacle | None:
    group = next(group for group in plan.groups if group.failure)
    source, action = group.source, "Resolve the failure that the autoscaler reports"
    if isinstance(source, NodePool):
        ready = structs.replace(source, status=NodePoolStatus())
        return AutoscalerObstacle(source, "status.conditions", group.failure, "is not Ready", action, ready)
    if source is None:
        return None
    return AutoscalerObstacle(
        source, "data.status", group.failure, "reports a failure", action, status.without_failures(source)
    )


def maximum_of(plan: ScaleUpPlan, groups: Sequence[NodeGroup]) -> AutoscalerObstacle | None:
    """The `plan` was made without the maximum sizes of the `groups`."""
    typical = plan.typical
    group = next(each for each in groups if (each.name, each.source) == (typical.group.name, typical.group.source))
    source, nodes = group.source, count(plan.nodes, "node")
    if isinstance(source, ConfigMap):
        name = f"the node group {group.name}".strip()
        clause, action = (
            f"the maximum size of {name} leaves no room for {nodes}",
            f"Raise the maximum size of {name} by {plan.nodes}",
        )
        raised = status.with_larger_maximums(source, plan.nodes)
        return AutoscalerObstacle(source, "data.status", clause, f"reports that {clause}", action, raised)
    needed = group.limits_for(typical.template, plan.nodes)
    if source is None or not needed:
        return None
    limits = {resource: format_amount(resource, amount) for resource, amount in needed.items()}
    present = listing(f"{format_amount(resource, group.limits[resource])} {resource}" for resource in needed)
    wanted = listing(f"{amount} {resource}" for resource, amount in limits.items())
    clause, action = (
        f"the NodePool {source.name} is limited to {present}",
        f"Raise the limits of the NodePool {source.name} to {wanted}",
    )
    return AutoscalerObstacle(source, "spec.limits", clause, f"is limited to {present}", action, limits=limits)


def refusal_by_pool(shortage: Shortage, groups: Sequence[NodeGroup], with_taints: bool) -> AutoscalerObstacle | None:
    """Find a field of a NodePool without which Karpenter would end the shortage."""
    changes = [(group, change) for group in groups for change in _relaxations(group)]
    changes.sort(key=lambda pair: bool(pair[1].taint))  # A taint often keeps a pool for other pods on purpose.
    for group, change in islice((pair for pair in changes if with_taints or not pair[1].taint), _MOST_TRIALS):
        relaxed = NodeGroup(group.name, autoscaled=True, provisioner=change.provisioner)
        if isinstance(group.source, NodePool) and plan_scale_up(shortage, [relaxed]):
            return AutoscalerObstacle(
                group.source,
                change.field,
                f"the NodePool {group.name} {change.detail}",
                change.detail,
                taint=change.taint,
            )
    return None


class _Relaxation(NamedTuple):
    field: str
    detail: str
    provisioner: Karpenter
    taint: Taint | None = None


def _relaxations(group: NodeGroup) -> Iterator[_Relaxation]:
    pool, karpenter = group.source, group.provisioner
    if not isinstance(pool, NodePool):
        return
    if not isinstance(karpenter, Karpenter):
        yield _Relaxation(
            "spec.replicas", "is static, and adds no node for a Pending pod", Karpenter(pool=pool, members=())
        )
        return
    template = pool.spec.template

    def without(field: str, index: int) -> Karpenter:
        items = getattr(template.spec, field)
        spec = structs.replace(template.spec, **{field: items[:index] + items[index + 1 :]})
        return replace(
            karpenter,
            pool=structs.replace(pool, spec=structs.replace(pool.spec, template=structs.replace(template, spec=spec))),
        )

    for index, each in enumerate(template.spec.requirements):
        detail = f"makes only nodes with {each.plain()}"
        yield _Relaxation(f"{_TEMPLATE}.requirements[{index}]", detail, without("requirements", index))
    if karpenter.zones:
        detail = f"has subnets only in {listing(karpenter.zones)}"
        yield _Relaxation(f"{_TEMPLATE}.nodeClassRef", detail, replace(karpenter, zones=()))
    for index, taint in enumerate(template.spec.taints):
        detail = f"gives its nodes the taint {taint}, which the pod does not tolerate"
        yield _Relaxation(f"{_TEMPLATE}.taints[{index}]", detail, without("taints", index), taint)
