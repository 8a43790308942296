"""Generate the ordinary workloads of a cluster."""

from random import Random

from benchmarks.generator.cluster_spec import ClusterSpec, Form
from benchmarks.generator.parts import GENERAL, HOSTNAME, NAME, POOL, ZONE, App, Json, Pool

AGENT_PORT = 9100
_PODS_PER_NODE = 27
_NODES_PER_NAMESPACE = 10
_REPLICAS = {1: 14, 2: 20, 3: 20, 4: 8, 5: 7, 6: 7, 8: 5, 10: 5, 15: 5, 20: 4, 40: 3, 80: 2, 200: 0.7}
_MILLICORES = {25: 5, 50: 10, 100: 22, 200: 14, 250: 14, 500: 18, 750: 5, 1000: 8, 1500: 2, 2000: 2}
_ROLES = ("api", "web", "worker", "cache", "search", "billing", "ingest", "gateway", "mailer", "ledger")


def agents() -> list[App]:
    return [
        App(
            "kube-system",
            name,
            0,
            cpu,
            128,
            "DaemonSet",
            pod_fields={"tolerations": [{"operator": "Exists"}]},
            priority_class="system-node-critical",
            host_port=port,
        )
        for name, cpu, port in (("network-agent", 100, 0), ("log-shipper", 50, 0), ("node-exporter", 20, AGENT_PORT))
    ]


def tenants(spec: ClusterSpec, pools: dict[Pool, int], random: Random) -> list[App]:
    """Return workloads with 27 pods in total for each node of each pool."""
    apps: list[App] = []
    namespaces = max(1, spec.nodes // _NODES_PER_NAMESPACE)
    for pool, nodes in pools.items():
        pods = nodes * _PODS_PER_NODE
        while pods:
            replicas = 1 if spec.form is Form.OWN_TEMPLATES else min(_draw(_REPLICAS, random), pods)
            name = f"{random.choice(_ROLES)}-{len(apps)}"
            app = App(f"team-{random.randrange(namespaces):03}", name, replicas, pool=pool)
            _size(app, random)
            _add_constraints(app, nodes, random)
            _add_related_objects(app, random)
            apps.append(app)
            pods -= replicas
    return apps


def _draw(weights: dict[int, float] | dict[int, int], random: Random) -> int:
    return random.choices(list(weights), list(weights.values()))[0]


def _size(app: App, random: Random) -> None:
    app.cpu = _draw(_MILLICORES, random) * app.pool.cpu_scale
    app.memory = max(32, round(app.cpu * app.pool.mebibytes_per_millicore * random.choice((0.5, 1, 1, 2)) / 32) * 32)
    if random.random() < 0.4:  # A recommender sets requests that are not round numbers.
        app.cpu = round(app.cpu * random.uniform(0.7, 1.3))
        app.memory = round(app.memory * random.uniform(0.8, 1.2))
    app.sidecar = app.cpu >= 100 and app.memory >= 128 and random.random() < 0.3


def _add_constraints(app: App, nodes: int, random: Random) -> None:
    own = {NAME: app.name}
    if app.pool is not GENERAL:
        app.pod_fields["nodeSelector"] = {POOL: app.pool.name}
    if app.pool.tainted:
        app.pod_fields["tolerations"] = [
            {"key": POOL, "operator": "Equal", "value": app.pool.name, "effect": "NoSchedule"}
        ]
    draw = random.random()
    if draw < 0.2 and app.replicas <= nodes // 2:
        app.add_anti_affinity(own, HOSTNAME)
        app.one_per_node = True
    elif 0.2 <= draw < 0.3:
        app.pod_fields["topologySpreadConstraints"] = [_spread(own, "DoNotSchedule")]
    elif 0.3 <= draw < 0.4:
        app.pod_fields["topologySpreadConstraints"] = [_spread(own, "ScheduleAnyway")]
    elif 0.4 <= draw < 0.5:
        preference = {
            "weight": 100,
            "podAffinityTerm": {"labelSelector": {"matchLabels": own}, "topologyKey": HOSTNAME},
        }
        app.pod_fields["affinity"] = {
            "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}
        }
    if random.random() < 0.05:
        app.priority_class = "important"


def _spread(labels: dict[str, str], when: str) -> Json:
    return {"labelSelector": {"matchLabels": labels}, "maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": when}


def _add_related_objects(app: App, random: Random) -> None:
    draw = random.random()
    if draw < 0.08 and app.replicas <= 10:
        app.kind = "StatefulSet"
    elif draw > 0.9 and app.replicas == 1:
        app.kind = "CronJob"
        return
    if random.random() < 0.2:
        app.max_replicas = app.replicas * random.choice((2, 2, 3))
    if random.random() < 0.15:
        app.max_unavailable = 0
    app.has_pdb = app.replicas > 1 and random.random() < 0.3
    app.has_service = random.random() < 0.7
    app.has_history = random.random() < 0.5
