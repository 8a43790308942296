"""This module gathers the devices that ResourceSlices publish into pools, and finds the pools of each node."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from schedaudit.cluster.devices import Attribute, Device, DeviceSelector, Reach, ResourceSlice
from schedaudit.cluster.node import COPY_OF
from schedaudit.cluster.quantity import milli_units
from schedaudit.scheduler.devices import cel
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.snapshot.snapshot import Scope

PoolId = tuple[str, str]
"""A pool is identified by its driver and its name."""


class DeviceId(NamedTuple):
    pool: PoolId
    name: str


class PublishedDevice:
    def __init__(self, pool: PoolId, device: Device, reach: Reach) -> None:
        self.id = DeviceId(pool, device.name)
        self.driver = pool[0]
        self.device = device
        self.reach = reach
        self.counters = Counter(
            {
                (use.counter_set, name): milli_units(amount.value)
                for use in device.consumes_counters
                for name, amount in use.counters.items()
            }
        )
        """A partition of a device takes these amounts from its pool's shared counters."""
        self._results: dict[str, bool | str] = {}

    def meets(self, selectors: Iterable[DeviceSelector]) -> bool | str:
        """Return whether all the selectors hold, or the error of the first that fails to run."""
        for expression in (selector.cel.expression for selector in selectors):
            if expression not in self._results:
                self._results[expression] = cel.evaluate(expression, self.driver, self.device)
            if self._results[expression] is not True:
                return self._results[expression]
        return True

    def attribute(self, name: str) -> Attribute | None:
        attributes = self.device.attributes
        return attributes.get(name) or attributes.get(name.removeprefix(f"{self.driver}/"))


class DevicePool:
    """A pool holds what its newest slices offer to one node."""

    def __init__(self, id_: PoolId, slices: Sequence[ResourceSlice], out_of_reach: frozenset[str]) -> None:
        self.id = id_
        self.all_devices = [
            PublishedDevice(id_, device, device if each.spec.per_device_node_selection else each.spec)
            for each in slices
            for device in each.spec.devices
        ]
        self.devices = [each for each in self.all_devices if each.id.name not in out_of_reach]
        self.counters = {
            (counters.name, name): milli_units(amount.value)
            for each in slices
            for counters in each.spec.shared_counters
            for name, amount in counters.counters.items()
        }
        self.is_incomplete = len(slices) != slices[0].spec.pool.resource_slice_count
        self.is_invalid = len({each.id for each in self.all_devices}) < len(self.all_devices)


def pools_by_node(nodes: NodeTable, cluster: Scope) -> dict[int, tuple[DevicePool, ...]]:
    """A node that a simulation has added gets a copy of the local pools of the node that it is like."""
    slices = cluster.table(ResourceSlice)
    standing_for: dict[str, list[int]] = {}
    for number, node in enumerate(nodes.nodes):
        standing_for.setdefault(node.annotation(COPY_OF) or node.name, []).append(number)

    def reached(reach: Reach) -> list[int]:
        if reach.node_name:
            return standing_for.get(reach.node_name, [])
        is_shared = reach.all_nodes or reach.node_selector is not None
        return np.flatnonzero(nodes.matching(reach.node_selector)).tolist() if is_shared else []

    found: dict[int, dict[PoolId, list[ResourceSlice]]] = {}
    out_of_reach: dict[tuple[int, PoolId], set[str]] = {}
    for _, each in sorted(slices.items()):
        spec = each.spec
        by_device = {d.name: set(reached(d)) for d in spec.devices} if spec.per_device_node_selection else {}
        for number in sorted({*reached(spec)}.union(*by_device.values())):
            is_copy = bool(spec.node_name) and spec.node_name != nodes.names[number]
            id_ = spec.driver, f"{spec.pool.name}@{nodes.names[number]}" if is_copy else spec.pool.name
            found.setdefault(number, {}).setdefault(id_, []).append(each)
            out_of_reach.setdefault((number, id_), set()).update(n for n, to in by_device.items() if number not in to)

    def pool(number: int, id_: PoolId, reaching: list[ResourceSlice]) -> DevicePool:
        newest = max(each.spec.pool.generation for each in reaching)
        current = [each for each in reaching if each.spec.pool.generation == newest]
        hidden = frozenset(out_of_reach[number, id_])
        return cluster.memo.get(
            (id_, hidden, tuple(each.name for each in current)), lambda: DevicePool(id_, current, hidden)
        )

    return {
        number: tuple(pool(number, id_, reaching) for id_, reaching in sorted(pools.items()))
        for number, pools in sorted(found.items())
    }
