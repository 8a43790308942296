"""These seeded clusters have 150 to 300 nearly full nodes, so that pods of high priority must preempt."""

import os
import random

from schedaudit.cluster.node import HOSTNAME, ZONE
from tests import builders as b

PRIORITIES = {"low": 0, "middle": 100, "high": 1000}


def large_seeds(*usual):
    """Return the usual seeds, unless `make equivalence` asks for a range."""
    first, count = (int(os.environ.get(name, 0)) for name in ("EQUIVALENCE_FIRST", "EQUIVALENCE_SEEDS"))
    return range(first, first + count) if count else usual


def with_priority(name):
    return {"priorityClassName": name, "priority": PRIORITIES[name]}


def started(rng, objects):
    """Give the running pods start times, which rank preemption candidates. Some of the times are equal."""
    return [
        b.changed(obj, status={"startTime": b.ago(rng.randint(60, 600))}) if obj["spec"].get("nodeName") else obj
        for obj in objects
    ]


def service(rng, name, priority=None):
    """Return a small workload with random rules."""

    def sometimes(chance, **fields):
        return fields if rng.random() < chance else {}

    def some_pods():
        return rng.choice([name, name, f"filler-{rng.randrange(6)}"])

    fields = (
        sometimes(0.4, repels=[b.term(some_pods(), rng.choice([HOSTNAME, HOSTNAME, ZONE]))])
        | sometimes(0.1, seeks=[b.term(f"filler-{rng.randrange(6)}", ZONE)])
        | sometimes(0.2, spreads=[b.spread(some_pods())])
        | sometimes(0.15, host_port=80)
        | sometimes(0.4, nodeSelector={"pool": rng.choice(["first", "last"])})
        | with_priority(priority or rng.choice(list(PRIORITIES)))
    )
    build = rng.choice([b.deployment, b.deployment, b.stateful_set])
    return build(name, rng.randint(1, 2), cpu=rng.choice(["500m", "2", "3"]), **fields)


def large_cluster(seed):
    """Two small pools come first and last by name, where a sample of the nodes would show its bias."""
    rng = random.Random(seed)
    sizes = {"first": rng.randint(3, 12), "last": rng.randint(3, 12)}
    sizes["general"] = rng.randint(150, 300) - sum(sizes.values())
    pools = {pool: b.nodes(size, f"{pool}-", zones="abc", labels={"pool": pool}) for pool, size in sizes.items()}
    names = {pool: [node["metadata"]["name"] for node in nodes] for pool, nodes in pools.items()}
    cluster = [*pools.values(), [b.priority_class(name, value) for name, value in PRIORITIES.items()]]
    general = rng.sample(names["general"], sizes["general"])
    places = [names["first"], names["last"], *(general[number::4] for number in range(4))]
    for number, nodes in enumerate(places):
        name = f"filler-{number}"
        fields = with_priority(rng.choice(["low", "middle"])) | ({"host_port": 80} if rng.random() < 0.2 else {})
        if number < 2:
            fields["nodeSelector"] = {"pool": nodes[0].partition("-")[0]}
        cpu, each = ("3", 1) if "host_port" in fields else rng.choice([("3", 1), ("3", 1), ("1500m", 2)])
        nodes = nodes[rng.random() < 0.2 :] * each
        cluster += started(rng, b.running(b.deployment(name, len(nodes), cpu=cpu, recreate=True, **fields), *nodes))
        if rng.random() < 0.3:
            budget = b.budget(name, name, maxUnavailable=1)
            cluster.append(b.changed(budget, status={"disruptionsAllowed": rng.randint(0, 1)}))
    for number in range(3):
        workload = service(rng, f"service-{number}", "high" if number == 0 else None)
        replicas = workload["spec"]["replicas"]
        cluster += started(rng, b.running(workload, *(rng.sample(general, replicas) if number else [None] * replicas)))
        if rng.random() < 0.3:
            cluster.append(b.hpa(f"service-{number}", replicas + 2, kind=workload["kind"]))
    return b.flat(cluster)
