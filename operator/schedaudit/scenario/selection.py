"""This module finds the nodes that a step names or selects, and says what is wrong if there are none."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from schedaudit.api.scenario import NodeSelection
from schedaudit.api.selector import LabelSelector
from schedaudit.cluster.node import Node
from schedaudit.errors import SourceError
from schedaudit.text import listing

_VALUES_SHOWN = 8


def selected_nodes(selection: NodeSelection, nodes: Sequence[Node]) -> list[Node]:
    """Named nodes keep the order of their names, and selected ones the order of `nodes`."""
    if not nodes:
        raise SourceError("there are no nodes; if the cluster comes from files, they must hold its Nodes")
    if selection.selector is None:
        by_name = {node.name: node for node in nodes}
        if unknown := [name for name in selection.names if name not in by_name]:
            raise unknown_node(unknown[0], by_name)
        return [by_name[name] for name in dict.fromkeys(selection.names)]
    if found := [node for node in nodes if selection.selector.matches(node.labels)]:
        return found
    raise SourceError(f"the selector {selection.selector} matches no node{_hint(selection.selector, nodes)}")


def unknown_node(name: str, known: Collection[str]) -> SourceError:
    if f"{name}-new" in known:
        return SourceError(f"an earlier step has replaced the node {name} with {name}-new")
    close = get_close_matches(name, known, 1)
    return SourceError(f"there is no node {name}" + (f"; did you mean {close[0]}?" if close else ""))


def _hint(selector: LabelSelector, nodes: Sequence[Node]) -> str:
    wanted = [(key, [value]) for key, value in selector.match_labels.items()]
    wanted += [(each.key, each.values) for each in selector.match_expressions if each.operator in ("In", "Exists")]
    for key, values in wanted:
        seen = sorted({node.labels[key] for node in nodes if key in node.labels})
        if not seen:
            by_value = sorted({other for node in nodes for other, value in node.labels.items() if value in values})
            close = by_value or get_close_matches(key, {other for node in nodes for other in node.labels}, 1)
            return f"; no node has the label {key}" + (f", but some have {close[0]}" if close else "")
        if values and not set(values) & set(seen):
            return f"; the label {key} has the {'values' if seen[1:] else 'value'} {listing(seen, _VALUES_SHOWN)}"
    return ""
