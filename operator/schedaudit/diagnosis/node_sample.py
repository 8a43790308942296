"""In a large cluster, the nodes that refuse a pod in the same way are examined only once."""

from collections.abc import Hashable
from itertools import pairwise

import numpy as np

from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Mask


def _by_residents(dependency: Dependency, placement: Placement) -> Counts:
    """Number the nodes so that those with equal blocking pods of the same owners share a number above every index."""
    kinds: dict[Hashable, int] = {}
    residents: dict[int, list[int]] = {}
    for shape in dependency.bound_shapes(placement):
        for pod, node in placement.index.pods[shape].items():
            kind = shape, pod.name if pod.owner is None or pod.is_static else pod.owner.name
            residents.setdefault(node, []).append(kinds.setdefault(kind, len(kinds)))
    size, mixes = placement.nodes.size, dict[Hashable, int]()
    groups = np.arange(size, dtype=np.int64)
    groups[list(residents)] = [size + mixes.setdefault(tuple(mix), len(mixes)) for mix in residents.values()]
    return groups


def sample_nodes(feasibility: Feasibility, among: Mask, few: int, named_each: int) -> dict[int, list[int]]:
    """Pick nodes from each group that refuses a pod in the same way, each with the nodes that it represents."""
    numbers, placement = np.flatnonzero(among), feasibility.placement
    if len(numbers) <= few:
        return {node: [node] for node in numbers.tolist()}
    classes = np.zeros(len(numbers), dtype=np.int64)
    own_obstacle = np.zeros(len(numbers), dtype=bool)
    is_full = np.any([refusal.nodes for refusal in feasibility.refusals if refusal.cause is Cause.RESOURCES], axis=0)
    for refusal in feasibility.refusals:
        refused = refusal.nodes[numbers]
        if refused.any():
            groups, pods = np.zeros(len(among), dtype=np.int64), refusal.depends_on
            if pods and refusal.cause is not Cause.RESOURCES:
                groups = (pods.domains or placement.nodes.each_alone).ids
                if pods.domains and pods.is_local and not placement.nominees:
                    groups = np.where(is_full, groups, _by_residents(pods, placement))
            classes = classes * 1_000_003 + refused * (groups[numbers] + 1)  # This hashes the groups.
            own_obstacle |= refused & (refusal.cause in (Cause.TAINT, Cause.CORDON, Cause.OTHER))
    _, firsts, sizes = np.unique(classes, return_index=True, return_counts=True)
    in_order, ends = numbers[np.argsort(classes, kind="stable")].tolist(), np.cumsum(sizes).tolist()
    found = {in_order[start]: in_order[start:end] for start, end in pairwise([0, *ends])}
    for first in firsts[own_obstacle[firsts] & (sizes > 1)].tolist():
        # Each such node is a culprit of its own, so examine enough to name some of them, and every taint.
        members = numbers[classes == classes[first]]
        tainted = (nodes[0] for nodes in placement.nodes.tainted.values())
        named = sorted({*members[: named_each + 1].tolist(), *(node for node in tainted if node in members)})
        found |= {node: [node] for node in named} | {named[-1]: np.setdiff1d(members, named[:-1]).tolist()}
    return dict(sorted(found.items()))
