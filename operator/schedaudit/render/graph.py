"""This module renders the graph of relations as Mermaid and as Graphviz's DOT."""

import re
from itertools import cycle
from typing import TYPE_CHECKING, Any

from schedaudit.text import printable

if TYPE_CHECKING:
    import networkx as nx

_FILLS = ("#dbeafe", "#fef3c7", "#fee2e2", "#dcfce7", "#ede9fe", "#e5e7eb", "#fce7f3", "#cffafe")
_TEXT_COLOR = "#111827"
_DOT_HEADER = """digraph schedaudit {
  rankdir=LR;
  node [shape=box, style="rounded,filled", fontname=Helvetica];
  edge [fontname=Helvetica];"""

_Rows = list[tuple[str, str, str]]


def graph_mermaid(graph: "nx.DiGraph[Any]") -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r"[^\w ./=,()-]", lambda found: f"#{ord(found.group())};", printable(text) or " ") + '"'

    vertices, edges, fills = _layout(graph)
    lines = [f"{name}[{quoted(label)}]:::k{list(fills).index(kind)}" for name, kind, label in vertices]
    lines += [f"{tail} -->|{quoted(relation)}| {head}" for tail, head, relation in edges]
    lines += [f"classDef k{index} fill:{fill},color:{_TEXT_COLOR}" for index, fill in enumerate(fills.values())]
    return "\n  ".join(["flowchart LR", *lines]) + "\n"


def graph_dot(graph: "nx.DiGraph[Any]") -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", printable(text)).replace("&", "&amp;") + '"'

    vertices, edges, fills = _layout(graph)
    lines = [
        f'{name} [label={quoted(label)}, tooltip={quoted(kind)}, fillcolor="{fills[kind]}"];'
        for name, kind, label in vertices
    ]
    lines += [f"{tail} -> {head} [label={quoted(relation)}];" for tail, head, relation in edges]
    return "\n  ".join([_DOT_HEADER, *lines]) + "\n}\n"


def _layout(graph: "nx.DiGraph[Any]") -> tuple[_Rows, _Rows, dict[str, str]]:
    """Return the vertices, the edges and each kind's colour, sorted so that two exports can be compared."""
    ordered = sorted(graph.nodes(data=True), key=lambda vertex: (vertex[1]["kind"], vertex[1]["label"]))
    names = {vertex: f"v{index}" for index, (vertex, _) in enumerate(ordered)}  # Users' text is never an identifier.
    vertices = [(names[vertex], str(data["kind"]), data["label"]) for vertex, data in ordered]
    edges = sorted((names[tail], names[head], str(data["relation"])) for tail, head, data in graph.edges(data=True))
    return vertices, edges, dict(zip(sorted({kind for _, kind, _ in vertices}), cycle(_FILLS)))
