"""The simulation state holds the placement, the scheduling queue, the quotas and the active controllers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from schedaudit.apiserver.denial import Denier
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.hashing import summable_hash
from schedaudit.limits import DEFAULT_LIMITS, Limits
from schedaudit.memo import Memo
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.core.queue import Queue
from schedaudit.simulation.core.quota_usage import Quotas
from schedaudit.simulation.core.webhooks import Webhooks
from schedaudit.snapshot.workload import Workload, WorkloadIndex

if TYPE_CHECKING:
    from schedaudit.simulation.controllers.base import ControllerModel


class ScaleDown(NamedTuple):
    """A controller will delete `excess` of these pods."""

    ranked: list[tuple[tuple[int, ...], Pod]]
    """They are in the controller's order. Its choice among pods of equal rank cannot be foreseen."""
    excess: int


class SimulationState:
    """Every change goes into the placement's undo log, so `undo.fork()` forks the whole state."""

    def __init__(
        self,
        placement: Placement,
        profiles: Profiles,
        new_model: Callable[["SimulationState", Workload], "ControllerModel"],
        limits: Limits = DEFAULT_LIMITS,
        clock: Clock | None = None,
    ) -> None:
        """Without a `clock`, every object counts as new."""
        self.clock = clock or Clock(datetime.fromtimestamp(0, UTC))
        self.placement = placement
        self.snapshot = placement.snapshot
        self.undo = placement.undo
        self.profiles = profiles
        self.limits = limits
        self.new_model = new_model
        self.workloads = WorkloadIndex(self.snapshot)
        self.queue = Queue(placement, limits.queueing_hints)
        self.quotas = Quotas(self.snapshot, self.undo)
        self.models: dict[Ref, ControllerModel] = {}
        self.unsynced: dict[Ref, ControllerModel] = {}
        """These controllers have changes to act on."""
        self.denied: dict[Ref, ControllerModel] = {}
        self.terminating: dict[Pod, None] = {}
        self.scale_downs: tuple[ScaleDown, ...] = ()
        self.to_evict: tuple[Pod, ...] = ()
        self.touched: dict[Ref, ControllerModel] = {}
        """The present trigger has involved these controllers."""
        self.participants: frozenset[Ref] | None = None
        """If this is set, only these workloads act. Other workloads' pods may leave, but none are created."""
        self.abandoned: set[Ref] = set()
        """These workloads take too much work to simulate. They no longer act, whatever is undone."""
        self.last_tried: Pod | None = None
        """The scheduler last found a node for this pod."""
        self.may_guess = True
        self.understates_quota_use = False
        """A limit has kept a controller from creating pods that a quota would count, so no proof holds."""
        self.ever_preempted: set[Ref] = set()
        """These workloads lost a pod to preemption, even if that has been undone since."""
        self.memo = Memo()
        """The undo log does not cover it, so its values must hold in every state."""
        self.pods_made = 0
        self.digest = 0
        """It is equal in two states whose pods are on the same nodes, however they got there."""

    @cached_property
    def webhooks(self) -> Webhooks:
        return Webhooks(self)

    @property
    def is_large(self) -> bool:
        return self.placement.nodes.size > self.limits.large_cluster_nodes

    def feasibility(self, pod: Pod) -> Feasibility:
        return Feasibility.of(pod, self.placement, self.profiles.of(pod.shape))

    def capacity(self, pod: Pod) -> Capacity:
        """Work out how many more such pods fit. Every bound, proof and scale-up asks this one function."""
        return Capacity(self.feasibility(pod))

    @contextmanager
    def without(self, pods: Iterable[Pod]) -> Iterator[None]:
        """Take pods off their nodes for a moment, unknown to their controllers, to see what would fit instead."""
        with self.undo.fork():
            self.remove_pods(pods)
            yield

    def model(self, workload: Workload) -> "ControllerModel":
        """Return the workload's controller model, which takes part in the simulation from now on."""
        model = self.models.get(workload.ref)
        if model is None:
            model = self.new_model(self, workload)
            self.undo.put(self.models, workload.ref, model)
            if self.takes_part(workload.ref):
                for pod in sorted((pod for pod in model.pods if not pod.node), key=lambda pod: pod.created):
                    self._enqueue(pod)
        return model

    def peek(self, workload: Workload) -> "ControllerModel":
        """Return the workload's controller model for reading only."""
        return self.models.get(workload.ref) or self.new_model(self, workload)

    def continue_with(self, models: Collection["ControllerModel"]) -> None:
        """Let only these workloads act from now on, and retry their Pending pods. Use it in a fork."""
        self.undo.assign(self, "participants", frozenset(model.workload.ref for model in models))
        self.undo.assign(self, "queue", Queue(self.placement, self.limits.queueing_hints))
        for pod in sorted((pod for model in models for pod in model.pending), key=lambda pod: (pod.created, pod.name)):
            self._enqueue(pod)

    def takes_part(self, ref: Ref) -> bool:
        return (self.participants is None or ref in self.participants) and ref not in self.abandoned

    def abandon(self, model: "ControllerModel") -> None:
        self.abandoned.add(model.workload.ref)
        self.undo.drop(self.unsynced, model.workload.ref)
        for pod in model.pending:
            self.queue.remove(pod)

    def wake(self, model: "ControllerModel") -> None:
        ref = model.workload.ref
        if ref not in self.unsynced and self.takes_part(ref):
            self.undo.put(self.unsynced, ref, model)
        if ref not in self.touched:
            self.undo.put(self.touched, ref, model)

    def _owner(self, pod: Pod) -> "ControllerModel | None":
        workload = self.workloads.of(pod)
        return self.model(workload) if workload else None

    def _note(self, pod: Pod, node: int, sign: int) -> None:
        self.undo.assign(self, "digest", self.digest + sign * summable_hash((pod.shape, node, pod.terminating)))

    def _enqueue(self, pod: Pod) -> None:
        if not pod.shape.spec.scheduling_gates and not self.profiles.of(pod.shape).unmodelled:
            self.queue.push(pod)

    def create(self, pod: Pod) -> None:
        self.placement.work += 2
        self.undo.assign(self, "pods_made", self.pods_made + 1)
        self.quotas.charge(pod.shape, 1)
        self.quotas.charge_claims(pod, self.placement.storage)
        self._note(pod, -1, 1)
        self._enqueue(pod)

    def _dequeue(self, pod: Pod) -> None:
        self.queue.remove(pod)
        self._note(pod, -1, -1)
        nominated = self.placement.nominees.get(pod)
        if nominated is not None:
            self.undo.drop(self.placement.nominees, pod)
            self.queue.after_departures([(pod.shape, nominated)])

    def bind(self, pod: Pod, node: int) -> None:
        self._dequeue(pod)
        self._place(pod, node)
        self._after_arrival(pod)
        if model := self._owner(pod):
            self.undo.drop(model.pending, pod)
            self.wake(model)
            if model.has_deferred_pods and len(model.pending) == 1:
                model.create_deferred()  # They would have been queued already, so no other pods may overtake them.

    def create_bound(self, nodes: Mapping[Pod, int]) -> None:
        """Add pods that differ at most in their ordinals to these nodes, past admission and the queue."""
        for pod, node in nodes.items():
            self._place(pod, node)
        self.undo.assign(self, "pods_made", self.pods_made + len(nodes))
        for pod in islice(nodes, 1):
            self.quotas.charge(pod.shape, len(nodes))
            self._after_arrival(pod)

    def _place(self, pod: Pod, node: int) -> None:
        if pod.shape.demands.has_volumes:
            self.placement.storage.bind_claims(pod, node)
        if pod.shape.demands.may_use_devices:
            self.placement.devices.allocate(pod, node)
        self.placement.add(pod, node)
        self._note(pod, node, 1)

    def _after_arrival(self, pod: Pod) -> None:
        self.queue.after_arrival(pod.shape)
        for refused in list(self.denied.values()) if self.denied and self.webhooks.is_served_by(pod.shape) else ():
            if refused.denial and refused.denial[0].denier is Denier.WEBHOOK:
                self.wake(refused)

    def delete(self, pod: Pod) -> None:
        """A bound pod stays on its node, terminating, until `finish`."""
        if model := self._owner(pod):
            model.note_deleted(pod)
            self.wake(model)
        if pod not in self.placement.node_of:
            self._dequeue(pod)
            self._release_quota(pod)
            return
        leaving = replace(pod, terminating=True)
        node = self.placement.remove(pod)
        self.placement.add(leaving, node)
        self._note(pod, node, -1)
        self._note(leaving, node, 1)
        self.undo.put(self.terminating, leaving, None)
        if model:
            self.undo.put(model.leaving, leaving, None)
        self.queue.after_arrival(pod.shape)  # Spread constraints stop counting it at once.

    def finish(self, pods: Iterable[Pod]) -> None:
        """Remove terminating pods for good."""
        gone = []
        for pod in list(pods):
            node = self.placement.remove(pod)
            gone.append((pod.shape, node))
            self._note(pod, node, -1)
            self.undo.drop(self.terminating, pod)
            self._release_quota(pod)
            workload = self.workloads.of(pod)
            if workload and (model := self.models.get(workload.ref)):
                self.undo.drop(model.leaving, pod)
                self.wake(model)
        self.queue.after_departures(gone)

    def lose(self, pods: Iterable[Pod]) -> None:
        """Remove bound pods at once, because their nodes are lost. The caller retries the queue."""
        for pod in pods:
            if model := self._owner(pod):
                model.note_deleted(pod)
                self.wake(model)
            self._note(pod, self.placement.remove(pod), -1)
            self._release_quota(pod)

    def remove_pods(self, pods: Iterable[Pod]) -> None:
        """Take pods off their nodes, unknown to their controllers, to see what would fit without them."""
        for pod in pods:
            if pod in self.placement.node_of:
                self.placement.remove(pod)

    def preempt(self, pod: Pod, node: int, evicted: list[Pod]) -> None:
        """The node is reserved for the pod while the preempted pods leave, so this can be one step."""
        self.evict_for(pod, evicted)
        self.bind(pod, node)

    def evict_for(self, pod: Pod, evicted: list[Pod]) -> None:
        for other in evicted:
            if not other.terminating:
                self.delete(other)
                if model := self._owner(other):
                    self.undo.assign(model, "preempted_by", pod)
                    self.ever_preempted.add(model.workload.ref)
        self.finish(other if other.terminating else replace(other, terminating=True) for other in evicted)

    def _release_quota(self, pod: Pod) -> None:
        self.quotas.charge(pod.shape, -1)
        for ref, model in self.denied.items():
            if ref.namespace == pod.namespace:
                self.wake(model)
