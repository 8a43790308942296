"""This filter refuses the nodes that have too little left for the pod's requests."""

from collections.abc import Iterator, Mapping
from functools import partial

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.quantity import format_amount
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.filters.dependency import PODS_ON_THE_NODE
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Mask


class NodeResourcesFit(Filter):
    """A refusal's subject is the resource and the amount."""

    is_incremental = True
    reports_every_reason = True

    def _checked_requests(self, shape: PodShape) -> Mapping[str, int]:
        requests = shape.demands.requests_with_pod_slot
        if not self.args:
            return requests
        names, groups = self.args.get("ignoredResources") or (), self.args.get("ignoredResourceGroups") or ()
        return {r: n for r, n in requests.items() if "/" not in r or not (r in names or r.split("/")[0] in groups)}

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        skips_small_nodes = placement.supports(Feature.PREEMPTION_SKIPS_SMALL_NODES)
        for resource, amount in self._checked_requests(pod.shape).items():
            lacking = placement.free[resource] < amount
            refusal = Refusal(self, Cause.RESOURCES, "Too many pods", lacking, (resource, amount), PODS_ON_THE_NODE)
            if resource != "pods":
                refusal.reason = f"Insufficient {resource}"
                refusal.unresolvable = skips_small_nodes and partial(self._too_small, placement, resource, amount)
            yield refusal

    def _too_small(self, placement: Placement, resource: str, amount: int) -> Mask:
        return placement.nodes.allocatable(resource) < amount

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        resource, amount = refusal.subject
        left, total = max(0, int(placement.free[resource][node])), int(placement.nodes.allocatable(resource)[node])
        wanted, left_text, total_text = (format_amount(resource, value) for value in (amount, left, total))
        detail = f"has {left_text} of {total_text} {resource} left, and the pod requests {wanted}"
        if not total:
            detail = f"has no {resource}"
        elif resource == "pods":
            detail = f"has all its {total} pod slots taken"
        elif amount > total:
            detail = f"has only {total_text} {resource} in all, and the pod requests {wanted}"
        owner = placement.nodes.nodes[node].ref
        yield Obstacle(Cause.RESOURCES, owner, f"status.allocatable.{resource}", resource, detail)

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        capacity.limit_by_requests([refusal.subject for refusal in refusals])
