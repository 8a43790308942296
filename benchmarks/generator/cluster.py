"""Turn a plan into Kubernetes objects."""

from collections import defaultdict
from collections.abc import Iterator

from benchmarks.generator import storage, workloads
from benchmarks.generator.metadata import CREATED, digest, new
from benchmarks.generator.parts import HOSTNAME, POOL, PRIORITIES, ZONE, App, Json, Plan, PlannedNode

_COMMON_IMAGES = ("network-agent:1.2.0", "log-shipper:1.2.0", "node-exporter:1.2.0", "proxy:3.1.4")
_IMAGES_LISTED = 12


def objects(plan: Plan, padded: bool) -> Iterator[Json]:
    yield storage.storage_class()
    yield from (new("PriorityClass", "", name, value=value) for name, value in PRIORITIES.items() if name)
    images: dict[PlannedNode, dict[str, None]] = defaultdict(lambda: dict.fromkeys(_COMMON_IMAGES))
    namespaces: dict[str, list[App]] = defaultdict(list)
    for app in plan.apps:
        namespaces[app.namespace].append(app)
        for node in app.nodes if padded else ():
            images[node][f"{app.name}:1.2.0"] = None
    for node in plan.nodes:
        yield _node(node, list(images[node])[:_IMAGES_LISTED])
        yield storage.csi_node(node)
    for name, apps in sorted(namespaces.items()):
        labels = {"labels": {"kubernetes.io/metadata.name": name}}
        yield new("Namespace", "", name, labels, spec={"finalizers": ["kubernetes"]}, status={"phase": "Active"})
        if name in plan.quotas:
            yield _quota(name, plan.quotas[name], apps)
        for app in apps:
            yield from workloads.objects_of(app, padded)


def _node(node: PlannedNode, images: list[str]) -> Json:
    labels = {HOSTNAME: node.name, ZONE: node.zone, POOL: node.pool.name}
    labels |= {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "topology.kubernetes.io/region": "region-1"}
    taints = [{"effect": "NoSchedule", "key": POOL, "value": node.pool.name}] if node.pool.tainted else []
    allocatable = {"cpu": f"{node.cpu}m", "ephemeral-storage": "100Gi", "memory": f"{node.memory}Mi", "pods": "110"}
    status = {
        "allocatable": allocatable,
        "capacity": allocatable,
        "conditions": [
            {"lastHeartbeatTime": CREATED, "lastTransitionTime": CREATED, "status": "True", "type": "Ready"}
        ],
        "images": [{"names": [f"images.example.com/{i}"], "sizeBytes": int(digest(i)[:7], 16)} for i in images],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    }
    return new("Node", "", node.name, {"labels": labels}, spec={"taints": taints}, status=status)


def _quota(namespace: str, hard: dict[str, str], apps: list[App]) -> Json:
    used = {"pods": str(sum(app.replicas for app in apps)), "requests.cpu": f"{sum(a.cpu * a.replicas for a in apps)}m"}
    status = {"hard": hard, "used": {name: used[name] for name in hard}}
    return new("ResourceQuota", namespace, "compute", spec={"hard": hard}, status=status)
