"""Build zonal disks, as a cloud's CSI driver provides them."""

from collections.abc import Iterator

from benchmarks.generator.metadata import new
from benchmarks.generator.parts import ZONE, Json, PlannedNode

_DRIVER = "disk.csi.example.com"
_CLASS = "zonal"
_SIZE = {"storage": "50Gi"}
_COMMON = {"accessModes": ["ReadWriteOnce"], "storageClassName": _CLASS, "volumeMode": "Filesystem"}
PVC_SPEC = _COMMON | {"resources": {"requests": _SIZE}}


def storage_class() -> Json:
    return new("StorageClass", "", _CLASS, provisioner=_DRIVER, volumeBindingMode="WaitForFirstConsumer")


def csi_node(node: PlannedNode) -> Json:
    driver = {"allocatable": {"count": 25}, "name": _DRIVER, "nodeID": node.name, "topologyKeys": [ZONE]}
    return new("CSINode", "", node.name, spec={"drivers": [driver]})


def bound_pvc(namespace: str, name: str, zone: str) -> Iterator[Json]:
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    claim = new("PersistentVolumeClaim", namespace, name, bound, status={"capacity": _SIZE, "phase": "Bound"})
    uid = claim["metadata"]["uid"]
    yield claim | {"spec": PVC_SPEC | {"volumeName": f"pvc-{uid}"}}
    in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    spec = _COMMON | {
        "capacity": _SIZE,
        "claimRef": {"kind": "PersistentVolumeClaim", "name": name, "namespace": namespace, "uid": uid},
        "csi": {"driver": _DRIVER, "volumeHandle": f"disk-{uid}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
    }
    yield new("PersistentVolume", "", f"pvc-{uid}", spec=spec, status={"phase": "Bound"})
