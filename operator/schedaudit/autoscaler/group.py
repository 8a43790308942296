"""A node group is a set of nodes that could grow, with what is known about its new nodes and its maximum size."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from textwrap import shorten

from schedaudit.autoscaler.node_templates import staying
from schedaudit.autoscaler.provisioner import Provisioner
from schedaudit.cluster.node import Node
from schedaudit.cluster.node_autoscaling import ConfigMap, NodePool
from schedaudit.cluster.quantity import parse_all
from schedaudit.cluster.requests import amounts

_LONGEST_QUOTE = 400


@dataclass(eq=False)
class NodeGroup:
    name: str
    templates: list[Node] = field(default_factory=list)
    """A new node looks like one of these."""
    autoscaled: bool = False
    headroom: int | None = None
    """The group may have this many more nodes. None stands for any number."""
    members: list[Node] = field(default_factory=list)
    provisioner: Provisioner | None = None
    """If this is set, the group also gets nodes that are chosen to suit a pod."""
    limits: dict[str, int] = field(default_factory=dict)
    """The capacity of all its nodes together may not exceed these amounts."""
    shares_headroom: bool = False
    """If this is set, `headroom` is for all the groups of this name together."""
    is_joining: bool = False
    """This is true if its one template is a node that is already joining."""
    failure: str = ""
    """If this is set, it quotes the autoscaler's report that the group cannot grow at present."""
    doubt: str = ""
    """If this is set, the group is not expected to grow, but might. The text is the assumption that it does not."""
    source: NodePool | ConfigMap | None = None
    """This object configures the group, or reports on it."""

    @cached_property
    def _in_use(self) -> Counter[str]:
        return sum((_capacity(node) for node in staying(self.members)), Counter())

    @property
    def is_expected_to_grow(self) -> bool:
        return self.autoscaled and not self.failure and not self.doubt

    @property
    def has_max_size(self) -> bool:
        return not self.is_joining and (self.headroom is not None or bool(self.limits))

    @property
    def is_cordoned(self) -> bool:
        return bool(self.members) and all(node.spec.unschedulable for node in self.members)

    @property
    def is_unknown(self) -> bool:
        """This is true if nothing is known about its new nodes."""
        return self.provisioner is not None and self.provisioner.is_unknown

    def without_max_size(self) -> "NodeGroup":
        return replace(self, headroom=None, limits={})

    def at_best(self) -> "NodeGroup":
        """Return the group with every unknown settled in the pod's favour."""
        if self.provisioner is None or self.provisioner.is_lenient:
            return self
        return replace(self, provisioner=self.provisioner.leniently(), doubt=self.doubt or self.provisioner.doubt)

    def counts_nodes_of(self, other: "NodeGroup") -> bool:
        return other is self or (self.shares_headroom and other.shares_headroom and other.name == self.name)

    def headroom_for(self, template: Node, added: Sequence[Node]) -> int | None:
        """Return how many more nodes like this one the group may have, beyond those already `added` to it."""
        bounds = [] if self.headroom is None else [self.headroom - len(added)]
        for resource, limit in self.limits.items():
            if size := _capacity(template)[resource]:
                used = self._in_use[resource] + sum(_capacity(node)[resource] for node in added)
                bounds.append((limit - used) // size)
        return max(0, min(bounds)) if bounds else None

    def limits_for(self, template: Node, nodes: int) -> dict[str, int]:
        """Return the limits that are too low for this many more such nodes, each with the amount that would do."""
        needed = {resource: self._in_use[resource] + nodes * _capacity(template)[resource] for resource in self.limits}
        return {resource: amount for resource, amount in needed.items() if amount > self.limits[resource]}


def failure_text(state: str, message: str) -> str:
    """Write a `NodeGroup.failure` that quotes the autoscaler's message, if there is one."""
    message = shorten(message, _LONGEST_QUOTE, placeholder=" ...")
    return f'{state} ("{message}")' if message else state


def _capacity(node: Node) -> Counter[str]:
    return Counter(node.allocatable | amounts(parse_all(node.status.capacity)) | {"nodes": 1})
