"""kube-scheduler treats a volume of an in-tree plugin as one of the CSI driver that replaced the plugin."""

from typing import NamedTuple

from msgspec.structs import replace

from schedaudit.cluster.node import ZONE
from schedaudit.cluster.pod_volumes import Volume
from schedaudit.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirement
from schedaudit.cluster.storage import PersistentVolume, StorageClass, VolumeSpec

REGION = "topology.kubernetes.io/region"
OLD_ZONE, OLD_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"


class InTreePlugin(NamedTuple):
    name: str
    field: str
    driver: str
    zone_key: str = ""
    """The driver reads a node's zone from this label."""


_PLUGINS = (
    InTreePlugin(
        "kubernetes.io/aws-ebs", "aws_elastic_block_store", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone"
    ),
    InTreePlugin("kubernetes.io/gce-pd", "gce_persistent_disk", "pd.csi.storage.gke.io", "topology.gke.io/zone"),
    InTreePlugin("kubernetes.io/azure-disk", "azure_disk", "disk.csi.azure.com"),
    InTreePlugin(
        "kubernetes.io/cinder", "cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone"
    ),
)
DRIVERS = {plugin.name: plugin.driver for plugin in _PLUGINS}
"""This maps each in-tree provisioner to its CSI driver."""


def plugin_of(source: Volume | VolumeSpec) -> InTreePlugin | None:
    return next((plugin for plugin in _PLUGINS if getattr(source, plugin.field, None)), None)


def attachment_of(source: Volume | VolumeSpec) -> tuple[str, str] | None:
    """Return the CSI driver of an in-tree volume, and the driver's name for the volume."""
    if (plugin := plugin_of(source)) is None:
        return None
    disk = getattr(source, plugin.field)
    # An EBS volume may be written as aws://zone/id.
    return plugin.driver, disk.volume_id.rpartition("/")[2] or disk.pd_name or getattr(disk, "disk_uri", "")


def migrated_affinity(volume: PersistentVolume, zone_key: str) -> NodeSelector | None:
    """Return the volume's node affinity, with its zone under the driver's label."""
    selector = volume.node_selector
    terms = selector.node_selector_terms if selector else (NodeSelectorTerm(),)
    required = {requirement.key for term in terms for requirement in term.match_expressions}
    zone = next((key for keys in (required, volume.labels) for key in (ZONE, OLD_ZONE) if key in keys), None)
    if zone is None:
        return selector
    renamed = {zone: zone_key} | ({OLD_REGION: REGION} if zone == OLD_ZONE else {})
    added = () if zone in required else (Requirement(zone_key, "In", tuple(volume.labels[zone].split("__"))),)

    def migrated(term: NodeSelectorTerm) -> NodeSelectorTerm:
        requirements = tuple(replace(r, key=renamed.get(r.key, r.key)) for r in term.match_expressions)
        return replace(term, match_expressions=requirements + added)

    return NodeSelector(tuple(map(migrated, terms)))


def driver_of(storage_class: StorageClass) -> str:
    return DRIVERS.get(storage_class.provisioner, storage_class.provisioner)


def is_csi(driver: str) -> bool:
    """The name of a CSI driver cannot contain a slash, and that of most other provisioners does."""
    return "/" not in driver
