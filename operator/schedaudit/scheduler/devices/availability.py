"""This module works out, for all nodes at once, whether one pod's device claims can be allocated."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
from msgspec import structs

from schedaudit.cluster.devices import DeviceClaim, ExactRequest
from schedaudit.cluster.node import ANY_MACHINE, COPY_OF
from schedaudit.scheduler.devices.allocator import Outcome, suits, tolerates
from schedaudit.scheduler.devices.claims import DeviceUse
from schedaudit.scheduler.devices.pools import PublishedDevice
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Mask

_NO_LIMIT = 2**31
_NODES_PER_WORK = 10


def made_up_nodes(nodes: NodeTable) -> Mask:
    """These nodes are made up, and are taken to have whatever devices and features a pod needs."""
    made_up = (number for number, node in enumerate(nodes.nodes) if node.annotation(COPY_OF) == ANY_MACHINE)
    return nodes.memo.get(made_up_nodes, lambda: nodes.mask(made_up))


def is_plain(claim: DeviceClaim) -> bool:
    """Return whether the claim just asks for a number of devices, and any that suit it will do."""
    exact = [request.exactly for request in claim.requests]
    return not claim.constraints and all(each and not (each.takes_all or each.admin_access) for each in exact)


def kinds_of_device(claims: Iterable[DeviceClaim]) -> set[ExactRequest]:
    return {structs.replace(request, count=1) for claim in claims for request in claim.alternatives}


class Availability:
    """The claims and their classes must exist. Read it before the placement changes."""

    def __init__(self, uses: list[DeviceUse], placement: Placement) -> None:
        self.uses, self._placement, self._devices = uses, placement, placement.devices
        nodes = placement.nodes
        self.open_claims = tuple(use.spec for use in uses if use.spec and not self._devices.allocation(use))
        judged = ~made_up_nodes(nodes) & nodes.union(
            nodes.listed(use.resource) == 0 if use.resource else nodes.everywhere
            for use in uses
            if use.spec and use.spec.requests and not self._devices.allocation(use)
        )
        self._with_pools = [node for node in self._devices.pools if judged[node]]
        placement.work += len(self._with_pools) // _NODES_PER_WORK
        self.outcomes = {node: self._outcome(node) for node in self._with_pools}
        failed = [node for node, outcome in self.outcomes.items() if outcome.taken is None]
        self.failing: Mask = nodes.mask(node for node in failed if self.outcomes[node].error)
        """On these nodes, the allocation ends in an error."""
        self.in_use: Mask = nodes.mask(n for n in failed if not self.failing[n] and self._could_do_if_free(n))
        """These nodes have suitable devices, but other claims hold them."""
        allocated = nodes.mask(self.outcomes.keys() - failed)
        self.unsuitable: Mask = judged & ~(allocated | self.in_use | self.failing)

    def _claims_on(self, node: int) -> tuple[DeviceClaim, ...]:
        return tuple(use.spec for use in self._devices.unallocated(self.uses, node) if use.spec)

    def _outcome(self, node: int, if_all_were_free: bool = False) -> Outcome:
        return self._devices.outcome(self._claims_on(node), node, if_all_were_free)

    def _could_do_if_free(self, node: int) -> bool:
        return self._outcome(node, if_all_were_free=True) != Outcome()

    def suitable(self, request: ExactRequest, node: int) -> list[PublishedDevice]:
        devices = (device for pool in self._devices.pools.get(node, ()) for device in pool.devices)
        return [each for each in devices if suits(each, request, self._devices.classes) is True]

    def _about_all_devices(self, question: str, answer: Callable[[Iterator[PublishedDevice]], bool]) -> bool:
        pools = self._devices.pools
        devices = (device for each in pools.values() for pool in each for device in pool.devices)
        return self._placement.nodes.memo.get((question, self.open_claims), lambda: answer(devices), pools)

    @cached_property
    def may_fail(self) -> bool:
        """This is true if an allocation could end in an error, now or once other devices are free."""
        requests, classes = kinds_of_device(self.open_claims), self._devices.classes
        return bool(self.failing.any()) or self._about_all_devices(
            "fail", lambda devices: any(isinstance(suits(d, r, classes), str) for d in devices for r in requests)
        )

    @cached_property
    def is_countable(self) -> bool:
        """This is true if each pod takes a fixed number of like devices, which are local to its node."""
        requests, classes = kinds_of_device(self.open_claims), self._devices.classes
        if len(requests) > 1 or not all(map(is_plain, self.open_claims)) or self.may_fail:
            return False
        pools = (pool for each in self._devices.pools.values() for pool in each)
        return self._about_all_devices(
            "count",
            lambda devices: (
                not any(pool.is_incomplete or pool.is_invalid for pool in pools)
                and all(d.reach.node_name and not d.counters for d in devices for r in requests if suits(d, r, classes))
            ),
        )

    def most_pods(self) -> Counts:
        """No node can allocate the pod's own claims more often than this."""
        most = np.full(self._placement.nodes.size, _NO_LIMIT, dtype=np.int64)
        for node in self._with_pools:
            needed: Counter[ExactRequest] = Counter()
            for use in self._devices.unallocated(self.uses, node):
                exact = (each.exactly for each in use.spec.requests) if use.spec and not use.is_shared else ()
                for request in (each for each in exact if each and not each.admin_access):
                    needed[structs.replace(request, count=1)] += 1 if request.takes_all else max(1, request.count)
            for request, count in needed.items():
                usable = (each for each in self.suitable(request, node) if tolerates(request, each))
                most[node] = min(most[node], sum(not self._devices.holders(each.id) for each in usable) // count)
        return most
