"""These tests render the graph as Mermaid and DOT."""

import networkx as nx

from schedaudit.render.graph import graph_dot, graph_mermaid


def graph(label):
    made = nx.DiGraph()
    made.add_node(("w",), kind="workload", label="web")
    made.add_node(("l",), kind="label", label=label)
    made.add_edge(("w",), ("l",), relation="carries")
    return made


def test_mermaid_keeps_a_label_inside_its_quotes():
    assert graph_mermaid(graph('a="]\n<b>')).splitlines()[:4] == [
        "flowchart LR",
        '  v0["a=#34;#93;#92;n#60;b#62;"]:::k0',
        '  v1["web"]:::k1',
        '  v1 -->|"carries"| v0',
    ]


def test_dot_keeps_a_label_inside_its_quotes():
    dot = graph_dot(graph('a="];\\'))
    assert r'v0 [label="a=\"];\\", tooltip="label"' in dot
    assert dot.endswith('  v1 -> v0 [label="carries"];\n}\n')
