"""This module models the node pools that GKE creates for a pod: on Autopilot, by auto-provisioning, or for a class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from schedaudit.autoscaler.group import NodeGroup
from schedaudit.autoscaler.node_templates import GKE_POOL
from schedaudit.autoscaler.provisioner import Provisioner, listed, on_key
from schedaudit.autoscaler.status import ReportedGroup
from schedaudit.cluster.node import Node
from schedaudit.cluster.node_autoscaling import COMPUTE_CLASS, ComputeClass
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.selectors import Requirement
from schedaudit.cluster.taints import Taint
from schedaudit.snapshot.snapshot import Snapshot

_SYSTEM_DOMAINS = ("cloud.google.com", "kubernetes.io", "k8s.io", "gke.io", "gke.networks.io")
_AUTOPILOT_PREFIX, _AUTO_CREATED_PREFIX = "gk3-", "nap-"
_AUTOPILOT_NODE = "cloud.google.com/autopilot-managed-node"


@dataclass(frozen=True, kw_only=True)
class AutoProvisioning(Provisioner):
    classes: Mapping[str, ComputeClass] | None
    """This is None if the snapshot does not hold the ComputeClasses."""
    is_autopilot: bool
    is_on: bool
    """This is true if the cluster shows that GKE creates pools even for pods that select no ComputeClass."""

    @property
    def assumption(self) -> str:
        return "GKE offers such a machine, within the cluster's resource limits"

    @property
    def doubt(self) -> str:
        return "GKE creates no node pool for the pod" if self.is_on else "GKE's node auto-provisioning is off"

    def sets(self, key: str, shape: PodShape) -> bool:
        if _is_system_key(key):
            return key != GKE_POOL
        return any(toleration.key == key for toleration in shape.spec.tolerations)

    def allows(self, key: str, value: str, shape: PodShape) -> bool:
        if key == COMPUTE_CLASS:
            return self.is_lenient or self._creates_pools_for(value)
        # A pool for a custom label gets a taint with the same key and value.
        return _is_system_key(key) or Taint(key, "NoSchedule", value).tolerated_by(shape.spec.tolerations)

    def acts_for(self, asked: Sequence[Requirement], shape: PodShape) -> bool:
        names_a_class = bool(listed(on_key(COMPUTE_CLASS, asked)))
        is_expected = self.is_on or names_a_class or self._creates_pools_for("default", if_unread=False)
        return super().acts_for(asked, shape) and (self.is_lenient or is_expected)

    def _creates_pools_for(self, name: str, if_unread: bool = True) -> bool:
        if self.classes is None:
            return if_unread
        if found := self.classes.get(name):
            return self.is_autopilot or found.spec.node_pool_auto_creation.enabled or found.spec.autopilot.enabled
        # Built-in classes, such as Balanced and autopilot-spot, need no object.
        return name.startswith("autopilot") or (self.is_autopilot and not name.islower())


def _is_system_key(key: str) -> bool:
    return "/" in key and f".{key.partition('/')[0]}".endswith(tuple(f".{domain}" for domain in _SYSTEM_DOMAINS))


def gke_groups(snapshot: Snapshot, reported: Sequence[ReportedGroup]) -> Iterator[NodeGroup]:
    nodes = [node for node in snapshot.table(Node).values() if GKE_POOL in node.labels]
    names = [node.name for node in nodes] + [each.name for each in reported]
    is_autopilot = any(name.startswith(_AUTOPILOT_PREFIX) for name in names)
    is_on = (
        is_autopilot
        or any(node.labels[GKE_POOL].startswith(_AUTO_CREATED_PREFIX) for node in nodes if _has_no_class(node))
        or any(each.zone and f"-{_AUTO_CREATED_PREFIX}" in each.name and not each.size for each in reported)
    )
    classes = snapshot.table(ComputeClass)
    if is_on or classes or (nodes and (reported or any(_AUTOPILOT_NODE in node.labels for node in nodes))):
        known = classes if snapshot.covers("ComputeClass") else None
        provisioner = AutoProvisioning(classes=known, is_autopilot=is_autopilot, is_on=is_on)
        yield NodeGroup("a new GKE node pool", autoscaled=True, provisioner=provisioner)


def _has_no_class(node: Node) -> bool:
    return COMPUTE_CLASS not in node.labels
