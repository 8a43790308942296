"""This plugin prefers nodes on which the resources would be used in equal shares."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.scores.base import MAX_SCORE, Score, counts_for, weighted_resources
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Indices


class NodeResourcesBalancedAllocation(Score):
    def __init__(self, args: Mapping[str, Any]) -> None:
        super().__init__(args)
        self._resources = list(weighted_resources(args.get("resources")))

    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        requests = pod.shape.demands.requests
        if placement.supports(Feature.BALANCE_SKIPS_BEST_EFFORT) and requests.keys().isdisjoint(self._resources):
            return None
        balance = self._balance(requests, 1, placement, nodes)
        if not placement.supports(Feature.BALANCE_SCORES_THE_CHANGE):
            return balance
        half = MAX_SCORE // 2
        return half + (half + balance - self._balance(requests, 0, placement, nodes)) // 2

    def _balance(self, requests: Mapping[str, int], pods: int, placement: Placement, nodes: Indices) -> Counts:
        """Score each node as it would be with this many more pods."""
        shares, offered = [], []
        for resource in self._resources:
            if counts_for(resource, requests):
                allocatable = placement.nodes.allocatable(resource)[nodes]
                used = allocatable - placement.free[resource][nodes] + pods * requests.get(resource, 0)
                shares.append(np.minimum(used / np.maximum(allocatable, 1), 1.0))
                offered.append(allocatable > 0)
        if len(shares) == 2:
            deviation = np.abs((shares[0] - shares[1]) / 2) * (offered[0] & offered[1])
        else:
            table, counted = np.reshape(shares, (-1, len(nodes))), np.reshape(offered, (-1, len(nodes))).astype(bool)
            count = counted.sum(axis=0)
            mean = table.sum(axis=0, where=counted) / np.maximum(count, 1)
            standard = np.sqrt(((table - mean) ** 2).sum(axis=0, where=counted) / np.maximum(count, 1))
            pair = table.max(axis=0, where=counted, initial=0) - table.min(axis=0, where=counted, initial=1)
            deviation = np.where(count == 2, pair / 2, standard)
        return np.asarray((1 - deviation) * MAX_SCORE).astype(np.int64)
