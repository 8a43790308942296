"""Accounts for every node: grouped by the reason that the scheduler reports, with what it withholds."""

import numpy as np

from schedaudit.api.findings import RefusingNodes
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal
from schedaudit.scheduler.state.topology import Mask
from schedaudit.snapshot.workload import WorkloadIndex

_MOST_NAMES = 10
_MOST_SAMPLED = 20


def in_words(obstacle: Obstacle, namespace: str, workloads: WorkloadIndex | None = None) -> str:
    """A pod is named by its workload, if `workloads` is given."""
    owner = obstacle.owner
    if owner is None:
        return f"the pod {obstacle.detail}"
    if isinstance(owner, Pod):
        workload = workloads and workloads.of(owner)
        name = workload.ref.seen_from(namespace) if workload else f"pod {owner.ref.seen_from(namespace)}"
    else:
        name = owner.name if owner.kind == "Node" else f"{owner.kind} {owner.seen_from(namespace)}"
    return f"{name} {obstacle.detail}"


def refusing_groups(
    feasibility: Feasibility, workloads: WorkloadIndex, most_names: int | None = _MOST_NAMES
) -> list[RefusingNodes]:
    table = feasibility.placement.nodes
    groups: list[tuple[tuple[str, ...], Mask]] = [((), ~feasibility.feasible)]
    told = feasibility.reported()
    for refusal, nodes in told:
        split = [
            part
            for reasons, mask in groups
            for part in (((*reasons, refusal.reason), mask & nodes), (reasons, mask & ~nodes))
        ]
        groups = [(reasons, mask) for reasons, mask in split if mask.any()]
    merged: dict[tuple[str, ...], Mask] = {}
    for reasons, mask in groups:
        merged[reasons] = merged.get(reasons, table.nowhere) | mask
    found = [
        RefusingNodes(
            reason=", ".join(reasons),
            count=int(mask.sum()),
            names=table.names_of(mask, most_names),
            detail=_detail(feasibility, [(refusal, nodes & mask) for refusal, nodes in told], workloads),
        )
        for reasons, mask in merged.items()
        if mask.any()
    ]
    return sorted(found, key=lambda group: (-group.count, group.reason))


def _detail(feasibility: Feasibility, told: list[tuple[Refusal, Mask]], workloads: WorkloadIndex) -> str:
    phrases = []
    for refusal, nodes in told:
        numbers = np.flatnonzero(nodes)
        if refusal.cause is Cause.RESOURCES and len(numbers):  # The nearest miss speaks for the rest.
            numbers = numbers[[feasibility.placement.free[refusal.subject[0]][numbers].argmax()]]
        for node in numbers[:_MOST_SAMPLED].tolist():
            for obstacle in feasibility.obstacles(refusal, node):
                if obstacle.cause is Cause.TAINT:
                    phrases.append(f"taint {obstacle.label}")
                elif obstacle.cause is not Cause.CORDON and not (obstacle.cause is Cause.SPREAD and obstacle.owner):
                    best = (
                        "at best, "
                        if obstacle.cause is Cause.RESOURCES and obstacle.label != "pods" and nodes.sum() > 1
                        else ""
                    )
                    phrases.append(best + in_words(obstacle, feasibility.pod.namespace, workloads))
    distinct = list(dict.fromkeys(phrases))
    return "; ".join(distinct[:4]) + ("; and more" if len(distinct) > 4 else "")
