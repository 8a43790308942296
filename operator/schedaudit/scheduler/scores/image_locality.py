"""This plugin prefers nodes that already have the pod's images."""

from collections import Counter

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.podspec import PodSpec
from schedaudit.scheduler.scores.base import MAX_SCORE, Score
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Indices

_LEAST = 23 * 2**20
_MOST_PER_CONTAINER = 1000 * 2**20


def _images(table: NodeTable) -> dict[str, tuple[int, Indices]]:
    """Return each image's size, as its first node reports it, and the nodes that have it."""
    found: dict[str, tuple[int, list[int]]] = {}
    for number, node in enumerate(table.nodes):
        for name, size in {name: image.size_bytes for image in node.status.images for name in image.names}.items():
            found.setdefault(name, (size, []))[1].append(number)
    return {name: (size, np.array(holders)) for name, (size, holders) in found.items()}


def _image_names(spec: PodSpec) -> Counter[str]:
    written = (container.image for container in spec.init_containers + spec.containers)
    return Counter(name if name.rfind(":") > name.rfind("/") else f"{name}:latest" for name in written)


class ImageLocality(Score):
    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        table, spec = placement.nodes, pod.shape.spec
        real = table.original or table  # Nodes that a simulation adds have no images.
        images = real.memo.get(_images, lambda: _images(real))
        names = spec.memo.get(_image_names, lambda: _image_names(spec))
        present = [(*images[name], names[name]) for name in names.keys() & images.keys()]
        if not present:
            return np.zeros(len(nodes), dtype=np.int64)
        total = np.zeros(table.size, dtype=np.int64)
        for size, holders, containers in present:
            total[holders] += containers * int(size * (len(holders) / table.size))
        most = _MOST_PER_CONTAINER * (len(spec.init_containers) + len(spec.containers))
        counted: Counts = np.minimum(np.maximum(total.take(nodes), _LEAST), most)
        return MAX_SCORE * (counted - _LEAST) // (most - _LEAST)
