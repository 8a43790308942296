"""What a rehearsal's outcome rested on, from which it can be told whom a change affects."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from schedaudit.cluster.meta import Ref
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.core.quota_usage import Quotas
from schedaudit.simulation.core.state import World
from schedaudit.simulation.margins import NO_MARGIN, Margins
from schedaudit.simulation.triggers.base import Occasion
from schedaudit.snapshot.workload import Workload


@dataclass
class Footprint:
    quotas: Quotas
    """As they stand when `now` ends."""
    free: dict[str, Counts]
    """What is left of each resource on each node by then."""
    refused: set[str]
    """The namespaces in which the API server still refuses some pod."""
    rivals: set[Ref] = field(default_factory=set)
    """The workloads that wait for what a leaving pod would free."""
    rivals_shield_others: bool = True
    """See `Rivals.shield_others_from`."""
    moves: dict[Ref, tuple[int, ...]] = field(default_factory=dict)
    """For each workload that acts in `now`: the nodes on which its pods end, after minus the number that it lacks."""
    margins: Margins = field(default_factory=Margins)
    entangled: set[frozenset[Ref]] = field(default_factory=set)
    """Workloads that act together when one of them is restarted, rolled out or scaled."""
    chancy: set[Ref] = field(default_factory=set)
    """Those whose fate may rest on scores or others' pods, and not only on how many of theirs each node takes."""
    measured: dict[Ref, tuple[int, int]] = field(default_factory=dict)
    """The margins that this very rehearsal found, each with the workload's number of pods."""

    @staticmethod
    def after_now(world: World) -> "Footprint":
        free = {resource: left.copy() for resource, left in world.placement.free.items()}
        footprint = Footprint(world.quotas.copy(), free, {ref.namespace for ref in world.denied})
        node_of = world.placement.node_of
        for ref, actor in world.touched.items():
            missing = actor.missing()
            nodes = sorted(node_of[pod] for pod in actor.pods if pod in node_of)
            footprint.moves[ref] = (-missing, *nodes) if missing else tuple(nodes)
            if missing:
                footprint.note_margin(actor.workload, NO_MARGIN)
        return footprint

    def note_margin(self, workload: Workload, nodes: int) -> None:
        self.measured[workload.ref] = nodes, len(workload.pods)

    def note_occasion(self, occasion: Occasion, world: World) -> None:
        if occasion.subject and len(world.touched) > 1:
            self.entangled.add(frozenset(world.touched))

    def note_end(self) -> None:
        for group in self.entangled:
            self.measured.update(dict.fromkeys(group, (NO_MARGIN, 0)))
            self.chancy |= group
        self.margins = Margins().updated(self.measured, (), 0)

    def with_partners(self, refs: set[Ref]) -> set[Ref]:
        """These workloads and all that are entangled with them, however indirectly."""
        while more := {ref for group in self.entangled if not group.isdisjoint(refs) for ref in group} - refs:
            refs = refs | more
        return refs

    def updated(self, partial: "Footprint", rejudged: Collection[Ref], lost: int) -> "Footprint":
        """After a change that may have closed `lost` nodes to those that were not judged again."""
        return replace(
            partial,
            margins=self.margins.updated(partial.measured, rejudged, lost),
            entangled={group for group in self.entangled if group.isdisjoint(rejudged)} | partial.entangled,
            chancy=self.chancy.difference(rejudged) | partial.chancy,
        )
