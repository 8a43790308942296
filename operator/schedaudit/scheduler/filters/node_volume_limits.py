"""This filter checks how many volumes a CSI driver can attach to a node."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import COPY_OF
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import CSIDriver, CSINode
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.filters.dependency import PODS_WITH_VOLUMES
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Mask

_NO_LIMIT = 2**31


def _spare_slots(driver: str, placement: Placement) -> Counts:
    storage, nodes = placement.storage, placement.nodes
    limits: Counts = storage.memo.get(
        (_spare_slots, driver), lambda: np.array([storage.limits[driver].get(name, _NO_LIMIT) for name in nodes.names])
    )
    return limits - storage.attached.taken(driver, nodes.size)


def _without_driver(driver: str, placement: Placement) -> Mask:
    """A node that a simulation has added is taken to get the driver."""
    nodes, registered = placement.nodes, placement.snapshot.table(CSINode)
    having = nodes.named(name for name, each in registered.items() if any(d.name == driver for d in each.spec.drivers))
    return ~having & ~nodes.mask(number for number, node in enumerate(nodes.nodes) if node.annotation(COPY_OF))


class NodeVolumeLimits(Filter):
    """A refusal's subject is the driver's name."""

    is_incremental = True

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        storage = placement.storage
        if not pod.shape.demands.has_volumes:
            return
        yield from self._missing_drivers(pod, placement)
        if not storage.limits:
            return
        attachments = storage.attachments(pod)
        for driver in sorted({driver for driver, _ in attachments} & storage.limits.keys()):
            own = [attachment for attachment in attachments if attachment[0] == driver]
            spare = _spare_slots(driver, placement)
            over = spare < len(own)
            # A volume that is attached, but that no pod uses, is counted again.
            in_use = Counter(node for each in own for node in storage.attached.in_use_on(each))
            for node, shared in in_use.items():
                over[node] = len(own) - shared > max(0, spare[node])
            pods = replace(PODS_WITH_VOLUMES, is_local=True, departure_hurts=in_use)
            yield Refusal(self, Cause.ATTACH_LIMIT, "node(s) exceed max volume count", over, driver, pods)

    def _missing_drivers(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        snapshot, is_on_by_default = placement.snapshot, placement.supports(Feature.CSI_DRIVER_MAY_BE_REQUIRED)
        for name, driver in snapshot.table(CSIDriver).items():
            is_required = driver.spec.prevent_pod_scheduling_if_missing and (is_on_by_default or driver.is_live)
            if is_required and snapshot.covers("CSINode") and name in dict(placement.storage.attachments(pod)):
                lacking = placement.storage.memo.get((_without_driver, name), partial(_without_driver, name, placement))
                yield self.static_refusal(
                    Cause.FEATURE, f"{name} CSI driver is not installed on the node", lacking, name
                )

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        driver, name = refusal.subject, placement.nodes.names[node]
        if refusal.cause is Cause.FEATURE:
            yield Obstacle(Cause.FEATURE, None, "volumes", driver, f"needs the CSI driver {driver}")
            return
        used = placement.storage.attached.taken(driver, placement.nodes.size)[node]
        detail = f"lets {driver} attach {placement.storage.limits[driver][name]} volumes, and has {used}"
        if (needed := sum(each[0] == driver for each in placement.storage.attachments(pod))) > 1:
            detail += f"; the pod needs {needed}"
        yield Obstacle(Cause.ATTACH_LIMIT, Ref("CSINode", "", name, CSINode.group), "spec.drivers", driver, detail)

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        placement = capacity.placement
        for driver in (refusal.subject for refusal in refusals if refusal.cause is Cause.ATTACH_LIMIT):
            # The worst case is that no two pods share a volume.
            per_pod = sum(attachment[0] == driver for attachment in placement.storage.attachments(capacity.pod))
            capacity.limit_per_node(_spare_slots(driver, placement) // per_pod)
