"""A shape is a pod's equivalence class: all that the scheduler sees of it. A workload's replicas share one."""

from collections.abc import Mapping
from typing import NamedTuple

from schedaudit.cluster.affinity_terms import Spread, Term
from schedaudit.cluster.podspec import DEFAULT_SCHEDULER, NodeAffinity, PodAffinity, PodSpec
from schedaudit.cluster.requests import amounts, pod_requests, scoring_requests, takes_scoring_defaults
from schedaudit.cluster.selectors import NodeSelector, Requirement
from schedaudit.cluster.storage import PersistentVolumeClaim

_NO_NODE_AFFINITY = NodeAffinity()
_NO_CLAIMS: Mapping[str, PersistentVolumeClaim] = {}


class HostPort(NamedTuple):
    protocol: str
    port: int
    ip: str
    """An empty string means every address."""
    field: str

    def clashes(self, other: "HostPort") -> bool:
        return self[:2] == other[:2] and (not self.ip or not other.ip or self.ip == other.ip)

    def __str__(self) -> str:
        return f"{self.ip}:{self.port}/{self.protocol}" if self.ip else f"{self.port}/{self.protocol}"


class NodeRule(NamedTuple):
    """A node must meet both the node selector and the required node affinity."""

    labels: tuple[tuple[str, str], ...] = ()
    required: NodeSelector | None = None

    def alternatives(self) -> list[tuple[Requirement, ...]]:
        """Return the sets of label requirements, of which a node must meet one."""
        selected = tuple(Requirement(key, "In", (value,)) for key, value in self.labels)
        terms = self.required.node_selector_terms if self.required else ()
        return [selected + term.match_expressions for term in terms] or [selected]

    def __str__(self) -> str:
        parts = [",".join(f"{key}={value}" for key, value in self.labels), str(self.required or "")]
        return " and ".join(part for part in parts if part)


ANY_NODE = NodeRule()


class NodeRequirements:
    """A spec requires this of a node, whatever the pod's labels and namespace are."""

    __slots__ = ("has_volumes", "may_use_devices", "node_rule", "ports", "requests", "scoring_requests")

    def __init__(self, spec: PodSpec) -> None:
        self.requests = self.scoring_requests = amounts(pod_requests(spec))
        if takes_scoring_defaults(spec):
            self.scoring_requests = amounts(scoring_requests(spec, pod_level=True))
        self.ports = _host_ports(spec)
        self.has_volumes = any(volume.affects_scheduling for volume in spec.volumes)
        self.may_use_devices = bool(spec.resource_claims) or "/" in "".join(self.requests)
        """A DeviceClass may serve an extended resource."""
        required = spec.affinity.node_affinity.required if spec.affinity and spec.affinity.node_affinity else None
        self.node_rule = ANY_NODE
        if spec.node_selector or required:
            self.node_rule = NodeRule(tuple(sorted((spec.node_selector or {}).items())), required)

    @staticmethod
    def of(spec: PodSpec) -> "NodeRequirements":
        return spec.memo.get(NodeRequirements, lambda: NodeRequirements(spec))


def _host_ports(spec: PodSpec) -> tuple[HostPort, ...]:
    found = []
    for field, container in spec.all_containers():
        if container.ports and (container.is_sidecar or field.startswith("containers")):
            for index, port in enumerate(container.ports):
                number = port.host_port or (port.container_port if spec.host_network else 0)
                if number:
                    ip = "" if port.host_ip == "0.0.0.0" else port.host_ip
                    found.append(HostPort(port.protocol or "TCP", number, ip, f"{field}.ports[{index}]"))
    return tuple(found)


class PodShape:
    """Shapes are compared by identity. Terms keep the order in which they are written."""

    __slots__ = (
        "__weakref__",
        "_spreads",
        "affinity",
        "anti_affinity",
        "demands",
        "labels",
        "namespace",
        "new_claims",
        "preferences",
        "priority",
        "spec",
    )

    def __init__(
        self,
        namespace: str,
        labels: dict[str, str],
        spec: PodSpec,
        new_claims: Mapping[str, PersistentVolumeClaim] = _NO_CLAIMS,
    ) -> None:
        self.namespace = namespace
        self.labels = labels
        self.spec = spec
        self.new_claims = new_claims
        """A controller creates these PersistentVolumeClaims for the pod, unless they exist."""
        self.demands = NodeRequirements.of(spec)
        self.priority = spec.priority or 0
        self.affinity: tuple[Term, ...] = ()
        self.anti_affinity: tuple[Term, ...] = ()
        self.preferences: tuple[tuple[Term, int], ...] = ()
        """Each preferred term has its weight, which is negative for anti-affinity."""
        self._spreads: tuple[tuple[Spread, ...], tuple[Spread, ...]] | None = None
        if spec.affinity:
            self.affinity = self._resolve(spec.affinity.pod_affinity, 1)
            self.anti_affinity = self._resolve(spec.affinity.pod_anti_affinity, -1)

    def _resolve(self, written: PodAffinity | None, sign: int) -> tuple[Term, ...]:
        if written is None:
            return ()
        namespace = self.namespace
        self.preferences += tuple((Term.of(w.pod_affinity_term, namespace), sign * w.weight) for w in written.preferred)
        return tuple(Term.of(term, namespace) for term in written.required)

    def _hard_and_soft_spreads(self) -> tuple[tuple[Spread, ...], tuple[Spread, ...]]:
        if self._spreads is None:
            hard: list[Spread] = []
            soft: list[Spread] = []
            for position, written in enumerate(self.spec.topology_spread_constraints):
                spread = Spread.of(written, position, self.namespace, self.labels)
                (hard if written.when_unsatisfiable == "DoNotSchedule" else soft).append(spread)
            self._spreads = tuple(hard), tuple(soft)
        return self._spreads

    @property
    def hard_spreads(self) -> tuple[Spread, ...]:
        return self._hard_and_soft_spreads()[0] if self.spec.topology_spread_constraints else ()

    @property
    def soft_spreads(self) -> tuple[Spread, ...]:
        return self._hard_and_soft_spreads()[1] if self.spec.topology_spread_constraints else ()

    @property
    def needs_others(self) -> tuple[Term | Spread, ...]:
        """Under these constraints, another pod's arrival can make a node feasible."""
        return self.affinity + self.hard_spreads

    @property
    def node_affinity(self) -> NodeAffinity:
        return (self.spec.affinity.node_affinity if self.spec.affinity else None) or _NO_NODE_AFFINITY

    @property
    def scheduler(self) -> str:
        return self.spec.scheduler_name or DEFAULT_SCHEDULER

    def __repr__(self) -> str:
        return f"Shape({self.namespace}, {self.labels})"
