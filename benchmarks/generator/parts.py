"""The parts of a plan: node pools, nodes and apps."""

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
    """Of the nodes, and of the pods."""
    cpu_scale: int = 1
    mebibytes_per_millicore: int = 2
    tainted: bool = False


GENERAL = Pool("general", 0.6)
POOLS = (GENERAL, Pool("compute", 0.2, 2, 1), Pool("memory", 0.15, 1, 6, True), Pool("batch", 0.05, 4, 2, True))


@dataclass(eq=False)
class Machine:
    """A node. CPU is in millicores and memory in MiB."""

    name: str
    zone: str
    pool: Pool
    cpu: int = 0
    memory: int = 0
    used_cpu: int = 0
    used_memory: int = 0
    wanted_cpu: float = 0
    """How much of it the packer aims to fill."""


@dataclass(eq=False)
class App:
    """A workload, with the objects that go with it."""

    namespace: str
    name: str
    replicas: int
    cpu: int = 10
    memory: int = 32
    kind: str = "Deployment"
    pool: Pool = GENERAL
    labels: dict[str, str] = field(default_factory=dict)
    rules: Json = field(default_factory=dict)
    """Fields of the pod's spec: affinity, tolerations and the like."""
    one_per_node: bool = False
    priority_class: str = ""
    host_port: int = 0
    sidecar: bool = False
    max_unavailable: int | str = "25%"
    max_replicas: int = 0
    """Its HPA's, if it has one."""
    has_budget: bool = False
    has_service: bool = False
    has_history: bool = False
    machines: list[Machine] = field(default_factory=list)
    """Where its pods are. Any further replicas are Pending."""

    def put_on(self, machine: Machine) -> None:
        self.machines.append(machine)
        machine.used_cpu += self.cpu
        machine.used_memory += self.memory

    def repel(self, labels: dict[str, str], topology: str, *, everywhere: bool = False) -> None:
        term: Json = {"labelSelector": {"matchLabels": labels}, "topologyKey": topology}
        anti_affinity = self.rules.setdefault("affinity", {}).setdefault("podAntiAffinity", {})
        terms = anti_affinity.setdefault("requiredDuringSchedulingIgnoredDuringExecution", [])
        terms.append(term | {"namespaceSelector": {}} if everywhere else term)


@dataclass(frozen=True)
class Planted:
    """A finding that an audit with the default triggers must report."""

    namespace: str
    victim: str
    rule: str
    verdict: str
    culprit: str = ""


@dataclass
class Plan:
    machines: list[Machine]
    apps: list[App]
    planted: list[Planted] = field(default_factory=list)
    quotas: dict[str, dict[str, str]] = field(default_factory=dict)
    """The hard limits, by namespace."""
