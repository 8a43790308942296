"""This module models the StatefulSet controller."""

from collections.abc import Hashable
from functools import cached_property
from itertools import filterfalse, islice

from schedaudit.apiserver.admitted_pod import current_revision, shape_at_ordinal
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.storage import PersistentVolumeClaim
from schedaudit.cluster.workloads.base import NEXT_REVISION, REVISION_HASH, resolve
from schedaudit.cluster.workloads.stateful_set import ORDINAL_LABELS, StatefulSet
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.state.pod_index import REPELS
from schedaudit.simulation.controllers.base import ControllerModel, wanted_replicas
from schedaudit.simulation.controllers.ordinals import PodsByOrdinal, ordinal_of
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


def _is_of(pod: Pod, revision: str) -> bool:
    return pod.labels.get(REVISION_HASH, revision) == revision


def _names_ordinals(shape: PodShape) -> bool:
    selectors = (rule.pods.labels for rule in shape.anti_affinity + shape.needs_others)
    return any(each.key in ORDINAL_LABELS for labels in selectors if labels for each in labels.requirements)


class StatefulSetModel(ControllerModel):
    rolls_out = True
    scales = True

    def __init__(self, state: SimulationState, workload: Workload) -> None:
        super().__init__(state, workload)
        assert isinstance(workload.obj, StatefulSet)
        self._spec = workload.obj.spec
        self._strategy = workload.obj.strategy
        self._is_ordered = self._spec.pod_management_policy != "Parallel"
        self._revision = current_revision(workload)
        self.wanted = wanted_replicas(workload, self._spec.replicas)
        self._by_ordinal = PodsByOrdinal(self.pods, self._ordinals, self.undo)
        self._is_updated = not any(map(self.is_outdated, self.pods))
        """This is set once no pod is outdated, and only a rollout changes that."""
        self._retired: dict[int, Pod] = {}
        """Pods below the partition come back as they were."""

    @property
    def _ordinals(self) -> range:
        return range(self._spec.first_ordinal, self._spec.first_ordinal + self.wanted)

    def _is_held_back(self, ordinal: int) -> bool:
        return ordinal - self._spec.first_ordinal < self._strategy.partition

    def is_outdated(self, pod: Pod) -> bool:
        if _is_of(pod, self._revision):
            return False
        return self._strategy.type != "OnDelete" and not self._is_held_back(ordinal_of(pod))

    def is_current(self, pod: Pod) -> bool:
        return 0 <= ordinal_of(pod) - self._spec.first_ordinal < self.wanted and not self.is_outdated(pod)

    @property
    def has_only_current_pods(self) -> bool:
        return self._by_ordinal.wanted_count == len(self.pods) if self._is_updated else super().has_only_current_pods

    def _current_pods_on_nodes(self) -> int:
        if not self._is_updated:
            return super()._current_pods_on_nodes()
        return self._by_ordinal.wanted_count - sum(map(self.is_current, self.pending))

    def is_settled(self) -> bool:
        return not self.pending and len(self.pods) == self.wanted and self.has_only_current_pods

    def fingerprint(self) -> Hashable:
        return self.wanted, self._revision

    def surge_and_unavailable(self) -> tuple[int, int]:
        # The API server keeps maxUnavailable only where its feature gate is on.
        is_stored = self.workload.obj is not None and self.workload.obj.is_live
        if not is_stored and not self.state.placement.supports(Feature.STATEFUL_SET_MAX_UNAVAILABLE):
            return 0, 1
        return 0, max(1, resolve(self._strategy.max_unavailable(1), self.wanted, round_up=False))

    def _pod(self, ordinal: int, revision: str) -> Pod:
        name = f"{self.workload.ref.name}-{ordinal}"
        before = self._retired.get(ordinal) or self._by_ordinal.get(ordinal)
        if self._is_held_back(ordinal):
            if before and before.labels.get(REVISION_HASH) != revision:
                return self.new_pod(before.shape, name)
            if self._oldest_pod:
                return self.new_pod(shape_at_ordinal(self._oldest_pod.shape, self.workload, ordinal), name)
        return self.new_pod(self.admitted().shape(revision, ordinal), name)

    @cached_property
    def _oldest_pod(self) -> Pod | None:
        """The snapshot has no ControllerRevisions, so this pod shows the template that applies below the partition."""
        newest = current_revision(self.workload)
        return min((pod for pod in self.workload.pods if not _is_of(pod, newest)), key=ordinal_of, default=None)

    @property
    def creates_old_pods(self) -> bool:
        return bool(self._strategy.partition and self._oldest_pod)

    def held_back_pods(self) -> list[Pod]:
        return [pod for pod in self.bound() if self.is_current(pod) and not _is_of(pod, self._revision)]

    def next_pods(self, rollout: bool = False) -> list[Pod]:
        differ = self._spec.volume_claim_templates or self._strategy.partition
        ordinals = self._ordinals[: len(self.pods) + 1 if differ else 1] or [self._spec.first_ordinal]
        return [self._pod(ordinal, NEXT_REVISION if rollout else self._revision) for ordinal in ordinals]

    def typical_added_pod(self, replicas: int) -> Pod | None:
        """Return a pod that stands for all that a scale-up adds, or None if some have volumes already."""
        added = range(self._ordinals.stop, self._spec.first_ordinal + replicas)
        if any(ordinal in added for ordinal in self._ordinals_with_claims):
            return None
        return self._pod(added.start, self._revision)

    @cached_property
    def _ordinals_with_claims(self) -> frozenset[int]:
        claims = self.state.snapshot.table(PersistentVolumeClaim, self.workload.ref.namespace)
        prefixes = (f"{each.metadata.name}-{self.workload.ref.name}-" for each in self._spec.volume_claim_templates)
        suffixes = (name.removeprefix(prefix) for prefix in prefixes for name in claims if name.startswith(prefix))
        return frozenset(int(suffix) for suffix in suffixes if suffix.isdecimal())

    def lacks_a_pod_with_claims(self) -> bool:
        """Return whether a pod whose PersistentVolumeClaims already exist has yet to be placed."""
        pods = (self._by_ordinal.get(each) for each in self._ordinals_with_claims if each in self._ordinals)
        return any(pod is None or pod in self.pending or self.is_outdated(pod) for pod in pods)

    def scale_to(self, replicas: int) -> None:
        super().scale_to(replicas)
        self._by_ordinal.want(self._ordinals)

    def start_rollout(self) -> None:
        self.undo.assign(self, "_revision", NEXT_REVISION)
        self.undo.assign(self, "_is_updated", False)

    def sync(self) -> None:
        self._create_missing()
        if self.denial:  # The controller gives up at the first error, before it deletes or updates any pod.
            return
        ordinals = self._ordinals
        # A Pending pod beyond the replicas does not hold up its own deletion.
        if self._is_ordered and (self.leaving or any(ordinal_of(pod) in ordinals for pod in self.pending)):
            return
        condemned = self._by_ordinal.condemned()
        for pod in condemned[: 1 if self._is_ordered else None]:
            self.state.delete(pod)
        if not (condemned and self._is_ordered):
            self._update()

    def create_deferred(self) -> None:
        self._create_missing()

    def kind_of(self, pod: Pod) -> Hashable:
        """Each of its pods has a shape of its own, since the labels hold the ordinal."""
        shape = pod.shape
        if shape.demands.has_volumes or _names_ordinals(shape):
            return shape
        return id(shape.spec), frozenset(label for label in pod.labels.items() if label[0] not in ORDINAL_LABELS)

    @property
    def creates_different_pods(self) -> bool:
        index, (next_pod, *_) = self.state.placement.index, self.next_pods()
        return bool(
            self._strategy.type == "OnDelete"
            or self._strategy.partition
            or self.kind_of(next_pod) is next_pod.shape
            or index.terms[REPELS].naming(ORDINAL_LABELS)
            or index.with_long_anti_affinity
            or any(self.state.quotas.counting(next_pod.shape))  # Each pod that is placed lets it use more of the quota.
        )

    def queued_like(self, pod: Pod) -> list[Pod]:
        queue, kind = self.state.queue, self.kind_of(pod)
        if kind is pod.shape:
            return [pod]
        waiting = (each for each in self.pending if each.shape in queue.pods and each.shape not in queue.unschedulable)
        return [
            pod,
            *sorted((each for each in waiting if each is not pod and self.kind_of(each) == kind), key=ordinal_of),
        ]

    def uncreated_like(self, pod: Pod) -> int:
        """Only the ordinals above all its pods count, and only if nothing tells their pods apart."""
        if pod.uid or self.wanted - len(self.pods) <= 1 or self.leaving or self.denial or self._strategy.partition:
            return 0
        ordinal = ordinal_of(pod)
        if self._by_ordinal.has_gaps or max(self._ordinals_with_claims, default=-1) >= ordinal:
            return 0
        is_first = all(ordinal_of(each) >= ordinal for each in self.pending) and self.is_current(pod)
        if not is_first or (self._is_ordered and len(self.pending) > 1) or _names_ordinals(pod.shape):
            return 0
        return self.wanted - self._by_ordinal.wanted_count

    def _further_pods(self, number: int) -> list[Pod]:
        pods = [self._pod(ordinal, self._revision) for ordinal in islice(self._by_ordinal.absent(), number)]
        self._by_ordinal.add(pods)
        return pods

    def _create_missing(self) -> None:
        still_leaving = {ordinal_of(pod) for pod in self.leaving}
        for ordinal in self._due_in_order(still_leaving) if self._is_ordered else self._due_in_parallel(still_leaving):
            if not self._by_ordinal.get(ordinal) and ordinal not in still_leaving:
                pod = self._pod(ordinal, self._revision)
                if not self.create(pod, self.admitted()):
                    return
                self._by_ordinal.add([pod])
            if self._is_ordered and (ordinal in still_leaving or self._by_ordinal.get(ordinal) in self.pending):
                return

    def _due_in_order(self, still_leaving: set[int]) -> range:
        """Skip the first ordinals, whose pods all have a node."""
        ordinals = self._ordinals
        absent = next(self._by_ordinal.absent(), ordinals.stop)
        waiting = (each for each in (*still_leaving, *map(ordinal_of, self.pending)) if each in ordinals)
        return range(min([absent, *waiting]), ordinals.stop)

    def _due_in_parallel(self, still_leaving: set[int]) -> list[int]:
        """The limit on Pending pods leaves out those that may fit elsewhere, for their volumes or older revision."""
        pods, held_back = self._by_ordinal, self._retired if self._strategy.partition else ()
        unique = self._ordinals_with_claims.union(filter(self._is_held_back, held_back))
        set_aside = pods.absent_among(unique | still_leaving)
        due = list(set_aside - still_leaving)
        if lacking := self.wanted - pods.wanted_count - len(set_aside):
            pending = len(self.pending) - sum(pods.get(ordinal) in self.pending for ordinal in unique)
            count = self.creatable(lacking, pending, self.admitted().shape(self._revision, self._spec.first_ordinal))
            due += islice(filterfalse(set_aside.__contains__, pods.absent()), max(0, count))
        return sorted(due)

    def _update(self) -> None:
        """Replace pods from the highest ordinal down, until too many replacements are not running."""
        if self._is_updated:
            return
        self.state.placement.work += len(self.pods) // 8
        if not any(map(self.is_outdated, self.pods)):
            self.undo.assign(self, "_is_updated", True)
            return
        allowed = self.surge_and_unavailable()[1]
        for ordinal in reversed(self._ordinals):
            pod = self._by_ordinal.get(ordinal)
            if pod and self.is_outdated(pod):
                self.state.delete(pod)
            elif pod and pod not in self.pending:
                continue
            allowed -= 1
            if not allowed:
                return

    def note_deleted(self, pod: Pod) -> None:
        super().note_deleted(pod)
        self._by_ordinal.remove(pod)
        self.undo.put(self._retired, ordinal_of(pod), pod)
