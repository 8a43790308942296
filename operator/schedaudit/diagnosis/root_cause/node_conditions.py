"""A condition is a state that some nodes share, such as a cordon or a taint. It counts as one obstacle."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from msgspec.structs import replace

from schedaudit.autoscaler.node_templates import dead_zones, is_lasting
from schedaudit.cluster.node import ZONE, Node, NodeSpec
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import ANY_NODE, NodeRule
from schedaudit.cluster.quantity import milli_units
from schedaudit.cluster.selectors import Requirement
from schedaudit.cluster.taints import CONTROL_PLANE_KEYS, CORDON, Taint
from schedaudit.memo import Memo
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.topology import Mask
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.text import listing


class State(Enum):
    ZONE_DOWN = auto()
    UNREACHABLE = auto()
    NOT_READY = auto()
    PRESSURE = auto()
    CORDONED = auto()
    NO_DEVICES = auto()
    LABEL_LOST = auto()
    TAINTED = auto()


_CONTROL_PLANE = "control plane"


@dataclass(frozen=True, eq=False)
class NodeCondition:
    state: State
    name: str
    """This tells the conditions of one state apart. It is a zone, a taint, a resource or a label."""
    nodes: Mask
    startup: Collection[str] = ()
    """Taints with these keys mean that a node is still starting."""
    taint: Taint | None = None
    """This is set if the state is TAINTED."""

    @property
    def key(self) -> tuple[str, str]:
        return self.state.name, self.name

    @property
    def is_of_control_plane(self) -> bool:
        return self.taint.key in CONTROL_PLANE_KEYS if self.taint else self.name == _CONTROL_PLANE

    def repaired(self, node: Node) -> Node:
        """Return the node without the condition. A node that comes back into service is also uncordoned."""
        if self.state is State.NO_DEVICES:
            devices = {self.name: node.status.capacity.get(self.name) or 1}
            return replace(node, status=replace(node.status, allocatable=node.status.allocatable | devices))
        if self.state is State.LABEL_LOST:
            key, _, value = self.name.partition("=")
            return replace(node, metadata=replace(node.metadata, labels=node.labels | {key: value}))
        if self.taint:
            return replace(node, spec=replace(node.spec, taints=tuple(t for t in node.spec.taints if t != self.taint)))
        return replace(node, spec=NodeSpec(taints=tuple(t for t in node.spec.taints if is_lasting(t, self.startup))))

    def evidence(self, node: Node) -> tuple[str, str]:
        """Return the node's field that shows the condition, and the taint or resource in it."""
        if self.state is State.NO_DEVICES:
            return f"status.allocatable.{self.name}", self.name
        if self.state is State.LABEL_LOST:
            return "metadata.labels", self.name
        if taint := self.taint or _state_taint(node, self.startup):
            return f"spec.taints[{node.spec.taints.index(taint)}]", str(taint)
        return "spec.unschedulable", ""

    def phrase(self, node: Node, is_plural: bool = False) -> str:
        """Return the words that follow the name of this node, or of several like it."""
        be, have = ("are", "have") if is_plural else ("is", "has")
        if self.state is State.NO_DEVICES:
            return f"{have} {'lost some' if node.allocatable.get(self.name) else 'no'} allocatable {self.name}"
        if self.state is State.LABEL_LOST:
            return f"{have} lost the label {self.name}"
        if self.taint:
            return f"{have} the taint {self.taint}"
        taint = _state_taint(node, self.startup)
        if taint is None:
            return f"{be} cordoned"
        if taint.is_outage:
            return f"{be} {'unreachable' if taint.is_unreachable else 'not ready'}"
        return (
            f"{be} under {pressure_name(taint.key)}"
            if self.state is State.PRESSURE
            else f"{be} not ready (taint {taint.key})"
        )

    def clause(self, table: NodeTable, among: Mask | None = None) -> str:
        """Describe the condition on these nodes, or on all that have it: "n1 and n2 are cordoned"."""
        if self.state is State.ZONE_DOWN and among is not None:
            return f"the zone {self.name} is down"
        if self.state is State.ZONE_DOWN:
            taints = (
                taint for taint, numbers in table.tainted.items() if taint.is_outage and self.nodes[numbers].any()
            )
            states = {"unreachable" if taint.is_unreachable else "not ready" for taint in taints}
            return f"the zone {self.name} is down ({self.nodes.sum()} nodes are {' or '.join(sorted(states))})"
        nodes = among if among is not None and among.any() else self.nodes
        clause = f"{some_names(table, nodes)} {self.phrase(table.nodes[int(nodes.argmax())], bool(nodes.sum() > 1))}"
        return (
            f"{clause} (the device plugin is down, or devices have failed)"
            if self.state is State.NO_DEVICES
            else clause
        )


def some_names(table: NodeTable, nodes: Mask) -> str:
    names = table.names_of(nodes, 3)
    return listing(names, more=int(nodes.sum()) - len(names))


def pressure_name(taint_key: str) -> str:
    return taint_key.rpartition("/")[2].replace("-", " ")


def _state_taint(node: Node, startup: Collection[str]) -> Taint | None:
    """Return the taint that shows the node's worst state, other than a cordon."""
    found = (t for t in node.spec.taints if t.filters and not is_lasting(t, startup) and t.key != CORDON.key)
    return min(
        found, key=lambda taint: (not taint.is_unreachable, not taint.is_outage, not taint.is_transient), default=None
    )


def _is_control_plane(node: Node) -> bool:
    return any(key in CONTROL_PLANE_KEYS for key in (*node.labels, *(taint.key for taint in node.spec.taints)))


def _states(table: NodeTable, startup: Collection[str]) -> Iterator[tuple[int, State, str]]:
    """Yield the worst state of each node that is out of service."""
    zones = table.topology(ZONE)
    sizes = zones.sum(table.everywhere)
    down = {zone for zone in dead_zones(table.nodes) if 1 < sizes[zones.numbers[zone]] < table.size}
    has_workers = not all(map(_is_control_plane, table.nodes))
    for number, node in enumerate(table.nodes):
        taint = _state_taint(node, startup)
        if any(t.filters and t.is_leaving and not t.is_unreachable for t in node.spec.taints):
            continue  # An autoscaler or the cloud is removing the node, which nobody can undo.
        if taint is None:
            if node.spec.unschedulable or CORDON in node.spec.taints:
                yield number, State.CORDONED, _CONTROL_PLANE if has_workers and _is_control_plane(node) else ""
        elif node.labels.get(ZONE) in down:
            yield number, State.ZONE_DOWN, node.labels[ZONE]
        elif taint.is_unreachable:
            yield number, State.UNREACHABLE, ""
        else:
            yield number, State.PRESSURE if taint.key.endswith("-pressure") else State.NOT_READY, taint.key


def conditions_of(table: NodeTable, startup: frozenset[str]) -> list[NodeCondition]:
    """List the states that take nodes out of service, and the other taints."""

    def find() -> list[NodeCondition]:
        groups: dict[tuple[State, str], list[int]] = {}
        for number, state, name in _states(table, startup):
            groups.setdefault((state, name), []).append(number)
        lasting = (taint for taint in table.tainted if taint.filters and is_lasting(taint, startup))
        return [
            *(NodeCondition(state, name, table.mask(numbers), startup) for (state, name), numbers in groups.items()),
            *(NodeCondition(State.TAINTED, str(t), table.mask(table.tainted[t]), taint=t) for t in lasting),
        ]

    return table.memo.get((conditions_of, startup), find)


def lost_devices(table: NodeTable, resource: str) -> NodeCondition:
    """Find the nodes that have such devices and do not offer them all."""
    vendor = resource.partition("/")[0] + "/"

    def has_lost_some(node: Node) -> bool:
        offered = node.allocatable
        if milli_units(node.status.capacity.get(resource, 0)) > 1000 * offered.get(resource, 0):
            return True
        # A kubelet sets the capacity to 0 too, some minutes after the plugin has gone. A plugin that never started
        # leaves only the taint or label of the pool. A GPU that is partitioned or shared has another resource name.
        is_expected = resource in offered or f"{resource}.present" in node.labels
        is_expected = is_expected or any(taint.key == resource for taint in node.spec.taints)
        return is_expected and not any(amount for name, amount in offered.items() if name.startswith(vendor))

    def find() -> NodeCondition:
        numbers = (number for number, node in enumerate(table.nodes) if has_lost_some(node))
        return NodeCondition(State.NO_DEVICES, resource, table.mask(numbers))

    return table.memo.get((lost_devices, resource), find)


def lost_labels(snapshot: Snapshot, table: NodeTable) -> dict[Requirement, NodeCondition]:
    """Find the labels that pods on a node require, and whose key the node no longer has."""
    places: dict[NodeRule, set[str]] = {}
    for pod in snapshot.every(Pod):
        if pod.node and pod.shape.demands.node_rule is not ANY_NODE and not pod.finished:
            places.setdefault(pod.shape.demands.node_rule, set()).add(pod.node)
    found: dict[Requirement, Mask] = {}
    for rule, names in places.items():
        required, *others = rule.alternatives()
        for each in (r for r in required if r.operator == "In" and len(r.values) == 1 and not others):
            found[each] = found.get(each, table.nowhere) | (table.named(names) & ~table.topology(each.key).has)
    return {each: NodeCondition(State.LABEL_LOST, str(each), nodes) for each, nodes in found.items() if nodes.any()}


def without(condition: NodeCondition, table: NodeTable) -> NodeTable:
    def repair() -> NodeTable:
        return table.with_states(
            {n: condition.repaired(table.nodes[n]) for n in np.flatnonzero(condition.nodes).tolist()}
        )

    return table.memo.get(NodeCondition, lambda: Memo(size=16)).get((condition.key, condition.nodes.tobytes()), repair)
