"""This module runs the score plugins on the feasible nodes."""

import numpy as np

from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.state.topology import Counts, Indices


class Ranking:
    def __init__(self, feasibility: Feasibility) -> None:
        pod, placement = feasibility.pod, feasibility.placement
        self.nodes: Indices = feasibility.feasible.nonzero()[0]
        nominated = placement.nominees.get(pod)
        if nominated is not None and feasibility.feasible[nominated]:
            self.nodes = np.array([nominated])  # A pod takes its nominated node without scoring.
        self.by_plugin: dict[str, Counts] = {}
        """The scores are weighted, and in the order of `nodes`. A single feasible node is not scored."""
        self.totals: Counts = np.zeros(len(self.nodes), dtype=np.int64)
        for plugin, weight in feasibility.profile.scores if len(self.nodes) > 1 else ():
            scores = plugin.scores(pod, placement, self.nodes)
            if scores is not None:
                weighted = self.by_plugin[plugin.name] = scores if weight == 1 else weight * scores
                self.totals += weighted

    @property
    def best(self) -> Indices:
        """These nodes have the highest total, and kube-scheduler picks one at random. They are sorted by name."""
        return self.nodes[self.totals == self.totals.max()] if len(self.nodes) else self.nodes
