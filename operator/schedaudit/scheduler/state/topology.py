"""A `Topology` groups the nodes into domains by the value of one label."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
"""A mask has one boolean for each node. Masks are shared, so never change one in place."""
Counts = NDArray[np.int64]
Indices = NDArray[np.intp]


class Topology:
    """An array by domain has one extra entry at the end, for the nodes that are in no domain."""

    def __init__(self, key: str, values: list[str], ids: Indices) -> None:
        self.key = key
        self.values = values
        self.ids = ids
        self.size = len(values)
        self.has: Mask = ids < self.size
        self.is_everywhere = bool(self.has.all())
        self.populated: Mask = np.bincount(ids, minlength=self.size + 1)[:-1] > 0
        self.domains = int(self.populated.sum())
        self.is_per_node = self.domains == int(self.has.sum())
        """This is true if no two nodes share a domain."""
        self._is_identity = self.size == len(ids) and bool((ids == np.arange(len(ids))).all())

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {value: number for number, value in enumerate(self.values)}

    def extended(self, labels: list[str | None]) -> "Topology":
        """Return a topology with more nodes, whose labels have these values."""
        new = dict.fromkeys(value for value in labels if value is not None and value not in self.numbers)
        numbers, size = {value: number for number, value in enumerate(new, self.size)}, self.size + len(new)
        ids = [size if value is None else numbers.get(value, self.numbers.get(value)) for value in labels]
        known = np.where(self.has, self.ids, size)
        return Topology(self.key, [*self.values, *new], np.append(known, np.array(ids, dtype=np.intp)))

    def restricted(self, nodes: Mask) -> "Topology":
        """Return the same domains with only these nodes in them."""
        return self if nodes.all() else Topology(self.key, self.values, np.where(nodes, self.ids, self.size))

    def by_node(self, by_domain: NDArray[Any]) -> NDArray[Any]:
        return by_domain[:-1] if self._is_identity else by_domain.take(self.ids)

    def sum(self, by_node: NDArray[Any]) -> Counts:
        if self._is_identity:
            return np.append(by_node, 0).astype(np.int64, copy=False)
        return np.bincount(self.ids, weights=by_node, minlength=self.size + 1).astype(np.int64)

    def value_at(self, node: int) -> str | None:
        return self.values[self.ids[node]] if self.has[node] else None

    def nodes_with(self, node: int) -> list[int]:
        """Return the nodes of this node's domain."""
        if not self.has[node]:
            return []
        return [node] if self.is_per_node else np.flatnonzero(self.ids == self.ids[node]).tolist()
