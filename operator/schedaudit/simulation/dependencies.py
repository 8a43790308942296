"""This module records what a simulation's outcome depended on, so that the effect of a change can be worked out."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from schedaudit.cluster.meta import Ref
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.core.quota_usage import Quotas
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.snapshot.workload import Workload

NO_MARGIN = -1
_WORTH_RENEWING = 16
"""A margin of fewer nodes than this is not measured again before it is used up."""


class _Margin(NamedTuple):
    """These are thresholds on the running count of lost nodes. They are absolute, so they need no updates."""

    exhausted_without_own: int
    """At this count the margin is gone, if other pods also take the places of the workload's own."""
    exhausted: int
    due_for_refresh: int
    ref: Ref


class _Block(NamedTuple):
    margins: list[_Margin]
    """The narrowest margin comes first."""
    due_for_refresh: int

    @staticmethod
    def of(margins: Iterable[_Margin]) -> "_Block":
        ordered = sorted(margins)
        return _Block(ordered, min((margin.due_for_refresh for margin in ordered), default=sys.maxsize))


class Margins(NamedTuple):
    """A workload's margin is how many nodes could close before its own triggers might leave it short.

    The margins are grouped by namespace, so that a change costs only what it touches.
    """

    namespaces: Mapping[str, _Block] = {}
    lost: int = 0
    """This many nodes may have closed since the last whole audit."""

    def narrower_than(self, nodes: int, without_own: bool) -> Iterator[Ref]:
        limit = self.lost + nodes
        for namespace in self.namespaces.values():
            for margin in takewhile(lambda margin: margin.exhausted_without_own < limit, namespace.margins):
                if without_own or margin.exhausted < limit:
                    yield margin.ref

    def due_for_refresh(self) -> Iterator[Ref]:
        """Yield the workloads that have used half their margin. Measuring it again usually widens it."""
        for namespace in self.namespaces.values():
            if namespace.due_for_refresh < self.lost:
                yield from (margin.ref for margin in namespace.margins if margin.due_for_refresh < self.lost)

    def updated(self, measured: Mapping[Ref, tuple[int, int]], rejudged: Collection[Ref], lost: int) -> "Margins":
        """`measured` gives some of the `rejudged` a new margin and pod count. All others lose `lost` nodes."""
        total = self.lost + lost
        touched: dict[str, list[_Margin]] = {ref.namespace: [] for ref in (*rejudged, *measured)}
        for name in touched.keys() & self.namespaces.keys():
            kept = self.namespaces[name].margins
            touched[name] += (margin for margin in kept if margin.ref not in rejudged and margin.ref not in measured)
        for ref, (nodes, pods) in measured.items():
            due_for_refresh = total + nodes // 2 if nodes >= _WORTH_RENEWING else sys.maxsize
            touched[ref.namespace].append(_Margin(total + nodes - pods, total + nodes, due_for_refresh, ref))
        namespaces = {**self.namespaces, **{name: _Block.of(margins) for name, margins in touched.items()}}
        return Margins({name: each for name, each in namespaces.items() if each.margins}, total)


class OutcomeOfNow(NamedTuple):
    added: tuple[str, ...]
    """The workload gains pods on these nodes, which are sorted."""
    removed: tuple[str, ...]
    missing: int


@dataclass
class Dependencies:
    node_names: list[str]
    """The arrays are in this order."""
    quotas: Quotas
    """These are the quotas when `now` ends."""
    free: dict[str, Counts]
    """This much of each resource is left on each node when `now` ends."""
    free_at_best: dict[str, Counts]
    """This much would be left if `now` had placed no pod. A proof of certainty starts from there."""
    refused: set[str]
    """In these namespaces, the API server still refuses some pod."""
    unavailable_webhooks: frozenset[tuple[Ref, int]]
    """These webhooks have no ready pod when `now` ends, which can affect a workload of any namespace."""
    competitors: set[Ref] = field(default_factory=set)
    """These workloads have Pending pods that wait for what a leaving pod would free."""
    competitors_shield_others: bool = True
    """This is the answer of `Competitors.are_the_only_pods_preempted_by` for any pod."""
    has_preemption: bool = False
    """This is true if a pod preempts in `now`. Its workload and its rivals then take part in proofs of certainty."""
    outcomes: dict[Ref, OutcomeOfNow] = field(default_factory=dict)
    """These workloads act in `now`, and end like this."""
    margins: Margins = field(default_factory=Margins)
    coupled: dict[frozenset[Ref], int] = field(default_factory=dict)
    """The workloads of each set act together when one is restarted, rolled out or scaled. That took this much work."""
    tie_dependent: set[Ref] = field(default_factory=set)
    """The outcome for these workloads may depend on scores or on other pods, and not only on their slots."""
    tie_searches: set[Ref] = field(default_factory=set)
    """These workloads share the budget for searches of other tie-breaks."""
    with_spread: set[Ref] = field(default_factory=set)
    """The margins of these workloads hold only while the domains of their spread constraints stay the same."""
    proved_with_others: set[Ref] = field(default_factory=set)
    """A change on any node can undo the certainty of these victims; see `Certainty.proved_with_others`."""
    ties_cut_short: set[Ref] = field(default_factory=set)
    """This simulation has not tried all tie-breaks for these workloads."""
    measured: dict[Ref, tuple[int, int]] = field(default_factory=dict)
    """This simulation measured these margins. Each comes with the workload's number of pods."""

    @staticmethod
    def after_now(state: SimulationState) -> "Dependencies":
        free = {resource: left.copy() for resource, left in state.placement.free.items()}
        names = state.placement.nodes.names
        refused = {ref.namespace for ref in state.denied}
        dependencies = Dependencies(
            names, state.quotas.copy(), free, _free_at_best(state), refused, state.webhooks.unavailable()
        )
        node_of = state.placement.node_of
        for ref, model in state.touched.items():
            dependencies.has_preemption |= model.preempted_by is not None
            missing = model.missing()
            added = sorted(names[node_of[pod]] for pod in model.pods if not pod.node and pod in node_of)
            removed = sorted(pod.node for pod in model.workload.pods if pod.node and pod not in node_of)
            dependencies.outcomes[ref] = OutcomeOfNow(tuple(added), tuple(removed), missing)
            if missing:
                dependencies.note_margin(model.workload, NO_MARGIN)
        return dependencies

    def renumbered(self, nodes: NodeTable) -> "Dependencies":
        """Return the same record in the order of another table of nodes. A node that is new had nothing free."""
        if nodes.names == self.node_names:
            return self
        earlier = {name: number for number, name in enumerate(self.node_names)}
        sources = [earlier.get(name, -1) for name in nodes.names]
        free, at_best = (
            {r: np.append(left, 0)[sources] for r, left in each.items()} for each in (self.free, self.free_at_best)
        )
        return replace(self, node_names=nodes.names, free=free, free_at_best=at_best)

    def is_short_now(self, ref: Ref) -> bool:
        return ref in self.outcomes and self.outcomes[ref].missing > 0

    def note_margin(self, workload: Workload, nodes: int) -> None:
        self.measured[workload.ref] = nodes, len(workload.pods)

    def note_case(self, case: TriggerCase, state: SimulationState, work: int) -> None:
        if case.subject and len(state.touched) > 1:
            group = frozenset(state.touched)
            self.coupled[group] = self.coupled.get(group, 0) + work

    def work_to_repeat(self, rejudged: set[Ref], relieved: set[Ref]) -> int:
        """Estimate the least that it takes to judge workloads again. Cases with the `relieved` may now be cheap."""
        return sum(work for group, work in self.coupled.items() if group.isdisjoint(relieved) and group <= rejudged)

    def note_end(self) -> None:
        for group in self.coupled:
            self.measured.update(dict.fromkeys(group, (NO_MARGIN, 0)))
            self.tie_dependent |= group
        self.margins = Margins().updated(self.measured, (), 0)

    def with_coupled(self, refs: set[Ref]) -> set[Ref]:
        """Add all the workloads that are coupled with these, however indirectly."""
        if all(group.isdisjoint(refs) for group in self.coupled):
            return refs
        import networkx as nx  # It is slow to import, and some commands need no graph.

        graph: nx.Graph[Any] = nx.Graph((group, ref) for group in self.coupled for ref in group)
        components = (component for component in nx.connected_components(graph) if not component.isdisjoint(refs))
        return refs | {vertex for component in components for vertex in component if isinstance(vertex, Ref)}

    def updated(self, partial: "Dependencies", rejudged: Collection[Ref], lost: int) -> "Dependencies":
        """Merge in a partial audit, after a change that may have closed `lost` nodes to the other workloads."""
        return replace(
            partial,
            margins=self.margins.updated(partial.measured, rejudged, lost),
            coupled={each: work for each, work in self.coupled.items() if each.isdisjoint(rejudged)} | partial.coupled,
            tie_dependent=self.tie_dependent.difference(rejudged) | partial.tie_dependent,
            tie_searches=self.tie_searches.difference(rejudged) | partial.tie_searches,
            with_spread=self.with_spread.difference(rejudged) | partial.with_spread,
            proved_with_others=self.proved_with_others.difference(rejudged) | partial.proved_with_others,
        )


def _free_at_best(state: SimulationState) -> dict[str, Counts]:
    node_of = state.placement.node_of
    free = {resource: left.copy() for resource, left in state.placement.free.items()}
    for pod in (pod for model in state.touched.values() for pod in model.pods if not pod.node and pod in node_of):
        for resource, amount in pod.shape.demands.requests_with_pod_slot.items():
            free[resource][node_of[pod]] += amount
    return free
