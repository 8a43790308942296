"""This module creates the nodes and places every pod, without using the scheduler that is being measured."""

from collections.abc import Sequence
from random import Random

from benchmarks.generator.parts import GENERAL, POOLS, ZONES, App, PlannedNode, Pool

_CANDIDATES = 4
_MIN_POOL_SIZE = 2 * len(ZONES)


def pool_sizes(nodes: int) -> dict[Pool, int]:
    sizes = {pool: size for pool in POOLS[1:] if (size := int(nodes * pool.share)) >= _MIN_POOL_SIZE}
    return {GENERAL: nodes - sum(sizes.values())} | sizes


def nodes_of(pools: dict[Pool, int]) -> list[PlannedNode]:
    return [
        PlannedNode(f"{pool.name}-{index:04}.compute.example.com", ZONES[index % len(ZONES)], pool)
        for pool, size in pools.items()
        for index in range(size)
    ]


def pack(nodes: Sequence[PlannedNode], apps: Sequence[App], fullness: float, random: Random) -> None:
    """Place the apps, and size each pool's nodes so that it is this full: most nodes fuller, a few much emptier."""
    for pool in dict.fromkeys(node.pool for node in nodes):
        members = [node for node in nodes if node.pool is pool]
        tenants = sorted((app for app in apps if app.pool is pool), key=lambda app: -app.cpu)
        demand = sum(app.cpu * app.replicas for app in tenants) + sum(node.used_cpu for node in members)
        cpu = round(demand / len(members) / fullness)
        for node in members:
            node.wanted_cpu = cpu * (1 - min(0.8, random.expovariate(1) * (1 - fullness)))
        by_zone = [[node for node in members if node.zone == zone] for zone in ZONES]
        for app in tenants:
            _place(app, by_zone, random)
        memory = round(1.5 * sum(node.used_memory for node in members) / len(members))
        for node in members:
            node.cpu = node.used_cpu if fullness >= 1 else max(cpu, node.used_cpu)
            node.memory = max(memory, node.used_memory)


def _place(app: App, by_zone: Sequence[Sequence[PlannedNode]], random: Random) -> None:
    """Place the replicas in one zone after another, which satisfies every topology spread constraint."""
    first = random.randrange(len(by_zone))
    taken: set[PlannedNode] = set()
    for replica in range(app.replicas):
        zone = by_zone[(first + replica) % len(by_zone)]
        candidates = [m for m in random.choices(zone, k=_CANDIDATES) if m not in taken]
        best = max(candidates or [m for m in zone if m not in taken], key=lambda m: m.wanted_cpu - m.used_cpu)
        app.put_on(best)
        if app.one_per_node:
            taken.add(best)
