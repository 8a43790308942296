"""Generate PersistentVolumeClaims in every state, their PersistentVolumes and each node's attach limits."""

from collections.abc import Sequence

from testbed.client import Json
from testbed.differential.pods import NAMESPACES, NODE_LABELS
from testbed.differential.random_source import RandomSource, manifest, present, requirement
from testbed.nodes import HOSTNAME, ZONE

DRIVER_ZONES = ("topology.ebs.csi.aws.com/zone", "topology.gke.io/zone")
"""The CSI drivers of migrated in-tree volumes read a node's zone from these labels."""

_DRIVER, _TRACKING_DRIVER = "disk.example.com", "pool.example.com"
_MIGRATED = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
}
_WAIT = "WaitForFirstConsumer"
_ZONES = NODE_LABELS[ZONE]
_PVCS_PER_NAMESPACE = 9

CLASSES = [
    manifest("CSIDriver", _DRIVER, spec={}),
    manifest("CSIDriver", _TRACKING_DRIVER, spec={"storageCapacity": True}),
    manifest("StorageClass", "immediate", provisioner=_DRIVER),
    manifest("StorageClass", "anywhere", provisioner=_DRIVER, volumeBindingMode=_WAIT),
    manifest("StorageClass", "tracked", provisioner=_TRACKING_DRIVER, volumeBindingMode=_WAIT),
    manifest("StorageClass", "local", provisioner="kubernetes.io/no-provisioner", volumeBindingMode=_WAIT),
    manifest("StorageClass", "in-tree", provisioner="kubernetes.io/aws-ebs", volumeBindingMode=_WAIT),
    manifest(
        "StorageClass",
        "zonal",
        provisioner=_DRIVER,
        volumeBindingMode=_WAIT,
        allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": list(_ZONES[:2])}]}],
    ),
]


class Storage:
    """`objects` holds what to create, and `volumes()` draws a pod's volumes from it."""

    def __init__(self, rng: RandomSource, nodes: Sequence[str]) -> None:
        self._rng, self._nodes = rng, nodes
        self.objects: list[Json] = []
        self.single_pod_pvcs: set[tuple[str, str]] = set()
        self._bound_volumes: list[str] = []
        for namespace in NAMESPACES:
            for number in range(_PVCS_PER_NAMESPACE):
                self._add_pvc(namespace, f"claim-{number}")
        # Sizes differ, so that the smallest suitable volume is never a tie.
        for size in rng.sample(range(1, 40), 6):
            self._add_free_volume(size)
        for node in nodes:
            self._add_limits(node)

    def volumes(self) -> list[Json]:
        rng = self._rng
        return [{"name": f"volume-{n}", **self._source()} for n in range(rng.pick(1, 1, 1, 2, 3))]

    def _source(self) -> Json:
        rng = self._rng
        if rng.chance(0.77):
            name = f"claim-{rng.randrange(_PVCS_PER_NAMESPACE)}" if rng.chance(0.98) else "absent"
            return {"persistentVolumeClaim": {"claimName": name}}
        disk, read_only = rng.pick("a", "a", "b"), rng.chance(0.4)
        iscsi = {"targetPortal": "192.0.2.9", "iqn": f"iqn.2001-04.com.example:{disk}", "lun": 0, "readOnly": read_only}
        ephemeral = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        return rng.pick(
            *[{"gcePersistentDisk": {"pdName": disk, "readOnly": read_only}}] * 2,
            *[{"awsElasticBlockStore": {"volumeID": f"vol-{disk}", "readOnly": read_only}}] * 2,
            {"iscsi": iscsi},
            {"rbd": {"monitors": rng.some(["m1", "m2"]), "image": disk, "readOnly": read_only}},
            {"csi": {"driver": _DRIVER}},
            {"emptyDir": {}},
            rng.pick({"emptyDir": {}}, {"ephemeral": {"volumeClaimTemplate": {"spec": ephemeral}}}),
        )

    def _add_pvc(self, namespace: str, name: str) -> None:
        rng = self._rng
        mode = rng.pick("ReadWriteOnce", "ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod")
        if mode == "ReadWriteOncePod":
            self.single_pod_pvcs.add((namespace, name))
        spec: Json = {"accessModes": [mode], "resources": {"requests": {"storage": f"{rng.randint(1, 30)}Gi"}}}
        metadata: Json = {"annotations": {}}
        phase = "Pending"
        if rng.chance(0.55):
            spec |= {"volumeName": f"{namespace}-{name}", "storageClassName": "immediate"}
            if rng.chance(0.97):
                metadata["annotations"]["pv.kubernetes.io/bind-completed"] = "yes"
                phase = rng.maybe(0.02, "Lost") or "Bound"
            if rng.chance(0.97):
                self._add_bound_volume(namespace, name, mode)
        else:
            waiting = ("anywhere", "zonal", "tracked", "local", "local", "in-tree")
            spec["storageClassName"] = rng.choice(waiting if rng.chance(0.92) else ("immediate", "absent", ""))
            spec |= present(
                selector=rng.maybe(0.1, {"matchLabels": {"speed": "fast"}}), volumeMode=rng.maybe(0.08, "Block")
            )
            if rng.chance(0.1):
                metadata["annotations"]["volume.kubernetes.io/selected-node"] = rng.choice(self._nodes)
        if rng.chance(0.02):
            metadata["deletionGracePeriodSeconds"] = 0
        self.objects.append(
            manifest("PersistentVolumeClaim", name, namespace, metadata=metadata, spec=spec, status={"phase": phase})
        )

    def _add_bound_volume(self, namespace: str, claim: str, mode: str) -> None:
        rng, name = self._rng, f"{namespace}-{claim}"
        zone_label = rng.pick(ZONE, ZONE, "failure-domain.beta.kubernetes.io/zone")
        labels = rng.maybe(0.3, {zone_label: "__".join(rng.some(_ZONES))})
        azure_uri = f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/{name}"
        in_tree = rng.pick(
            {"awsElasticBlockStore": {"volumeID": f"aws://{_ZONES[0]}/vol-{rng.pick('a', name)}"}},
            {"gcePersistentDisk": {"pdName": name}},
            {"azureDisk": {"diskName": name, "diskURI": azure_uri, "kind": "Managed"}},
            {"cinder": {"volumeID": name}},
        )
        source = rng.maybe(0.25, in_tree)
        spec = present(
            capacity={"storage": "50Gi"},
            accessModes=[mode],
            storageClassName="immediate",
            claimRef={"namespace": namespace, "name": claim},
            nodeAffinity=rng.maybe(0.4, self._node_affinity()),
            **(source or {"csi": {"driver": _DRIVER, "volumeHandle": rng.maybe(0.1, "shared") or name}}),
        )
        self._bound_volumes.append(name)
        self.objects.append(
            manifest("PersistentVolume", name, metadata=present(labels=labels), spec=spec, status={"phase": "Bound"})
        )

    def _add_free_volume(self, size: int) -> None:
        rng = self._rng
        reserved = {
            "namespace": rng.choice(list(NAMESPACES)),
            "name": f"claim-{rng.randrange(_PVCS_PER_NAMESPACE)}",
        }
        spec = present(
            capacity={"storage": f"{size}Gi"},
            accessModes=rng.pick(["ReadWriteOnce"], ["ReadWriteOnce", "ReadWriteMany"], ["ReadWriteOncePod"]),
            storageClassName=rng.pick("local", "local", "local", "zonal"),
            volumeMode=rng.maybe(0.1, "Block"),
            claimRef=rng.maybe(0.15, reserved),
            nodeAffinity=self._node_affinity(),
            local={"path": "/mnt/disk"},
        )
        metadata = present(labels=rng.maybe(0.4, {"speed": "fast"}))
        status = {"phase": rng.maybe(0.1, "Released") or "Available"}
        self.objects.append(manifest("PersistentVolume", f"free-{size}", metadata=metadata, spec=spec, status=status))

    def _node_affinity(self) -> Json:
        rng = self._rng
        term = rng.pick(
            *[{"matchExpressions": [requirement(ZONE, "In", *rng.some(_ZONES))]}] * 3,
            *[{"matchExpressions": [requirement(HOSTNAME, "In", *rng.some(self._nodes, 1, 3))]}] * 3,
            {"matchFields": [requirement("metadata.name", rng.pick("In", "NotIn"), rng.choice(self._nodes))]},
        )
        return {"required": {"nodeSelectorTerms": [term]}}

    def _add_limits(self, node: str) -> None:
        rng = self._rng
        if rng.chance(0.7):
            drivers = [
                present(name=driver, nodeID=node, allocatable=rng.maybe(0.8, {"count": rng.randint(0, 3)}))
                for driver in rng.some([_DRIVER, _TRACKING_DRIVER, *_MIGRATED.values()], 3, 6)
            ]
            plugins = ",".join(rng.some(list(_MIGRATED), 2, 4))
            migrated = rng.maybe(0.8, {"storage.alpha.kubernetes.io/migrated-plugins": plugins})
            self.objects.append(
                manifest("CSINode", node, metadata=present(annotations=migrated), spec={"drivers": drivers})
            )
        if rng.chance(0.6):
            capacity = present(
                capacity=f"{rng.randint(5, 40)}Gi",
                maximumVolumeSize=rng.maybe(0.3, f"{rng.randint(5, 40)}Gi"),
                nodeTopology=rng.maybe(0.9, {"matchLabels": {HOSTNAME: node}}),
            )
            self.objects.append(manifest("CSIStorageCapacity", node, "ops", storageClassName="tracked", **capacity))
        if self._bound_volumes and rng.chance(0.3):
            source = {"persistentVolumeName": rng.choice(self._bound_volumes)}
            self.objects.append(
                manifest("VolumeAttachment", node, spec={"attacher": _DRIVER, "nodeName": node, "source": source})
            )
