"""The filter and the score of PodTopologySpread both find their constraints, and the nodes that count, here."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from schedaudit.cluster.affinity_terms import PodSelector, Spread
from schedaudit.cluster.namespace_objects import ReplicationController, Service
from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import ANY_NODE, PodShape
from schedaudit.cluster.podspec import SpreadConstraint
from schedaudit.cluster.selectors import Requirement, Selector
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.scheduler.state.long_lists import one_of_each
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import ALWAYS_KEPT
from schedaudit.scheduler.state.topology import Counts, Topology
from schedaudit.snapshot.snapshot import Scope

_SYSTEM_DEFAULTS = (SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"), SpreadConstraint(5, ZONE, "ScheduleAnyway"))


class Skew(NamedTuple):
    """This holds the number of pods in each domain of one constraint."""

    spread: Spread
    topology: Topology
    """The topology includes only the nodes that the constraint counts."""
    counts: Counts
    least: int
    selects_itself: bool

    @property
    def field(self) -> str:
        return f"topologySpreadConstraints[{self.spread.position}]" if self.spread.position >= 0 else "schedulerName"

    @property
    def most(self) -> int:
        """A domain may hold this many pods and still take another."""
        return self.least + self.spread.max_skew - self.selects_itself


class DefaultSpreads:
    """A profile gives these constraints to pods that have none."""

    def __init__(self, args: Mapping[str, Any], when_unsatisfiable: str) -> None:
        self.are_system = args.get("defaultingType", "System") == "System"
        listed = msgspec.convert(args.get("defaultConstraints") or (), tuple[SpreadConstraint, ...])
        constraints = _SYSTEM_DEFAULTS if self.are_system else listed
        self._constraints = [c for c in constraints if c.when_unsatisfiable == when_unsatisfiable]
        self._last: tuple[object, tuple[Spread, ...]] = None, ()

    def of(self, pod: Pod, placement: Placement) -> tuple[Spread, ...]:
        if not self._constraints or pod.shape.spec.topology_spread_constraints:
            return ()
        scope = placement.snapshot.scope(pod.namespace)
        if self._last[0] != (question := (pod.shape, pod.owner, scope)):  # Replicas are scheduled in a row.
            self._last = question, self._build(pod, scope)
        return self._last[1]

    def _build(self, pod: Pod, scope: Scope) -> tuple[Spread, ...]:
        selector = _default_selector(pod, scope)
        if not selector.requirements:
            return ()
        pods = PodSelector(selector, frozenset((pod.namespace,)))
        return tuple(msgspec.structs.replace(Spread.of(c, -1, "", {}), pods=pods) for c in self._constraints)


def _services_by_label(scope: Scope) -> dict[tuple[str, str], list[dict[str, str]]]:
    found: dict[tuple[str, str], list[dict[str, str]]] = {}
    for service in scope.table(Service).values():
        if service.spec.selector:
            found.setdefault(min(service.spec.selector.items()), []).append(service.spec.selector)
    return found


def _default_selector(pod: Pod, scope: Scope) -> Selector:
    """Combine the selectors of the pod's Services and of its controller."""
    labels: dict[str, str] = {}
    services = scope.memo.get(_services_by_label, lambda: _services_by_label(scope))
    for label in pod.labels.items():
        for selector in services.get(label, ()):
            if selector.items() <= pod.labels.items():
                labels |= selector
    more: tuple[Requirement, ...] = ()
    owner = scope.tables.get(pod.owner.kind, {}).get(pod.owner.name) if pod.owner else None
    if isinstance(owner, ReplicationController):
        labels |= owner.spec.selector
    elif isinstance(owner, Replicated) and owner.spec.selector:
        more = owner.spec.selector.compile().requirements
        if isinstance(owner, Deployment):  # It stands for a ReplicaSet that a simulation would have created.
            labels |= {label: pod.labels.get(label, "") for label in owner.revision_labels}
    return Selector.of(labels, more)


def deciding_spreads(spreads: Sequence[Spread], placement: Placement) -> Sequence[Spread]:
    """All constraints whose topology key no node has rule out the same nodes."""
    if len(spreads) <= ALWAYS_KEPT:
        return spreads
    known = placement.nodes.label_keys
    placement.work += len(spreads) // 16
    return one_of_each(spreads, lambda spread: spread if spread.topology_key in known else None)


def counted_nodes(spread: Spread, keys: Sequence[str], shape: PodShape, placement: Placement) -> Topology:
    """Return the constraint's domains, over the nodes that have all the `keys` and pass its two node policies."""
    nodes = placement.nodes
    rule = shape.demands.node_rule if spread.honors_affinity else ANY_NODE

    def restrict() -> Topology:
        counted = ~nodes.excluded_by(rule)
        for key in keys:
            counted = counted & nodes.topology(key).has
        if spread.honors_taints:
            counted = counted & ~placement.untolerated(shape)
        return nodes.topology(spread.topology_key).restricted(counted)

    if spread.honors_taints and placement.drained is not None:
        return restrict()
    tolerations = shape.spec.tolerations if spread.honors_taints else None
    return nodes.memo.get((spread.topology_key, tuple(keys), rule, tolerations), restrict)
