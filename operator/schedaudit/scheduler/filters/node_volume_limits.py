"""How many volumes a CSI driver can attach to a node."""

from collections.abc import Iterator

import numpy as np

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import CSINode
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.placement import Placement
from schedaudit.scheduler.topology import Counts

_NO_LIMIT = 2**31


class NodeVolumeLimits(Filter):
    """A refusal's subject is the driver's name."""

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        storage = placement.storage
        if not pod.shape.spec.volumes or not storage.limits:
            return
        attachments = storage.attachments(pod)
        for driver in sorted({driver for driver, _ in attachments} & storage.limits.keys()):
            handles = {handle for other, handle in attachments if other == driver}
            limits = self._limits(driver, placement)
            over = limits < len(handles)
            in_use = storage.attached(driver)
            for node in in_use.keys() | storage.recorded[driver].keys():
                new = len(handles.difference(in_use.get(node, ())))  # A volume that no pod uses is counted again.
                over[node] = new > 0 and storage.slots_taken(driver, node) + new > limits[node]
            yield Refusal(self, Cause.ATTACH_LIMIT, "node(s) exceed max volume count", over, driver)

    def _limits(self, driver: str, placement: Placement) -> Counts:
        storage, nodes = placement.storage, placement.nodes
        return nodes.remember(
            (storage, driver), lambda: np.array([storage.limits[driver].get(name, _NO_LIMIT) for name in nodes.names])
        )

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        driver, name = refusal.subject, placement.nodes.names[node]
        used = placement.storage.slots_taken(driver, node)
        detail = f"lets {driver} attach {placement.storage.limits[driver][name]} volumes, and has {used}"
        yield Obstacle(Cause.ATTACH_LIMIT, Ref("CSINode", "", name, CSINode.group), "spec.drivers", driver, detail)
