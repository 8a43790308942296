"""This module works out what a scenario's new node looks like."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from msgspec.structs import replace

from schedaudit.api.scenario import NodeChanges
from schedaudit.autoscaler.node_templates import lasting_taints, node_like
from schedaudit.cluster.node import COPY_OF, HOSTNAME, ZONE, Node
from schedaudit.cluster.taints import Taint


def copy_of(old: Node, name: str, startup: Collection[str], identifying: Collection[str]) -> Node:
    """Return a healthy node like the old one. Each `identifying` label that repeats its name changes with it."""
    own = {old.name, old.labels.get(HOSTNAME)}
    labels = {key: name if value in own and key in identifying else value for key, value in old.labels.items()}
    copy = node_like(old, labels | {HOSTNAME: name}, lasting_taints(old, startup))
    like = {COPY_OF: old.annotation(COPY_OF) or old.name}
    return replace(copy, metadata=replace(copy.metadata, name=name, annotations=like))


def changed(node: Node, changes: NodeChanges) -> Node:
    labels = node.labels
    if zone := changes.labels.get(ZONE):  # Storage drivers repeat the zone under keys of their own.
        labels = labels | {
            key: zone for key, value in labels.items() if key.endswith("/zone") and value == labels.get(ZONE)
        }
    stated = labels | changes.labels | dict.fromkeys(changes.remove_labels)
    taints = node.spec.taints
    if changes.taints is not None:
        taints = tuple(Taint(each.key, each.effect, each.value) for each in changes.taints)
    capacity = {name: changes.allocatable.get(name, amount) for name, amount in node.status.capacity.items()}
    return replace(
        node,
        metadata=replace(node.metadata, labels={key: value for key, value in stated.items() if value is not None}),
        spec=replace(node.spec, taints=taints),
        status=replace(node.status, allocatable=node.status.allocatable | changes.allocatable, capacity=capacity),
    )


def likely_mistakes(changes: NodeChanges, originals: Sequence[Node]) -> Iterator[str]:
    """Name each label or resource that the changes expect on the nodes, and that none of them has."""
    labels = {key for node in originals for key in node.labels}
    resources = {name for node in originals for name in node.status.allocatable}
    removed = [*(key for key, value in changes.labels.items() if value is None), *changes.remove_labels]
    for kind, stated, known in (("label", removed, labels), ("resource", list(changes.allocatable), resources)):
        for name in (name for name in stated if name not in known):
            close = get_close_matches(name, known, 1, 0.8)
            if close or kind == "label":
                yield f"none of its nodes has the {kind} {name}" + (f"; did you mean {close[0]}?" if close else "")
