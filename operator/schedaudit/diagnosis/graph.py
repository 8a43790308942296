"""The graph of relations among workloads, labels, terms, ports, taints and node groups.

Pods are not vertices, and two workloads meet only through a shared vertex, so it grows with the input.
A workload's vertex is its Ref; any other is a tuple that starts with its kind.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

from schedaudit.apiserver.workload_shapes import cross_namespace, shapes_of
from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod_shape import ANY_NODE, PodShape
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import TermIndex
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex

if TYPE_CHECKING:
    Graph = nx.DiGraph[Any]
else:
    Graph = nx.DiGraph

REPELS, NEEDS, SELECTS, CARRIES = "repels", "needs", "selects", "carries"
HOLDS, AIMS_AT, TAINTED_WITH, TOLERATES = "holds", "aims at", "tainted with", "tolerates"


def build_graph(snapshot: Snapshot) -> Graph:
    return graph_of(Placement(snapshot))


def graph_of(placement: Placement, subjects: Collection[Workload] | None = None) -> Graph:
    """Only workloads that take part in some relation are in it: with `subjects`, they and those that may repel them."""
    graph, terms = Graph(), TermIndex()
    snapshot = placement.snapshot
    workloads = WorkloadIndex(snapshot) if subjects is None else _with_repellers(subjects, snapshot)
    members = [(workload.ref, shape) for workload in workloads for shape in shapes_of(workload, snapshot)]
    for ref, shape in members:
        for relation, own in ((REPELS, shape.anti_affinity), (NEEDS, shape.affinity)):
            for term in own:
                _link(graph, ref, relation, ("term", relation, term), f"{term.pods} per {term.topology_key}")
                terms.add(term)
        for port in shape.demands.ports:
            _link(graph, ref, HOLDS, ("port", port.protocol, port.port), f"{port.port}/{port.protocol}")
        if shape.demands.node_rule is not ANY_NODE:
            _link_nodes(graph, ref, shape, placement)
    for ref, shape in members:
        for term in terms.matching(shape, placement.namespace_labels(shape.namespace)):
            label = ("label", term.pods)
            _link(graph, ref, CARRIES, label, str(term.pods))
            for relation in (REPELS, NEEDS):
                if ("term", relation, term) in graph:
                    graph.add_edge(("term", relation, term), label, relation=SELECTS)
    return graph


def _with_repellers(subjects: Collection[Workload], snapshot: Snapshot) -> Iterable[Workload]:
    workloads, found = WorkloadIndex(snapshot), dict.fromkeys(subjects)
    near = {name: workloads.in_namespace(name) for name in sorted({subject.ref.namespace for subject in subjects})}
    for group in (cross_namespace(workloads) | near).values():
        found |= {w: None for w in group if any(shape.anti_affinity for shape in shapes_of(w, snapshot))}
    return found


def _link(graph: Graph, ref: Ref, relation: str, vertex: tuple[Any, ...], label: str) -> None:
    if ref not in graph:
        graph.add_node(ref, kind="workload", label=str(ref))
    if vertex not in graph:
        graph.add_node(vertex, kind=vertex[0], label=label)
    graph.add_edge(ref, vertex, relation=relation)


def _link_nodes(graph: Graph, ref: Ref, shape: PodShape, placement: Placement) -> None:
    rule, nodes = shape.demands.node_rule, placement.nodes
    group = ("node group", rule)
    if group not in graph:
        targeted = ~nodes.excluded_by(rule)
        graph.add_node(group, kind="node group", label=f"{rule} ({int(targeted.sum())} of {nodes.size} nodes)")
        for taint, numbers in nodes.tainted.items():
            if taint.filters and not taint.is_transient and (tainted := int(np.count_nonzero(targeted[numbers]))):
                graph.add_node(("taint", taint), kind="taint", label=str(taint))
                graph.add_edge(group, ("taint", taint), relation=TAINTED_WITH, nodes=tainted)
    _link(graph, ref, AIMS_AT, group, "")
    for vertex in list(graph.successors(group)):
        if vertex[1].tolerated_by(shape.spec.tolerations):
            graph.add_edge(ref, vertex, relation=TOLERATES)


def related(graph: Graph, vertex: Hashable, relation: str, backwards: bool = False) -> Iterator[Any]:
    edges = (graph.pred if backwards else graph.succ)[vertex] if vertex in graph else {}
    return (other for other, edge in edges.items() if edge["relation"] == relation)


def terms_selecting(graph: Graph, ref: Ref, relation: str) -> Iterator[Term]:
    """The terms that repel, or need, a label that the workload carries."""
    for label in related(graph, ref, CARRIES):
        yield from (term for _, kind, term in related(graph, label, SELECTS, backwards=True) if kind == relation)


def holders(graph: Graph, relation: str, term: Term) -> Iterator[Ref]:
    return related(graph, ("term", relation, term), relation, backwards=True)


def around(graph: Graph, ref: Ref) -> Graph:
    """A workload's own relations, and the workloads at their other ends."""
    if ref not in graph:
        alone = Graph()
        alone.add_node(ref, kind="workload", label=str(ref))
        return alone
    near = {ref, *graph.successors(ref)}
    for vertex in graph.successors(ref):
        if vertex[0] == "node group":
            near.update(graph.successors(vertex))
        elif vertex[0] == "port":
            near.update(graph.predecessors(vertex))
        elif vertex[0] == "term":
            for label in graph.successors(vertex):
                near.update((label, *related(graph, label, CARRIES, backwards=True)))
        elif vertex[0] == "label":
            for term in related(graph, vertex, SELECTS, backwards=True):
                near.update((term, *graph.predecessors(term)))
    return graph.subgraph(near).copy()
