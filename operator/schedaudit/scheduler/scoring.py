"""Runs the score plugins over the nodes that take a pod."""

import numpy as np

from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.state.topology import Counts, Indices


class Ranking:
    def __init__(self, feasibility: Feasibility) -> None:
        pod, placement = feasibility.pod, feasibility.placement
        self.nodes: Indices = feasibility.feasible.nonzero()[0]
        nominated = placement.nominees.get(pod)
        if nominated is not None and feasibility.feasible[nominated]:
            self.nodes = np.array([nominated])  # A pod takes the node that was cleared for it, unscored.
        self.by_plugin: dict[str, Counts] = {}
        """Weighted, and in the order of `nodes`. A lone node is not scored."""
        self.totals: Counts = np.zeros(len(self.nodes), dtype=np.int64)
        for plugin, weight in feasibility.profile.scores if len(self.nodes) > 1 else ():
            scores = plugin.scores(pod, placement, self.nodes)
            if scores is not None:
                weighted = self.by_plugin[plugin.name] = scores if weight == 1 else weight * scores
                self.totals += weighted

    @property
    def best(self) -> Indices:
        """The nodes with the highest total, by name. The real scheduler picks among them at random."""
        return self.nodes[self.totals == self.totals.max()] if len(self.nodes) else self.nodes
