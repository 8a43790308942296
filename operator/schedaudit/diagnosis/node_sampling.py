"""In a large cluster, a few nodes are examined on behalf of all those that refuse a pod in the same way."""

from collections.abc import Hashable

import numpy as np

from schedaudit.scheduler.blocking import LASTING, shapes_behind
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Mask, Topology

_MOST_NAMED = 11
_OF_RESIDENTS = (Cause.PORT, Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY)


def _domains(refusal: Refusal, feasibility: Feasibility) -> Topology | None:
    """The groups of nodes that have the same pods behind this refusal; None if no pods are."""
    nodes, cause, subject = feasibility.placement.nodes, refusal.cause, refusal.subject
    if cause in (Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY, Cause.SPREAD):
        return nodes.topology(subject.spread.topology_key if cause is Cause.SPREAD else subject.topology_key)
    return None if cause in (*LASTING, Cause.RESOURCES, Cause.AFFINITY) else nodes.each_alone


def _by_residents(refusal: Refusal, placement: Placement) -> Counts:
    """Equal for nodes on which like pods of the same owners are behind the refusal, and above every node's number."""
    kinds: dict[Hashable, int] = {}
    residents: dict[int, list[int]] = {}
    for shape in shapes_behind(refusal, placement):
        for pod, node in placement.index.pods[shape].items():
            kind = shape, pod.name if pod.owner is None or pod.is_static else pod.owner.name
            residents.setdefault(node, []).append(kinds.setdefault(kind, len(kinds)))
    size, mixes = placement.nodes.size, dict[Hashable, int]()
    groups = np.arange(size, dtype=np.int64)
    groups[list(residents)] = [size + mixes.setdefault(tuple(mix), len(mixes)) for mix in residents.values()]
    return groups


def representatives(feasibility: Feasibility, among: Mask, few: int) -> dict[int, int]:
    """The nodes to examine, each with the number that it stands for."""
    numbers, placement = np.flatnonzero(among), feasibility.placement
    if len(numbers) <= few:
        return dict.fromkeys(numbers.tolist(), 1)
    classes = np.zeros(len(numbers), dtype=np.int64)
    own_obstacle = np.zeros(len(numbers), dtype=bool)
    lacks_room = np.any([refusal.nodes for refusal in feasibility.refusals if refusal.cause is Cause.RESOURCES], axis=0)
    for refusal in feasibility.refusals:
        refused = refusal.nodes[numbers]
        if refused.any():
            domains = _domains(refusal, feasibility)
            groups = domains.ids if domains else np.zeros(len(among), dtype=np.int64)
            if domains and domains.is_per_node and refusal.cause in _OF_RESIDENTS and not placement.nominees:
                groups = np.where(lacks_room, groups, _by_residents(refusal, placement))
            classes = classes * 1_000_003 + refused * (groups[numbers] + 1)  # A hash.
            own_obstacle |= refused & (refusal.cause in (Cause.TAINT, Cause.CORDON))
    _, firsts, sizes = np.unique(classes, return_index=True, return_counts=True)
    found = dict(zip(numbers[firsts].tolist(), sizes.tolist(), strict=True))
    for first in firsts[own_obstacle[firsts] & (sizes > 1)].tolist():
        # Each such node is a culprit of its own, so enough are examined to name ten, and every taint.
        members = numbers[classes == classes[first]]
        tainted = (nodes[0] for nodes in placement.nodes.tainted.values())
        named = sorted({*members[:_MOST_NAMED].tolist(), *(node for node in tainted if node in members)})
        found |= dict.fromkeys(named, 1) | {named[-1]: len(members) - len(named) + 1}
    return dict(sorted(found.items()))
