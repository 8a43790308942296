"""What rules look at to find hazards: the cluster as the snapshot has it, with no trigger played."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.graph import Conflict, RelationGraph
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.base import wanted_replicas
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


class StaticFinding(NamedTuple):
    victim: Workload
    summary: str
    culprits: Sequence[Blame] = ()
    """The worst first. Only the first ten are shown."""
    more_culprits: int = 0
    """How many there are beyond `culprits`."""
    advice: Sequence[str] = ()
    missing: int = 0
    scheduler_message: str | None = None


@dataclass
class LintContext:
    state: SimulationState
    subjects: Sequence[Workload]
    """The workloads to judge, less those that were skipped or are idle on purpose."""
    short: Collection[Ref]
    """Those that `now` leaves short."""
    clock: Clock
    graph: RelationGraph
    suspects: Mapping[Ref, Collection[Conflict]]

    def suspected_of(self, conflict: Conflict) -> list[Workload]:
        return [workload for workload in self.subjects if conflict in self.suspects.get(workload.ref, ())]

    @cached_property
    def refused_in_vain(self) -> dict[Workload, list[tuple[Pod, int]]]:
        """Of the workloads that are not short: the pods that the scheduler has refused, with the nodes that fit."""
        found: dict[Workload, list[tuple[Pod, int]]] = {}
        for workload in self.subjects:
            for pod in workload.pods if workload.ref not in self.short else ():
                is_refused = pod.waiting and pod.waiting.reason and not pod.shape.spec.scheduling_gates
                if is_refused and not pod.terminating and (fits := int(self.state.feasibility(pod).feasible.sum())):
                    found.setdefault(workload, []).append((pod, fits))
        return found

    def admitted(self, workload: Workload) -> PodSpec:
        """The spec of a live pod of its present template, which shows all that admission does; else the next pod's."""
        controller, pods = workload.controller, workload.pods
        if controller and pods and not controller.previous_template and pods[0].owner == pods[-1].owner:
            return max(pods, key=lambda pod: pod.created).shape.spec
        return self.shape(workload).spec

    def shape(self, workload: Workload) -> PodShape:
        """That of its next pod."""
        return shapes_of(workload, self.state.snapshot)[0]

    def reach(self, shape: PodShape) -> Mask:
        return self.state.placement.nodes.allowed_for(shape)

    def able(self, shape: PodShape, pods: int = 1) -> Mask:
        """Those in its reach that, when empty, hold so many of its pods."""
        nodes = self.reach(shape)
        for resource, amount in shape.demands.requests.items():
            nodes = nodes & (self.state.placement.nodes.allocatable(resource) >= pods * amount)
        return nodes


def replicas_of(workload: Workload) -> int:
    """How many pods it keeps running side by side; 0 for DaemonSets and batch work, which have no replicas."""
    obj = workload.obj
    if isinstance(obj, Replicated):
        return wanted_replicas(workload, obj.spec.replicas)
    if workload.controller:
        return 0
    return sum(not pod.terminating and pod.shape.spec.restart_policy == "Always" for pod in workload.pods)
