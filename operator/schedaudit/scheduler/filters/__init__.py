"""The filter plugins are registered here, in kube-scheduler's order."""

from schedaudit.scheduler.filters.base import Filter
from schedaudit.scheduler.filters.dynamic_resources import DynamicResources
from schedaudit.scheduler.filters.inter_pod_affinity import InterPodAffinity
from schedaudit.scheduler.filters.node_affinity import NodeAffinity
from schedaudit.scheduler.filters.node_declared_features import NodeDeclaredFeatures
from schedaudit.scheduler.filters.node_name import NodeName
from schedaudit.scheduler.filters.node_ports import NodePorts
from schedaudit.scheduler.filters.node_resources_fit import NodeResourcesFit
from schedaudit.scheduler.filters.node_unschedulable import NodeUnschedulable
from schedaudit.scheduler.filters.node_volume_limits import NodeVolumeLimits
from schedaudit.scheduler.filters.pod_topology_spread import PodTopologySpread
from schedaudit.scheduler.filters.taint_toleration import TaintToleration
from schedaudit.scheduler.filters.volume_binding import VolumeBinding
from schedaudit.scheduler.filters.volume_restrictions import VolumeRestrictions
from schedaudit.scheduler.filters.volume_zone import VolumeZone

FILTERS: tuple[type[Filter], ...] = (
    NodeUnschedulable,
    NodeName,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    DynamicResources,
    NodeDeclaredFeatures,
)
