"""These structs hold the volumes of a pod's spec."""

from msgspec import field
from msgspec.structs import astuple

from schedaudit.cluster.meta import ApiStruct, Metadata, Value
from schedaudit.cluster.storage import ClaimSpec


class ClaimSource(ApiStruct):
    claim_name: str


class ClaimTemplate(ApiStruct):
    metadata: Metadata = field(default_factory=Metadata)
    spec: ClaimSpec = field(default_factory=ClaimSpec)


class EphemeralSource(ApiStruct):
    volume_claim_template: ClaimTemplate


class InlineDisk(Value, frozen=True):
    """These fields identify the four kinds of disk over which two pods on one node can conflict."""

    pd_name: str = ""
    volume_id: str = field(default="", name="volumeID")
    iqn: str = ""
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class OtherSource(ApiStruct):
    """Pod Security restricts such a source."""

    path: str = ""
    """A path is kept only if it is in the kubelet's folder for plugins, where it shows who runs a CSI driver."""

    def __post_init__(self) -> None:
        self.path = self.path if "/kubelet/plugins/" in self.path else ""


class EmptyDir(Value, frozen=True):
    medium: str = ""


class Volume(ApiStruct):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    gce_persistent_disk: InlineDisk | None = None
    aws_elastic_block_store: InlineDisk | None = None
    iscsi: InlineDisk | None = None
    rbd: InlineDisk | None = None
    empty_dir: EmptyDir | None = None
    host_path: OtherSource | None = None
    nfs: OtherSource | None = None
    azure_disk: OtherSource | None = None
    azure_file: OtherSource | None = None
    cephfs: OtherSource | None = None
    cinder: OtherSource | None = None
    fc: OtherSource | None = None
    flex_volume: OtherSource | None = None
    flocker: OtherSource | None = None
    git_repo: OtherSource | None = None
    glusterfs: OtherSource | None = None
    photon_persistent_disk: OtherSource | None = None
    portworx_volume: OtherSource | None = None
    quobyte: OtherSource | None = None
    storageos: OtherSource | None = None
    vsphere_volume: OtherSource | None = None
    scale_io: OtherSource | None = field(default=None, name="scaleIO")

    @property
    def disk(self) -> InlineDisk | None:
        return self.gce_persistent_disk or self.aws_elastic_block_store or self.iscsi or self.rbd

    @property
    def affects_scheduling(self) -> bool:
        return bool(self.persistent_volume_claim or self.ephemeral or self.disk)

    @property
    def restricted_type(self) -> str:
        """This is the name of its source if the restricted Pod Security level forbids that, and otherwise empty."""
        sources = zip(self.__struct_encode_fields__, astuple(self), strict=True)
        return next((name for name, source in sources if isinstance(source, InlineDisk | OtherSource)), "")

    @property
    def is_relevant(self) -> bool:
        """This is false for a ConfigMap, a Secret and any other source that is not decoded."""
        return astuple(self)[1:] != _NO_SOURCE


_NO_SOURCE = astuple(Volume())[1:]
