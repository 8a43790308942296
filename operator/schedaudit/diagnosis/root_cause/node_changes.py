"""A scenario may give its new nodes another size, other labels or other taints. Each such change is one obstacle."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from schedaudit.cluster.node import ZONE, Node
from schedaudit.cluster.quantity import format_amount
from schedaudit.cluster.taints import Taint
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.text import listing

Part = Literal["labels", "taints", "allocatable"]


class NodeChange(NamedTuple):
    part: Part
    key: str
    """This is the label or resource. It is empty for the taints, which change as one list."""
    nodes: tuple[int, ...]
    unchanged: Mapping[int, Node]

    @property
    def field(self) -> str:
        return {"labels": "metadata.labels", "taints": "spec.taints", "allocatable": f"status.allocatable.{self.key}"}[
            self.part
        ]

    def label(self, node: Node) -> str:
        return listing(map(str, self._added_taints(node)) if self.part == "taints" else [self.key])

    def _added_taints(self, node: Node) -> list[Taint]:
        return [taint for taint in node.spec.taints if taint not in self.unchanged[self.nodes[0]].spec.taints]

    def phrase(self, table: NodeTable, is_plural: bool) -> str:
        """Return the words that follow the name of a new node, or of all."""
        new, old, key = table.nodes[self.nodes[0]], self.unchanged[self.nodes[0]], self.key
        have, lack = ("have", "lack") if is_plural else ("has", "lacks")
        if self.part == "taints":
            return f"{have} the taint {self.label(new)}"
        if self.part == "allocatable":
            now, before = (format_amount(key, node.allocatable.get(key, 0)) for node in (new, old))
            return f"{have} {now} {key} in place of {before}"
        if key not in new.labels:
            return f"{lack} the label {key}={old.labels[key]}"
        return f"{have} the label {key}={new.labels[key]}" + (
            f" in place of {old.labels[key]}" if key in old.labels else ""
        )

    def undone(self, table: NodeTable) -> NodeTable:
        return table.with_states(
            {number: self._undone(table.nodes[number], self.unchanged[number]) for number in self.nodes}
        )

    def _undone(self, new: Node, old: Node) -> Node:
        if self.part == "taints":
            return replace(new, spec=old.spec)
        if self.part == "allocatable":
            offered = new.status.allocatable | {self.key: old.status.allocatable[self.key]}
            return replace(new, status=replace(new.status, allocatable=offered))
        labels = {key: value for key, value in new.labels.items() if _main_key(key) != self.key}
        labels |= {key: value for key, value in old.labels.items() if _main_key(key) == self.key}
        return replace(new, metadata=replace(new.metadata, labels=labels))


def _main_key(key: str) -> str:
    return ZONE if key.endswith("/zone") and key.startswith(("topology.", "failure-domain.")) else key


def _differences(new: Node, old: Node) -> Iterator[tuple[Part, str]]:
    if not set(new.spec.taints) <= set(old.spec.taints):
        yield "taints", ""
    differing = {key for key, _ in new.labels.items() ^ old.labels.items()}
    yield from (("labels", key) for key in sorted(differing) if _main_key(key) == key or ZONE not in differing)
    offered = new.allocatable
    yield from (("allocatable", name) for name, amount in old.allocatable.items() if offered.get(name, 0) < amount)


def changes_of(table: NodeTable, unchanged: Mapping[int, Node]) -> list[NodeChange]:
    nodes: dict[tuple[Part, str], list[int]] = {}
    for number, old in unchanged.items():
        for difference in _differences(table.nodes[number], old):
            nodes.setdefault(difference, []).append(number)
    return [NodeChange(part, key, tuple(numbers), unchanged) for (part, key), numbers in nodes.items()]
