"""This module defines the interface of a score plugin."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.filters.base import Plugin
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Indices

MAX_SCORE = 100


class Score(Plugin, ABC):
    default_weight: ClassVar[int] = 1

    @abstractmethod
    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        """Return a score from 0 to 100 for each of the feasible `nodes`, or None to skip the pod."""


class NodeScore(Score):
    """Extend this class to write a plugin that scores one node at a time."""

    @abstractmethod
    def score(self, pod: Pod, node: Node) -> int:
        """Return a score from 0 to 100."""

    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts:
        raw = [self.score(pod, placement.nodes.nodes[node]) for node in nodes.tolist()]
        if not all(0 <= score <= MAX_SCORE for score in raw):
            raise ValueError(f"the score plugin {self.name} gave a score outside 0 to {MAX_SCORE}")
        return np.array(raw, dtype=np.int64)


def share_of_highest(raw: Counts) -> Counts:
    highest = int(raw.max())
    return MAX_SCORE * raw // highest if highest else raw


def weighted_resources(listed: Any) -> dict[str, int]:
    return {entry["name"]: entry.get("weight") or 1 for entry in listed} if listed else {"cpu": 1, "memory": 1}


def counts_for(resource: str, requests: Mapping[str, int]) -> bool:
    """Return whether the resource is scored. An extended resource is scored only for a pod that requests it."""
    return resource in ("cpu", "memory", "ephemeral-storage") or resource in requests
