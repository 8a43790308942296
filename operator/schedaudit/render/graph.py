"""The graph of relations as Mermaid and as Graphviz's DOT."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from schedaudit.text import inert

if TYPE_CHECKING:
    import networkx as nx

_FILLS = ("#dbeafe", "#fef3c7", "#fee2e2", "#dcfce7", "#ede9fe", "#e5e7eb", "#fce7f3", "#cffafe")
_INK = "#111827"


def graph_mermaid(graph: "nx.DiGraph[Any]") -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r"[^\w ./=,()-]", lambda found: f"#{ord(found.group())};", inert(text) or " ") + '"'

    kinds = _kinds(graph)
    lines = [f"{name}[{quoted(label)}]:::k{kinds[kind]}" for name, kind, label in _vertices(graph)]
    lines += [f"{tail} -->|{quoted(relation)}| {head}" for tail, head, relation in _edges(graph)]
    lines += [f"classDef k{index} fill:{_fill(index)},color:{_INK}" for index in kinds.values()]
    return "\n  ".join(["flowchart LR", *lines]) + "\n"


def graph_dot(graph: "nx.DiGraph[Any]") -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", inert(text)).replace("&", "&amp;") + '"'

    kinds = _kinds(graph)
    lines = [
        "rankdir=LR;",
        'node [shape=box, style="rounded,filled", fontname=Helvetica];',
        "edge [fontname=Helvetica];",
    ]
    lines += [
        f'{name} [label={quoted(label)}, tooltip={quoted(kind)}, fillcolor="{_fill(kinds[kind])}"];'
        for name, kind, label in _vertices(graph)
    ]
    lines += [f"{tail} -> {head} [label={quoted(relation)}];" for tail, head, relation in _edges(graph)]
    return "\n  ".join(["digraph schedaudit {", *lines]) + "\n}\n"


def _fill(index: int) -> str:
    return _FILLS[index % len(_FILLS)]


def _kinds(graph: "nx.DiGraph[Any]") -> dict[str, int]:
    return {kind: index for index, kind in enumerate(sorted({str(graph.nodes[vertex]["kind"]) for vertex in graph}))}


def _names(graph: "nx.DiGraph[Any]") -> dict[Any, str]:
    """Users' text is never an identifier. The order is fixed, so that two exports can be compared."""
    ordered = sorted(graph.nodes, key=lambda vertex: (graph.nodes[vertex]["kind"], graph.nodes[vertex]["label"]))
    return {vertex: f"v{index}" for index, vertex in enumerate(ordered)}


def _vertices(graph: "nx.DiGraph[Any]") -> Iterator[tuple[str, str, str]]:
    for vertex, name in _names(graph).items():
        yield name, str(graph.nodes[vertex]["kind"]), graph.nodes[vertex]["label"]


def _edges(graph: "nx.DiGraph[Any]") -> list[tuple[str, str, str]]:
    names = _names(graph)
    return sorted((names[tail], names[head], str(data["relation"])) for tail, head, data in graph.edges(data=True))
