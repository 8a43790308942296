"""From obstacles to culprits."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from schedaudit.api.findings import Culprit, Location
from schedaudit.cluster.meta import Origin, Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.podspec import Resources
from schedaudit.cluster.quantity import format_amount, milli_units
from schedaudit.cluster.workloads import behaves_like
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.diagnosis import Diagnosis, request_of
from schedaudit.diagnosis.top_consumers import TopConsumers
from schedaudit.scheduler.filters.base import LABELS, Cause, Obstacle
from schedaudit.simulation.core.state import SimulationState

MOST_CULPRITS = 10
THROUGH_A_LIMIT = ", through a limit that became its request"


class Blame(NamedTuple):
    """A culprit as plain data."""

    owner: Ref
    field: str
    nodes: int
    label: str
    detail: str


def location(origin: Origin | None) -> Location | None:
    return Location(file=origin.file, line=origin.line) if origin else None


def as_culprit(blame: Blame, state: SimulationState) -> Culprit:
    obj = state.snapshot.get(*blame.owner[:3])
    where = location(obj.origin if obj else None)
    return Culprit.of(
        blame.owner, field=blame.field, nodes=blame.nodes, label=blame.label, detail=blame.detail, location=where
    )


def written_field(obstacle: Obstacle, owner: Ref, state: SimulationState) -> str:
    if isinstance(obstacle.owner, Ref):
        return obstacle.field
    in_pod = "metadata.labels" if obstacle.field == LABELS else f"spec.{obstacle.field}"
    workload = state.workloads.get(owner)
    return workload.field(in_pod) if workload else in_pod


def blame_for(
    diagnosis: Diagnosis, found: Iterable[tuple[Obstacle, int]], first: Collection[Cause] = ()
) -> list[Blame]:
    """One entry an owner. Those of the `first` causes lead, then those that take most nodes."""
    by_owner: dict[Ref, tuple[dict[Obstacle, None], set[int]]] = {}
    for obstacle, node in found:
        obstacles, nodes = by_owner.setdefault(diagnosis.owner_of(obstacle), ({}, set()))
        obstacles[obstacle] = None
        nodes.add(node)
    ranked = []
    for owner, (obstacles, nodes) in by_owner.items():
        # A rule tells more than a label, since the rule is what one would change.
        chief = min(obstacles, key=lambda o: (o.cause not in first, o.field == LABELS, o.field, o.detail))
        taken = 1 if owner.kind == "Node" else sum(diagnosis.stands_for.get(node, 1) for node in nodes)
        blame = Blame(owner, written_field(chief, owner, diagnosis.state), taken, chief.label, chief.detail)
        ranked.append((chief.cause not in first, owner.kind == "Node", -taken, owner, blame))
    return [entry[-1] for entry in sorted(ranked)]


def minimal_blame(diagnosis: Diagnosis, first: Collection[Cause] = ()) -> list[Blame]:
    found = ((obstacle, blockers.node) for blockers in diagnosis.node_blockers for obstacle in blockers.obstacles)
    return list(diagnosis.memo.get((minimal_blame, *first), lambda: blame_for(diagnosis, found, first)))


def top_consumers(diagnosis: Diagnosis) -> list[Blame]:
    """On each node that is merely full, the fewest workloads whose leaving would make room: the largest."""
    state, found = diagnosis.state, list[Blame]()
    for refusal in diagnosis.refusals(Cause.RESOURCES):
        resource, amount = refusal.subject
        full = refusal.nodes & diagnosis.only_full
        users, total = (
            TopConsumers.of(resource, state).users(full, amount, MOST_CULPRITS, state) if full.any() else ([], 0)
        )
        found += [_room_blame(user.owner, user.pod, resource, user.nodes, state) for user in users]
        diagnosis.unlisted_users = max(diagnosis.unlisted_users, total - len(users))
    first = {blame.owner: blame for blame in sorted(found, key=lambda blame: blame.nodes)}
    return sorted(first.values(), key=lambda blame: (-blame.nodes, blame.owner))


def unlisted(diagnosis: Diagnosis, blames: Iterable[Blame]) -> int:
    """How many culprits there are beyond these."""
    nodes = (diagnosis.nodes.index[blame.owner.name] for blame in blames if blame.owner.kind == "Node")
    return diagnosis.unlisted_users + sum(diagnosis.stands_for.get(node, 1) - 1 for node in nodes)


def largest_request(pod: Pod, resource: str, state: SimulationState) -> tuple[str, bool]:
    """The field that asks for most of a resource, and whether it is a limit that became the request."""
    workload = state.workloads.of(pod)
    template = workload and workload.controller and (workload.template_of(pod) or workload.controller.template)
    written = template.spec if template else pod.shape.spec
    stated = []
    for field, container in written.all_containers():
        resources = container.resources or Resources()
        part, amounts = (
            ("requests", resources.requests) if resource in resources.requests else ("limits", resources.limits)
        )
        if resource in amounts:
            stated.append(
                (milli_units(amounts[resource]), part == "requests", f"spec.{field}.resources.{part}.{resource}")
            )
    _, is_request, field = max(stated, default=(0, True, "spec.containers[0].resources"))
    return workload.field(field) if workload else field, not is_request


def _room_blame(owner: Ref, pod: Pod, resource: str, nodes: int, state: SimulationState) -> Blame:
    if resource == "pods":
        field = "spec.replicas" if behaves_like(owner.kind, Deployment, StatefulSet) else "spec"
        return Blame(owner, field, nodes, "pods", "takes pod slots")
    field, from_limit = largest_request(pod, resource, state)
    detail = f"reserves {format_amount(resource, request_of(pod, resource))} {resource} a pod"
    return Blame(owner, field, nodes, resource, detail + (THROUGH_A_LIMIT if from_limit else ""))
