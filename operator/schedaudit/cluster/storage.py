"""This module defines PersistentVolumeClaims, PersistentVolumes and the objects that say where a volume can be used."""

from typing import ClassVar

from msgspec import field

from schedaudit.cluster.meta import ApiStruct, Resource
from schedaudit.cluster.quantity import Quantities, Quantity, milli_units
from schedaudit.cluster.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_LEGACY_DEFAULT_CLASS = "storageclass.beta.kubernetes.io/is-default-class"
LEGACY_CLASS = "volume.beta.kubernetes.io/storage-class"
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"


class StorageResources(ApiStruct):
    requests: Quantities = {}


class ClaimSpec(ApiStruct):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""
    volume_mode: str = "Filesystem"
    selector: LabelSelector | None = None
    resources: StorageResources = field(default_factory=StorageResources)

    @property
    def size(self) -> int:
        return milli_units(self.resources.requests.get("storage", 0))


class Phase(ApiStruct):
    phase: str = ""


class PersistentVolumeClaim(Resource):
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: Phase = field(default_factory=Phase)

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and BIND_COMPLETED in self.metadata.annotations

    @property
    def class_name(self) -> str | None:
        return self.annotation(LEGACY_CLASS) or self.spec.storage_class_name


class ClaimRef(ApiStruct):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeNodeAffinity(ApiStruct):
    required: NodeSelector | None = None


class CSISource(ApiStruct):
    driver: str = ""
    volume_handle: str = ""


class InTreeSource(ApiStruct):
    """One of these fields names the disk."""

    volume_id: str = field(default="", name="volumeID")
    pd_name: str = ""
    disk_uri: str = field(default="", name="diskURI")


class VolumeSpec(ApiStruct):
    capacity: Quantities = {}
    access_modes: tuple[str, ...] = ()
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    claim_ref: ClaimRef | None = None
    node_affinity: VolumeNodeAffinity | None = None
    csi: CSISource | None = None
    aws_elastic_block_store: InTreeSource | None = None
    gce_persistent_disk: InTreeSource | None = None
    azure_disk: InTreeSource | None = None
    cinder: InTreeSource | None = None

    @property
    def size(self) -> int:
        return milli_units(self.capacity.get("storage", 0))


class PersistentVolume(Resource):
    spec: VolumeSpec = field(default_factory=VolumeSpec)
    status: Phase = field(default_factory=Phase)

    @property
    def class_name(self) -> str:
        return self.annotation(LEGACY_CLASS) or self.spec.storage_class_name

    def is_held_from(self, claim: PersistentVolumeClaim) -> bool:
        """Return whether its claimRef names another claim, which may be an earlier one of the same name."""
        ref = self.spec.claim_ref
        if ref is None:
            return False
        # A manifest has no uid, and may stand for the claim that is bound already.
        is_earlier = ref.uid not in ("", claim.metadata.uid) and (claim.is_live or self.status.phase != "Bound")
        return is_earlier or (ref.namespace, ref.name) != (claim.namespace, claim.name)

    @property
    def node_selector(self) -> NodeSelector | None:
        return self.spec.node_affinity.required if self.spec.node_affinity else None


class TopologyRequirement(ApiStruct):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(ApiStruct):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageResource(Resource):
    group: ClassVar[str] = "storage.k8s.io"


class StorageClass(StorageResource):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def is_default(self) -> bool:
        return "true" in (self.annotation(DEFAULT_CLASS), self.annotation(_LEGACY_DEFAULT_CLASS))

    @property
    def waits_for_consumer(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")

    @property
    def node_selector(self) -> NodeSelector | None:
        terms = tuple(
            NodeSelectorTerm(tuple(Requirement(r.key, "In", r.values) for r in t.match_label_expressions if r.values))
            for t in self.allowed_topologies
        )
        return NodeSelector(terms) if terms else None


class VolumeCount(ApiStruct):
    count: int | None = None


class CSINodeDriver(ApiStruct):
    name: str
    allocatable: VolumeCount | None = None


class CSINodeSpec(ApiStruct):
    drivers: tuple[CSINodeDriver, ...] = ()


class CSINode(StorageResource):
    spec: CSINodeSpec = field(default_factory=CSINodeSpec)


class CSIDriverSpec(ApiStruct):
    storage_capacity: bool = False
    attach_required: bool = True
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(StorageResource):
    spec: CSIDriverSpec = field(default_factory=CSIDriverSpec)


class CSIStorageCapacity(StorageResource):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachmentSource(ApiStruct):
    persistent_volume_name: str = ""


class AttachmentSpec(ApiStruct):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = field(default_factory=AttachmentSource)


class VolumeAttachment(StorageResource):
    spec: AttachmentSpec = field(default_factory=AttachmentSpec)
