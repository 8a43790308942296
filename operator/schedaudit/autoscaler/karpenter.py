"""This module works out which nodes a Karpenter NodePool could create for a pod.

The cluster does not show which machines a cloud offers, so any size up to the largest common one is taken to exist.
"""

from collections.abc import Iterable, Iterator, Sequence

from schedaudit.cluster.autoscaling import NodePool
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import ZONE, Node, NodeSpec, NodeStatus
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.quantity import Quantities
from schedaudit.cluster.selectors import Requirement, as_integer

NODE_POOL = "karpenter.sh/nodepool"
_CORES = (2, 4, 8, 16, 32, 48, 64, 96, 128, 192)
_GIBIBYTES_PER_CORE = (2, 4, 8)
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_CHOSEN_BY_KARPENTER = ("kubernetes.io/arch", _INSTANCE_TYPE, "topology.", "karpenter.", "eks.amazonaws.com/instance-")
PLATFORM = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
_USUAL = PLATFORM | {"karpenter.sh/capacity-type": "on-demand"}


def _value(key: str, requirements: Sequence[Requirement], usual: str | None) -> str | None:
    """Find a value that meets every requirement on the key, if there is one."""
    on_key = [requirement for requirement in requirements if requirement.key == key]
    listed = [value for requirement in on_key if requirement.operator == "In" for value in requirement.values]
    bounds = [as_integer(r.values[0]) or 0 for r in on_key if r.operator in ("Gt", "Lt")]
    near = [str(bound + step) for bound in bounds for step in (1, -1)]
    options = [*([usual] if usual else []), *listed, *near, "any"]
    return next((value for value in options if all(requirement.accepts(value) for requirement in on_key)), None)


def _offers(pool: NodePool, members: Sequence[Node], resource: str) -> bool:
    template = pool.spec.template
    words = [*pool.spec.limits, *template.metadata.labels, *(t.key for t in template.spec.taints), pool.name]
    words += [requirement.key for requirement in template.spec.requirements]
    hint = "gpu" if "gpu" in resource else resource
    return any(hint in word for word in words) or any(resource in node.allocatable for node in members)


def still_makes(pool: NodePool, node: Node) -> bool:
    """A pool's nodes keep their labels and taints for a while after its template has changed."""
    template = pool.spec.template
    return (
        template.metadata.labels.items() <= node.labels.items()
        and set(template.spec.taints) <= set(node.spec.taints)
        and all(r.matches(node.labels) for r in template.spec.requirements if r.key in node.labels)
    )


def _sizes(pool: NodePool, members: Sequence[Node], requests: dict[str, int]) -> list[Quantities]:
    """List the smallest machine that holds the pod, for a pool near its limits, and one for large DaemonSets too."""
    own = pool.spec.template.spec.requirements
    types = {value for r in own if r.key == _INSTANCE_TYPE and r.operator == "In" for value in r.values}
    known = {node.labels.get(_INSTANCE_TYPE): node for node in members} if types else {}
    if types and types <= known.keys():
        return [known[name].status.allocatable for name in sorted(types)]
    sized = [r for r in own if r.key.endswith(("/instance-cpu", "/sku-cpu"))]
    allowed = [cores for cores in _CORES if all(requirement.accepts(str(cores)) for requirement in sized)]
    cpu, gibibytes = requests.get("cpu", 0) / 1000, requests.get("memory", 0) / 2**30
    per_core = next((ratio for ratio in _GIBIBYTES_PER_CORE if ratio * cpu >= gibibytes), _GIBIBYTES_PER_CORE[-1])
    needed = max(cpu, gibibytes / per_core)
    chosen = {
        min((cores for cores in allowed if cores > needed + spare), default=max(allowed, default=0)) for spare in (0, 4)
    }
    extras = {r: n for r, n in requests.items() if r == "ephemeral-storage" or ("/" in r and _offers(pool, members, r))}
    return [{"cpu": cores, "memory": f"{cores * per_core}Gi", "pods": 110, **extras} for cores in sorted(chosen)]


def _labels(pool: NodePool, wanted: Sequence[Requirement], usual: dict[str, str]) -> dict[str, str] | None:
    """Return a new node's labels, or None if the pool's requirements and the pod's cannot both be met."""
    template = pool.spec.template
    own = template.spec.requirements
    asked = [r for r in wanted if r.key.startswith(_CHOSEN_BY_KARPENTER) or any(r.key == o.key for o in own)]
    keys = (*usual, *(requirement.key for requirement in (*own, *asked)))
    labels = {key: value for key in keys if (value := _value(key, (*own, *asked), usual.get(key)))}
    labels |= template.metadata.labels | {NODE_POOL: pool.name}
    if ZONE in labels:  # Storage drivers repeat the zone under keys of their own.
        labels |= {key: labels[ZONE] for key in labels if key.endswith("/zone")}
    return labels if all(requirement.matches(labels) for requirement in own) else None


def nodes_for(
    pool: NodePool, members: Sequence[Node], shape: PodShape, zones: Iterable[str], ties: Sequence[Requirement]
) -> Iterator[Node]:
    """List the nodes that the pool could create. `ties` are what the pod's volumes require of a node."""
    spec, sizes = pool.spec.template.spec, _sizes(pool, members, shape.demands.requests)
    named = (
        value
        for r in (*spec.requirements, *ties)
        if r.key.endswith("/zone") and r.operator == "In"
        for value in r.values
    )
    in_zones = [_USUAL | {ZONE: zone} for zone in dict.fromkeys([*zones, *named])] or [_USUAL]
    for alternative in shape.demands.node_rule.alternatives():
        for usual in in_zones:
            if labels := _labels(pool, (*alternative, *ties), usual):
                for size in sizes:
                    yield Node(NodeSpec(taints=spec.taints), NodeStatus(size), metadata=Metadata(labels=labels))
