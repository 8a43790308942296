"""Only the cloud knows the nodes of a group that has none, so they may suit any pod."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from schedaudit.autoscaler.group import NodeGroup
from schedaudit.autoscaler.node_templates import GKE_POOL, POOL_LABELS
from schedaudit.autoscaler.provisioner import Provisioner
from schedaudit.cluster.node import ZONE
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.selectors import Requirement

_CHARACTERS_IN_GKE_NAMES = 9
"""GKE shortens a long pool name in the names of its instance groups, and keeps at least this much."""


def contains_words(name: str, words: str) -> bool:
    return bool(words) and re.search(rf"(^|[-_.]){re.escape(words)}($|[-_.])", name) is not None


@dataclass(frozen=True, kw_only=True)
class UnknownNodes(Provisioner):
    is_unknown: ClassVar[bool] = True
    name: str = ""
    """This is the cloud's name for the group, which usually contains the name of its node pool."""
    zone: str = ""

    @property
    def assumption(self) -> str:
        return "the nodes of this empty group suit the pod"

    @property
    def doubt(self) -> str:
        return f"the nodes of the empty group {self.name} do not suit the pod"

    def requirements(self, shape: PodShape) -> Sequence[Requirement]:
        return [Requirement(ZONE, "In", (self.zone,))] if self.zone else []

    def sets(self, key: str, shape: PodShape) -> bool:
        return True

    def allows(self, key: str, value: str, shape: PodShape) -> bool:
        if self.is_lenient or key not in POOL_LABELS:
            return True
        starts = range(_CHARACTERS_IN_GKE_NAMES, len(value)) if key == GKE_POOL else ()
        return any(contains_words(self.name, value[:length]) for length in (len(value), *starts))


def possible_group(doubt: str, name: str = "", headroom: int | None = None) -> NodeGroup:
    """Return a group that may exist, and of which nothing is known."""
    provisioner = UnknownNodes(name=name, is_lenient=True)
    return NodeGroup(name, autoscaled=True, headroom=headroom, provisioner=provisioner, doubt=doubt)
