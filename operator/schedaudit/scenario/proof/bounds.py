"""Capacity bounds show that the nodes with which a scenario ends cannot hold the pods, however those get there."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.job import Job
from schedaudit.scenario.run import Run
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.bare_pod import BarePodModel
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.controllers.stateful_set import StatefulSetModel

_LASTING_CAUSES = (Cause.AFFINITY, Cause.SPREAD)
"""A pod that was placed earlier stays where these would now refuse it, so a bound must leave them out."""


class FinalBounds:
    """The run must have ended. Its nodes are then those of every run, apart from what autoscalers add."""

    def __init__(self, run: Run, short_before: Mapping[Ref, int], volatile: Collection[Ref]) -> None:
        """The `volatile` workloads may lose other pods in another run, through a scale-down or preemption."""
        self._run, self._cluster, self._state = run, run.cluster, run.cluster.state
        self._short_before = short_before
        self._volatile = volatile
        self._groups = run.cluster.autoscalers.earlier_groups + run.cluster.autoscalers.groups

    def examine(self, refs: Collection[Ref]) -> tuple[set[Ref], set[Ref]]:
        """Return the workloads that the final nodes cannot hold, and those that an autoscaler might help."""
        state, too_many, helped = self._state, set[Ref](), set[Ref]()
        models = [state.model(workload) for workload in map(state.workloads.get, refs) if workload]
        with self._at_best():
            for model in (each for each in models if not isinstance(each, BarePodModel)):
                ref, pods = model.workload.ref, self._next_pods(model)
                more = [
                    0.0 if model.workload.is_daemon else self._cluster.autoscalers.most_pods(pod, self._groups)
                    for pod in pods
                ]
                if any(more):
                    helped.add(ref)
                if pods and not self._run.has_skipped_nodes and self._exceeds(model, pods, more):
                    too_many.add(ref)
        return too_many, helped

    @contextmanager
    def _at_best(self) -> Iterator[None]:
        """Take away every pod that could be elsewhere in another run, and every node that an autoscaler has added."""
        state, placement = self._state, self._state.placement
        with state.undo.fork():
            state.remove_pods([pod for pod in placement.node_of if not self._is_fixed(pod)])
            state.undo.assign(placement, "nominees", {})
            state.undo.assign(placement, "ignores", lambda refusal: refusal.cause in _LASTING_CAUSES)
            added = np.arange(placement.nodes.size) >= len(self._cluster.setting.plan.nodes)
            state.undo.assign(placement, "absent", ~placement.present | added)
            state.undo.assign(placement.storage, "assumed", {})
            yield

    def _is_fixed(self, pod: Pod) -> bool:
        workload = self._state.workloads.of(pod) if self._volatile else None
        is_volatile = workload is not None and workload.ref in self._volatile
        return pod.is_static or (bool(pod.uid and pod.node) and not is_volatile and not self._cluster.is_skipped(pod))

    def _next_pods(self, model: ControllerModel) -> list[Pod]:
        """List one of each kind of pod that needs a node."""
        if model.workload.is_daemon or model.may_pause:
            return model.next_pods()[:1]
        placed = {pod.name for pod in model.pods if pod in self._state.placement.node_of}
        return [
            pod
            for pod in model.next_pods()
            if pod.name not in placed and (not isinstance(model, StatefulSetModel) or model.is_current(pod))
        ]

    def _exceeds(self, model: ControllerModel, pods: list[Pod], more: list[float]) -> bool:
        state, workload = self._state, model.workload
        if model.may_pause or workload.obj is None or workload.is_like(Job, CronJob):
            return False
        excused = self._short_before.get(workload.ref, 0)
        staying = [pod for pod in model.pods if pod in state.placement.node_of]
        if isinstance(model, DaemonSetModel):
            served = state.placement.nodes.mask(state.placement.node_of[pod] for pod in staying)
            closed = model.eligible & ~(state.capacity(pods[0]).open | served)[: len(model.eligible)]
            return int(closed.sum()) > excused
        if not all(map(model.is_current, staying)):
            return False
        room = [state.capacity(pod).at_most() + extra for pod, extra in zip(pods, more, strict=True)]
        if len(pods) > 1 or pods[0].shape.new_claims:  # Each pod has volumes of its own.
            if room.count(0) > excused:
                return True
            common = model.new_pod(PodShape(pods[0].namespace, pods[0].labels, model.admitted().spec))
            room = [state.capacity(common).at_most() + self._cluster.autoscalers.most_pods(common, self._groups)]
        return len(staying) + room[0] < model.wanted - excused

    def lacks_resources_for(self, refs: Collection[Ref]) -> bool:
        """Return whether the pods that can run only on some nodes request more than those nodes have, all together."""
        state = self._state
        short = [
            model for ref in sorted(refs) if (model := state.models.get(ref)) and model.pending and self._must_run(ref)
        ]
        if self._run.has_skipped_nodes or self._groups:
            return False
        allowed = {
            model: self._allowed(next(iter(model.pending)).shape) for model in short if not model.workload.is_daemon
        }
        return any(
            self._lacks_on(nodes, allowed) for nodes in {each.tobytes(): each for each in allowed.values()}.values()
        )

    def _allowed(self, shape: PodShape) -> Mask:
        placement = self._state.placement
        return placement.nodes.allowed_for(shape) & placement.present

    def _must_run(self, ref: Ref) -> bool:
        workload = self._state.workloads.get(ref)
        is_replicated = workload is not None and workload.is_like(Replicated, DaemonSet)
        return is_replicated and ref in self._run.subjects and ref not in self._short_before

    def _lacks_on(self, nodes: Mask, short: Mapping[ControllerModel, Mask]) -> bool:
        state, placement = self._state, self._state.placement
        needed = Counter[str]()
        for model in (model for model, allowed in short.items() if not (allowed & ~nodes).any()):
            if all(map(model.is_current, model.pods)):
                requests = next(iter(model.pending)).shape.demands.requests_with_pod_slot
                needed.update({resource: amount * model.missing() for resource, amount in requests.items()})
        for shape, pods in placement.index.pods.items():
            here = [pod for pod, node in pods.items() if nodes[node] and not self._is_fixed(pod)]
            workload = state.workloads.of(here[0]) if here else None
            is_confined = workload and (workload.is_daemon or not (self._allowed(shape) & ~nodes).any())
            if here and not (
                workload and is_confined and self._must_run(workload.ref) and workload.ref not in self._volatile
            ):
                requests = shape.demands.requests_with_pod_slot
                needed.subtract({resource: amount * len(here) for resource, amount in requests.items()})
        return any(amount > np.maximum(placement.free[resource][nodes], 0).sum() for resource, amount in needed.items())
