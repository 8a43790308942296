"""This plugin prefers empty nodes, or full ones, as the scoring strategy says."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.requests import amounts, scoring_requests
from schedaudit.scheduler.scores.base import MAX_SCORE, Score, counts_for, weighted_resources
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Indices

_STRATEGIES = ("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio")


class NodeResourcesFit(Score):
    def __init__(self, args: Mapping[str, Any]) -> None:
        super().__init__(args)
        strategy = args.get("scoringStrategy") or {}
        self._strategy = strategy.get("type") or "LeastAllocated"
        if self._strategy not in _STRATEGIES:
            raise ValueError(f"scoringStrategy.type is {self._strategy!r}, and not one of {', '.join(_STRATEGIES)}")
        self._resources = weighted_resources(strategy.get("resources"))
        points = (strategy.get("requestedToCapacityRatio") or {}).get("shape") or ()
        self._curve = [(point.get("utilization", 0), point.get("score", 0) * 10) for point in points]
        if self._strategy == "RequestedToCapacityRatio" and not self._curve:
            raise ValueError("RequestedToCapacityRatio needs a shape")

    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        spec = pod.shape.spec
        requests = (
            amounts(scoring_requests(spec, pod_level=False)) if spec.resources else pod.shape.demands.scoring_requests
        )
        total = np.zeros(len(nodes), dtype=np.int64)
        weights: Counts | int = 0
        for resource, weight in self._resources.items():
            if counts_for(resource, requests):
                allocatable = placement.nodes.allocatable(resource)[nodes]
                left = placement.free_for_scoring[resource][nodes] - requests.get(resource, 0)
                score = self._score(np.maximum(left, 0), allocatable)
                share: Counts | int = weight
                if self._curve or not placement.nodes.all_offer(resource):
                    share = weight * ((allocatable > 0) & (score > 0) if self._curve else allocatable > 0)
                total += share * score
                weights = weights + share
        weights = np.maximum(weights, 1)
        return (2 * total + weights) // (2 * weights) if self._curve else total // weights

    def _score(self, left: Counts, allocatable: Counts) -> Counts:
        if self._strategy == "LeastAllocated":
            return left * MAX_SCORE // np.maximum(allocatable, 1)
        used = (allocatable - left) * MAX_SCORE // np.maximum(allocatable, 1)
        if self._strategy == "MostAllocated":
            return used
        score = np.full(len(used), self._curve[0][1], dtype=np.int64)
        for (x0, y0), (x1, y1) in pairwise(self._curve):
            rise = np.trunc((y1 - y0) * (np.minimum(used, x1) - x0) / (x1 - x0)).astype(np.int64)
            score = np.where(used > x0, y0 + rise, score)
        return score
