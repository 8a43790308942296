"""The nodes that a Karpenter NodePool could make for a pod.

Which machines a cloud offers is not in the cluster, so any size up to the largest common one is taken to exist.
"""

from collections.abc import Iterable, Iterator, Sequence

from schedaudit.cluster.autoscaling import NodePool
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import ZONE, Node, NodeSpec, NodeStatus
from schedaudit.cluster.quantity import Quantities
from schedaudit.cluster.selectors import Requirement, as_integer
from schedaudit.cluster.shape import Shape

NODE_POOL = "karpenter.sh/nodepool"
_CORES = (2, 4, 8, 16, 32, 48, 64, 96, 128, 192)
_GIBIBYTES_PER_CORE = 8
_CHOSEN_BY_KARPENTER = (
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "node.kubernetes.io/instance-type",
    "topology.",
    "karpenter.",
)
_USUAL = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "karpenter.sh/capacity-type": "on-demand"}


def _value(key: str, requirements: Sequence[Requirement], usual: str | None) -> str | None:
    """A value that meets every requirement on the key, if there is one."""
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


def nodes_for(pool: NodePool, members: Sequence[Node], shape: Shape, zones: Iterable[str]) -> Iterator[Node]:
    template, rule, requests = pool.spec.template, shape.demands.node_rule, shape.demands.requests
    own = template.spec.requirements
    sized = [r for r in own if r.key.endswith(("/instance-cpu", "/sku-cpu"))]
    allowed = [cores for cores in _CORES if all(requirement.accepts(str(cores)) for requirement in sized)]
    # A core is left over for DaemonSets and the system.
    needed = 1 + max(requests.get("cpu", 0) / 1000, requests.get("memory", 0) / 2**30 / _GIBIBYTES_PER_CORE)
    cores = next((cores for cores in allowed if cores >= needed), max(allowed, default=0))
    allocatable: Quantities = {"cpu": cores, "memory": f"{cores * _GIBIBYTES_PER_CORE}Gi", "pods": 110}
    allocatable |= {
        r: n for r, n in requests.items() if r == "ephemeral-storage" or ("/" in r and _offers(pool, members, r))
    }
    selected = tuple(Requirement(key, "In", (value,)) for key, value in rule.labels)
    terms = [term.match_expressions for term in rule.required.node_selector_terms] if rule.required else [()]
    zones = list(dict.fromkeys([*zones, *(v for r in own if r.key == ZONE and r.operator == "In" for v in r.values)]))
    for term in terms:
        asked = [
            r for r in (*selected, *term) if r.key.startswith(_CHOSEN_BY_KARPENTER) or any(r.key == o.key for o in own)
        ]
        for zone in zones or [None]:
            usual = _USUAL | ({ZONE: zone} if zone else {})
            chosen = {
                key: _value(key, (*own, *asked), usual.get(key)) for key in (*usual, *(r.key for r in (*own, *asked)))
            }
            labels = {key: value for key, value in chosen.items() if value} | template.metadata.labels
            metadata = Metadata(labels=labels | {NODE_POOL: pool.name})
            yield Node(NodeSpec(taints=template.spec.taints), NodeStatus(allocatable), metadata=metadata)
