"""This module models the Deployment controller and the ReplicaSet controller."""

from collections import Counter
from collections.abc import Hashable

from schedaudit.apiserver.admitted_pod import current_revision
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.workloads.base import NEXT_REVISION, Replicated
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.simulation.controllers.base import ControllerModel, wanted_replicas
from schedaudit.simulation.core.state import ScaleDown, SimulationState
from schedaudit.snapshot.workload import Workload


class Revision:
    """A revision stands for one ReplicaSet."""

    def __init__(self, hash_: str, target: int = 0, template: PodTemplate | None = None) -> None:
        self.hash = hash_
        self.target = target
        self.template = template
        """None stands for the workload's current template."""
        self.pods: dict[Pod, None] = {}


class DeploymentModel(ControllerModel):
    rolls_out = True
    scales = True

    def __init__(self, state: SimulationState, workload: Workload) -> None:
        super().__init__(state, workload)
        assert isinstance(workload.obj, Replicated)
        self._label = workload.revision_label
        self._deployment = workload.obj if isinstance(workload.obj, Deployment) else None
        self.wanted = wanted_replicas(workload, workload.obj.spec.replicas)
        self._of_pod: dict[Pod, Revision] = {}
        self._old, self._new = self._read_revisions()
        active = [revision for revision in (*self._old, self._new) if revision.target]
        if (
            len(active) == 1
            and (active[0] is self._new or workload.current_replica_set is None)
            and not self._recreates
        ):
            active[0].target = self.wanted  # A change of `replicas` is applied before a change of template.

    def _read_revisions(self) -> tuple[tuple[Revision, ...], Revision]:
        new = Revision(current_revision(self.workload))
        by_name: dict[str, Revision] = {}
        for replica_set in self.workload.replica_sets:
            hash_ = replica_set.template.metadata.labels.get(self._label) or replica_set.name
            by_name[replica_set.name] = new if hash_ == new.hash else Revision(hash_, 0, replica_set.template)
            by_name[replica_set.name].target = replica_set.spec.wanted
        known = set(by_name)
        for pod in self.pods:
            name = pod.owner.name if pod.owner else ""
            if name not in known:
                hash_ = pod.labels.get(self._label, new.hash) if self._deployment else new.hash
                name = f"{name}/{hash_}"
                if name not in by_name:
                    by_name[name] = new if hash_ == new.hash else Revision(hash_, 0, self.workload.template_of(pod))
                by_name[name].target += 1
            revision = self._of_pod[pod] = by_name[name]
            revision.pods[pod] = None
        return tuple(r for r in by_name.values() if r is not new and (r.target or r.pods)), new

    @property
    def _recreates(self) -> bool:
        return bool(self._deployment and self._deployment.strategy.type == "Recreate")

    def is_settled(self) -> bool:
        return not self._old and not self.pending and len(self.pods) == self.wanted == self._new.target

    def is_current(self, pod: Pod) -> bool:
        return self._of_pod.get(pod) is self._new

    def _current_pods_on_nodes(self) -> int:
        return len(self._new.pods) - self._pending_in(self._new)

    def _pending_in(self, revision: Revision) -> int:
        has_all = len(revision.pods) == len(self.pods)
        return len(self.pending) if has_all else len(self.pending.keys() & revision.pods.keys())

    def fingerprint(self) -> Hashable:
        return self.wanted, self._new.hash, self._new.target, *[revision.target for revision in self._old]

    def surge_and_unavailable(self) -> tuple[int, int]:
        return self._deployment.surge_and_unavailable(self.wanted) if self._deployment else (0, self.wanted)

    def next_pods(self, rollout: bool = False) -> list[Pod]:
        return [self.new_pod(self.admitted().shape(NEXT_REVISION if rollout else self._new.hash))]

    def start_rollout(self) -> None:
        self.undo.assign(self, "_old", (*self._old, self._new))
        self.undo.assign(self, "_new", Revision(NEXT_REVISION))

    def sync(self) -> None:
        if self._deployment and self._deployment.spec.paused and self._old:
            pass
        elif self._recreates:
            for revision in self._old:
                self._resize(revision, 0)
            old_hashes = {revision.hash for revision in self._old}
            lingering = any(pod.labels.get(self._label) in old_hashes for pod in self.leaving)
            if not lingering and not any(revision.pods for revision in self._old):
                self._resize(self._new, self.wanted)
        else:
            surge, unavailable = self.surge_and_unavailable()
            while self._grow_new(surge) or self._shrink_old(unavailable):
                pass
        for revision in (*self._old, self._new):
            self._sync_pods(revision)

    def create_deferred(self) -> None:
        for revision in (*self._old, self._new):
            if len(revision.pods) < revision.target:
                self._sync_pods(revision)

    def _resize(self, revision: Revision, target: int) -> bool:
        changed = revision.target != target
        if changed:
            self.undo.assign(revision, "target", target)
        return changed

    def _available(self, revision: Revision) -> int:
        return min(revision.target, len(revision.pods) - self._pending_in(revision))

    def _grow_new(self, surge: int) -> bool:
        spare = self.wanted + surge - sum(r.target for r in self._old) - self._new.target
        return self._resize(self._new, min(self.wanted, self._new.target + max(0, spare)))

    def _shrink_old(self, unavailable: int) -> bool:
        must_stay = self.wanted - unavailable
        budget = sum(revision.target for revision in self._old) + self._available(self._new) - must_stay
        if budget <= 0:
            return False
        changed = False
        for revision in self._old:  # Replicas that are not available go first, at no cost.
            cut = min(budget, revision.target - self._available(revision))
            changed |= self._resize(revision, revision.target - cut)
            budget -= cut
        spare = sum(map(self._available, (*self._old, self._new))) - must_stay
        for revision in self._old:
            cut = max(0, min(spare, revision.target))
            changed |= self._resize(revision, revision.target - cut)
            spare -= cut
        return changed

    def _shape_of(self, revision: Revision) -> PodShape:
        return self.admitted(revision.template).shape(revision.hash)

    def _sync_pods(self, revision: Revision) -> None:
        excess = len(revision.pods) - revision.target
        if excess > 0:
            self.undo.assign(
                self.state, "scale_downs", (*self.state.scale_downs, ScaleDown(self._ranked(revision), excess))
            )
        elif excess < 0:
            admitted = self.admitted(revision.template)
            shape, pending = self._shape_of(revision), self._pending_in(revision)
            for _ in range(self.creatable(-excess, pending, shape)):
                pod = self.new_pod(shape)
                if not self.create(pod, admitted):
                    break
                self.undo.put(revision.pods, pod, None)
                self.undo.put(self._of_pod, pod, revision)

    def uncreated_like(self, pod: Pod) -> int:
        lacking = self._new.target - len(self._new.pods)
        return lacking if self.has_deferred_pods and pod.shape is self._shape_of(self._new) else 0

    def _further_pods(self, number: int) -> list[Pod]:
        pods = super()._further_pods(number)
        self.undo.assign(self._new, "pods", self._new.pods | dict.fromkeys(pods))
        self.undo.assign(self, "_of_pod", self._of_pod | dict.fromkeys(pods, self._new))
        return pods

    def _ranked(self, revision: Revision) -> list[tuple[tuple[int, ...], Pod]]:
        """Sort the pods in the ReplicaSet controller's order of deletion, as far as it can be foreseen."""
        node_of = self.state.placement.node_of
        pods_on_node = Counter(node_of.get(pod) for pod in self.pods)

        def rank(pod: Pod) -> tuple[int, ...]:
            return (
                pod not in self.pending,
                pod.phase != "Pending",
                pod.ready,
                pod.deletion_cost,
                -pods_on_node[node_of.get(pod)],
            )

        return sorted(((rank(pod), pod) for pod in revision.pods), key=lambda pair: (pair[0], pair[1].name))

    def note_deleted(self, pod: Pod) -> None:
        super().note_deleted(pod)
        if revision := self._of_pod.get(pod):
            self.undo.drop(revision.pods, pod)


class ReplicaSetModel(DeploymentModel):
    rolls_out = False
