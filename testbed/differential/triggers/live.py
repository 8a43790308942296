"""Build the generated clusters on a control plane, act on them, and read which workloads are short of pods.

The trigger test and the scenario test share these functions.
"""

import time
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from testbed.client import Client, Json
from testbed.control_plane import ControlPlane
from testbed.differential.random_source import manifest, requirement
from testbed.differential.triggers.generate import MOST_NODES, TIE_BREAK, TRIAL, TightCluster

WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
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


def breaking_ties_by_label() -> Json:
    """Return a scheduler configuration that ranks nodes as the default one does, and breaks ties by `TIE_BREAK`.

    No generated pod has a preferred node affinity, so that plugin is free to score the label. Its at most 100 points
    never outweigh one point of another plugin. The model is not told of this, and must allow for every tied node.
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


def trial_of(obj: Json) -> str | None:
    """Return the name of the generated cluster that the object belongs to, or None if all of them share it."""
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


def cordon(client: Client, nodes: Sequence[str]) -> None:
    for name in nodes:
        client.patch("Node", name, {"spec": {"unschedulable": True}})
    time.sleep(0.1)  # The scheduler watches nodes and pods separately, and must see the cordon first.


def retry_everything(control_plane: ControlPlane, quiet: float = 2) -> None:
    """End the back-off of the scheduler, and of the controllers whose pods a ResourceQuota may have refused."""
    client = control_plane.client
    for quota in client.list("ResourceQuota"):
        namespace = quota["metadata"]["namespace"]
        nudge = {"metadata": {"annotations": {"nudge": str(time.time())}}}
        for kind in ("ReplicaSet", "StatefulSet", "DaemonSet"):
            for owner in client.list(kind, namespace):
                client.patch(kind, owner["metadata"]["name"], nudge, namespace)
    control_plane.scheduler.restart()
    control_plane.settle(quiet=quiet, timeout=300)


def short_workloads(client: Client) -> list[Json]:
    return [workload for kind in WORKLOAD_KINDS for workload in client.list(kind) if _is_short(workload)]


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
