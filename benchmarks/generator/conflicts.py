"""Conflicts that are planted in a packed cluster, each with the finding that it must yield."""

from random import Random

from benchmarks.generator.apps import AGENT_PORT
from benchmarks.generator.parts import GENERAL, HOSTNAME, NAME, POOL, ZONE, ZONES, App, Machine, Plan, Planted
from benchmarks.generator.recipe import Form, Recipe

_NOISY = {"example.com/noisy": "true"}
_NODES_PER_SET = 1000


def plant(plan: Plan, recipe: Recipe, random: Random) -> None:
    """Planted pods that run ask for no CPU, so that how full the cluster is has no part in their findings."""
    match recipe.form:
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
    for index in range(max(1, recipe.nodes // _NODES_PER_SET)):
        _usual_set(plan, f"planted-{index}", random)


def _add(plan: Plan, app: App, rule: str, verdict: str, culprit: str = "") -> None:
    plan.apps.append(app)
    plan.planted.append(Planted(app.namespace, app.name, rule, verdict, culprit))


def _one_per_zone(plan: Plan, namespace: str, name: str, random: Random) -> App:
    app = App(namespace, name, len(ZONES), cpu=0, memory=0)
    for zone in ZONES:
        app.put_on(random.choice([m for m in plan.machines if m.zone == zone and m.pool is GENERAL]))
    return app


def _largest(machines: list[Machine]) -> int:
    return max(machine.cpu for machine in machines)


def _usual_set(plan: Plan, namespace: str, random: Random) -> None:
    guard = _one_per_zone(plan, namespace, "guard", random)
    guard.repel({"tier": "core"}, ZONE)
    plan.apps.append(guard)
    _add(plan, App(namespace, "repelled", 2, 0, 0, labels={"tier": "core"}), "repelled-label", "Blocking", "guard")
    misspelt = App(namespace, "misspelt", 1, rules={"nodeSelector": {POOL: "genral"}})
    _add(plan, misspelt, "no-matching-node", "Blocking")
    _add(plan, App(namespace, "giant", 1, cpu=2 * _largest(plan.machines)), "request-too-large", "Blocking")
    exporter = App(namespace, "exporter", 1, 0, 0, host_port=AGENT_PORT)
    _add(plan, exporter, "host-port-clash", "Blocking", "node-exporter")
    quorum = _one_per_zone(plan, namespace, "quorum", random)
    quorum.repel({NAME: quorum.name}, ZONE)
    _add(plan, quorum, "self-repulsion", "Latent")
    capped = _one_per_zone(plan, f"{namespace}-capped", "capped", random)
    capped.max_replicas = 10
    plan.quotas[capped.namespace] = {"pods": "5"}
    _add(plan, capped, "quota-exceeded", "Latent")


def _shared_label(plan: Plan) -> None:
    tenants = [app for app in plan.apps if app.kind != "DaemonSet"]
    for app in tenants:
        app.repel(_NOISY, HOSTNAME, everywhere=True)
    for index, neighbour in enumerate(tenants[::100]):
        _add(plan, App(neighbour.namespace, f"noisy-{index}", 2, labels=_NOISY), "repelled-label", "Blocking")


def _one_per_node(plan: Plan) -> None:
    app = App("edge", "proxy", len(plan.machines), 0, 0, rules={"tolerations": [{"operator": "Exists"}]})
    app.max_unavailable = 0
    app.repel({NAME: app.name}, HOSTNAME)
    for machine in plan.machines:
        app.put_on(machine)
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
    open_machines = [machine for machine in plan.machines if not machine.pool.tainted]
    most_free = max(machine.cpu - machine.used_cpu for machine in open_machines)
    for index in range(len(plan.machines) // 5):
        cpu = random.randint(most_free + 1, max(most_free + 1, _largest(open_machines) * 9 // 10))
        plan.apps.append(App(f"queue-{index % 20}", f"waiting-{index}", 10, cpu, 512))
