"""The default score plugins are registered here, in kube-scheduler's order."""

from schedaudit.scheduler.scores.base import NodeScore, Score
from schedaudit.scheduler.scores.dynamic_resources import DynamicResources
from schedaudit.scheduler.scores.image_locality import ImageLocality
from schedaudit.scheduler.scores.inter_pod_affinity import InterPodAffinity
from schedaudit.scheduler.scores.node_affinity import NodeAffinity
from schedaudit.scheduler.scores.node_resources_balanced_allocation import NodeResourcesBalancedAllocation
from schedaudit.scheduler.scores.node_resources_fit import NodeResourcesFit
from schedaudit.scheduler.scores.pod_topology_spread import PodTopologySpread
from schedaudit.scheduler.scores.taint_toleration import TaintToleration

__all__ = ["SCORES", "NodeScore", "Score"]

SCORES: tuple[type[Score], ...] = (
    TaintToleration,
    NodeAffinity,
    NodeResourcesFit,
    PodTopologySpread,
    InterPodAffinity,
    DynamicResources,
    NodeResourcesBalancedAllocation,
    ImageLocality,
)
