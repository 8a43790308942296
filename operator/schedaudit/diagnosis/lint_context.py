"""Rules use this context to look for the findings that need no refused pod."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from schedaudit.api.trigger import Trigger
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.clock import STARTING_TIME, Clock
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.dead_nodes import DeadNodes
from schedaudit.diagnosis.graph import Conflict, RelationGraph
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.base import wanted_replicas
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


@dataclass
class LintContext:
    state: SimulationState
    subjects: Sequence[Workload]
    """These workloads are judged. They exclude those that were skipped or are deliberately idle."""
    short: Collection[Ref]
    """The trigger `now` leaves these workloads short."""
    graph: RelationGraph
    suspects: Mapping[Ref, Collection[Conflict]]
    triggers: Collection[Trigger]
    unjudged: Sequence[Workload] = ()
    """These workloads are in scope, but were skipped or are deliberately idle."""
    is_for_tenants: bool = False

    @property
    def clock(self) -> Clock:
        return self.state.clock

    @property
    def dead_nodes(self) -> DeadNodes:
        return DeadNodes.of(self.state)

    @cached_property
    def _unsettled(self) -> list[Workload]:
        return [w for w in self.subjects if w.has_unready_pods or w.ref in self.state.touched]

    def unsettled(self) -> Iterator[Workload]:
        """Yield the workloads that are not known to be short, but have a pod that is new, not ready or terminating."""
        return (workload for workload in self._unsettled if workload.ref not in self.short)

    def unstarted_pods(self, workload: Workload) -> list[tuple[Pod, int]]:
        """List the pods that have a node in this state and have not started, each with its node."""
        node_of = self.state.placement.node_of
        pods = (pod for pod in self.state.peek(workload).bound() if pod in node_of)
        return [(pod, node_of[pod]) for pod in pods if not pod.node or pod.phase == "Pending"]

    def is_overdue(self, pod: Pod) -> bool:
        """Return whether a real pod has had the time that it needs to start."""
        return bool(pod.uid) and self.clock.is_older(pod.created, STARTING_TIME)

    def audience(self, victim: Workload) -> Audience:
        return Audience(victim.ref.namespace, self.shape(victim).labels, self.is_for_tenants)

    def suspected_of(self, conflict: Conflict) -> list[Workload]:
        return [workload for workload in self.subjects if conflict in self.suspects.get(workload.ref, ())]

    @cached_property
    def pending_but_fitting(self) -> dict[Workload, list[tuple[Pod, int]]]:
        """This lists the unschedulable pods of workloads that are not short, each with the number of nodes that fit."""
        found: dict[Workload, list[tuple[Pod, int]]] = {}
        for workload in self.subjects:
            for pod in workload.pods if workload.has_unready_pods and workload.ref not in self.short else ():
                if pod.is_refused and (fits := int(self.state.feasibility(pod).feasible.sum())):
                    found.setdefault(workload, []).append((pod, fits))
        return found

    def admitted(self, workload: Workload) -> PodSpec:
        """Return the spec of a current live pod, which includes all mutations by admission, or else the next pod's."""
        controller, pods = workload.controller, workload.pods
        if controller and pods and not controller.previous_template and pods[0].owner == pods[-1].owner:
            return max(pods, key=lambda pod: pod.created).shape.spec
        return self.shape(workload).spec

    def shape(self, workload: Workload) -> PodShape:
        """Return the shape of the workload's next pod."""
        return shapes_of(workload, self.state.snapshot)[0]

    def reach(self, shape: PodShape) -> Mask:
        return self.state.placement.nodes.allowed_for(shape)

    def fitting_nodes(self, shape: PodShape, pods: int = 1) -> Mask:
        """Return the nodes that the pod may use and that could hold this many such pods when empty."""
        nodes = self.reach(shape)
        for resource, amount in shape.demands.requests.items():
            nodes = nodes & (self.state.placement.nodes.allocatable(resource) >= pods * amount)
        return nodes


def replicas_of(workload: Workload) -> int:
    """Return how many pods the workload keeps running, or 0 for DaemonSets and batch work, which have no replicas."""
    obj = workload.obj
    if isinstance(obj, Replicated):
        return wanted_replicas(workload, obj.spec.replicas)
    if workload.controller:
        return 0
    return sum(not pod.terminating and pod.shape.spec.restart_policy == "Always" for pod in workload.pods)
