"""From obstacles to culprits."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from schedaudit.api.findings import Culprit, Location
from schedaudit.audit.diagnosis import Diagnosis, request_of
from schedaudit.cluster.meta import Origin, Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.quantity import format_amount, thousandths
from schedaudit.rehearsal.world import World
from schedaudit.scheduler.filters.base import LABELS, Cause, Obstacle

MOST_CULPRITS = 10


class Blame(NamedTuple):
    """A culprit as plain data."""

    owner: Ref
    field: str
    nodes: int
    label: str
    detail: str


def location(origin: Origin | None) -> Location | None:
    return Location(file=origin.file, line=origin.line) if origin else None


def as_culprit(blame: Blame, world: World) -> Culprit:
    obj = world.snapshot.get(*blame.owner[:3])
    where = location(obj.origin if obj else None)
    return Culprit.of(
        blame.owner, field=blame.field, nodes=blame.nodes, label=blame.label, detail=blame.detail, location=where
    )


def written_field(obstacle: Obstacle, owner: Ref, world: World) -> str:
    if isinstance(obstacle.owner, Ref):
        return obstacle.field
    in_pod = "metadata.labels" if obstacle.field == LABELS else f"spec.{obstacle.field}"
    workload = world.workloads.get(owner)
    return workload.field(in_pod) if workload else in_pod


def blame_for(
    diagnosis: Diagnosis, found: Iterable[tuple[Obstacle, int]], first: Collection[Cause] = ()
) -> list[Blame]:
    """One entry an owner, for obstacles each with a node. Those of the `first` causes lead, then those that take most."""
    by_owner: dict[Ref, tuple[dict[Obstacle, None], set[int]]] = {}
    for obstacle, node in found:
        obstacles, nodes = by_owner.setdefault(diagnosis.owner_of(obstacle), ({}, set()))
        obstacles[obstacle] = None
        nodes.add(node)
    ranked = []
    for owner, (obstacles, nodes) in by_owner.items():
        # A rule tells more than a label, since the rule is what one would change.
        chief = min(obstacles, key=lambda o: (o.cause not in first, o.field == LABELS, o.field, o.detail))
        blame = Blame(owner, written_field(chief, owner, diagnosis.world), len(nodes), chief.label, chief.detail)
        ranked.append((chief.cause not in first, owner.kind == "Node", -len(nodes), owner, blame))
    return [entry[-1] for entry in sorted(ranked)]


def minimal_blame(diagnosis: Diagnosis, first: Collection[Cause] = ()) -> list[Blame]:
    found = ((obstacle, barrier.node) for barrier in diagnosis.barriers for obstacle in barrier.obstacles)
    return blame_for(diagnosis, found, first)


def room_users(diagnosis: Diagnosis) -> list[Blame]:
    """On each node that is merely full, the fewest workloads whose leaving would make room: the largest."""
    placement, world = diagnosis.placement, diagnosis.world
    taken: dict[Ref, tuple[Pod, str, set[int]]] = {}
    for refusal in diagnosis.refusals(Cause.ROOM):
        resource, amount = refusal.subject
        for node in np.flatnonzero(refusal.nodes & diagnosis.only_full).tolist():
            lacking = amount - int(placement.free[resource][node])
            shares: dict[Ref, list[Pod]] = {}
            for pod in placement.pods_on(node):
                workload = world.workloads.of(pod)
                shares.setdefault(workload.ref if workload else pod.ref, []).append(pod)
            sized = sorted((-sum(request_of(pod, resource) for pod in pods), ref) for ref, pods in shares.items())
            for size, ref in sized:
                if size and (lacking > 0 or size == sized[0][0]):
                    taken.setdefault(ref, (shares[ref][0], resource, set()))[2].add(node)
                    lacking += size
    blames = [_room_blame(ref, pod, resource, len(nodes), world) for ref, (pod, resource, nodes) in taken.items()]
    return sorted(blames, key=lambda blame: (-blame.nodes, blame.owner))


def largest_request(pod: Pod, resource: str, world: World) -> tuple[str, bool]:
    """The field that asks for most of a resource, and whether it is a limit that became the request."""
    workload = world.workloads.of(pod)
    template = workload and workload.controller and (workload.template_of(pod) or workload.controller.template)
    written = template.spec if template else pod.shape.spec
    stated = [
        (thousandths(amounts[resource]), part == "requests", f"spec.{field}.resources.{part}.{resource}")
        for field, container in written.all_containers()
        if container.resources
        for part, amounts in [
            ("requests", container.resources.requests)
            if resource in container.resources.requests
            else ("limits", container.resources.limits)
        ]
        if resource in amounts
    ]
    _, is_request, field = max(stated, default=(0, True, "spec.containers[0].resources"))
    return workload.field(field) if workload else field, not is_request


def _room_blame(owner: Ref, pod: Pod, resource: str, nodes: int, world: World) -> Blame:
    if resource == "pods":
        return Blame(
            owner,
            "spec.replicas" if owner.kind in ("Deployment", "StatefulSet") else "spec",
            nodes,
            "pods",
            "takes pod slots",
        )
    field, from_limit = largest_request(pod, resource, world)
    detail = f"reserves {format_amount(resource, request_of(pod, resource))} {resource} a pod"
    return Blame(
        owner, field, nodes, resource, detail + (", through a limit that became its request" if from_limit else "")
    )
