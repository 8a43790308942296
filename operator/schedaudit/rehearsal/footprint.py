"""What a rehearsal's outcome rested on, from which it can be told whom a change affects."""

from collections.abc import Collection
from dataclasses import dataclass, field

from schedaudit.cluster.meta import Ref
from schedaudit.rehearsal.occasions import Occasion
from schedaudit.rehearsal.world import World
from schedaudit.scheduler.topology import Counts

NO_MARGIN = -1


@dataclass
class Footprint:
    moves: dict[Ref, tuple[int, ...]] = field(default_factory=dict)
    """For each workload that acts in `now`: the nodes on which its pods end, after minus the number that it lacks."""
    margins: dict[Ref, int] = field(default_factory=dict)
    """How many nodes could close before each workload's own triggers might leave it short."""
    entangled: set[frozenset[Ref]] = field(default_factory=set)
    """Workloads that act together when one of them is restarted, rolled out or scaled."""
    chancy: set[Ref] = field(default_factory=set)
    """Those whose fate may rest on scores or others' pods, and not only on how many of theirs each node takes."""
    free: dict[str, Counts] = field(default_factory=dict)
    """What is left of each resource on each node when `now` ends."""

    def note_now(self, world: World) -> None:
        node_of = world.placement.node_of
        self.free = {resource: left.copy() for resource, left in world.placement.free.items()}
        for ref, actor in world.touched.items():
            missing = actor.missing()
            nodes = sorted(node_of[pod] for pod in actor.pods if pod in node_of)
            self.moves[ref] = (-missing, *nodes) if missing else tuple(nodes)
            if missing:
                self.margins[ref] = NO_MARGIN

    def note_occasion(self, occasion: Occasion, world: World) -> None:
        if occasion.subject and len(world.touched) > 1:
            self.entangled.add(frozenset(world.touched))

    def note_end(self) -> None:
        for group in self.entangled:
            self.margins.update(dict.fromkeys(group, NO_MARGIN))
            self.chancy |= group

    def with_partners(self, refs: set[Ref]) -> set[Ref]:
        """These workloads and all that are entangled with them, however indirectly."""
        while more := {ref for group in self.entangled if not group.isdisjoint(refs) for ref in group} - refs:
            refs = refs | more
        return refs

    def updated(self, partial: "Footprint", rejudged: Collection[Ref], lost: int) -> "Footprint":
        """After a change that may have closed `lost` nodes to those that were not judged again."""
        margins = {ref: margin - lost for ref, margin in self.margins.items() if ref not in rejudged}
        entangled = {group for group in self.entangled if group.isdisjoint(rejudged)}
        chancy = self.chancy.difference(rejudged) | partial.chancy
        return Footprint(partial.moves, margins | partial.margins, entangled | partial.entangled, chancy, partial.free)
