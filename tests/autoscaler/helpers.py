"""These builders make the objects of node autoscalers."""

from typing import NamedTuple

import yaml

from tests.builders import (
    ago,
    deployment,
    resource,
)
from tests.engine.helpers import incidents

EKS = {"eks.amazonaws.com/nodegroup": "general"}
KARPENTER = {"karpenter.sh/nodepool": "general"}
CAPACITY_TYPE = "karpenter.sh/capacity-type"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
GPU = {"nvidia.com/gpu": 1}
GKE_GROUPS = "https://www.googleapis.com/compute/v1/projects/shop/zones/europe-west1-b/instanceGroups"


GKE_POOL = "cloud.google.com/gke-nodepool"


class Group(NamedTuple):
    name: str
    size: int
    most: int
    health: str = "Healthy"
    scale_up: str = "NoActivity"


def large(replicas, **fields):
    """One pod fills a node."""
    return deployment("web", replicas, cpu=3, recreate=True, **fields)


def text_status(*groups):
    probed = "\n               LastProbeTime:      2030-01-01 11:59:58.1 +0000 UTC m=+238.2"
    lines = ["Cluster-autoscaler status at 2030-01-01 11:59:58.2 +0000 UTC:", "Cluster-wide:"]
    lines += [
        f"  Health:      Healthy (ready=9 unready=0 notStarted=0 registered=9 longUnregistered=0){probed}",
        "",
        "NodeGroups:",
    ]
    for name, size, most, health, scale_up in (Group(*group) for group in groups):
        counts = f"ready={size} unready=0 (resourceUnready=0) notStarted=0 registered={size} longUnregistered=0"
        lines += [
            f"  Name:        {name}",
            f"  Health:      {health} ({counts} cloudProviderTarget={size} (minSize=0, maxSize={most})){probed}",
        ]
        lines += [f"  ScaleUp:     {scale_up} (ready={size} cloudProviderTarget={size}){probed}", ""]
    return resource("ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": "\n".join(lines)})


def yaml_status(*groups, overall="Healthy"):
    def health(size, status, **more):
        counts = {
            "registered": {"total": size, "ready": size, "notStarted": 0},
            "longUnregistered": 0,
            "unregistered": 0,
        }
        return {"status": status, "nodeCounts": counts, **more, "lastProbeTime": ago(0)}

    error = {"backoffInfo": {"errorCode": "OutOfResource", "errorMessage": "no capacity in this zone"}}
    reported = [
        {
            "name": name,
            "health": health(size, status, cloudProviderTarget=most, minSize=0, maxSize=most),
            "scaleUp": {"status": scale_up, **(error if scale_up == "Backoff" else {})},
        }
        for name, size, most, status, scale_up in (Group(*group) for group in groups)
    ]
    status = {
        "time": ago(0),
        "autoscalerStatus": "Running",
        "clusterWide": {"health": health(9, overall)},
        "nodeGroups": reported,
    }
    return resource(
        "ConfigMap",
        "cluster-autoscaler-status",
        "kube-system",
        data={"status": yaml.safe_dump(status, sort_keys=False)},
    )


def node_pool(*requirements, name="general", labels=None, limits=None, provider=None, **spec):
    spec |= {"nodeClassRef": {"group": provider, "name": "default"}} if provider else {}
    template = {"metadata": {"labels": labels or {}}, "spec": {"requirements": list(requirements), **spec}}
    return resource("NodePool", name, spec={"template": template, "limits": limits or {}})


def declared(**group):
    return {"autoscaler": {"nodeGroups": [{"name": "general", **group}]}}


def growth(*objects, **policy):
    """What is said of new nodes for web: nothing, or the advice, or that they would not help. "?" is for a doubt."""
    found = [finding for finding in incidents(objects, **policy) if finding.victim.name == "web"]
    if not found:
        return None
    new_nodes = found[0].new_nodes
    kind = "failed" if new_nodes.failure else "add" if new_nodes.cures else "capped"
    is_doubted = found[0].verdict == "Blocking" and not found[0].certain
    return (f"{kind} {new_nodes.count}" if new_nodes.count else "no cure") + "?" * is_doubted
