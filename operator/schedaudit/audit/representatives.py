"""In a large cluster, a few nodes are examined on behalf of all those that refuse a pod in the same way."""

import numpy as np

from schedaudit.scheduler.blocking import LASTING
from schedaudit.scheduler.feasibility import Feasibility
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.topology import Mask, Topology

_FEW = 100
_MOST_NAMED = 11


def _domains(refusal: Refusal, feasibility: Feasibility) -> Topology | None:
    """The groups of nodes that have the same pods behind this refusal; None if no pods are."""
    nodes, cause, subject = feasibility.placement.nodes, refusal.cause, refusal.subject
    if cause in (Cause.AVOIDS, Cause.REPELLED, Cause.SPREAD):
        return nodes.topology(subject.spread.topology_key if cause is Cause.SPREAD else subject.topology_key)
    return None if cause in (*LASTING, Cause.ROOM, Cause.AFFINITY) else nodes.each_alone


def representatives(feasibility: Feasibility, among: Mask) -> dict[int, int]:
    """The nodes to examine, each with the number that it stands for."""
    numbers = np.flatnonzero(among)
    if len(numbers) <= _FEW:
        return dict.fromkeys(numbers.tolist(), 1)
    classes = np.zeros(len(numbers), dtype=np.int64)
    own_obstacle = np.zeros(len(numbers), dtype=bool)
    for refusal in feasibility.refusals:
        refused = refusal.nodes[numbers]
        if refused.any():
            domains = _domains(refusal, feasibility)
            classes = classes * 1_000_003 + refused * (domains.ids[numbers] + 1 if domains else 1)  # A hash.
            own_obstacle |= refused & (refusal.cause in (Cause.TAINT, Cause.CORDON))
    _, firsts, sizes = np.unique(classes, return_index=True, return_counts=True)
    found = dict(zip(numbers[firsts].tolist(), sizes.tolist(), strict=True))
    for first in firsts[own_obstacle[firsts] & (sizes > 1)].tolist():
        # Each such node is a culprit of its own, so enough are examined to name ten, and every taint.
        members = numbers[classes == classes[first]]
        tainted = (nodes[0] for nodes in feasibility.placement.nodes.tainted.values())
        named = sorted({*members[:_MOST_NAMED].tolist(), *(node for node in tainted if node in members)})
        found |= dict.fromkeys(named, 1) | {named[-1]: len(members) - len(named) + 1}
    return dict(sorted(found.items()))
