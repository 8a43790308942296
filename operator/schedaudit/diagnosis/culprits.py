"""This module groups the obstacles on nodes by their owners, who are the culprits."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.podspec import Resources
from schedaudit.cluster.quantity import format_amount, milli_units
from schedaudit.cluster.workloads import behaves_like
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.diagnosis import MOST_CULPRITS, MOST_NODE_NAMES, Culprit, Diagnosis, family_of
from schedaudit.diagnosis.root_cause.node_conditions import NodeCondition
from schedaudit.diagnosis.top_consumers import Consumer, request_of
from schedaudit.scheduler.filters.base import LABELS, Cause, Obstacle
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.core.state import SimulationState


def _written_field(obstacle: Obstacle, owner: Ref, state: SimulationState) -> str:
    if isinstance(obstacle.owner, Ref):
        return obstacle.field
    in_pod = "metadata.labels" if obstacle.field == LABELS else f"spec.{obstacle.field}"
    workload = state.workloads.get(owner)
    return workload.field(in_pod) if workload else in_pod


def _listed_nodes(diagnosis: Diagnosis, owner: Ref, cause: Cause) -> list[int]:
    """Return the owner's examined nodes among those that the finding lists under this cause."""
    causes = family_of(cause)

    def find_all() -> dict[Ref, list[int]]:
        listed, nodes = diagnosis.reported(*causes), dict[Ref, list[int]]()
        for blockers in diagnosis.all_blockers:
            for each in {
                diagnosis.owner_of(o) for o in blockers.obstacles if o.cause in causes and listed[blockers.node]
            }:
                nodes.setdefault(each, []).append(blockers.node)
        return nodes

    return diagnosis.memo.get((_listed_nodes, causes), find_all).get(owner, [])


def culprits_of(
    diagnosis: Diagnosis, found: Iterable[tuple[Obstacle, int]], first: Collection[Cause] = ()
) -> list[Culprit]:
    """Return one culprit per owner. Those with a cause in `first` lead, then those that rule out most nodes."""
    by_owner: dict[Ref, tuple[dict[Obstacle, None], set[int]]] = {}
    for obstacle, node in found:
        obstacles, nodes = by_owner.setdefault(diagnosis.owner_of(obstacle), ({}, set()))
        obstacles[obstacle] = None
        nodes.add(node)
    ranked = []
    for owner, (obstacles, nodes) in by_owner.items():
        # Prefer an owner's rule to its label, because the rule is what one would change.
        main = min(obstacles, key=lambda o: (o.cause not in first, o.field == LABELS, o.field, o.detail))
        examined = () if owner.kind == "Node" else _listed_nodes(diagnosis, owner, main.cause) or nodes
        excluded = sorted(each for node in examined for each in diagnosis.samples.get(node, [node]))
        taken = len(excluded) or 1
        names = [diagnosis.nodes.names[node] for node in excluded[:MOST_NODE_NAMES]]
        field = _written_field(main, owner, diagnosis.state)
        culprit = Culprit(owner, field, taken, main.label, main.detail, main.cause, main.selector, node_names=names)
        ranked.append((main.cause not in first, owner.kind == "Node", -taken, owner, culprit))
    return [entry[-1] for entry in sorted(ranked)]


def minimal_culprits(diagnosis: Diagnosis, first: Collection[Cause] = (), own: Sequence[Culprit] = ()) -> list[Culprit]:
    """Return the rule's `own` culprits, followed by the other owners of the nodes' minimal sets of obstacles."""
    found = ((obstacle, blockers.node) for blockers in diagnosis.node_blockers for obstacle in blockers.obstacles)
    minimal = diagnosis.memo.get((minimal_culprits, *first), lambda: culprits_of(diagnosis, found, first))
    named = {culprit.owner for culprit in own}
    return [*own, *((culprit for culprit in minimal if culprit.owner not in named) if named else minimal)]


def top_consumers(diagnosis: Diagnosis) -> list[Culprit]:
    """Return the largest workloads on the full nodes: on each, the fewest whose removal would make the pod fit."""
    listed = [(consumer, resource) for resource, consumers, _ in diagnosis.top_consumers for consumer in consumers]
    found = [_as_culprit(consumer, resource, diagnosis.state) for consumer, resource in listed]
    used = {(consumer.owner, resource): consumer.amount for consumer, resource in listed}
    deciding = diagnosis.deciding_request[0] if found else ""
    found.sort(
        key=lambda culprit: (
            culprit.label != deciding,
            -culprit.nodes,
            -used[culprit.owner, culprit.label],
            culprit.owner,
        )
    )
    first: dict[Ref, Culprit] = {}
    return [culprit for culprit in found if first.setdefault(culprit.owner, culprit) is culprit]


def wants_most(diagnosis: Diagnosis) -> bool:
    """Return whether the victim lacks many pods, and wants more in all than any of the largest consumers has."""
    shortage, wanted = diagnosis.shortage, diagnosis.model.wanted
    if shortage.case.trigger not in (Trigger.NOW, Trigger.SCALE) or shortage.missing < max(2, wanted / 10):
        return False
    if diagnosis.victim.is_daemon or not diagnosis.full_nodes.any() or shortage.old_pods:
        return False
    resource, amount = diagnosis.deciding_request
    consumers = (each for name, listed, _ in diagnosis.top_consumers if name == resource for each in listed)
    others = (diagnosis.state.workloads.get(each.owner) for each in consumers if each.owner != diagnosis.victim.ref)
    totals = [sum(request_of(pod, resource) for pod in diagnosis.state.peek(other).pods) for other in others if other]
    return wanted > shortage.missing and wanted * amount > max(totals, default=0)


def waiting_rivals(diagnosis: Diagnosis) -> list[Culprit]:
    """Return the workloads whose Pending pods have taken the room that the victim's own pods left in a trigger."""
    shortage, state = diagnosis.shortage, diagnosis.state
    if shortage.case.subject is not diagnosis.victim or not diagnosis.full_nodes.any():
        return []
    found, residents = [], state.placement.residents
    left = np.flatnonzero(diagnosis.full_nodes & diagnosis.nodes.named(p.node for p in diagnosis.victim.pods)).tolist()
    for ref, model in sorted(state.touched.items()):
        if ref != diagnosis.victim.ref and model.pending and not model.preempted_by_another:
            taken = diagnosis.nodes.mask(n for n in left if any(not p.node and p in model.pods for p in residents[n]))
            detail = "has Pending pods that take the room that other pods leave"
            culprit = Culprit(ref, replicas_field(ref), 0, diagnosis.deciding_request[0], detail)
            found += [culprit.ruling_out(taken, diagnosis.nodes)] if taken.any() else []
    return found


def replicas_field(owner: Ref) -> str:
    return "spec.replicas" if behaves_like(owner.kind, Deployment, StatefulSet) else "spec"


def node_culprits(diagnosis: Diagnosis) -> list[Culprit]:
    """Return the first few nodes whose conditions are the root cause, starting with those that the pods would take."""
    root, found = diagnosis.root, dict[Ref, Culprit]()
    assert root is not None and root.taken_nodes is not None
    for condition, nodes in root.conditions.items():
        numbers = np.concatenate([np.flatnonzero(nodes & part) for part in (root.taken_nodes, ~root.taken_nodes)])
        for node in (diagnosis.nodes.nodes[number] for number in numbers[:MOST_CULPRITS]):
            found.setdefault(node.ref, node_culprit(node, condition))
    return list(found.values())


def node_culprit(node: Node, condition: NodeCondition) -> Culprit:
    field, label = condition.evidence(node)
    return Culprit(node.ref, field, 1, label, condition.phrase(node))


def own_request(diagnosis: Diagnosis, resource: str, amount: int, nodes: Mask) -> Culprit:
    field, from_limit = largest_request(diagnosis.pod, resource, diagnosis.state)
    detail = f"requests {format_amount(resource, amount)} {resource}" + (" through its limit" if from_limit else "")
    return Culprit(diagnosis.victim.ref, field, 0, resource, detail).ruling_out(nodes, diagnosis.nodes)


def largest_request(pod: Pod, resource: str, state: SimulationState) -> tuple[str, bool]:
    """Return the field that requests most of a resource, and whether it is a limit that became the request."""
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


def _as_culprit(consumer: Consumer, resource: str, state: SimulationState) -> Culprit:
    owner, pod, nodes = consumer.owner, consumer.pod, len(consumer.nodes)
    names = [state.placement.nodes.names[node] for node in consumer.nodes[:MOST_NODE_NAMES].tolist()]
    if resource == "pods":
        return Culprit(owner, replicas_field(owner), nodes, "pods", "takes pod slots", node_names=names)
    field, from_limit = largest_request(pod, resource, state)
    detail = f"reserves {format_amount(resource, request_of(pod, resource))} {resource} per pod"
    detail += ", through a limit that became its request" if from_limit else ""
    return Culprit(owner, field, nodes, resource, detail, is_from_limit=from_limit, node_names=names)
