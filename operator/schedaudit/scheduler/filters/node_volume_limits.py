"""How many volumes a CSI driver can attach to a node."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import CSINode
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts

_NO_LIMIT = 2**31


def spare_slots(driver: str, placement: Placement) -> Counts:
    storage, nodes = placement.storage, placement.nodes
    limits: Counts = storage.memo.get(
        (spare_slots, driver), lambda: np.array([storage.limits[driver].get(name, _NO_LIMIT) for name in nodes.names])
    )
    return limits - storage.slots.taken(driver, nodes.size)


class NodeVolumeLimits(Filter):
    """A refusal's subject is the driver's name."""

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        storage = placement.storage
        if not pod.shape.demands.has_volumes or not storage.limits:
            return
        attachments = storage.attachments(pod)
        for driver in sorted({driver for driver, _ in attachments} & storage.limits.keys()):
            own = [attachment for attachment in attachments if attachment[0] == driver]
            spare = spare_slots(driver, placement)
            over = spare < len(own)
            # A volume that is attached, but that no pod uses, is counted again.
            for node, shared in Counter(node for each in own for node in storage.slots.in_use_on(each)).items():
                over[node] = len(own) - shared > max(0, spare[node])
            yield Refusal(self, Cause.ATTACH_LIMIT, "node(s) exceed max volume count", over, driver)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        driver, name = refusal.subject, placement.nodes.names[node]
        used = placement.storage.slots.taken(driver, placement.nodes.size)[node]
        detail = f"lets {driver} attach {placement.storage.limits[driver][name]} volumes, and has {used}"
        yield Obstacle(Cause.ATTACH_LIMIT, Ref("CSINode", "", name, CSINode.group), "spec.drivers", driver, detail)
