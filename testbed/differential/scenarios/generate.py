"""Generate a small cluster with two pools, budgets and zonal volumes, and a scenario for it."""

from dataclasses import replace

from testbed.client import Json
from testbed.differential.random_source import RandomSource, manifest, present, requirement
from testbed.differential.triggers.generate import TRIAL, TightCluster, tight_cluster
from testbed.nodes import ZONE

_CHANGES: tuple[Json, ...] = (
    {"allocatable": {"cpu": "2"}},
    {"allocatable": {"cpu": "6"}},
    {"labels": {"disk": None}},
    {"labels": {ZONE: "zone-a"}},
    {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]},
)


def cluster_of(seed: int, version: str) -> tuple[TightCluster, list[Json]]:
    """Return the cluster, and the volumes and claims that must exist before its workloads."""
    rng, cluster = RandomSource(f"pools {seed}"), tight_cluster(seed, version)
    more_cpu, storage = rng.pick(0, 1, 2, 4), list[Json]()
    for number, node in enumerate(cluster.nodes):
        node["metadata"]["labels"]["pool"] = "two" if number and rng.chance(0.25) else "one"
        node["status"]["allocatable"]["cpu"] = str(int(node["status"]["allocatable"]["cpu"]) + more_cpu)
    zones = sorted({node["metadata"]["labels"][ZONE] for node in cluster.nodes})
    rules = [rule for rule in cluster.late_rules if rule["kind"] != "PodDisruptionBudget"]
    for workload in (each for each in cluster.workloads if each["kind"] != "DaemonSet"):
        if workload["kind"] == "StatefulSet" and rng.chance(0.6):
            storage += _give_volumes(workload, zones)
        if rng.chance(0.45):
            rules.append(_budget(rng, workload))
    return replace(cluster, late_rules=rules), storage


def _budget(rng: RandomSource, workload: Json) -> Json:
    meta, spec = workload["metadata"], workload["spec"]
    by_group = {"matchLabels": {"group": spec["template"]["metadata"]["labels"]["group"]}}
    limit: Json = rng.pick(
        *[{"maxUnavailable": 1}] * 8, {"minAvailable": 1}, {"minAvailable": "50%"}, {"maxUnavailable": "40%"}
    )
    selector = by_group if rng.chance(0.05) else spec["selector"]
    return manifest("PodDisruptionBudget", meta["name"], meta["namespace"], spec={"selector": selector, **limit})


def _give_volumes(workload: Json, zones: list[str]) -> list[Json]:
    """Bind each pod's claim to a volume in the next zone."""
    name, trial = workload["metadata"]["name"], workload["metadata"]["namespace"]
    modes, size = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}, {"storage": "1Gi"}
    claim = modes | {"resources": {"requests": size}}
    workload["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    found = []
    for ordinal in range(workload["spec"]["replicas"] + 4):
        volume, zone = f"{trial}-{name}-{ordinal}", requirement(ZONE, "In", zones[ordinal % len(zones)])
        source = {"csi": {"driver": "disk.example.com", "volumeHandle": volume}, "capacity": size}
        place = {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}}}
        bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        found += [
            manifest("PersistentVolume", volume, metadata={"labels": {TRIAL: trial}}, spec=modes | source | place),
            manifest(
                "PersistentVolumeClaim",
                f"data-{name}-{ordinal}",
                trial,
                metadata=bound,
                spec=claim | {"volumeName": volume},
            ),
        ]
    return found


def steps_for(seed: int, objects: list[Json]) -> list[Json]:
    rng = RandomSource(f"steps {seed}")
    nodes = sorted(each["metadata"]["name"] for each in objects if each["kind"] == "Node")
    workloads = {each["metadata"]["name"] for each in objects if each["kind"] in ("Deployment", "StatefulSet")}
    scales = any(
        each["kind"] == "HorizontalPodAutoscaler" and each["metadata"]["name"] in workloads for each in objects
    )
    surge, unavailable = rng.pick((1, 0), (1, 0), (1, 0), (0, 1), (0, 1), (1, 1), (2, 0), (0, 2))
    replacement = present(
        selector={"matchLabels": {"pool": "one"}},
        maxSurge=surge,
        maxUnavailable=unavailable,
        cordon=rng.pick("batch", "all"),
        order=rng.pick("any", "any", "name"),
        whenBlocked=rng.maybe(0.15, "force"),
        **{"with": rng.maybe(0.35, rng.choice(_CHANGES))},
    )
    one, addition = {"names": [rng.choice(nodes)]}, {"like": rng.choice(nodes), "count": 1}
    options: list[list[Json]] = [
        *[[{"replaceNodes": replacement}]] * 12,
        *[[{"removeNodes": one}]] * 2,
        [{"addNodes": addition}, {"removeNodes": {"names": rng.sample(nodes, 2)}}],
        [{"failNodes": one}],
        [{"failNodes": one}, {"removeNodes": one}],
        [*[{"scale": {"to": "max"}}] * scales, {"replaceNodes": replacement}],
    ]
    return rng.choice(options)
