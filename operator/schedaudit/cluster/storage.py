"""Claims, volumes and the objects that say where a volume can be used."""

from typing import ClassVar

from msgspec import field

from schedaudit.cluster.meta import Resource, Wire
from schedaudit.cluster.quantity import Quantities, Quantity, thousandths
from schedaudit.cluster.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
LEGACY_CLASS = "volume.beta.kubernetes.io/storage-class"
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"


class StorageResources(Wire):
    requests: Quantities = {}


class ClaimSpec(Wire):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""
    volume_mode: str = "Filesystem"
    selector: LabelSelector | None = None
    resources: StorageResources = field(default_factory=StorageResources)

    @property
    def size(self) -> int:
        return thousandths(self.resources.requests.get("storage", 0))


class Phase(Wire):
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


class ClaimRef(Wire):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeNodeAffinity(Wire):
    required: NodeSelector | None = None


class CSISource(Wire):
    driver: str = ""
    volume_handle: str = ""


class InTreeSource(Wire):
    """One of these fields names the disk."""

    volume_id: str = field(default="", name="volumeID")
    pd_name: str = ""
    disk_uri: str = field(default="", name="diskURI")


class VolumeSpec(Wire):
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
        return thousandths(self.capacity.get("storage", 0))


class PersistentVolume(Resource):
    spec: VolumeSpec = field(default_factory=VolumeSpec)
    status: Phase = field(default_factory=Phase)

    @property
    def class_name(self) -> str:
        return self.annotation(LEGACY_CLASS) or self.spec.storage_class_name

    @property
    def node_selector(self) -> NodeSelector | None:
        return self.spec.node_affinity.required if self.spec.node_affinity else None


class TopologyRequirement(Wire):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Wire):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageResource(Resource):
    group: ClassVar[str] = "storage.k8s.io"


class StorageClass(StorageResource):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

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


class VolumeCount(Wire):
    count: int | None = None


class CSINodeDriver(Wire):
    name: str
    allocatable: VolumeCount | None = None


class CSINodeSpec(Wire):
    drivers: tuple[CSINodeDriver, ...] = ()


class CSINode(StorageResource):
    spec: CSINodeSpec = field(default_factory=CSINodeSpec)


class CSIDriverSpec(Wire):
    storage_capacity: bool = False


class CSIDriver(StorageResource):
    spec: CSIDriverSpec = field(default_factory=CSIDriverSpec)


class CSIStorageCapacity(StorageResource):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachmentSource(Wire):
    persistent_volume_name: str = ""


class AttachmentSpec(Wire):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = field(default_factory=AttachmentSource)


class VolumeAttachment(StorageResource):
    spec: AttachmentSpec = field(default_factory=AttachmentSpec)
