"""The relation graph says who is related to whom, and proposes the conflicts that the scheduling core then confirms.

A workload's vertex is its Ref. Any other vertex is a tuple that starts with its kind. Two workloads meet only through
such a shared vertex and pods have none, so the graph grows in proportion to its input.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from schedaudit.apiserver.workload_shapes import cross_namespace, shapes_of
from schedaudit.cluster.affinity_terms import PodSelector, Term
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod_shape import ANY_NODE, PodShape
from schedaudit.scheduler.state.long_lists import (
    MANY_TERMS,
    first_terms_selecting,
    in_written_order,
    namespaces_of_terms,
)
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import SCORED_TERMS, ShapeIndex, TermIndex
from schedaudit.simulation.core.eviction import pdbs_in
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex

if TYPE_CHECKING:
    import networkx as nx

REPELS, NEEDS, COUNTS, SELECTS, CARRIES = "repels", "needs", "counts", "selects", "carries"
HOLDS, AIMS_AT, TAINTED_WITH, TOLERATES = "holds", "aims at", "tainted with", "tolerates"
Member = tuple[Ref, PodShape]


class Conflict(Enum):
    """The graph suspects a workload of these kinds of conflict."""

    REPELLED = auto()
    """Another workload's required anti-affinity selects it, or its own selects another workload."""
    REPELS_ITSELF = auto()
    NEEDS_OTHER_PODS = auto()
    HOST_PORT = auto()
    UNTOLERATED_TAINT = auto()


class RelationGraph:
    """It holds all relations of its subjects, and the workloads at the other ends of those relations."""

    def __init__(self, placement: Placement, subjects: Sequence[Member], is_required_only: bool = False) -> None:
        """`is_required_only` leaves out spread constraints, preferences, volumes and PodDisruptionBudgets."""
        import networkx as nx  # It is slow to import, and some commands need no graph.

        self.graph: nx.DiGraph[Any] = nx.DiGraph()
        self._placement = placement
        self._is_required_only = is_required_only
        self._selectors = TermIndex()
        self._subjects = subjects
        shapes = ShapeIndex(dict.fromkeys(shape for _, shape in subjects))

        def selects_a_subject(pods: PodSelector) -> bool:
            return any(placement.selects(pods, shape) for shape in shapes.candidates(pods))

        for ref, shape in subjects:
            self._add_subject(ref, shape)
        for name in () if is_required_only else sorted({shape.namespace for _, shape in subjects}):
            for pdb, pods in pdbs_in(placement.snapshot.scope(name)):
                if selects_a_subject(pods):
                    self.graph.add_edge(("pdb", pdb.ref), self._label(pods), relation=SELECTS)
        others = self._possibly_related(subjects) if subjects else []
        for ref, shape in others:
            for relation, term in self._terms(shape):
                if selects_a_subject(term.pods):
                    self._add_term(ref, relation, term)
            for vertex in filter(self.graph.has_node, self._holdings(shape)):
                self.graph.add_edge(ref, vertex, relation=HOLDS)
        for ref, shape in (*subjects, *others):
            for term in self._selectors.matching(shape, placement.selects):
                self.graph.add_edge(ref, ("label", term.pods), relation=CARRIES)

    @staticmethod
    def of(placement: Placement, workloads: Iterable[Workload], is_required_only: bool = False) -> "RelationGraph":
        members = [(w.ref, shape) for w in workloads for shape in shapes_of(w, placement.snapshot)]
        return RelationGraph(placement, members, is_required_only)

    def _terms(self, shape: PodShape) -> Iterator[tuple[str, Term]]:
        """Of a very long list, only the terms that can relate the shape to a further workload are yielded."""
        yield from ((REPELS, term) for term in self._deciding_anti_affinity(shape))
        yield from ((NEEDS, term) for term in shape.affinity[:MANY_TERMS])  # A partner must match every term.
        if not self._is_required_only:
            yield from ((COUNTS, term) for term, _ in shape.preferences[:SCORED_TERMS])
            yield from ((COUNTS, Term(s.pods, s.topology_key)) for s in shape.hard_spreads + shape.soft_spreads)

    def _deciding_anti_affinity(self, shape: PodShape) -> Sequence[Term]:
        terms = shape.anti_affinity
        if len(terms) <= MANY_TERMS:
            return terms
        selecting = first_terms_selecting(terms, self._all_shapes.within(namespaces_of_terms(shape)), self._placement)
        return in_written_order(terms, [*terms[:MANY_TERMS], *selecting], shape)

    @cached_property
    def _all_shapes(self) -> ShapeIndex:
        snapshot = self._placement.snapshot
        present = (shape for workload in WorkloadIndex(snapshot) for shape in shapes_of(workload, snapshot))
        return ShapeIndex((*present, *(shape for _, shape in self._subjects)))

    def _holdings(self, shape: PodShape) -> Iterator[tuple[Any, ...]]:
        yield from (("port", port.protocol, port.port) for port in shape.demands.ports)
        for volume in () if self._is_required_only else shape.spec.volumes:
            if volume.persistent_volume_claim:
                yield "pvc", shape.namespace, volume.persistent_volume_claim.claim_name

    def _label(self, pods: PodSelector) -> tuple[str, PodSelector]:
        if not self.has_selector(pods):
            self._selectors.add(Term(pods, ""))
        return "label", pods

    def _add_term(self, ref: Ref, relation: str, term: Term) -> None:
        vertex = "term", relation, term
        if vertex not in self.graph:
            self.graph.add_edge(vertex, self._label(term.pods), relation=SELECTS)
        self.graph.add_edge(ref, vertex, relation=relation)

    def _add_subject(self, ref: Ref, shape: PodShape) -> None:
        graph, nodes, is_next_pod = self.graph, self._placement.nodes, ref not in self.graph
        graph.add_node(ref)
        for relation, term in self._terms(shape):
            self._add_term(ref, relation, term)
        for vertex in self._holdings(shape):
            graph.add_edge(ref, vertex, relation=HOLDS)
        if shape.demands.node_rule is ANY_NODE:
            return
        group = "node group", shape.demands.node_rule
        if group not in graph:
            targeted = ~nodes.excluded_by(shape.demands.node_rule)
            graph.add_node(group, size=f"{int(targeted.sum())} of {nodes.size} nodes")
            for taint, numbers in nodes.tainted.items():
                if taint.filters and not taint.is_transient and targeted[numbers].any():
                    graph.add_edge(group, ("taint", taint), relation=TAINTED_WITH)
        graph.add_edge(ref, group, relation=AIMS_AT)
        for vertex in graph.successors(group) if is_next_pod else ():
            if vertex[1].tolerated_by(shape.spec.tolerations):
                graph.add_edge(ref, vertex, relation=TOLERATES)

    def _possibly_related(self, subjects: Sequence[Member]) -> list[Member]:
        """List the other workloads of the namespaces that the subjects select in, and those that select across any."""
        placement, snapshot = self._placement, self._placement.snapshot
        workloads, refs = WorkloadIndex(snapshot), {ref for ref, _ in subjects}
        near = {ref.namespace for ref in refs}
        selectors = (vertex[1] for vertex in self.graph if not isinstance(vertex, Ref) and vertex[0] == "label")
        if far := [pods for pods in selectors if pods.namespace_labels is not None or pods.namespaces - near]:
            names = snapshot.scopes.keys() - near
            near |= {
                name
                for name in names
                if any(pods.includes_namespace(name, placement.snapshot.namespace_labels(name)) for pods in far)
            }
        groups = cross_namespace(workloads) | {name: workloads.in_namespace(name) for name in near - {""}}
        others = (workload for name in sorted(groups) for workload in groups[name] if workload.ref not in refs)
        return [(workload.ref, shape) for workload in others for shape in shapes_of(workload, snapshot)]

    def _from(self, vertex: Hashable, relation: str) -> list[Any]:
        return [other for other, edge in self.graph.succ.get(vertex, {}).items() if edge["relation"] == relation]

    def _to(self, vertex: Hashable, relation: str) -> list[Any]:
        return [other for other, edge in self.graph.pred.get(vertex, {}).items() if edge["relation"] == relation]

    def carriers(self, pods: PodSelector) -> list[Ref]:
        """List the workloads that a subject's selector or PodDisruptionBudget matches, even if they have no pods."""
        return self._to(("label", pods), CARRIES)

    def has_selector(self, pods: PodSelector) -> bool:
        return ("label", pods) in self.graph

    def terms_repelling(self, ref: Ref) -> list[Term]:
        # A label's terms were linked before its carriers, of which there may be thousands.
        linked = (self.graph.pred[label] for label in self._from(ref, CARRIES))
        terms = (vertex for each in linked for vertex in takewhile(lambda v: not isinstance(v, Ref), each))
        return [vertex[2] for vertex in terms if vertex[:2] == ("term", REPELS)]

    def holders(self, term: Term) -> Collection[Ref]:
        """List the workloads that have this required anti-affinity term."""
        return self.graph.pred["term", REPELS, term].keys()

    def suspected_conflicts(self, ref: Ref) -> set[Conflict]:
        found: set[Conflict] = set()
        edges = self.graph[ref]
        for term in self.terms_repelling(ref) if edges else ():
            holders = self.holders(term)
            found |= {Conflict.REPELS_ITSELF} if ref in holders else set()
            found |= {Conflict.REPELLED} if len(holders) > (ref in holders) else set()
        for vertex, edge in edges.items() if edges else ():
            if edge["relation"] == REPELS:
                carriers = (other for other in self.graph.pred["label", vertex[2].pods] if isinstance(other, Ref))
                found |= {Conflict.REPELLED} if any(other != ref for other in carriers) else set()
            elif edge["relation"] == NEEDS:
                found.add(Conflict.NEEDS_OTHER_PODS)
            elif vertex[0] == "port":
                found.add(Conflict.HOST_PORT)
            elif edge["relation"] == AIMS_AT and not all(self.graph.has_edge(ref, t) for t in self.graph.succ[vertex]):
                found.add(Conflict.UNTOLERATED_TAINT)
        return found

    def neighbourhood(self, refs: Collection[Ref]) -> set[Any]:
        """Collect the vertices of some subjects' relations, and the workloads at their other ends."""
        graph = self.graph
        own = {vertex for ref in refs if ref in graph for vertex in graph.succ[ref]}
        near, selectors = {*refs, *own}, set()
        for vertex in own:
            if vertex[0] == "node group":
                near.update(graph.succ[vertex])
            elif vertex[0] in ("port", "pvc"):
                near.update(graph.pred[vertex])
            elif vertex[0] == "term":
                near.update(graph.succ[vertex])
                selectors.add(vertex[2].pods)
            elif vertex[0] == "label":
                for other in self._to(vertex, SELECTS):
                    near.update([other], self.carriers(vertex[1]) if other[0] == "pdb" else graph.pred[other])
        return near.union(*map(self.carriers, selectors))

    def related_workloads(self, refs: Collection[Ref]) -> list[Ref]:
        """List those that select a subject, that it selects, or that share a host port, volume or budget with it."""
        return [vertex for vertex in self.neighbourhood(refs) if isinstance(vertex, Ref)]


def graph_to_draw(snapshot: Snapshot, around: Ref | None = None) -> "nx.DiGraph[Any]":
    """Build the graph of required relations, or its part around a workload. Each vertex has a `kind` and a `label`."""
    relations = RelationGraph.of(Placement(snapshot), WorkloadIndex(snapshot), is_required_only=True)
    graph = relations.graph
    graph.remove_nodes_from(
        [v for v in graph if not isinstance(v, Ref) and v[0] == "label" and not relations.carriers(v[1])]
    )
    shown = relations.neighbourhood([around]) if around else [vertex for vertex in graph if graph.degree[vertex]]
    graph.add_nodes_from(shown)
    for vertex in shown:
        kind = "workload" if isinstance(vertex, Ref) else vertex[0]
        graph.nodes[vertex].update(kind=kind, label=_caption(vertex, graph.nodes[vertex].get("size")))
    return graph.subgraph(shown).copy()


def _caption(vertex: Any, size: str | None) -> str:
    match vertex:
        case Ref():
            return str(vertex)
        case ("term", _, term):
            return f"{term.pods} per {term.topology_key}"
        case ("port", protocol, port):
            return f"{port}/{protocol}"
    return f"{vertex[1]} ({size})" if size else str(vertex[1])
