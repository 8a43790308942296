"""Generate a small random cluster with little spare capacity.

Many of them share one control plane. Each has its own namespace and nodes, and its pods select only those nodes.
"""

from dataclasses import dataclass

from testbed.client import Json
from testbed.differential.random_source import RandomSource, manifest, present, requirement
from testbed.nodes import HOSTNAME, ZONE, node

TRIAL = "trial"
TIE_BREAK = "tie-break"
"""This node label ranks a cluster's nodes from 1 to `MOST_NODES`, in an order that the seed decides."""
MOST_NODES = 5
FIXED_OBJECTS = [manifest("PriorityClass", "high", value=1000)]

_GROUPS = ("x", "y", "z")
_DEDICATED = {"key": "dedicated", "effect": "NoSchedule"}


@dataclass(frozen=True)
class TightCluster:
    """`late_rules` and `node_patches` are applied after the workloads run, which is how latent conflicts arise."""

    name: str
    nodes: list[Json]
    workloads: list[Json]
    newcomer: Json
    late_rules: list[Json]
    node_patches: dict[str, Json]


def tight_cluster(seed: int, version: str) -> TightCluster:
    rng, name = RandomSource(seed), f"t{seed}"
    zones = ("a", "b", "c")[: rng.pick(2, 2, 3)]
    nodes = [
        node(
            f"{name}-node-{number}",
            cpu=rng.pick(2, 2, 3, 4),
            pods=rng.pick(4, *[110] * 7),
            labels={TRIAL: name, ZONE: f"zone-{zones[number % len(zones)]}", "disk": rng.pick("ssd", "ssd", "hdd")},
            taints=["dedicated:NoSchedule"] if rng.chance(0.1) else [],
            version=version,
        )
        for number in range(rng.randint(3, MOST_NODES))
    ]
    for each, rank in zip(
        nodes, RandomSource(f"ties {seed}").sample(range(1, MOST_NODES + 1), len(nodes)), strict=True
    ):
        each["metadata"]["labels"][TIE_BREAK] = str(rank)
    workloads = [_workload(rng, name, f"app-{number}") for number in range(rng.randint(3, 6))]
    patches: list[Json] = [
        {"spec": {"taints": [_DEDICATED]}},
        {"metadata": {"labels": {"disk": "nvme"}}},
        {"spec": {"unschedulable": True}},
    ]
    return TightCluster(
        name,
        nodes,
        workloads,
        _workload(rng, name, "newcomer"),
        [*_namespace_rules(rng, name), *(rule for workload in workloads for rule in _workload_rules(rng, workload))],
        {each["metadata"]["name"]: rng.choice(patches) for each in nodes if rng.chance(0.15)},
    )


def _workload(rng: RandomSource, trial: str, name: str) -> Json:
    kind = rng.pick(*["Deployment"] * 6, "StatefulSet", "StatefulSet", "DaemonSet")
    template = {
        "metadata": {"labels": {"name": name, "group": rng.choice(_GROUPS)}},
        "spec": _pod(rng, trial, name, kind),
    }
    spec: Json = {"selector": {"matchLabels": {"name": name}}, "template": template}
    if kind == "DaemonSet":
        spec["updateStrategy"] = {
            "rollingUpdate": rng.pick({}, {"maxSurge": 1, "maxUnavailable": 0}, {"maxUnavailable": 2})
        }
    elif kind == "StatefulSet":
        spec |= {
            "replicas": rng.randint(1, 3),
            "serviceName": name,
            "podManagementPolicy": rng.pick("OrderedReady", "Parallel"),
            "updateStrategy": {"rollingUpdate": {"partition": rng.pick(0, 0, 0, 1)}},
        }
    else:
        steps = ((1, 0), (0, 1), (1, 1), (2, 0), ("50%", "10%"), ("100%", 0), (0, "50%"), *[("25%", "25%")] * 5)
        surge, unavailable = rng.choice(steps)
        rolling = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
        spec |= {
            "replicas": rng.pick(1, 2, 2, 3, 3, 4, 5),
            "strategy": rng.maybe(0.1, {"type": "Recreate"}) or rolling,
        }
    return manifest(kind, name, trial, spec=spec)


def _pod(rng: RandomSource, trial: str, name: str, kind: str) -> Json:
    def term(labels: Json, hostname_odds: int) -> Json:
        return {"labelSelector": {"matchLabels": labels}, "topologyKey": rng.pick(ZONE, *[HOSTNAME] * hostname_odds)}

    def required(labels: Json, hostname_odds: int, **more: object) -> Json:
        return {"requiredDuringSchedulingIgnoredDuringExecution": [term(labels, hostname_odds) | more]}

    own, group = {"name": name}, {"group": rng.choice(_GROUPS)}
    by_revision = present(matchLabelKeys=rng.maybe(0.2 * (kind == "Deployment"), ["pod-template-hash"]))
    spread = term(rng.pick(own, own, own, group), 1) | by_revision
    spread |= present(maxSkew=1, whenUnsatisfiable="DoNotSchedule", nodeTaintsPolicy=rng.maybe(0.3, "Honor"))
    on_ssd = {"nodeSelectorTerms": [{"matchExpressions": [requirement("disk", "In", "ssd")]}]}
    affinity = present(
        podAntiAffinity=rng.maybe(0.35, rng.pick(required(own, 5, **by_revision), required(group, 9))),
        podAffinity=rng.maybe(0.1, required(group, 1)),
        nodeAffinity=rng.maybe(0.2, {"requiredDuringSchedulingIgnoredDuringExecution": on_ssd}),
    )
    cpu = rng.pick("100m", "250m") if kind == "DaemonSet" else rng.pick("100m", "500m", "500m", "1", "1", "1500m")
    container = present(
        name="main",
        image="example.com/app:1",
        resources={rng.pick("requests", "requests", "limits"): {"cpu": cpu}},
        ports=rng.maybe(0.15, [{"containerPort": 80, "hostPort": rng.pick(80, 81)}]),
    )
    return present(
        containers=[container],
        nodeSelector={TRIAL: trial},
        affinity=affinity or None,
        topologySpreadConstraints=rng.maybe(0.25 * (kind != "DaemonSet"), [spread]),
        tolerations=rng.maybe(0.3, [_DEDICATED | {"operator": "Exists"}]),
        priorityClassName=rng.maybe(0.15, "high"),
    )


def _namespace_rules(rng: RandomSource, namespace: str) -> list[Json]:
    hard = rng.pick({"pods": str(rng.randint(5, 12))}, {"requests.cpu": str(rng.randint(3, 8))})
    limit = {"type": "Container", "default": {"cpu": "1"}}
    rules = (
        rng.maybe(0.15, manifest("ResourceQuota", "quota", namespace, spec={"hard": hard})),
        rng.maybe(0.08, manifest("LimitRange", "limits", namespace, spec={"limits": [limit]})),
    )
    return [rule for rule in rules if rule]


def _workload_rules(rng: RandomSource, workload: Json) -> list[Json]:
    if workload["kind"] == "DaemonSet":
        return []
    name, namespace, spec = workload["metadata"]["name"], workload["metadata"]["namespace"], workload["spec"]
    target = {"apiVersion": "apps/v1", "kind": workload["kind"], "name": name}
    scaling = {"scaleTargetRef": target, "maxReplicas": spec["replicas"] + rng.randint(1, 3)}
    pdb = {"selector": spec["selector"], "maxUnavailable": rng.pick(0, 1, 1, 1)}
    rules = (
        rng.maybe(0.6, manifest("HorizontalPodAutoscaler", name, namespace, spec=scaling)),
        rng.maybe(0.15, manifest("PodDisruptionBudget", name, namespace, spec=pdb)),
    )
    return [rule for rule in rules if rule]
