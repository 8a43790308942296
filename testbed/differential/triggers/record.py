"""Apply one trigger to each of many small clusters at once, and record which workloads become short of pods.

The seed chooses the workload, pod, node or zone that the trigger applies to, regardless of any prediction.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from schedaudit.api.trigger import Trigger
from testbed.client import Client, Json
from testbed.contents import placement
from testbed.control_plane import ControlPlane
from testbed.differential.random_source import RandomSource
from testbed.differential.triggers.generate import (
    FIXED_OBJECTS,
    TightCluster,
    tight_cluster,
)
from testbed.differential.triggers.live import (
    CONTROLLERS,
    WORKLOAD_KINDS,
    breaking_ties_by_label,
    build,
    cordon,
    retry_everything,
    short_workloads,
    trial_of,
)
from testbed.eviction import evict, is_daemon_pod
from testbed.nodes import ZONE

_TRIALS_AT_ONCE = 60
APPLIED = (Trigger.NOW, Trigger.RESTART, Trigger.ROLLOUT, Trigger.SCALE, Trigger.DRAIN, Trigger.ZONE_LOSS)
"""`_start` can apply these triggers to a real cluster."""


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


def _start(client: Client, trial: _Trial) -> Json | None:
    """Start the trigger and return its target, or None if the cluster has nothing that it applies to."""
    rng, namespace = RandomSource(f"occasion {trial.seed}"), trial.cluster.name
    workloads = {workload["metadata"]["name"]: workload for workload in trial.of_kind(*WORKLOAD_KINDS)}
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


def _run_to_the_end(control_plane: ControlPlane, drained: Sequence[str]) -> None:
    """Make every component retry, as each would within minutes, until nothing changes any more."""
    client, before = control_plane.client, None
    while before != (now := placement(client)):
        before = now
        _evict(client, drained)
        retry_everything(control_plane)


def _evict(client: Client, nodes: Sequence[str]) -> None:
    for pod in client.list("Pod"):
        if pod["spec"].get("nodeName") in nodes and not is_daemon_pod(pod):
            evict(client, pod)
