"""A controller model creates and deletes one workload's pods in a simulation."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import ClassVar

from msgspec.structs import replace

from schedaudit.apiserver.admitted_pod import AdmittedPod
from schedaudit.apiserver.denial import Denial
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.simulation.core.reported_failures import reported_denial, reported_message
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count


class ControllerModel(ABC):
    """It changes its state only through the undo log. A bound pod is taken to become ready."""

    rolls_out: ClassVar[bool] = False
    scales: ClassVar[bool] = False

    def __init__(self, state: SimulationState, workload: Workload) -> None:
        self.state = state
        self.workload = workload
        self.undo = state.undo
        self.pods: dict[Pod, None] = {p: None for p in workload.pods if not p.terminating and (p.owner or p.is_live)}
        """These pods are bound or Pending."""
        self.leaving: dict[Pod, None] = {
            p: None for p in workload.pods if p.terminating and p in state.placement.node_of
        }
        self.pending: dict[Pod, None] = {pod: None for pod in self.pods if not pod.node}
        self.denial: tuple[Denial, Pod] | None = None
        """This is the last pod that the API server refused to create, with the reason."""
        self.preempted_by: Pod | None = None
        self.has_deferred_pods = False
        self.wanted = 0

    @property
    def preempted_by_another(self) -> Pod | None:
        """After a rise in its priority, a workload also preempts its own old pods. That does not make it a victim."""
        by = self.preempted_by
        return by if by and self.state.workloads.of(by) is not self.workload else None

    @abstractmethod
    def sync(self) -> None:
        """Create and delete pods, as the controller would on seeing the present state."""

    @abstractmethod
    def is_settled(self) -> bool:
        """Return whether every wanted pod is bound, so that `sync` would do nothing."""

    @abstractmethod
    def next_pods(self, rollout: bool = False) -> list[Pod]:
        """Return one of each kind of pod that it would create to replace its pods, or in a rollout."""

    def is_current(self, pod: Pod) -> bool:
        """Return whether the controller means to keep the pod."""
        return True

    def is_outdated(self, pod: Pod) -> bool:
        """Return whether a rollout is to replace the pod."""
        return not self.is_current(pod)

    @property
    def has_only_current_pods(self) -> bool:
        return all(map(self.is_current, self.pods))

    @property
    def goal(self) -> int:
        """It wants this many pods of its current revision. A canary step can ask for more than the replicas."""
        return self.wanted

    def missing(self) -> int:
        gated = sum(1 for pod in self.pending if pod.shape.spec.scheduling_gates)
        return max(0, self.goal - gated - self._current_pods_on_nodes())

    def _current_pods_on_nodes(self) -> int:
        return sum(1 for pod in self.pods if pod not in self.pending and self.is_current(pod))

    def fingerprint(self) -> Hashable:
        """Return what decides its next action, apart from its pods."""
        return self.wanted

    def start_rollout(self) -> None:
        raise TypeError(f"{self.workload.ref} has no rollout")

    def surge_and_unavailable(self) -> tuple[int, int]:
        return 0, 1

    @property
    def rolls_out_gradually(self) -> bool:
        """This is true if `surge_and_unavailable` says all about a rollout, so that the bounds for one apply."""
        return True

    @property
    def most_new_pods(self) -> int:
        """A new revision has at most this many pods during a rollout."""
        return self.wanted

    @property
    def keeps_old_pods(self) -> bool:
        """This is true if every new pod must be placed while the pod that it replaces still runs."""
        return False

    @property
    def may_pause(self) -> bool:
        """This is true if it may stop, for now, with pods of two revisions."""
        return False

    def why_old_pods_stay(self) -> str:
        """Say why a rollout whose new pods have no node makes no room for them."""
        if unavailable := self.surge_and_unavailable()[1]:
            return f"the rollout stops, since only {count(unavailable, 'pod')} may be unavailable"
        return "no old pod may stop, since maxUnavailable is or rounds to 0"

    def scale_to(self, replicas: int) -> None:
        self.undo.assign(self, "wanted", replicas)

    def admitted(self, template: PodTemplate | None = None) -> AdmittedPod:
        return AdmittedPod.of(self.workload, self.state.snapshot, template, self.state.may_guess)

    def bound(self) -> list[Pod]:
        return sorted((pod for pod in self.pods if pod not in self.pending), key=lambda pod: pod.name)

    @property
    def creates_old_pods(self) -> bool:
        """This is true if some of its new pods have an earlier template, so that no one pod stands for all."""
        return False

    def held_back_pods(self) -> list[Pod]:
        """List the bound pods of earlier revisions that a rollout is to leave as they are."""
        return []

    def new_pod(self, shape: PodShape, name: str = "") -> Pod:
        name = name or f"{self.workload.ref.name}-new-{self.state.pods_made}"
        return Pod(name, shape, self.workload.owner, created="~", ready=True)

    def creatable(self, lacking: int, pending: int, shape: PodShape) -> int:
        """Return how many of the lacking pods to create now, given how many equal ones are Pending."""
        state, limits = self.state, self.state.limits
        due = min(lacking, limits.pending_pods - pending)
        if due < lacking and any(state.quotas.counting(shape)):
            # Pending pods use up a quota, which can make the API server refuse other workloads' pods.
            most = limits.pending_pods_under_quota - pending
            if most < state.quotas.allowed(shape, lacking):  # Even that many would leave the quota with room.
                self.undo.assign(state, "understates_quota_use", True)
            else:
                due = min(lacking, most)
        if self.has_deferred_pods != (due < lacking):
            self.undo.assign(self, "has_deferred_pods", due < lacking)
        return due

    def create_deferred(self) -> None:  # noqa: B027 (most models defer none)
        """Create more of the pods that `creatable` left out, and do nothing else."""

    def kind_of(self, pod: Pod) -> Hashable:
        """Return a value that is equal for those of its pods that the filters cannot tell apart."""
        return pod.shape

    @property
    def creates_different_pods(self) -> bool:
        """This is true if, once a Pending pod is placed, the next may be more than another of the same."""
        return False

    def queued_like(self, pod: Pod) -> list[Pod]:
        """Return the queued pods of this one's kind, starting with itself."""
        return self.state.queue.pods[pod.shape]

    def uncreated_like(self, pod: Pod) -> int:
        """Return how many more pods like this Pending one it would create, if each were placed at once."""
        return 0

    def fill(self, nodes: list[int]) -> None:
        """Create that many of its next pods on these nodes, without asking the scheduler for each."""
        added = dict(zip(self._further_pods(len(nodes)), nodes, strict=True))
        self.undo.assign(self, "pods", self.pods | dict.fromkeys(added))
        self.state.create_bound(added)

    def _further_pods(self, number: int) -> list[Pod]:
        first = self.next_pods()[0]
        return [replace(first, name=f"{first.name}-{each}") for each in range(number)]

    def refusal(self, pod: Pod, admitted: AdmittedPod | None, with_quota: bool = True) -> Denial | None:
        """Return why the API server would refuse the pod now."""
        state, workload = self.state, self.workload
        return (
            state.quotas.claim_denial(pod, state.placement.storage)
            or (admitted.denial if admitted else None)
            or state.webhooks.denial(pod.shape, reported_message(workload, state.snapshot))
            or (state.quotas.denial(pod.shape) if with_quota else None)
            or reported_denial(workload, pod.shape, state)
        )

    def create(self, pod: Pod, admitted: AdmittedPod | None) -> bool:
        """Create the pod, and return whether the API server admits it."""
        state = self.state
        if denial := self.refusal(pod, admitted):
            self.undo.assign(self, "denial", (denial, pod))
            self.undo.put(state.denied, self.workload.ref, self)
            return False
        self.undo.put(self.pods, pod, None)
        self.undo.put(self.pending, pod, None)
        state.create(pod)
        return True

    def forget_denial(self) -> None:
        if self.denial:
            self.undo.assign(self, "denial", None)
            self.undo.drop(self.state.denied, self.workload.ref)

    def note_deleted(self, pod: Pod) -> None:
        self.undo.drop(self.pods, pod)
        self.undo.drop(self.pending, pod)


def wanted_replicas(workload: Workload, stated: int | None) -> int:
    if bounds := workload.replica_range:
        return bounds.applied_to(stated)
    return 1 if stated is None else stated
