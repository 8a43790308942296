"""Every registered filter needs an example here. test_filters.py checks its declarations against each example."""

from dataclasses import dataclass

from schedaudit.cluster.node import ZONE
from tests.builders import bound_claim, changed, claim, node, nodes, pod, resource, spread, storage_class, term
from tests.device_builders import (
    GPU_CLASS,
    MODEL,
    OWN_GPU,
    SHARED_GPU,
    gpu_claim,
    gpu_request,
    gpu_template,
    gpus,
    holding_gpus,
)

DISKS = "disks.example.com"
WEB = {"app": "web"}


@dataclass
class Example:
    filter: str
    title: str
    cluster: list
    pod: dict
    """These are keywords of `builders.pod`. The pods are labelled app=web and request 1 CPU, of a node's 4."""
    fit: int
    """This many of the pods fit, if each goes to the first node that accepts it."""
    version: str = ""


def attach_limit(name, count):
    return resource("CSINode", name, spec={"drivers": [{"name": DISKS, "allocatable": {"count": count}}]})


def ephemeral(mode="ReadWriteOnce", class_name="disks"):
    spec = claim("data", class_name, mode=mode)["spec"]
    return {"volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]}


def local_volume(name, zone):
    volume = bound_claim(name, within={ZONE: zone})[1]
    return changed(volume, spec={"claimRef": None, "storageClassName": "local"}, status={"phase": "Available"})


ZONES = nodes(3, zones=["a", "a", "b"])
DB, OTHER_WEB = pod("db", "n1", labels={"app": "db"}), pod("other", "n1", labels=WEB)
DISK = {"volumes": [{"name": "data", "awsElasticBlockStore": {"volumeID": "vol-1"}}]}
SIDECAR = {"initContainers": [{"name": "proxy", "restartPolicy": "Always", "ports": [{"hostPort": 80}]}]}
DATA = {"claims": ["data"]}
DATA_CLAIM, DATA_VOLUME = bound_claim("data")
EXCLUSIVE = bound_claim("data", mode="ReadWriteOncePod")
LOCAL = [storage_class("local", provisioner="kubernetes.io/no-provisioner"), [local_volume(z, z) for z in "ab"]]
LIMITED = [nodes(2), attach_limit("n1", 1), attach_limit("n2", 2), storage_class("disks")]

GPUS = [nodes(3), GPU_CLASS, gpus("n1", 3), gpus("n2", 2, "t4")]
ANY_TWO = gpu_template(gpu_request(count=2), gpu_request())
DECLARING = changed(node("n2"), status={"declaredFeatures": ["UserNamespacesHostNetworkSupport"]})

EXAMPLES = [
    Example("NodeUnschedulable", "a cordoned node", [node("n1", cordoned=True), node("n2")], {}, 4),
    Example("NodeName", "a named node", nodes(2), {"nodeName": "n2"}, 4),
    Example("TaintToleration", "a tainted node", [node("n1", taints=["gpu=true:NoSchedule"]), node("n2")], {}, 4),
    Example("NodeAffinity", "a node selector", ZONES, {"nodeSelector": {ZONE: "a"}}, 8),
    Example("NodePorts", "a host port", [ZONES, pod("holder", "n1", host_port=80)], {"host_port": 80}, 2),
    Example("NodePorts", "a sidecar's host port", ZONES, SIDECAR, 3),
    Example("NodePorts", "a sidecar's host port before 1.34", ZONES, SIDECAR, 12, version="1.33.0"),
    Example("NodeResourcesFit", "CPU", [nodes(2), pod("large", "n1", cpu="3500m")], {}, 4),
    Example("NodeResourcesFit", "pod slots", [nodes(2, pods=2), DB], {}, 3),
    Example("VolumeRestrictions", "an inline disk", [ZONES, pod("user", "n1", **DISK)], DISK, 2),
    Example("VolumeRestrictions", "ReadWriteOncePod", [ZONES, EXCLUSIVE], DATA, 1),
    Example("VolumeRestrictions", "ReadWriteOncePod in use", [ZONES, EXCLUSIVE, pod("user", "n1", **DATA)], DATA, 0),
    Example("VolumeRestrictions", "ephemeral", [nodes(1), storage_class("disks")], ephemeral("ReadWriteOncePod"), 4),
    Example("NodeVolumeLimits", "a volume for each pod", LIMITED, ephemeral(), 3),
    Example("NodeVolumeLimits", "a shared volume", [LIMITED, bound_claim("data"), pod("user", "n1", **DATA)], DATA, 8),
    Example("VolumeBinding", "a bound volume", [ZONES, bound_claim("data", within={ZONE: "b"})], DATA, 4),
    Example("VolumeBinding", "existing volumes", [ZONES, LOCAL], ephemeral(class_name="local"), 2),
    Example(
        "VolumeZone", "a zone", [ZONES, DATA_CLAIM, changed(DATA_VOLUME, metadata={"labels": {ZONE: "b"}})], DATA, 4
    ),
    Example("PodTopologySpread", "its own pods", [ZONES, OTHER_WEB], {"spreads": [spread("web")]}, 8),
    Example("PodTopologySpread", "other pods", [ZONES, OTHER_WEB, DB], {"spreads": [spread("db")]}, 12),
    Example("InterPodAffinity", "one pod on each node", [ZONES, OTHER_WEB], {"repels": [term("web")]}, 2),
    Example("InterPodAffinity", "one pod in each zone", ZONES, {"repels": [term("web", ZONE)]}, 2),
    Example("InterPodAffinity", "away from another pod", [ZONES, DB], {"repels": [term("db", ZONE)]}, 4),
    Example("InterPodAffinity", "a bound pod's term", [ZONES, pod("db", "n1", repels=[term("web", ZONE)])], {}, 4),
    Example("InterPodAffinity", "near another pod", [ZONES, DB], {"seeks": [term("db", ZONE)]}, 8),
    Example("InterPodAffinity", "near its own pods", ZONES, {"seeks": [term("web", ZONE)]}, 8),
    Example("DynamicResources", "a device for each pod", [GPUS, gpu_template()], OWN_GPU, 5),
    Example("DynamicResources", "two devices for each pod", [GPUS, gpu_template(count=2)], OWN_GPU, 2),
    Example("DynamicResources", "all devices", [GPUS, gpu_template(allocationMode="All")], OWN_GPU, 2),
    Example("DynamicResources", "a selector", [GPUS, gpu_template(where=f'{MODEL} == "t4"')], OWN_GPU, 2),
    Example("DynamicResources", "alternatives", [GPUS, ANY_TWO], OWN_GPU, 3),
    Example("DynamicResources", "admin access", [GPUS, gpu_template(adminAccess=True)], OWN_GPU, 8),
    Example(
        "DynamicResources",
        "a device in use",
        [GPUS, gpu_template(), holding_gpus([pod("db", "n1", **OWN_GPU)])],
        OWN_GPU,
        4,
    ),
    Example("DynamicResources", "a shared claim", [GPUS, gpu_claim()], SHARED_GPU, 4),
    Example("DynamicResources", "a shared claim that is allocated", [GPUS, gpu_claim(on="n2")], SHARED_GPU, 4),
    Example(
        "NodeDeclaredFeatures",
        "a feature",
        [node("n1"), DECLARING],
        {"hostNetwork": True, "hostUsers": False},
        4,
        "1.36.0",
    ),
]
