"""This module reads Cluster Autoscaler's status ConfigMap, which is YAML since version 1.30 and plain text before."""

import re
from typing import NamedTuple

from schedaudit.cluster.autoscaling import AUTOSCALER_STATUS, ConfigMap
from schedaudit.snapshot.snapshot import Snapshot

_SECTION = re.compile(r"^(?= *- | *Name:)", re.MULTILINE)
_NAME = re.compile(r"^[ -]*name: *[\"']?([^\s\"']+)", re.IGNORECASE | re.MULTILINE)
_MAXIMUM = re.compile(r"maxSize[=:] *(\d+)")
# Nodes that are asked for and not yet registered are still to come, so the target is only a fallback.
_SIZES = (
    re.compile(r"\bregistered(?:=|:\n(?: +\w+: \d+\n)*? +total: )(\d+)"),
    re.compile(r"cloudProviderTarget[=:] *(\d+)"),
)


class ReportedGroup(NamedTuple):
    name: str
    """This is the cloud's name for the group, which contains the name of the node pool."""
    size: int
    headroom: int

    def is_called(self, words: str) -> bool:
        return bool(words) and re.search(rf"(^|[-_.]){re.escape(words)}($|[-_.])", self.name) is not None


def reported_groups(snapshot: Snapshot) -> list[ReportedGroup]:
    status = snapshot.table(ConfigMap, "kube-system").get(AUTOSCALER_STATUS)
    groups = []
    for section in _SECTION.split(status.data.status) if status else ():
        name, maximum = _NAME.search(section), _MAXIMUM.search(section)
        if name and maximum:
            size = next((int(found[1]) for pattern in _SIZES if (found := pattern.search(section))), 0)
            short_name = name[1].rpartition("/")[2].removesuffix("-grp")  # Google's names are URLs.
            groups.append(ReportedGroup(short_name, size, max(0, int(maximum[1]) - size)))
    return groups
