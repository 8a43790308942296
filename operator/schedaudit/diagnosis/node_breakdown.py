"""This module groups all nodes by the reason that the scheduler reports, and adds the details that it omits."""

import numpy as np

from schedaudit.api.findings import RefusingNodes
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.audience import Audience
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal
from schedaudit.scheduler.state.topology import Mask
from schedaudit.snapshot.workload import Workload, WorkloadIndex

_MOST_NAMES = 10
_MOST_SAMPLED = 20


def describe_obstacle(obstacle: Obstacle, audience: Audience, workloads: WorkloadIndex | None = None) -> str:
    """Describe the obstacle in a clause. If `workloads` is given, a pod is named by its workload."""
    owner = obstacle.owner
    if owner is None:
        name = "the pod"
    elif isinstance(owner, Pod):
        workload = workloads and workloads.of(owner)
        name = audience.name(workload.ref) if workload else f"pod {audience.name(owner.ref)}"
    else:
        name = owner.name if owner.kind == "Node" else f"{owner.kind} {audience.name(owner)}"
    return f"{name} {audience.detail(obstacle)}"


def refusing_groups(
    feasibility: Feasibility, workloads: WorkloadIndex, audience: Audience, most_names: int | None = _MOST_NAMES
) -> list[RefusingNodes]:
    table = feasibility.placement.nodes
    groups: list[tuple[tuple[str, ...], Mask]] = [((), ~feasibility.feasible & feasibility.placement.present)]
    reported = feasibility.reported()
    for refusal, nodes in reported:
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
            detail="; ".join(
                clauses := _clauses(feasibility, [(r, n & mask) for r, n in reported], workloads, audience)
            ),
            clauses=clauses,
        )
        for reasons, mask in merged.items()
        if mask.any()
    ]
    return sorted(found, key=lambda group: (-group.count, group.reason))


def _clauses(
    feasibility: Feasibility, reported: list[tuple[Refusal, Mask]], workloads: WorkloadIndex, audience: Audience
) -> dict[str, tuple[str, str]]:
    clauses = {}
    for refusal, nodes in reported:
        numbers = np.flatnonzero(nodes)
        if refusal.cause is Cause.RESOURCES and len(numbers):  # Only the node with most free is described.
            numbers = numbers[[feasibility.placement.free[refusal.subject[0]][numbers].argmax()]]
        elif refusal.cause is Cause.SPREAD:  # The constraint is described, and that is the same on every node.
            numbers = numbers[:1]
        for node in numbers[:_MOST_SAMPLED].tolist():
            for obstacle in feasibility.obstacles(refusal, node):
                if obstacle.cause is Cause.TAINT:
                    clauses[f"taint {obstacle.label}"] = "", ""
                elif obstacle.cause is not Cause.CORDON and not (obstacle.cause is Cause.SPREAD and obstacle.owner):
                    is_best = obstacle.cause is Cause.RESOURCES and obstacle.label != "pods" and nodes.sum() > 1
                    clause = "at best, " * bool(is_best) + describe_obstacle(obstacle, audience, workloads)
                    owner = (isinstance(obstacle.owner, Pod) and workloads.of(obstacle.owner)) or obstacle.owner
                    ref = owner.ref if isinstance(owner, Pod | Workload) else owner
                    clauses[clause] = ref.name if ref and not audience.hides(ref) else "", audience.detail(obstacle)
    return dict(list(clauses.items())[:4]) | ({"and more": ("", "")} if len(clauses) > 4 else {})
