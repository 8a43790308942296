"""This module finds the version of Kubernetes that a snapshot comes from."""

import re

from schedaudit.cluster.node import Node
from schedaudit.snapshot.snapshot import Snapshot

Version = tuple[int, ...]
OLDEST_TESTED, NEWEST_TESTED = (1, 31), (1, 34)
NEWEST_MODELLED = (1, 37)
"""The versions after NEWEST_TESTED follow upstream's source, and have not run against a control plane."""
_DEFAULT_VERSION = (*NEWEST_TESTED, 3)


def cluster_version(snapshot: Snapshot) -> Version:
    """Return the version to model: the API server's, else the newest kubelet's, else the newest tested one."""
    nodes = snapshot.table(Node)
    stated = {snapshot.coverage.version} - {""} or snapshot.scope("").memo.get(
        cluster_version, lambda: {node.status.node_info.kubelet_version for node in nodes.values()}
    )
    matches = [re.match(r"v?(\d+)\.(\d+)\.?(\d*)", text) for text in stated]
    return max((tuple(int(part or 0) for part in m.groups()) for m in matches if m), default=_DEFAULT_VERSION)
