"""A shape is a pod's equivalence class: all that the scheduler sees of it. A workload's replicas share one."""

from collections.abc import Mapping
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from schedaudit.cluster.affinity_terms import Spread, Term
from schedaudit.cluster.interning import shared, shared_map
from schedaudit.cluster.podspec import DEFAULT_SCHEDULER, Affinity, NodeAffinity, PodAffinity, PodSpec
from schedaudit.cluster.requests import amounts, pod_requests, scoring_requests, takes_scoring_defaults
from schedaudit.cluster.selectors import NodeSelector, Requirement
from schedaudit.cluster.storage import PersistentVolumeClaim
from schedaudit.memo import Memo

_NO_NODE_AFFINITY = NodeAffinity()
_NO_CLAIMS: Mapping[str, PersistentVolumeClaim] = {}
_NO_MEMO = Memo(size=0)
"""It keeps nothing. The specs that have nothing to remember share it, which saves a Memo for each."""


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


class Demands:
    """A spec requires this of a node, whatever the pod's labels and namespace are."""

    __slots__ = (
        "_with_pod_slot",
        "has_volumes",
        "may_use_devices",
        "memo",
        "node_rule",
        "ports",
        "requests",
        "scoring_requests",
    )

    def __init__(self, spec: PodSpec) -> None:
        self.requests = self.scoring_requests = shared_map(amounts(pod_requests(spec)))
        if takes_scoring_defaults(spec):
            self.scoring_requests = shared_map(amounts(scoring_requests(spec, pod_level=True)))
        self._with_pod_slot: dict[str, int] | None = None
        self.ports = _host_ports(spec)
        self.has_volumes = any(volume.affects_scheduling for volume in spec.volumes)
        self.may_use_devices = bool(spec.resource_claims) or "/" in "".join(self.requests)
        """A DeviceClass may serve an extended resource."""
        self.node_rule = _node_rule(spec)
        has_lists = spec.affinity or self.ports or self.has_volumes or self.may_use_devices
        self.memo = Memo() if has_lists or spec.topology_spread_constraints else _NO_MEMO
        """It holds what follows from the spec's terms, host ports and volumes, but not from its node affinity."""

    @staticmethod
    def of(spec: PodSpec) -> "Demands":
        return spec.memo.get(Demands, lambda: Demands(spec))

    @property
    def requests_with_pod_slot(self) -> Mapping[str, int]:
        """A pod takes all this from a node's allocatable resources: one of its `pods`, and then the requests."""
        if self._with_pod_slot is None:
            self._with_pod_slot = shared_map({"pods": 1} | self.requests)
        return self._with_pod_slot

    def with_requests(self, requests: dict[str, int]) -> "Demands":
        """Return a copy for the filters to judge. Its scores still use the original requests."""
        other = copy(self)
        other.requests, other._with_pod_slot = requests, None
        return other


def _node_rule(spec: PodSpec) -> NodeRule:
    required = spec.affinity.node_affinity.required if spec.affinity and spec.affinity.node_affinity else None
    has_rule = spec.node_selector or required
    return shared(NodeRule(tuple(sorted((spec.node_selector or {}).items())), required)) if has_rule else ANY_NODE


def pinned(spec: PodSpec, node: str) -> PodSpec:
    """Return a DaemonSet's spec for one node. It shares all that does not depend on the node with the original."""
    affinity = spec.affinity or Affinity()
    node_affinity = replace(affinity.node_affinity or NodeAffinity(), required=NodeSelector.naming(node))
    for_node, demands = (
        replace(spec, affinity=replace(affinity, node_affinity=node_affinity)),
        copy(Demands.of(spec)),
    )
    demands.node_rule = _node_rule(for_node)
    for_node.memo.put(Demands, demands)
    return for_node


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


_Terms = tuple[tuple[Term, ...], tuple[Term, ...], tuple[tuple[Term, int], ...]]


def _terms_of(affinity: Affinity, namespace: str, memo: Memo) -> _Terms:
    """The pods of a StatefulSet have a shape each, and share their terms through a memo."""

    def resolve() -> _Terms:
        wanted, avoided = affinity.pod_affinity or PodAffinity(), affinity.pod_anti_affinity or PodAffinity()
        weighted = ((each, sign) for part, sign in ((wanted, 1), (avoided, -1)) for each in part.preferred)
        return (
            tuple(Term.of(term, namespace) for term in wanted.required),
            tuple(Term.of(term, namespace) for term in avoided.required),
            tuple((Term.of(each.pod_affinity_term, namespace), sign * each.weight) for each, sign in weighted),
        )

    return memo.get((_terms_of, namespace), resolve)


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
        self.new_claims = new_claims or _NO_CLAIMS
        """A controller creates these PersistentVolumeClaims for the pod, unless they exist."""
        self.demands = Demands.of(spec)
        self.priority = spec.priority or 0
        self.affinity: tuple[Term, ...] = ()
        self.anti_affinity: tuple[Term, ...] = ()
        self.preferences: tuple[tuple[Term, int], ...] = ()
        """Each preferred term has its weight, which is negative for anti-affinity."""
        self._spreads: tuple[tuple[Spread, ...], tuple[Spread, ...]] | None = None
        if spec.affinity:
            self.affinity, self.anti_affinity, self.preferences = _terms_of(spec.affinity, namespace, self.demands.memo)

    def _hard_and_soft_spreads(self) -> tuple[tuple[Spread, ...], tuple[Spread, ...]]:
        if self._spreads is None:
            written = self.spec.topology_spread_constraints
            values = tuple(self.labels.get(key) for each in written for key in each.match_label_keys)
            self._spreads = self.demands.memo.get((Spread, self.namespace, values), self._resolve_spreads)
        return self._spreads

    def _resolve_spreads(self) -> tuple[tuple[Spread, ...], tuple[Spread, ...]]:
        hard: list[Spread] = []
        soft: list[Spread] = []
        for position, written in enumerate(self.spec.topology_spread_constraints):
            spread = Spread.of(written, position, self.namespace, self.labels)
            (hard if written.when_unsatisfiable == "DoNotSchedule" else soft).append(spread)
        return tuple(hard), tuple(soft)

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
        return f"PodShape({self.namespace}, {self.labels})"
