"""Karpenter checks a node before it replaces it, and leaves the node alone if anything is in the way."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from schedaudit.cluster.annotations import DO_NOT_DISRUPT
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.scenario.cluster import Cluster
from schedaudit.scenario.stages import Drains
from schedaudit.scenario.state import Observer
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.eviction import drained_pods, may_evict
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import settle


class Objections(NamedTuple):
    annotated: list[Node | Pod]
    """These have the annotation karpenter.sh/do-not-disrupt."""
    refused: list[Pod]
    """Their PodDisruptionBudgets allow no eviction."""
    short: list[ControllerModel]
    """Their pods would not fit elsewhere."""


def annotation_of(pod: Pod, key: str, state: SimulationState) -> str:
    """A pod that a simulation has created has the annotations of its template."""
    workload = None if pod.uid or pod.annotations else state.workloads.of(pod)
    if workload and workload.controller:
        return str(workload.controller.template.metadata.annotations.get(key, ""))
    return pod.annotation(key)


def not_to_disrupt(node: int, state: SimulationState) -> list[Node | Pod]:
    """The pods of DaemonSets and static pods count too. An annotation that holds a duration runs out, and does not."""
    obj, pods = state.placement.nodes.nodes[node], state.placement.pods_on(node)
    annotated = [pod for pod in pods if not pod.terminating and annotation_of(pod, DO_NOT_DISRUPT, state) == "true"]
    return [*([obj] if obj.annotation(DO_NOT_DISRUPT) == "true" else []), *annotated]


@contextmanager
def objections(cluster: Cluster, node: int, stage: Drains) -> Iterator[Objections]:
    """Within the block, the state shows the workloads that would be short."""
    state, pods = cluster.state, drained_pods(cluster.state, node)
    found = Objections(not_to_disrupt(node, state), [pod for pod in pods if not may_evict(pod, state)], [])
    if stage.procedure.when_blocked != "skip":  # With a terminationGracePeriod, only the last check is left.
        found = Objections([], [], [])
    if any(found):
        yield found
        return
    replacement, pods = stage.new[node], [pod for pod in pods if not cluster.is_skipped(pod)]
    with state.undo.fork():
        state.undo.assign(state, "observer", Observer())
        models = [state.model(each) for each in dict.fromkeys(map(state.workloads.of, pods)) if each]
        before = [model.missing() for model in models]
        if not cluster.placement.present[replacement]:
            cluster.join([replacement])
        cluster.cordon([node])
        state.lose(pods)
        settle(state)
        while cluster.autoscalers.respond():
            settle(state)
        yield found._replace(
            short=[m for m, old in zip(models, before, strict=True) if m.pending and m.missing() > old]
        )
