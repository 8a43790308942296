"""This module lists what keeps Cluster Autoscaler or Karpenter from removing a node, under their default settings."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from schedaudit.api.explanation import ObstacleKind
from schedaudit.api.validation import parse_duration
from schedaudit.autoscaler.group import NodeGroup
from schedaudit.cluster.annotations import DO_NOT_DISRUPT, SAFE_LOCAL_VOLUMES, SAFE_TO_EVICT
from schedaudit.cluster.node import NODE_POOL, Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.requests import is_accelerator
from schedaudit.simulation.core.eviction import drained_pods, pdbs_of
from schedaudit.simulation.core.state import SimulationState
from schedaudit.text import listing

AutoscalerName = Literal["Karpenter", "Cluster Autoscaler", ""]
_SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
_KNOWN_CONTROLLERS = ("ReplicaSet", "StatefulSet", "Job", "ReplicationController")
_SYSTEM_POD_TIME = timedelta(hours=1)
_UTILIZATION = 0.5
EXPENDABLE = -10
"""Cluster Autoscaler ignores the pods of lower priority than this."""


class Block(NamedTuple):
    kind: ObstacleKind
    owner: Pod | Node
    detail: str


def autoscaler_of(node: Node, groups: Sequence[NodeGroup]) -> AutoscalerName:
    if NODE_POOL in node.labels:
        return "Karpenter"
    is_member = any(each.autoscaled and any(member.name == node.name for member in each.members) for each in groups)
    return "Cluster Autoscaler" if is_member else ""


def karpenter_blocks(number: int, state: SimulationState) -> Iterator[Block]:
    """Every pod counts, and bare pods and local storage do not matter. A pod's annotation may hold a duration."""
    node = state.placement.nodes.nodes[number]
    if node.annotation(DO_NOT_DISRUPT) == "true":
        yield Block("do-not-disrupt", node, f"has the annotation {DO_NOT_DISRUPT}")
    for pod in (pod for pod in state.placement.pods_on(number) if not pod.terminating):
        value = pod.annotation(DO_NOT_DISRUPT)
        if value == "true":
            yield Block("do-not-disrupt", pod, f"has the annotation {DO_NOT_DISRUPT}")
        elif (duration := _duration(value)) and not state.clock.is_older(pod.started or pod.created, duration):
            yield Block("do-not-disrupt", pod, f"has the annotation {DO_NOT_DISRUPT} for its first {value}")


def _duration(text: str) -> timedelta | None:
    try:
        return parse_duration(text)
    except ValueError:
        return None


def cluster_autoscaler_blocks(number: int, state: SimulationState) -> Iterator[Block]:
    placement, table = state.placement, state.placement.nodes
    node = table.nodes[number]
    if node.annotation(_SCALE_DOWN_DISABLED) == "true":
        yield Block("scale-down-disabled", node, f"has the annotation {_SCALE_DOWN_DISABLED}")
    gpus = [resource for resource, amount in node.allocatable.items() if amount and is_accelerator(resource)]
    used = {
        resource: 1 - placement.free[resource][number] / total
        for resource in gpus or ("cpu", "memory")
        if (total := table.allocatable(resource)[number])
    }
    if used and used[most := max(used, key=used.__getitem__)] >= _UTILIZATION:
        yield Block(
            "utilization", node, f"has {used[most]:.0%} of its {most} requested, and must be below {_UTILIZATION:.0%}"
        )
    for pod in drained_pods(state, number):
        if pod.annotation(SAFE_TO_EVICT) != "true" and pod.shape.priority >= EXPENDABLE:
            yield from _of_pod(pod, state)


def _of_pod(pod: Pod, state: SimulationState) -> Iterator[Block]:
    if (value := pod.annotation(SAFE_TO_EVICT)) in ("false", "on-completion"):
        yield Block("safe-to-evict", pod, f"has the annotation {SAFE_TO_EVICT}: {value}")
    if pod.owner is None:
        yield Block("bare-pod", pod, "has no controller")
    elif pod.owner.kind not in _KNOWN_CONTROLLERS:
        yield Block("custom-controller", pod, f"has pods of a {pod.owner.kind}, which is not a built-in controller")
    is_unprotected = pod.namespace == "kube-system" and not pdbs_of(pod.shape, state)
    if is_unprotected and not state.clock.is_older(pod.created, _SYSTEM_POD_TIME):
        yield Block(
            "system-pod", pod, "is in kube-system without a PodDisruptionBudget, and its pod is under an hour old"
        )
    safe = {name.strip() for name in pod.annotation(SAFE_LOCAL_VOLUMES).split(",")}
    local = (
        each
        for each in pod.shape.spec.volumes
        if each.host_path or (each.empty_dir and each.empty_dir.medium != "Memory")
    )
    if names := [each.name for each in local if each.name not in safe]:
        yield Block("local-storage", pod, f"has local storage in {listing(names)}")
