"""This module works out which nodes a Karpenter NodePool could create for a pod."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from schedaudit.autoscaler import machine_names
from schedaudit.autoscaler.group import NodeGroup, failure_text
from schedaudit.autoscaler.node_templates import staying
from schedaudit.autoscaler.provisioner import (
    ARCH,
    GIBIBYTE,
    INSTANCE_TYPE,
    OS,
    REGION,
    Machine,
    Provisioner,
    accepted,
    canonical_key,
    listed,
    near_bounds,
    on_key,
)
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import NODE_POOL, ZONE, Node
from schedaudit.cluster.node_autoscaling import (
    EC2NodeClass,
    NodePool,
    NodePoolSpec,
    NodeTemplate,
    NodeTemplateMetadata,
    NodeTemplateSpec,
)
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.quantity import parse_all, to_amount
from schedaudit.cluster.requests import is_accelerator
from schedaudit.cluster.selectors import Requirement, as_integer
from schedaudit.cluster.taints import Taint
from schedaudit.snapshot.snapshot import Snapshot

_CAPACITY_TYPE = "karpenter.sh/capacity-type"
_WELL_KNOWN = (NODE_POOL, _CAPACITY_TYPE, ZONE, REGION, INSTANCE_TYPE, ARCH, OS, "node.kubernetes.io/windows-build")
_VALUES = {_CAPACITY_TYPE: ("on-demand", "spot", "reserved"), ARCH: ("amd64", "arm64"), OS: ("linux",)}
_AUTO_MODE = "eks.amazonaws.com"
_PROVIDER_KEYS = {
    "karpenter.k8s.aws": (
        *(f"karpenter.k8s.aws/{start}" for start in ("instance-", "capacity-", "placement-", "ec2nodeclass")),
        "topology.k8s.aws/",
    ),
    _AUTO_MODE: (f"{_AUTO_MODE}/", "topology.k8s.aws/"),
    "karpenter.azure.com": ("karpenter.azure.com/", "kubernetes.azure.com/"),
}
"""The well-known labels of each provider start like this. The key is the API group of its node classes."""
_ANY_PROVIDER_KEYS = tuple(start for starts in _PROVIDER_KEYS.values() for start in starts)
_SIZE_KEYS = {"cpu": (("/instance-cpu", "/sku-cpu"), 1000), "memory": (("/instance-memory", "/sku-memory"), 2**20)}
"""Labels with these endings state a machine's size, in units of this amount."""


@dataclass(frozen=True, kw_only=True)
class Karpenter(Provisioner):
    pool: NodePool
    members: Sequence[Node]
    zones: Sequence[str] = ()
    """These are the zones of the node class's subnets, if they are known."""

    @property
    def assumption(self) -> str:
        return "its cloud offers such a machine"

    @property
    def doubt(self) -> str:
        return f"Karpenter finds no machine for the pod in the NodePool {self.pool.name}"

    @cached_property
    def _provider(self) -> str:
        return self.pool.spec.template.spec.node_class_ref.group

    @cached_property
    def _own(self) -> list[Requirement]:
        template = self.pool.spec.template
        labels = template.metadata.labels | {NODE_POOL: self.pool.name}
        if self._provider == _AUTO_MODE:
            labels[f"{_AUTO_MODE}/compute-type"] = "auto"
        own = [each.plain() for each in template.spec.requirements]
        own += [Requirement(key, "In", (value,)) for key, value in labels.items()]
        own += [Requirement(ZONE, "In", tuple(self.zones))] if self.zones else []
        return [structs.replace(each, key=canonical_key(each.key)) for each in own]

    @cached_property
    def _named_keys(self) -> set[str]:
        seen = (key for node in self.members for key in node.labels if key.startswith("karpenter."))
        return {*_WELL_KNOWN, *(each.key for each in self._own), *seen}

    def requirements(self, shape: PodShape) -> Sequence[Requirement]:
        return self._own

    def taints(self) -> tuple[Taint, ...]:
        return self.pool.spec.template.spec.taints

    def sets(self, key: str, shape: PodShape) -> bool:
        if key in self._named_keys or key.startswith(_PROVIDER_KEYS.get(self._provider, _ANY_PROVIDER_KEYS)):
            return True
        return bool(self._provider) and self._provider not in _PROVIDER_KEYS and key.startswith(f"{self._provider}/")

    def usual_values(self, key: str) -> Sequence[str]:
        return _VALUES.get(key, ())

    def allows(self, key: str, value: str, shape: PodShape) -> bool:
        if key not in _VALUES or value in _VALUES[key] or value in listed(on_key(key, self._own)):
            return True
        return self.is_lenient and key != _CAPACITY_TYPE

    def acts_for(self, asked: Sequence[Requirement], shape: PodShape) -> bool:
        # A flag of Karpenter's turns off each of these two checks.
        is_passed_over = bool(shape.spec.resource_claims) or self._narrows_below_min_values(asked)
        return super().acts_for(asked, shape) and (self.is_lenient or not is_passed_over)

    def _narrows_below_min_values(self, asked: Sequence[Requirement]) -> bool:
        return any(
            0 < len(set(listed(on_key(canonical_key(own.key), asked)))) < own.min_values
            for own in self.pool.spec.template.spec.requirements
        )

    def machines(self, requests: Mapping[str, int], requirements: Sequence[Requirement]) -> Iterator[Machine]:
        on_type = on_key(INSTANCE_TYPE, requirements)
        types = accepted(listed(on_type), on_type)
        known = {node.labels.get(INSTANCE_TYPE): node for node in self.members} if types else {}
        if types and known.keys() >= set(types):
            yield from (Machine(known[name].allocatable, {INSTANCE_TYPE: name}) for name in types)
        elif all(self._offers(resource, requirements) for resource in requests):
            for smallest in super().machines(requests, requirements):
                yield from self._within(smallest, requests, requirements)

    def _offers(self, resource: str, requirements: Sequence[Requirement]) -> bool:
        if is_accelerator(resource):
            return machine_names.may_have(resource, requirements)
        if resource in ("cpu", "memory", "ephemeral-storage") or resource.startswith("vpc.amazonaws.com/"):
            return True
        is_seen = resource in self.pool.spec.limits or any(resource in node.allocatable for node in self.members)
        return is_seen or self.is_lenient

    def _within(
        self, smallest: Machine, requests: Mapping[str, int], requirements: Sequence[Requirement]
    ) -> Iterator[Machine]:
        """Round the machine up to a size that the requirements allow, if there is one."""
        size, labels = dict(smallest.size), dict[str, str]()
        if not self.is_lenient:
            cores = size["memory"] / GIBIBYTE / machine_names.most_gibibytes_per_core(requirements)
            size["cpu"] = max(size["cpu"], math.ceil(cores) * 1000)
        for resource, (endings, unit) in _SIZE_KEYS.items():
            if own := [each for each in requirements if each.key.endswith(endings)]:
                least = size["cpu"] // unit if resource == "cpu" else requests.get(resource, 0) // unit + 1
                values = map(as_integer, accepted([str(size[resource] // unit), *listed(own), *near_bounds(own)], own))
                chosen = min((value for value in values if value and value >= least), default=None)
                if chosen is None:
                    return
                size[resource] = chosen * unit
                labels |= {each.key: str(chosen) for each in own}
        if size["cpu"] <= machine_names.most_cores(requirements) * 1000:
            yield Machine(size, labels)


def _still_makes(pool: NodePool, node: Node) -> bool:
    """A pool's nodes keep their labels and taints for a while after its template has changed."""
    template = pool.spec.template
    return (
        template.metadata.labels.items() <= node.labels.items()
        and set(template.spec.taints) <= set(node.spec.taints)
        and all(r.plain().matches(node.labels) for r in template.spec.requirements if r.key in node.labels)
    )


def _failure(pool: NodePool) -> str:
    if not pool.status.conditions:
        return ""
    said = (": ".join(filter(None, (each.reason, each.message))) for each in pool.status.conditions)
    return failure_text(f"the NodePool {pool.name} is not Ready", "; ".join(dict.fromkeys(filter(None, said))))


def pool_group(pool: NodePool, group: NodeGroup, snapshot: Snapshot) -> NodeGroup:
    """Describe a NodePool, given the `group` of its present nodes."""
    node_class = pool.spec.template.spec.node_class_ref
    found = snapshot.table(EC2NodeClass).get(node_class.name) if node_class.group == EC2NodeClass.group else None
    zones = [subnet.zone for subnet in found.status.subnets if subnet.zone] if found else []
    current = [each for each in group.templates if _still_makes(pool, each)]
    group = replace(group, templates=[each for each in current if not zones or each.labels.get(ZONE) in zones])
    provisioner = Karpenter(pool=pool, members=group.members, zones=zones)
    if pool.metadata.deletion_timestamp:
        return replace(group, autoscaled=False, templates=[])
    group = replace(group, source=pool if pool.name in snapshot.table(NodePool) else None)
    if pool.spec.replicas is None:
        limits = {name: to_amount(name, limit) for name, limit in parse_all(pool.spec.limits).items()}
        return replace(group, autoscaled=True, provisioner=provisioner, limits=limits, failure=_failure(pool))
    if (missing := pool.spec.replicas - len(staying(group.members))) > 0:
        doubt = f"the nodes that the static NodePool {pool.name} still lacks do not arrive, or do not suit the pod"
        return replace(group, autoscaled=True, provisioner=provisioner, headroom=missing, doubt=doubt)
    return replace(group, autoscaled=False)


def pool_like(group: NodeGroup) -> NodePool:
    """Guess a NodePool that the snapshot lacks from its nodes."""
    first, *others = group.templates
    labels = {
        key: value
        for key, value in first.labels.items()
        if canonical_key(key) not in _WELL_KNOWN
        and not key.startswith(_ANY_PROVIDER_KEYS)
        and all(other.labels.get(key) == value for other in others)
    }
    taints = tuple(taint for taint in first.spec.taints if all(taint in other.spec.taints for other in others))
    template = NodeTemplate(NodeTemplateMetadata(labels), NodeTemplateSpec(taints))
    return NodePool(NodePoolSpec(template), metadata=Metadata(group.name))
