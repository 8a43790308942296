"""This filter checks how many volumes a CSI driver can attach to a node."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import CSINode
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.filters.dependency import PODS_WITH_VOLUMES
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts

_NO_LIMIT = 2**31


def _spare_slots(driver: str, placement: Placement) -> Counts:
    storage, nodes = placement.storage, placement.nodes
    limits: Counts = storage.memo.get(
        (_spare_slots, driver), lambda: np.array([storage.limits[driver].get(name, _NO_LIMIT) for name in nodes.names])
    )
    return limits - storage.slots.taken(driver, nodes.size)


class NodeVolumeLimits(Filter):
    """A refusal's subject is the driver's name."""

    is_incremental = True

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        storage = placement.storage
        if not pod.shape.demands.has_volumes or not storage.limits:
            return
        attachments = storage.attachments(pod)
        for driver in sorted({driver for driver, _ in attachments} & storage.limits.keys()):
            own = [attachment for attachment in attachments if attachment[0] == driver]
            spare = _spare_slots(driver, placement)
            over = spare < len(own)
            # A volume that is attached, but that no pod uses, is counted again.
            in_use = Counter(node for each in own for node in storage.slots.in_use_on(each))
            for node, shared in in_use.items():
                over[node] = len(own) - shared > max(0, spare[node])
            pods = replace(PODS_WITH_VOLUMES, is_local=True, departure_hurts=in_use)
            yield Refusal(self, Cause.ATTACH_LIMIT, "node(s) exceed max volume count", over, driver, pods)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        driver, name = refusal.subject, placement.nodes.names[node]
        used = placement.storage.slots.taken(driver, placement.nodes.size)[node]
        detail = f"lets {driver} attach {placement.storage.limits[driver][name]} volumes, and has {used}"
        yield Obstacle(Cause.ATTACH_LIMIT, Ref("CSINode", "", name, CSINode.group), "spec.drivers", driver, detail)

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        placement = capacity.placement
        for driver in (refusal.subject for refusal in refusals):
            # The worst case is that no two pods share a volume.
            per_pod = sum(attachment[0] == driver for attachment in placement.storage.attachments(capacity.pod))
            capacity.limit_per_node(_spare_slots(driver, placement) // per_pod)
