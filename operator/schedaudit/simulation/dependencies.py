"""What a rehearsal's outcome rested on, from which it can be told whom a change affects."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from schedaudit.cluster.meta import Ref
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.core.quota_usage import Quotas
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.margins import NO_MARGIN, Margins
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.snapshot.workload import Workload


@dataclass
class Dependencies:
    quotas: Quotas
    """As they stand when `now` ends."""
    free: dict[str, Counts]
    """What is left of each resource on each node by then."""
    refused: set[str]
    """The namespaces in which the API server still refuses some pod."""
    competitors: set[Ref] = field(default_factory=set)
    """The workloads that wait for what a leaving pod would free."""
    competitors_shield_others: bool = True
    """See `Competitors.shield_others_from`."""
    moves: dict[Ref, tuple[int, ...]] = field(default_factory=dict)
    """For each workload that acts in `now`: the nodes on which its pods end, after minus the number that it lacks."""
    margins: Margins = field(default_factory=Margins)
    coupled: set[frozenset[Ref]] = field(default_factory=set)
    """Workloads that act together when one of them is restarted, rolled out or scaled."""
    tie_dependent: set[Ref] = field(default_factory=set)
    """Those whose fate may rest on scores or others' pods, and not only on how many of theirs each node takes."""
    measured: dict[Ref, tuple[int, int]] = field(default_factory=dict)
    """The margins that this very rehearsal found, each with the workload's number of pods."""

    @staticmethod
    def after_now(state: SimulationState) -> "Dependencies":
        free = {resource: left.copy() for resource, left in state.placement.free.items()}
        dependencies = Dependencies(state.quotas.copy(), free, {ref.namespace for ref in state.denied})
        node_of = state.placement.node_of
        for ref, model in state.touched.items():
            missing = model.missing()
            nodes = sorted(node_of[pod] for pod in model.pods if pod in node_of)
            dependencies.moves[ref] = (-missing, *nodes) if missing else tuple(nodes)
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
        """These workloads and all that are entangled with them, however indirectly."""
        import networkx as nx  # It is slow to import, and some commands need no graph.

        graph: nx.Graph[Any] = nx.Graph((group, ref) for group in self.coupled for ref in group)
        components = (component for component in nx.connected_components(graph) if not component.isdisjoint(refs))
        return refs | {vertex for component in components for vertex in component if isinstance(vertex, Ref)}

    def updated(self, partial: "Dependencies", rejudged: Collection[Ref], lost: int) -> "Dependencies":
        """After a change that may have closed `lost` nodes to those that were not judged again."""
        return replace(
            partial,
            margins=self.margins.updated(partial.measured, rejudged, lost),
            coupled={group for group in self.coupled if group.isdisjoint(rejudged)} | partial.coupled,
            tie_dependent=self.tie_dependent.difference(rejudged) | partial.tie_dependent,
        )
