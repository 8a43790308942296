"""Each function here injects one fault, aimed at one workload, and returns what a finding must blame for it.

A fault that only affects new pods is followed by an ordinary event, such as a restart, that a healthy cluster survives.
"""

import json
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from testbed import Json, wait_until
from testbed.differential.random_source import RandomSource, manifest
from testbed.eviction import is_daemon_pod
from testbed.faults import node_failures
from testbed.faults.generate import HIGH_PRIORITY, RUNTIME_CLASS
from testbed.faults.live import Key, LiveCluster, millicores
from testbed.faults.workload import PART_OF, POOL, REQUIRED, Workload
from testbed.nodes import HOSTNAME, ZONE


@dataclass(frozen=True)
class Cause:
    """The first culprit must be one of `objects`, and its field must contain `field_name`."""

    objects: Collection[Key]
    field_name: str = ""
    broken_nodes: list[Json] = field(default_factory=list)
    """No command can repair these nodes. They are listed as they were before the fault."""
    hours_old: int = 0


@dataclass(frozen=True)
class Fault:
    name: str
    inject: Callable[[LiveCluster, RandomSource, Workload], Cause]
    suits: Callable[[Workload], object]
    """This tells whether the fault can leave a workload short."""
    allows_last_resort: bool = False
    """Undoing such a fault means giving up the other workload's replicas or placement rule."""


def _nodes(names: Collection[str]) -> list[Key]:
    return [("Node", "", name) for name in names]


def _cordon(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    nodes = rng.choice(target.needed_nodes())
    live.cordon(nodes)
    live.delete_pods_on(nodes)
    return Cause(_nodes(nodes))


def _stray_taint(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    nodes = rng.choice(target.needed_nodes())
    key, effect = rng.pick("maintenance", "example.com/debug"), rng.pick("NoSchedule", "NoSchedule", "NoExecute")
    for name in nodes:
        node_failures.add_taint(live, name, {"key": key, "value": "true", "effect": effect})
    live.settle()
    live.delete_pods_on(nodes)
    return Cause(_nodes(nodes))


def _fail(live: LiveCluster, nodes: list[str], condition: Json, hours: int) -> Cause:
    healthy = [live.node(name) for name in nodes]
    node_failures.fail(live, nodes, condition)
    return Cause(_nodes(nodes), broken_nodes=healthy, hours_old=hours)


def _zone_unreachable(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    zone = target.zones[rng.choice(target.needed_nodes())[0]]
    nodes = [each["metadata"]["name"] for each in live.client.list("Node", labels=f"{ZONE}={zone}")]
    return _fail(live, nodes, node_failures.UNREACHABLE, hours=1)


def _node_not_ready(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    used = [[pod["spec"]["nodeName"]] for pod in live.pods(target)]
    return _fail(live, rng.choice(_single_nodes(target) or used), node_failures.NOT_READY, hours=rng.randint(2, 9))


def _single_nodes(target: Workload) -> list[list[str]]:
    return [nodes for nodes in target.needed_nodes() if len(nodes) == 1]


def _device_plugin_lost(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    nodes = rng.pick(rng.choice(target.needed_nodes()), sorted(target.zones))
    healthy = [live.node(name) for name in nodes]
    # The kubelet stops offering the devices at once, and takes them out of the capacity five minutes later.
    node_failures.lose_device_plugin(live, nodes, rng.pick(["allocatable"], ["allocatable", "capacity"]))
    live.delete_pods_on(nodes)
    return Cause(_nodes(nodes), broken_nodes=healthy, hours_old=1)


def _newcomer(target: Workload, name: str, namespace: str, replicas: int) -> Workload:
    """Return a Deployment that may use the target's nodes, and requests no GPU."""
    pool = target.pool and replace(target.pool, gpus=0)
    strategy = {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
    return Workload("Deployment", namespace, name, replicas=replicas, pool=pool, strategy=strategy)


def _anti_affinity(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    nodes = rng.choice(target.needed_nodes())
    other = replace(_newcomer(target, "reporter", target.namespace, len(nodes)), one_per=HOSTNAME)
    controller = other.controller()
    template = controller["spec"]["template"]
    terms = template["spec"]["affinity"]["podAntiAffinity"][REQUIRED]
    if rng.chance(0.5):
        # It means to keep its own pods apart, but selects a label that the target has too.
        template["metadata"]["labels"][PART_OF] = target.name
        terms[0]["labelSelector"] = {"matchLabels": {PART_OF: target.name}}
    else:
        topology = rng.pick(HOSTNAME, HOSTNAME, ZONE)
        terms.append({"labelSelector": {"matchLabels": {"app": target.name}}, "topologyKey": topology})
    with live.stopped(target):
        live.place(controller, nodes)
    return Cause([other.key])


def _host_port_taken(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    nodes = rng.choice(target.needed_nodes())
    other = _newcomer(target, "debug-proxy", rng.pick(target.namespace, "monitoring"), len(nodes))
    with live.stopped(target):
        live.place(replace(other, host_port=target.host_port).controller(), nodes)
    return Cause([other.key])


def _capacity_hog(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    nodes = rng.choice(target.needed_nodes())
    hog = _newcomer(target, "batch", rng.pick(target.namespace, "monitoring"), len(nodes))
    if target.pool and rng.chance(0.5):
        # It preempts everything but the DaemonSets' pods.
        daemons = max(sum(millicores(pod) for pod in live.pods_on([name]) if is_daemon_pod(pod)) for name in nodes)
        size = 1000 * target.pool.cpu - daemons
        live.place(replace(hog, millicores=size, priority_class=HIGH_PRIORITY).controller(), nodes)
    else:
        with live.stopped(target):
            replicas = sum(live.free_millicores(name) // target.millicores for name in nodes)
            live.place(replace(hog, millicores=target.millicores, replicas=replicas).controller(), nodes)
    return Cause([hog.key])


def _roll_out_with(live: LiveCluster, target: Workload, right: str, wrong: str) -> None:
    """Start a new revision in which one string of the pod spec is replaced."""
    spec = json.loads(json.dumps(target.template()["spec"]).replace(right, wrong))
    operation = {"op": "replace", "path": "/spec/template/spec", "value": spec}
    live.client.patch(target.kind, target.name, [operation], target.namespace)


def _unit_typo(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    if target.mebibytes and rng.chance(0.5):
        _roll_out_with(live, target, f'"{target.mebibytes}Mi"', f'"{target.mebibytes}Gi"')
    else:
        _roll_out_with(live, target, f'"{target.millicores}m"', f'"{target.millicores}"')
    return Cause([target.key], "resources")


def _selector_typo(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    assert target.pool
    pool = target.pool.name
    selector = f'["{pool}"]' if target.selects_by_affinity else f'"{POOL}": "{pool}"'
    misspelled = rng.pick(pool[:-2] + pool[-1] + pool[-2], pool + "s", pool.capitalize())
    right, wrong = rng.pick((selector, selector.replace(f'"{pool}"', f'"{misspelled}"')), (POOL, POOL + "s"))
    _roll_out_with(live, target, right, wrong)
    return Cause([target.key], "nodeAffinity" if target.selects_by_affinity else "nodeSelector")


def _stale_pending_pod(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    _roll_out_with(live, target, f'"{target.millicores}m"', f'"{rng.pick(target.millicores, 32)}"')
    pending = wait_until(lambda: [pod for pod in live.pods(target) if _is_unschedulable(pod)], "a Pending pod")
    live.patch(target, {"template": target.template()})
    return Cause([("Pod", target.namespace, pending[0]["metadata"]["name"])])


def _is_unschedulable(pod: Json) -> bool:
    return any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", ()))


def _replace_pods(live: LiveCluster, rng: RandomSource, target: Workload) -> None:
    """Restart one pod of the target or roll it out. Sometimes, restart a pod of every workload in its namespace."""
    live.settle()  # Admission must have seen the fault.
    event = rng.pick("restart", "rollout", "several restarts")
    if event == "rollout":
        restarted = {"annotations": {"kubectl.kubernetes.io/restartedAt": "2025-01-01T00:00:00Z"}}
        live.patch(target, {"template": {"metadata": restarted}})
        return
    pods = live.pods(target) if event == "restart" else live.client.list("Pod", target.namespace)
    for pod in {pod["metadata"]["labels"]["app"]: pod for pod in pods}.values():
        live.delete(pod)


def _quota(live: LiveCluster, rng: RandomSource, target: Workload, hard: Json) -> Cause:
    live.client.create(manifest("ResourceQuota", "budget", target.namespace, spec={"hard": hard}))
    wait_until(lambda: live.client.list("ResourceQuota")[0]["status"].get("used"), "the quota's usage")
    _replace_pods(live, rng, target)
    return Cause([("ResourceQuota", target.namespace, "budget")])


def _quota_too_small(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    pods = live.client.list("Pod", target.namespace)
    cpu = sum(map(millicores, pods)) - rng.pick(1, 2) * target.millicores
    return _quota(live, rng, target, rng.pick({"pods": str(len(pods) - 1)}, {"requests.cpu": f"{max(cpu, 100)}m"}))


def _quota_demands_request(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    return _quota(live, rng, target, {"requests.memory": "200Gi"})


def _limit_range(live: LiveCluster, rng: RandomSource, target: Workload, limit: Json) -> Cause:
    spec = {"limits": [{"type": "Container", **limit}]}
    live.client.create(manifest("LimitRange", "limits", target.namespace, spec=spec))
    _replace_pods(live, rng, target)
    return Cause([("LimitRange", target.namespace, "limits")])


def _limit_range_minimum(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    return _limit_range(live, rng, target, {"min": {"cpu": f"{target.millicores + rng.pick(50, 100, 250)}m"}})


def _limit_range_default(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    return _limit_range(live, rng, target, {"defaultRequest": {"memory": rng.pick("48Gi", "256Gi", "512Gi")}})


def _runtime_class_overhead(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    overhead = rng.pick({"cpu": "50"}, {"cpu": "8"}, {"memory": "160Gi"})
    live.client.patch("RuntimeClass", RUNTIME_CLASS, {"overhead": {"podFixed": overhead}})
    _replace_pods(live, rng, target)
    return Cause([("RuntimeClass", "", RUNTIME_CLASS)])


def _daemon_set_on_full_node(live: LiveCluster, rng: RandomSource, target: Workload) -> Cause:
    """Fill one of the target's nodes with pods that could run elsewhere, and then create a DaemonSet."""
    node = max(sorted(target.zones), key=live.free_millicores)
    free = live.free_millicores(node)
    replicas = math.ceil(free / 1000)
    filler = replace(_newcomer(target, "batch", target.namespace, replicas), millicores=free // replicas)
    live.place(filler.controller(), [node])
    agent = Workload("DaemonSet", "monitoring", "security-agent", millicores=rng.pick(100, 200, 300))
    live.client.create(replace(agent, tolerates_all=rng.chance(0.5)).controller())
    return Cause([filler.key])


FAULTS = {
    fault.name: fault
    for fault in (
        Fault("cordon", _cordon, Workload.needed_nodes),
        Fault("stray-taint", _stray_taint, Workload.needed_nodes),
        Fault("zone-unreachable", _zone_unreachable, Workload.needed_nodes),
        Fault("node-not-ready", _node_not_ready, lambda each: each.kind == "StatefulSet" or _single_nodes(each)),
        Fault("device-plugin-lost", _device_plugin_lost, lambda each: each.gpus_per_node and each.needed_nodes()),
        Fault("anti-affinity", _anti_affinity, Workload.needed_nodes, allows_last_resort=True),
        Fault("host-port-taken", _host_port_taken, lambda each: each.host_port and each.needed_nodes()),
        Fault("capacity-hog", _capacity_hog, lambda each: each.millicores >= 500 and each.needed_nodes(), True),
        Fault("unit-typo", _unit_typo, lambda each: True),
        Fault("selector-typo", _selector_typo, lambda each: each.pool),
        Fault("quota-too-small", _quota_too_small, lambda each: True),
        Fault("quota-demands-request", _quota_demands_request, lambda each: not each.mebibytes),
        Fault("limit-range-minimum", _limit_range_minimum, lambda each: True),
        Fault("limit-range-default", _limit_range_default, lambda each: not each.mebibytes),
        Fault("runtime-class-overhead", _runtime_class_overhead, lambda each: each.runtime_class),
        # With the Parallel policy, the controller replaces the Pending pod by itself.
        Fault("stale-pending-pod", _stale_pending_pod, lambda each: "OrderedReady" in each.strategy.values()),
        Fault("daemon-set-on-full-node", _daemon_set_on_full_node, lambda each: not each.pool),
    )
}
