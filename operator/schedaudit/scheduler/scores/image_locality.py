"""Prefers nodes that already have the pod's images."""

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.node_table import NodeTable
from schedaudit.scheduler.placement import Placement
from schedaudit.scheduler.scores.base import MAX_SCORE, Score
from schedaudit.scheduler.topology import Counts, Indices

_LEAST = 23 * 2**20
_MOST_PER_CONTAINER = 1000 * 2**20


def _images(table: NodeTable) -> dict[str, tuple[int, list[int]]]:
    """Each image's size, as its first node reports it, and the nodes that have it."""
    found: dict[str, tuple[int, list[int]]] = {}
    for number, node in enumerate(table.nodes):
        for name, size in {name: image.size_bytes for image in node.status.images for name in image.names}.items():
            found.setdefault(name, (size, []))[1].append(number)
    return found


class ImageLocality(Score):
    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        table, spec = placement.nodes, pod.shape.spec
        real = table.original or table  # Nodes that a rehearsal adds have no images.
        images = real.remember(_images, lambda: _images(real))
        containers = spec.init_containers + spec.containers
        names = tuple(c.image if c.image.rfind(":") > c.image.rfind("/") else f"{c.image}:latest" for c in containers)
        if not any(name in images for name in names):
            return np.zeros(len(nodes), dtype=np.int64)

        def on_every_node() -> Counts:
            total = np.zeros(table.size, dtype=np.int64)
            for size, holders in (images[name] for name in names if name in images):
                total[holders] += int(size * (len(holders) / table.size))
            most = _MOST_PER_CONTAINER * len(containers)
            return MAX_SCORE * (np.clip(total, _LEAST, most) - _LEAST) // (most - _LEAST)

        return table.remember((_images, names), on_every_node)[nodes]
