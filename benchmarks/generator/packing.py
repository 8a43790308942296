"""Nodes, and a place on them for every pod, without asking the scheduler that is being measured."""

from collections.abc import Sequence
from random import Random

from benchmarks.generator.parts import GENERAL, POOLS, ZONES, App, Machine, Pool

_CANDIDATES = 4
_LEAST_POOL = 2 * len(ZONES)


def pool_sizes(nodes: int) -> dict[Pool, int]:
    sizes = {pool: size for pool in POOLS[1:] if (size := int(nodes * pool.share)) >= _LEAST_POOL}
    return {GENERAL: nodes - sum(sizes.values())} | sizes


def machines_of(pools: dict[Pool, int]) -> list[Machine]:
    return [
        Machine(f"{pool.name}-{index:04}.compute.example.com", ZONES[index % len(ZONES)], pool)
        for pool, size in pools.items()
        for index in range(size)
    ]


def pack(machines: Sequence[Machine], apps: Sequence[App], fullness: float, random: Random) -> None:
    """Place the apps, and size each pool's nodes so that it is this full: most nodes fuller, a few much emptier."""
    for pool in dict.fromkeys(machine.pool for machine in machines):
        members = [machine for machine in machines if machine.pool is pool]
        tenants = sorted((app for app in apps if app.pool is pool), key=lambda app: -app.cpu)
        demand = sum(app.cpu * app.replicas for app in tenants) + sum(machine.used_cpu for machine in members)
        cpu = round(demand / len(members) / fullness)
        for machine in members:
            machine.wanted_cpu = cpu * (1 - min(0.8, random.expovariate(1) * (1 - fullness)))
        by_zone = [[machine for machine in members if machine.zone == zone] for zone in ZONES]
        for app in tenants:
            _place(app, by_zone, random)
        memory = round(1.5 * sum(machine.used_memory for machine in members) / len(members))
        for machine in members:
            machine.cpu = machine.used_cpu if fullness >= 1 else max(cpu, machine.used_cpu)
            machine.memory = max(memory, machine.used_memory)


def _place(app: App, by_zone: Sequence[Sequence[Machine]], random: Random) -> None:
    """Zone after zone, which satisfies every spread."""
    first = random.randrange(len(by_zone))
    taken: set[Machine] = set()
    for replica in range(app.replicas):
        zone = by_zone[(first + replica) % len(by_zone)]
        candidates = [m for m in random.choices(zone, k=_CANDIDATES) if m not in taken]
        best = max(candidates or [m for m in zone if m not in taken], key=lambda m: m.wanted_cpu - m.used_cpu)
        app.put_on(best)
        if app.one_per_node:
            taken.add(best)
