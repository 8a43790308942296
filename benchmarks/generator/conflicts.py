"""Inject conflicts into a planned cluster, each with the finding that it must cause."""

from random import Random

from benchmarks.generator.apps import AGENT_PORT
from benchmarks.generator.cluster_spec import ClusterSpec, Form
from benchmarks.generator.parts import (
    GENERAL,
    HOSTNAME,
    NAME,
    POOL,
    ZONE,
    ZONES,
    App,
    InjectedConflict,
    Plan,
    PlannedNode,
)

_NOISY = {"example.com/noisy": "true"}
_NODES_PER_SET = 1000


def inject(plan: Plan, spec: ClusterSpec, random: Random) -> None:
    """Add the conflicts. Their running pods request no CPU, so the findings do not depend on the cluster's fullness."""
    match spec.form:
        case Form.SHARED_LABEL:
            _shared_label(plan)
        case Form.ONE_PER_NODE:
            _one_per_node(plan)
        case Form.HUGE_HPA:
            _huge_hpa(plan, random)
        case Form.FULL:
            _full(plan)
        case Form.PENDING:
            _pending(plan, random)
    for index in range(max(1, spec.nodes // _NODES_PER_SET)):
        _usual_set(plan, f"planted-{index}", random)


def _add(plan: Plan, app: App, rule: str, verdict: str, culprit: str = "") -> None:
    plan.apps.append(app)
    plan.injected.append(InjectedConflict(app.namespace, app.name, rule, verdict, culprit))


def _one_per_zone(plan: Plan, namespace: str, name: str, random: Random) -> App:
    app = App(namespace, name, len(ZONES), cpu=0, memory=0)
    for zone in ZONES:
        app.put_on(random.choice([m for m in plan.nodes if m.zone == zone and m.pool is GENERAL]))
    return app


def _largest(nodes: list[PlannedNode]) -> int:
    return max(node.cpu for node in nodes)


def _usual_set(plan: Plan, namespace: str, random: Random) -> None:
    guard = _one_per_zone(plan, namespace, "guard", random)
    guard.add_anti_affinity({"tier": "core"}, ZONE)
    plan.apps.append(guard)
    _add(plan, App(namespace, "repelled", 2, 0, 0, labels={"tier": "core"}), "repelled-label", "Blocking", "guard")
    misspelt = App(namespace, "misspelt", 1, pod_fields={"nodeSelector": {POOL: "genral"}})
    _add(plan, misspelt, "no-matching-node", "Blocking")
    _add(plan, App(namespace, "giant", 1, cpu=2 * _largest(plan.nodes)), "request-too-large", "Blocking")
    exporter = App(namespace, "exporter", 1, 0, 0, host_port=AGENT_PORT)
    _add(plan, exporter, "host-port-clash", "Blocking", "node-exporter")
    quorum = _one_per_zone(plan, namespace, "quorum", random)
    quorum.add_anti_affinity({NAME: quorum.name}, ZONE)
    _add(plan, quorum, "self-repulsion", "Latent")
    capped = _one_per_zone(plan, f"{namespace}-capped", "capped", random)
    capped.max_replicas = 10
    plan.quotas[capped.namespace] = {"pods": "5"}
    _add(plan, capped, "quota-exceeded", "Latent")


def _shared_label(plan: Plan) -> None:
    tenants = [app for app in plan.apps if app.kind != "DaemonSet"]
    for app in tenants:
        app.add_anti_affinity(_NOISY, HOSTNAME, everywhere=True)
    for index, neighbour in enumerate(tenants[::100]):
        _add(plan, App(neighbour.namespace, f"noisy-{index}", 2, labels=_NOISY), "repelled-label", "Blocking")


def _one_per_node(plan: Plan) -> None:
    app = App("edge", "proxy", len(plan.nodes), 0, 0, pod_fields={"tolerations": [{"operator": "Exists"}]})
    app.max_unavailable = 0
    app.add_anti_affinity({NAME: app.name}, HOSTNAME)
    for node in plan.nodes:
        app.put_on(node)
    _add(plan, app, "self-repulsion", "Latent")


def _huge_hpa(plan: Plan, random: Random) -> None:
    app = _one_per_zone(plan, "edge", "unbounded", random)
    app.max_replicas = 1_000_000
    _add(plan, app, "pod-slots", "Latent")


def _full(plan: Plan) -> None:
    for app in plan.apps:
        app.max_unavailable = 0
        if app.priority_class == "important":
            app.priority_class = ""


def _pending(plan: Plan, random: Random) -> None:
    untainted = [node for node in plan.nodes if not node.pool.tainted]
    most_free = max(node.cpu - node.used_cpu for node in untainted)
    for index in range(len(plan.nodes) // 5):
        cpu = random.randint(most_free + 1, max(most_free + 1, _largest(untainted) * 9 // 10))
        plan.apps.append(App(f"queue-{index % 20}", f"waiting-{index}", 10, cpu, 512))
