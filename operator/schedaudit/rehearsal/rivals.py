"""Pods that are still waiting when `now` ends, and will compete for whatever a trigger frees."""

from schedaudit.cluster.shape import Shape
from schedaudit.rehearsal.world import World
from schedaudit.scheduler.topology import Mask


class Rivals:
    def __init__(self, world: World) -> None:
        self._world = world
        self.hopeful: Mask = world.placement.nodes.nowhere
        """The nodes on which one might take the place of a pod that leaves."""
        self.roaming = 0
        """How many pods might then turn up on other nodes too."""
        self._wide: list[Shape] = []
        self._denied_in = {ref.namespace for ref in world.denied}
        starved = list(world.denied.values())
        for shape, hope in world.queue.parked.items():
            if hope.nodes.any():
                self.hopeful = self.hopeful | hope.nodes
                workload = world.workloads.of(world.queue.pods[shape][0])
                if workload and (actor := world.actors.get(workload.ref)):
                    self._wide.append(shape)
                    if hope.roams or not hope.needs or not all(map(actor.is_current, actor.pods)):
                        starved.append(actor)
        self.roaming = sum(actor.missing() for actor in set(starved))
        self._wide += [actor.denial[1].shape for actor in world.denied.values() if actor.denial]
        topology = world.placement.nodes.topology
        self._wide_terms = {t for s in self._wide for t in s.anti_affinity if not topology(t.topology_key).is_per_node}

    def contest(self, nodes: list[int]) -> bool:
        return bool(self.roaming or self.hopeful[nodes].any())

    def contest_quota(self, namespace: str) -> bool:
        return namespace in self._denied_in

    def reach(self, shape: Shape) -> bool:
        """Whether one rival's arrival can close many nodes to the shape."""
        if not self._wide:
            return False
        placement = self._world.placement
        if any(placement.selects(term.pods, shape) for term in self._wide_terms):
            return True
        wide = [t for t in shape.anti_affinity if not placement.nodes.topology(t.topology_key).is_per_node]
        rules = (*wide, *shape.needs_others)
        return any(placement.selects(rule.pods, rival) for rule in rules for rival in self._wide)
