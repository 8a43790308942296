"""Apply one trigger to each of many small clusters at once, and record which workloads become short of pods.

The seed chooses the workload, pod, node or zone that the trigger applies to, regardless of any prediction.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from schedaudit.api.trigger import Trigger
from testbed.client import Client, Json
from testbed.contents import placement
from testbed.control_plane import ControlPlane
from testbed.differential.random_source import RandomSource, manifest, requirement
from testbed.differential.triggers.generate import (
    FIXED_OBJECTS,
    MOST_NODES,
    TIE_BREAK,
    TRIAL,
    TightCluster,
    tight_cluster,
)
from testbed.eviction import evict, is_daemon_pod
from testbed.nodes import ZONE

_TRIALS_AT_ONCE = 60
APPLIED = (Trigger.NOW, Trigger.RESTART, Trigger.ROLLOUT, Trigger.SCALE, Trigger.DRAIN, Trigger.ZONE_LOSS)
"""`_start` can apply these triggers to a real cluster."""
_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
# The other controllers would be idle, because there are no metrics, endpoints or NoExecute taints.
CONTROLLERS = "deployment,replicaset,statefulset,daemonset,disruption,resourcequota,serviceaccount,garbagecollector"
_DEFAULT_WEIGHTS = {
    "TaintToleration": 3,
    "NodeResourcesFit": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
}


@dataclass
class _Trial:
    seed: int
    cluster: TightCluster
    objects: list[Json] = field(default_factory=list)
    case: Json | None = None

    @property
    def trigger(self) -> Trigger:
        return APPLIED[self.seed % len(APPLIED)]

    def of_kind(self, *kinds: str) -> list[Json]:
        return [obj for obj in self.objects if obj["kind"] in kinds]


def record(seeds: Iterable[int], version: str | None = None, *, reproducible: bool = False) -> Iterator[Json]:
    """Yield, for each seed, a healthy cluster, the trigger that was applied to it and the workloads that became short.

    By default the scheduler's random choices vary each run. With `reproducible`, the seed decides them too.
    """
    seeds = list(seeds)
    with ControlPlane(version, controllers=CONTROLLERS) as control_plane:
        control_plane.client.apply(*FIXED_OBJECTS)
        control_plane.keep()
        if reproducible:
            control_plane.configure_scheduler(breaking_ties_by_label())
        for start in range(0, len(seeds), _TRIALS_AT_ONCE):
            if start:
                control_plane.reset()
            batch = seeds[start : start + _TRIALS_AT_ONCE]
            trials = [_Trial(seed, tight_cluster(seed, control_plane.version)) for seed in batch]
            yield from _run_trials(control_plane, trials, reproducible)


def breaking_ties_by_label() -> Json:
    """Return a scheduler configuration that ranks nodes as the default one does, and breaks ties by `TIE_BREAK`.

    No generated pod has a preferred node affinity, so that plugin is free to score the label. Its at most 100 points
    never outweigh one point of another plugin. The core is not told of this, and must allow for every tied node.
    """
    weights = {name: weight * 1000 for name, weight in _DEFAULT_WEIGHTS.items()} | {"NodeAffinity": 1}
    terms = [
        {"weight": rank, "preference": {"matchExpressions": [requirement(TIE_BREAK, "In", str(rank))]}}
        for rank in range(1, MOST_NODES + 1)
    ]
    affinity = {"addedAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
    profile = {
        "plugins": {"score": {"enabled": [{"name": name, "weight": weight} for name, weight in weights.items()]}},
        "pluginConfig": [{"name": "NodeAffinity", "args": affinity}],
    }
    return {"profiles": [profile]}


def _run_trials(control_plane: ControlPlane, trials: Sequence[_Trial], reproducible: bool) -> Iterator[Json]:
    client = control_plane.client
    build(control_plane, [trial.cluster for trial in trials], reproducible)
    everything = control_plane.dump()["items"]
    if reproducible:
        # The scheduler restarts below, and then finds the new pods all at once instead of racing their creation.
        control_plane.scheduler.kill()
    for trial in trials:
        trial.objects = [obj for obj in everything if trial_of(obj) in (trial.cluster.name, None)]
        trial.case = _start(client, trial)
        for pod in trial.of_kind("Pod") if reproducible else ():
            _name_after_node(pod)
    drained = [trial.case["name"] for trial in trials if trial.case and trial.trigger is Trigger.DRAIN]
    _run_to_the_end(control_plane, drained)
    short = short_workloads(client)
    pods = client.list("Pod")
    for trial in trials:
        yield {
            "seed": trial.seed,
            "version": control_plane.version,
            "cluster": {"apiVersion": "v1", "kind": "List", "items": trial.objects},
            "trigger": trial.trigger.value,
            "occasion": trial.case,
            "short": sorted(each["metadata"]["name"] for each in short if trial_of(each) == trial.cluster.name),
            "podsAfter": {
                pod["metadata"]["name"]: pod["spec"].get("nodeName") or pod["status"]["conditions"][0]["message"]
                for pod in pods
                if trial_of(pod) == trial.cluster.name
            },
        }


def _name_after_node(pod: Json) -> None:
    """A finding describes the restart of the first pod by name, so random names would make the comparison vary."""
    metadata = pod["metadata"]
    if "statefulset.kubernetes.io/pod-name" not in metadata["labels"]:
        metadata["name"] = f"{pod['spec'].get('nodeName')}-{metadata['name']}"


def trial_of(obj: Json) -> str | None:
    meta = obj["metadata"]
    name: str | None = meta["name"] if obj["kind"] == "Namespace" else meta.get("labels", {}).get(TRIAL)
    return name or meta.get("namespace")


def build(
    control_plane: ControlPlane, clusters: Sequence[TightCluster], reproducible: bool, storage: Iterable[Json] = ()
) -> None:
    client = control_plane.client
    client.create_all(obj for each in clusters for obj in (manifest("Namespace", each.name), *each.nodes))
    client.create_all(storage)
    # Pods of different workloads race for nodes, and preemption picks among equals at random. Both are avoided by
    # starting one workload of a cluster at a time, the high priorities first.
    in_order = (sorted(each.workloads, key=_is_low_priority) if reproducible else each.workloads for each in clusters)
    for wave in zip_longest(*in_order):
        client.create_all(filter(None, wave))
        if reproducible:
            _delete_short_workloads(control_plane)
    _delete_short_workloads(control_plane)
    client.create_all(rule for each in clusters for rule in each.late_rules)
    for each in clusters:
        for name, patch in each.node_patches.items():
            client.patch("Node", name, patch)
    control_plane.settle()


def _is_low_priority(workload: Json) -> bool:
    return "priorityClassName" not in workload["spec"]["template"]["spec"]


def _delete_short_workloads(control_plane: ControlPlane) -> None:
    control_plane.settle()
    while short := short_workloads(control_plane.client):
        for workload in short:
            control_plane.client.delete(
                workload["kind"], workload["metadata"]["name"], workload["metadata"]["namespace"]
            )
        control_plane.settle()


def _start(client: Client, trial: _Trial) -> Json | None:
    """Start the trigger and return its target, or None if the cluster has nothing that it applies to."""
    rng, namespace = RandomSource(f"occasion {trial.seed}"), trial.cluster.name
    workloads = {workload["metadata"]["name"]: workload for workload in trial.of_kind(*_KINDS)}
    pods, nodes = trial.of_kind("Pod"), [node["metadata"] for node in trial.of_kind("Node")]
    scalers = [hpa["spec"] for hpa in trial.of_kind("HorizontalPodAutoscaler") if hpa["metadata"]["name"] in workloads]
    if trial.trigger is Trigger.NOW:
        trial.objects.append(client.create(trial.cluster.newcomer))
        return {"workload": "newcomer"}
    if not pods or (trial.trigger is Trigger.SCALE and not scalers):
        return None
    if trial.trigger is Trigger.RESTART:
        # Pods have random names, so they are ordered by what the seed decides.
        pod = rng.choice(sorted(pods, key=lambda pod: (pod["metadata"]["labels"]["name"], pod["spec"]["nodeName"])))
        client.delete("Pod", pod["metadata"]["name"], namespace)
        return {
            "workload": pod["metadata"]["labels"]["name"],
            "name": pod["metadata"]["name"],
            "node": pod["spec"]["nodeName"],
        }
    if trial.trigger is Trigger.ROLLOUT:
        name = rng.choice(sorted(workloads))
        restarted = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "2024-01-01T00:00:00Z"}}}
        client.patch(workloads[name]["kind"], name, {"spec": {"template": restarted}}, namespace)
        return {"workload": name}
    if trial.trigger is Trigger.SCALE:
        scaler = rng.choice(scalers)
        target = scaler["scaleTargetRef"]
        client.patch(target["kind"], target["name"], {"spec": {"replicas": scaler["maxReplicas"]}}, namespace)
        return {"workload": target["name"]}
    target_node = rng.choice(nodes)
    if trial.trigger is Trigger.DRAIN:
        cordon(client, [target_node["name"]])
        return {"name": target_node["name"]}
    lost = [node["name"] for node in nodes if node["labels"][ZONE] == target_node["labels"][ZONE]]
    cordon(client, lost)
    for pod in pods:
        if pod["spec"]["nodeName"] in lost and not is_daemon_pod(pod):
            client.delete("Pod", pod["metadata"]["name"], namespace)
    return {"name": target_node["labels"][ZONE]}


def cordon(client: Client, nodes: Sequence[str]) -> None:
    for name in nodes:
        client.patch("Node", name, {"spec": {"unschedulable": True}})
    time.sleep(0.1)  # The scheduler watches nodes and pods separately, and must see the cordon first.


def _run_to_the_end(control_plane: ControlPlane, drained: Sequence[str]) -> None:
    """Make every component retry, as each would within minutes, until nothing changes any more."""
    client, before = control_plane.client, None
    while before != (now := placement(client)):
        before = now
        _evict(client, drained)
        retry_everything(control_plane)


def retry_everything(control_plane: ControlPlane, quiet: float = 2) -> None:
    client = control_plane.client
    for quota in client.list("ResourceQuota"):
        namespace, nudge = (
            quota["metadata"]["namespace"],
            {"metadata": {"annotations": {"nudge": str(time.time())}}},
        )
        for kind in ("ReplicaSet", "StatefulSet", "DaemonSet"):
            for owner in client.list(kind, namespace):
                client.patch(kind, owner["metadata"]["name"], nudge, namespace)
    control_plane.scheduler.restart()
    control_plane.settle(quiet=quiet, timeout=300)


def _evict(client: Client, nodes: Sequence[str]) -> None:
    for pod in client.list("Pod"):
        if pod["spec"].get("nodeName") in nodes and not is_daemon_pod(pod):
            evict(client, pod)


def short_workloads(client: Client) -> list[Json]:
    return [workload for kind in _KINDS for workload in client.list(kind) if _is_short(workload)]


def _is_short(workload: Json) -> bool:
    def count(name: str) -> int:
        return int(workload["status"].get(name, 0))

    spec = workload["spec"]
    if workload["kind"] == "DaemonSet":
        return min(count("updatedNumberScheduled"), count("numberReady")) < count("desiredNumberScheduled")
    held_back = spec.get("updateStrategy", {}).get("rollingUpdate", {}).get("partition", 0)
    wanted = int(spec["replicas"])
    return (
        count("readyReplicas") != wanted or count("replicas") != wanted or count("updatedReplicas") < wanted - held_back
    )
