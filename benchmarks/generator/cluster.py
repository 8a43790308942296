"""From a plan to all its objects."""

from collections import defaultdict
from collections.abc import Iterator

from benchmarks.generator import storage, workloads
from benchmarks.generator.identity import CREATED, digest, new
from benchmarks.generator.parts import HOSTNAME, POOL, PRIORITIES, ZONE, App, Json, Machine, Plan

_COMMON_IMAGES = ("network-agent:1.2.0", "log-shipper:1.2.0", "node-exporter:1.2.0", "proxy:3.1.4")
_IMAGES_LISTED = 12


def objects(plan: Plan, padded: bool) -> Iterator[Json]:
    yield storage.storage_class()
    yield from (new("PriorityClass", "", name, value=value) for name, value in PRIORITIES.items() if name)
    images: dict[Machine, dict[str, None]] = defaultdict(lambda: dict.fromkeys(_COMMON_IMAGES))
    namespaces: dict[str, list[App]] = defaultdict(list)
    for app in plan.apps:
        namespaces[app.namespace].append(app)
        for machine in app.machines if padded else ():
            images[machine][f"{app.name}:1.2.0"] = None
    for machine in plan.machines:
        yield _node(machine, list(images[machine])[:_IMAGES_LISTED])
        yield storage.csi_node(machine)
    for name, apps in sorted(namespaces.items()):
        labels = {"labels": {"kubernetes.io/metadata.name": name}}
        yield new("Namespace", "", name, labels, spec={"finalizers": ["kubernetes"]}, status={"phase": "Active"})
        if name in plan.quotas:
            yield _quota(name, plan.quotas[name], apps)
        for app in apps:
            yield from workloads.objects_of(app, padded)


def _node(machine: Machine, images: list[str]) -> Json:
    labels = {HOSTNAME: machine.name, ZONE: machine.zone, POOL: machine.pool.name}
    labels |= {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "topology.kubernetes.io/region": "region-1"}
    taints = [{"effect": "NoSchedule", "key": POOL, "value": machine.pool.name}] if machine.pool.tainted else []
    room = {"cpu": f"{machine.cpu}m", "ephemeral-storage": "100Gi", "memory": f"{machine.memory}Mi", "pods": "110"}
    status = {
        "allocatable": room,
        "capacity": room,
        "conditions": [
            {"lastHeartbeatTime": CREATED, "lastTransitionTime": CREATED, "status": "True", "type": "Ready"}
        ],
        "images": [{"names": [f"images.example.com/{i}"], "sizeBytes": int(digest(i)[:7], 16)} for i in images],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    }
    return new("Node", "", machine.name, {"labels": labels}, spec={"taints": taints}, status=status)


def _quota(namespace: str, hard: dict[str, str], apps: list[App]) -> Json:
    used = {"pods": str(sum(app.replicas for app in apps)), "requests.cpu": f"{sum(a.cpu * a.replicas for a in apps)}m"}
    status = {"hard": hard, "used": {name: used[name] for name in hard}}
    return new("ResourceQuota", namespace, "compute", spec={"hard": hard}, status=status)
