"""This module records what a simulation's outcome depended on, so that the effect of a change can be worked out."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from schedaudit.cluster.meta import Ref
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.core.quota_usage import Quotas
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.margins import NO_MARGIN, Margins
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.snapshot.workload import Workload


class Outcome(NamedTuple):
    nodes: tuple[int, ...]
    """The workload's pods end on these nodes, which are sorted."""
    missing: int


@dataclass
class Dependencies:
    quotas: Quotas
    """These are the quotas when `now` ends."""
    free: dict[str, Counts]
    """This much of each resource is left on each node when `now` ends."""
    refused: set[str]
    """In these namespaces, the API server still refuses some pod."""
    competitors: set[Ref] = field(default_factory=set)
    """These workloads have Pending pods that wait for what a leaving pod would free."""
    competitors_shield_others: bool = True
    """This is the answer of `Competitors.are_the_only_pods_preempted_by` for any pod."""
    outcomes: dict[Ref, Outcome] = field(default_factory=dict)
    """These workloads act in `now`, and end like this."""
    margins: Margins = field(default_factory=Margins)
    coupled: set[frozenset[Ref]] = field(default_factory=set)
    """The workloads of each set act together when one of them is restarted, rolled out or scaled."""
    tie_dependent: set[Ref] = field(default_factory=set)
    """The outcome for these workloads may depend on scores or on other pods, and not only on their slots."""
    measured: dict[Ref, tuple[int, int]] = field(default_factory=dict)
    """This simulation measured these margins. Each comes with the workload's number of pods."""

    @staticmethod
    def after_now(state: SimulationState) -> "Dependencies":
        free = {resource: left.copy() for resource, left in state.placement.free.items()}
        dependencies = Dependencies(state.quotas.copy(), free, {ref.namespace for ref in state.denied})
        node_of = state.placement.node_of
        for ref, model in state.touched.items():
            missing = model.missing()
            nodes = sorted(node_of[pod] for pod in model.pods if pod in node_of)
            dependencies.outcomes[ref] = Outcome(tuple(nodes), missing)
            if missing:
                dependencies.note_margin(model.workload, NO_MARGIN)
        return dependencies

    def note_margin(self, workload: Workload, nodes: int) -> None:
        self.measured[workload.ref] = nodes, len(workload.pods)

    def note_case(self, case: TriggerCase, state: SimulationState) -> None:
        if case.subject and len(state.touched) > 1:
            self.coupled.add(frozenset(state.touched))

    def note_end(self) -> None:
        for group in self.coupled:
            self.measured.update(dict.fromkeys(group, (NO_MARGIN, 0)))
            self.tie_dependent |= group
        self.margins = Margins().updated(self.measured, (), 0)

    def with_coupled(self, refs: set[Ref]) -> set[Ref]:
        """Add all the workloads that are coupled with these, however indirectly."""
        import networkx as nx  # It is slow to import, and some commands need no graph.

        graph: nx.Graph[Any] = nx.Graph((group, ref) for group in self.coupled for ref in group)
        components = (component for component in nx.connected_components(graph) if not component.isdisjoint(refs))
        return refs | {vertex for component in components for vertex in component if isinstance(vertex, Ref)}

    def updated(self, partial: "Dependencies", rejudged: Collection[Ref], lost: int) -> "Dependencies":
        """Merge in a partial audit, after a change that may have closed `lost` nodes to the other workloads."""
        return replace(
            partial,
            margins=self.margins.updated(partial.measured, rejudged, lost),
            coupled={group for group in self.coupled if group.isdisjoint(rejudged)} | partial.coupled,
            tie_dependent=self.tie_dependent.difference(rejudged) | partial.tie_dependent,
        )
