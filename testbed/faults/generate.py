"""Generate a healthy, highly available cluster, in which every workload has several rules of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from testbed.client import Json
from testbed.differential.random_source import RandomSource, manifest, present
from testbed.faults.workload import CSI_DRIVER, GPU, POOL, STORAGE_CLASS, Pool, Workload
from testbed.nodes import HOSTNAME, ZONE, node

RUNTIME_CLASS = "sandbox"
HIGH_PRIORITY = "high"
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_NAMESPACES = ("shop", "data", "payments", "search", "platform")
_NAMES = (
    *("api", "auth", "billing", "broker", "cache", "cart", "catalog", "gateway"),
    *("indexer", "ledger", "mailer", "orders", "queue", "ranker", "store", "web"),
)


@dataclass(frozen=True)
class HealthyCluster:
    """`base` holds the nodes, namespaces and classes, which must exist before the workloads."""

    base: list[Json]
    workloads: list[Workload]


def healthy_cluster(rng: RandomSource, version: str) -> HealthyCluster:
    nodes: list[Json] = []
    while not 8 <= len(nodes) <= 20:
        zones = [f"eu-west-1{letter}" for letter in "abcd"[: rng.pick(2, 3, 3, 3, 4)]]
        pools = list(_pools(rng, zones))
        nodes = [*(each for pool in pools for each in _nodes(pool, version)), *_control_plane(rng, zones, version)]
    namespaces, names = rng.some(_NAMESPACES, 2, 4), iter(rng.sample(_NAMES, len(_NAMES)))
    # A workload without a node selector may use every pool that has no taint.
    untainted = {name: zone for pool in pools if not pool.taint for name, zone in pool.zones.items()}
    selected = [None] * rng.randint(2, 3) + [pool for pool in pools for _ in range(1 if pool.gpus else rng.pick(1, 2))]
    workloads = [
        _workload(rng, rng.choice(namespaces), next(names), pool, pool.zones if pool else untainted, 9000 + number)
        for number, pool in enumerate(selected)
    ]
    base = [
        *nodes,
        *(manifest("Namespace", name) for name in (*namespaces, "monitoring")),
        manifest("PriorityClass", HIGH_PRIORITY, value=1000),
        manifest("RuntimeClass", RUNTIME_CLASS, handler="kata", overhead={"podFixed": {"cpu": "50m"}}),
        manifest("StorageClass", STORAGE_CLASS, provisioner=CSI_DRIVER, volumeBindingMode="WaitForFirstConsumer"),
    ]
    return HealthyCluster(base, [*_daemon_sets(rng, pools), *workloads])


def _pools(rng: RandomSource, zones: list[str]) -> Iterator[Pool]:
    def spread_out(name: str, count: int) -> dict[str, str]:
        order = rng.sample(zones, len(zones))
        return {f"{name}-{number + 1}": order[number % len(order)] for number in range(count)}

    yield Pool("general", spread_out("general", rng.randint(4, 9)), cpu=8)
    if rng.chance(0.8):
        yield Pool("storage", spread_out("storage", rng.randint(3, 5)), cpu=8, taint=rng.maybe(0.8, "dedicated"))
    if rng.chance(0.6):
        yield Pool("edge", spread_out("edge", rng.randint(2, 4)), cpu=6, taint=rng.maybe(0.5, "dedicated"))
    if rng.chance(0.5):
        yield Pool("gpu", spread_out("gpu", rng.randint(2, 4)), cpu=8, gpus=rng.pick(1, 1, 2), taint=GPU)


def _nodes(pool: Pool, version: str) -> Iterator[Json]:
    for name, zone in pool.zones.items():
        yield node(
            name,
            cpu=pool.cpu,
            memory=f"{4 * pool.cpu}Gi",
            labels={POOL: pool.name, ZONE: zone},
            taints=[f"{pool.taint}={pool.name}:NoSchedule"] if pool.taint else [],
            resources={GPU: str(pool.gpus)} if pool.gpus else None,
            version=version,
        )


def _control_plane(rng: RandomSource, zones: list[str], version: str) -> Iterator[Json]:
    if closed_by := rng.pick(None, None, "taint", "taint", "cordon"):
        taints = [f"{_CONTROL_PLANE}:NoSchedule"] if closed_by == "taint" else []
        labels = {_CONTROL_PLANE: "", ZONE: rng.choice(zones)}
        made = node("control-plane-1", labels=labels, taints=taints, version=version)
        made["spec"]["unschedulable"] = closed_by == "cordon"
        yield made


def _daemon_sets(rng: RandomSource, pools: list[Pool]) -> Iterator[Workload]:
    agent = Workload("DaemonSet", "monitoring", "node-exporter", millicores=50)
    yield replace(agent, tolerates_all=True, host_port=9100, priority_class=rng.maybe(0.7, "system-node-critical"))
    if rng.chance(0.5):
        yield replace(agent, name="log-shipper", priority_class=rng.maybe(0.5, HIGH_PRIORITY))
    for pool in pools:
        if pool.gpus:
            yield replace(agent, name="nvidia-device-plugin", pool=pool, priority_class="system-node-critical")


def _workload(
    rng: RandomSource, namespace: str, name: str, pool: Pool | None, zones: dict[str, str], port: int
) -> Workload:
    while True:
        is_stateful = rng.chance(0.8 if pool and pool.name == "storage" else 0.15)
        spread = present(
            maxSkew=1, topologyKey=ZONE, whenUnsatisfiable="DoNotSchedule", nodeTaintsPolicy=rng.maybe(0.2, "Honor")
        )
        workload = Workload(
            "StatefulSet" if is_stateful else "Deployment",
            namespace,
            name,
            zones,
            millicores=rng.pick(100, 250, 500, 500, 750),
            mebibytes=rng.pick(None, 128, 256, 512),
            pool=pool,
            selects_by_affinity=rng.chance(0.3),
            one_per=rng.pick(None, HOSTNAME, HOSTNAME, HOSTNAME, ZONE),
            spread=rng.maybe(0.5, spread),
            host_port=rng.maybe(0.7 if pool and pool.name == "edge" else 0.1, port),
            runtime_class=rng.maybe(0.15, RUNTIME_CLASS),
            has_pdb=rng.chance(0.4),
        )
        most = workload.most_replicas
        replicas = max(2, min(most, 7) - rng.pick(0, 0, 0, 1, 2))
        workload = replace(workload, replicas=replicas)
        if is_stateful:
            order = rng.pick("OrderedReady", "Parallel")
            # After a drain, a pod could wait for the spread to even out while the pods of other zones wait for that
            # pod. This deadlock outlasts the drain, so it would be a second fault.
            can_deadlock = workload.spread and replicas > len(set(zones.values()))
            policy = {"serviceName": name, "podManagementPolicy": "Parallel" if can_deadlock else order}
            workload = replace(workload, strategy=policy, volume_zones=_volume_zones(workload))
        else:
            maximum = rng.maybe(0.4, min(most, replicas + 3))
            workload = replace(workload, strategy={"strategy": _strategy(rng, workload)}, max_replicas=maximum)
        rules = (workload.one_per, workload.spread, workload.host_port, workload.volume_zones, workload.max_replicas)
        if sum(map(bool, (*rules, workload.gpus_per_node))) >= 2:
            return workload


def _volume_zones(workload: Workload) -> tuple[str, ...]:
    """Give the zones a volume each in turn, for as long as they have room for its pod."""
    zones = list(workload.zones.values())
    slots = [[zone] * zones.count(zone) * (workload.pods_per_node or 3) for zone in sorted(set(zones))]
    return tuple(filter(None, chain.from_iterable(zip_longest(*slots))))[: workload.replicas]


def _strategy(rng: RandomSource, workload: Workload) -> Json:
    """Return a strategy with which a rollout can finish, so that the cluster holds no fault but the injected one."""
    steps: list[tuple[int | str, int | str]] = [(0, 1), (1, 1), ("50%", "50%")]
    if not workload.pods_per_node or (workload.replicas < workload.most_replicas and not workload.spread):
        steps += [(1, 0), ("25%", "25%"), ("25%", "25%")]
    surge, unavailable = rng.choice(steps)
    return rng.maybe(0.1, {"type": "Recreate"}) or {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
