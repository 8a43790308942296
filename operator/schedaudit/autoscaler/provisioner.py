"""A provisioner chooses a new node's labels and size to suit a pod, as Karpenter and GKE do.

A cluster does not show which machines its cloud offers. So a node is taken to exist unless something rules it out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import ClassVar, NamedTuple, Self

from msgspec import structs

from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import ANY_MACHINE, COPY_OF, HOSTNAME, ZONE, Node, NodeSpec, NodeStatus
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.quantity import Quantities
from schedaudit.cluster.selectors import Requirement, as_integer
from schedaudit.cluster.taints import Taint

OS, ARCH, INSTANCE_TYPE = "kubernetes.io/os", "kubernetes.io/arch", "node.kubernetes.io/instance-type"
REGION = "topology.kubernetes.io/region"
PLATFORM = {OS: "linux", ARCH: "amd64"}
UNKNOWN_VALUE = "unknown-"
"""A label value with this prefix stands for a domain, such as a zone, that the snapshot does not show."""
GIBIBYTE = 2**30
_ALIASES = {
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}
_MOST_ZONES = 6
_LARGEST = {"cpu": 1_000_000, "memory": 32 * 1024 * GIBIBYTE}
_MOST_LABEL_SETS = 64


def canonical_key(key: str) -> str:
    """Old spellings and storage drivers' zone keys have the same value as a well-known label."""
    is_zone = key.startswith(("topology.", "failure-domain.")) and key.endswith("/zone")
    return ZONE if is_zone else _ALIASES.get(key, key)


def on_key(key: str, requirements: Sequence[Requirement]) -> list[Requirement]:
    return [requirement for requirement in requirements if requirement.key == key]


def accepted(values: Sequence[str], requirements: Sequence[Requirement]) -> list[str]:
    return [value for value in dict.fromkeys(values) if all(each.accepts(value) for each in requirements)]


def listed(requirements: Sequence[Requirement]) -> list[str]:
    return [value for each in requirements if each.operator == "In" for value in each.values]


def near_bounds(requirements: Sequence[Requirement]) -> list[str]:
    """List the whole numbers next to each bound and each excluded number."""
    numbers = (as_integer(value) for each in requirements if each.operator != "In" for value in each.values)
    return [str(number + step) for number in numbers if number is not None for step in (1, -1) if number + step >= 0]


class Need(NamedTuple):
    """This is what a Pending pod needs of a new node."""

    shape: PodShape
    volume_zones: Sequence[Requirement]
    batches: Sequence[Mapping[str, int]]
    """Each entry holds the requests of the pods that one node could be chosen for."""
    domains: Callable[[str], Sequence[str]]
    """This returns the values that a label has on the present nodes."""
    daemon_requests: Callable[[Node], Mapping[str, int]]

    @property
    def topology_keys(self) -> list[str]:
        shape = self.shape
        return [rule.topology_key for rule in (*shape.anti_affinity, *shape.needs_others)]


class Machine(NamedTuple):
    size: Mapping[str, int]
    labels: Mapping[str, str] = {}


@dataclass(frozen=True, kw_only=True)
class Provisioner(ABC):
    is_unknown: ClassVar[bool] = False
    is_lenient: bool = False
    """If this is set, it also offers the nodes that are unlikely to exist, but that no rule excludes."""

    @property
    @abstractmethod
    def assumption(self) -> str:
        """This says what is assumed when a pod is left to wait for one of its nodes."""

    @property
    @abstractmethod
    def doubt(self) -> str:
        """This says what a finding assumes if only the lenient version has a node for the pod."""

    @abstractmethod
    def sets(self, key: str, shape: PodShape) -> bool:
        """Return whether a pod gets a node with this label by asking for it."""

    def requirements(self, shape: PodShape) -> Sequence[Requirement]:
        """All its nodes meet these requirements."""
        return ()

    def allows(self, key: str, value: str, shape: PodShape) -> bool:
        return True

    def usual_values(self, key: str) -> Sequence[str]:
        return [PLATFORM[key]] if key in PLATFORM else []

    def taints(self) -> tuple[Taint, ...]:
        return ()

    def acts_for(self, asked: Sequence[Requirement], shape: PodShape) -> bool:
        """Return whether it would consider a pod that has these requirements at all."""
        return all(each.accepts(None) or self.sets(each.key, shape) for each in asked)

    def machines(self, requests: Mapping[str, int], requirements: Sequence[Requirement]) -> Iterator[Machine]:
        """Yield the smallest machines that hold these requests."""
        if self.is_lenient or all(requests.get(resource, 0) <= most for resource, most in _LARGEST.items()):
            yield Machine({**requests, **smallest_size(requests)})

    def leniently(self) -> Self:
        return replace(self, is_lenient=True)

    def considers(self, need: Need) -> bool:
        return any(True for _ in self._alternatives(need))

    def _alternatives(self, need: Need) -> Iterator[list[Requirement]]:
        zones = [structs.replace(each, key=ZONE) for each in need.volume_zones]
        for written in need.shape.demands.node_rule.alternatives():
            asked = [structs.replace(each, key=canonical_key(each.key)) for each in written if each.key != HOSTNAME]
            if self.acts_for(asked, need.shape):
                yield [*asked, *zones]

    def nodes_for(self, need: Need) -> Iterator[Node]:
        """Yield a node for each of the pod's alternatives, each domain that matters to it, and each batch."""
        for asked in self._alternatives(need):
            requirements = [*self.requirements(need.shape), *asked]
            for labels in islice(self._label_sets(requirements, need), _MOST_LABEL_SETS):
                empty = self._node(labels, {}, need)
                overhead = need.daemon_requests(empty)
                for batch in need.batches:
                    total = {**batch, **{name: batch.get(name, 0) + amount for name, amount in overhead.items()}}
                    for machine in self.machines(total, requirements):
                        yield self._node({**labels, **machine.labels}, machine.size, need)

    def _label_sets(self, requirements: Sequence[Requirement], need: Need) -> Iterator[dict[str, str]]:
        varied = {ZONE, *map(canonical_key, need.topology_keys)} - {HOSTNAME}
        choices: dict[str, Sequence[str | None]] = {}
        for key in dict.fromkeys([*PLATFORM, *sorted(varied), *(each.key for each in requirements)]):
            own = on_key(key, requirements)
            values = self._values(key, own, need, key in varied) if self.sets(key, need.shape) else []
            choices[key] = values or ([None] if all(each.accepts(None) for each in own) else [])
        for chosen in product(*choices.values()):
            yield {key: value for key, value in zip(choices, chosen, strict=True) if value is not None}

    def _values(self, key: str, own: Sequence[Requirement], need: Need, is_varied: bool) -> list[str]:
        present = need.domains(key) if is_varied else ()
        known = [*self.usual_values(key), *present, *listed(own), *near_bounds(own)]
        may_have_more = self.is_lenient or key != ZONE or len(present) < _MOST_ZONES
        further = [f"{UNKNOWN_VALUE}{len(present) + 1}"] if may_have_more else []
        values = [value for value in accepted([*known, *further], own) if self.allows(key, value, need.shape)]
        is_asked = any(canonical_key(each) == key for each in need.topology_keys) or not all(
            each.accepts(None) for each in own
        )
        if not is_asked:  # A label that nothing depends on needs no made-up value.
            values = [value for value in values if value not in further]
        return values if is_varied else values[:1]

    def _node(self, labels: Mapping[str, str], size: Mapping[str, int], need: Need) -> Node:
        written = (each.key for terms in need.shape.demands.node_rule.alternatives() for each in terms)
        spellings = {key: canonical_key(key) for key in (*written, *need.topology_keys)}
        spellings |= {each.key: ZONE for each in need.volume_zones}
        labels = {**labels, **{key: labels[usual] for key, usual in spellings.items() if usual in labels}}
        offered: Quantities = {name: f"{amount}m" if name == "cpu" else amount for name, amount in size.items()}
        metadata = Metadata(labels=labels, annotations={COPY_OF: ANY_MACHINE})
        return Node(NodeSpec(taints=self.taints()), NodeStatus({"pods": 110, **offered}), metadata=metadata)


def smallest_size(requests: Mapping[str, int]) -> dict[str, int]:
    """A machine has whole cores and gibibytes, and more than its pods request, since the kubelet reserves some."""
    units = {"cpu": 1000, "memory": GIBIBYTE}
    return {resource: (requests.get(resource, 0) // unit + 1) * unit for resource, unit in units.items()}
