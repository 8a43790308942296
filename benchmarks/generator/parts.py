"""A plan consists of node pools, nodes and apps."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

ZONES = ("zone-a", "zone-b", "zone-c")
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
POOL = "example.com/pool"
NAME = "app.kubernetes.io/name"
PRIORITIES = {"": 0, "important": 1000, "system-node-critical": 2000001000}


@dataclass(frozen=True)
class Pool:
    name: str
    share: float
    """The pool has this share of the nodes and of the pods."""
    cpu_scale: int = 1
    mebibytes_per_millicore: int = 2
    tainted: bool = False


GENERAL = Pool("general", 0.6)
POOLS = (GENERAL, Pool("compute", 0.2, 2, 1), Pool("memory", 0.15, 1, 6, True), Pool("batch", 0.05, 4, 2, True))


@dataclass(eq=False)
class PlannedNode:
    """A planned node gives its CPU in millicores and its memory in MiB."""

    name: str
    zone: str
    pool: Pool
    cpu: int = 0
    memory: int = 0
    used_cpu: int = 0
    used_memory: int = 0
    wanted_cpu: float = 0
    """Packing aims to request this much of the node's CPU."""


@dataclass(eq=False)
class App:
    """An App is a workload together with its Service, HorizontalPodAutoscaler and PodDisruptionBudget."""

    namespace: str
    name: str
    replicas: int
    cpu: int = 10
    memory: int = 32
    kind: str = "Deployment"
    pool: Pool = GENERAL
    labels: dict[str, str] = field(default_factory=dict)
    pod_fields: Json = field(default_factory=dict)
    """These fields, such as affinity and tolerations, are merged into the pod's spec."""
    one_per_node: bool = False
    priority_class: str = ""
    host_port: int = 0
    sidecar: bool = False
    max_unavailable: int | str = "25%"
    max_replicas: int = 0
    """This is the maximum of the HorizontalPodAutoscaler, or 0 if there is none."""
    has_pdb: bool = False
    has_service: bool = False
    has_history: bool = False
    nodes: list[PlannedNode] = field(default_factory=list)
    """The app has one pod on each of these nodes. Any further replicas are Pending."""

    def put_on(self, node: PlannedNode) -> None:
        self.nodes.append(node)
        node.used_cpu += self.cpu
        node.used_memory += self.memory

    def add_anti_affinity(self, labels: dict[str, str], topology: str, *, everywhere: bool = False) -> None:
        term: Json = {"labelSelector": {"matchLabels": labels}, "topologyKey": topology}
        anti_affinity = self.pod_fields.setdefault("affinity", {}).setdefault("podAntiAffinity", {})
        terms = anti_affinity.setdefault("requiredDuringSchedulingIgnoredDuringExecution", [])
        terms.append(term | {"namespaceSelector": {}} if everywhere else term)


@dataclass(frozen=True)
class InjectedConflict:
    """An audit with the default triggers must report this finding."""

    namespace: str
    victim: str
    rule: str
    verdict: str
    culprit: str = ""


@dataclass
class Plan:
    nodes: list[PlannedNode]
    apps: list[App]
    injected: list[InjectedConflict] = field(default_factory=list)
    quotas: dict[str, dict[str, str]] = field(default_factory=dict)
    """This maps each namespace to the hard limits of its ResourceQuota."""
