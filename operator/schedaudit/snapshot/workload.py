"""This module groups pods into workloads. A pod's workload is its highest owner whose controller is modelled."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, partial

from msgspec.structs import replace

from schedaudit.cluster.annotations import HELM_HOOK, NAMESPACE_NODE_SELECTOR
from schedaudit.cluster.autoscaling import HorizontalPodAutoscaler, ScaledObject, ScaleTarget, VerticalPodAutoscaler
from schedaudit.cluster.meta import Origin, Owner, Ref
from schedaudit.cluster.namespace_objects import (
    Event,
    LimitRange,
    Namespace,
    PriorityClass,
    RuntimeClass,
    ServiceAccount,
)
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.selectors import LabelSelector
from schedaudit.cluster.template_equality import same_template
from schedaudit.cluster.workloads import WORKLOAD_KINDS, behaves_like
from schedaudit.cluster.workloads.base import REVISION_HASH, Controller, HasStatus, Replicated
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.job import Job
from schedaudit.cluster.workloads.replica_set import ReplicaSet
from schedaudit.memo import Memo
from schedaudit.snapshot.provider import is_managed
from schedaudit.snapshot.replica_range import ReplicaRange
from schedaudit.snapshot.snapshot import Scope, Snapshot

_CHILD_KINDS = {kind.child_kind for kind in WORKLOAD_KINDS.values()}
_OWNERS_OF_REPLICA_SETS = [kind for kind in WORKLOAD_KINDS.values() if issubclass(kind, Deployment)]
_OWNERS_FIRST = sorted(WORKLOAD_KINDS.values(), key=lambda kind: kind.__name__ in _CHILD_KINDS)


class Workload:
    """`obj` is the controller's object, the bare Pod, or None for the pods of a controller that is not modelled."""

    __slots__ = (
        "__dict__",  # It holds the cached properties.
        "controller",
        "finished_pods",
        "horizontal_autoscaler",
        "jobs",
        "memo",
        "obj",
        "pods",
        "ref",
        "replica_sets",
        "scaled_object",
        "template_holder",
        "uid",
        "vertical_autoscaler",
    )

    def __init__(self, ref: Ref, obj: Controller | Pod | None, uid: str = "") -> None:
        self.ref = ref
        self.obj = obj
        self.controller = obj if isinstance(obj, Controller) else None
        self.uid = uid
        self.pods: list[Pod] = []
        """These pods have not finished. They are sorted by name."""
        self.finished_pods: list[Pod] = []
        self.replica_sets: list[ReplicaSet] = []
        self.jobs: list[Job] = []
        self.horizontal_autoscaler: HorizontalPodAutoscaler | None = None
        self.scaled_object: ScaledObject | None = None
        self.vertical_autoscaler: VerticalPodAutoscaler | None = None
        self.template_holder = ref
        """The pod template is written in this object."""
        self.memo = Memo()
        """It may hold whatever follows from the workload's parts and from the objects that admit its pods."""

    def __repr__(self) -> str:
        return f"Workload({self.ref})"

    def is_like(self, *kinds: type[Controller]) -> bool:
        """Return whether its kind is or extends one of these, even if the snapshot lacks its object."""
        return behaves_like(self.ref.kind, *kinds)

    @property
    def is_daemon(self) -> bool:
        return self.is_like(DaemonSet)

    @property
    def revision_label(self) -> str:
        """This label holds the hash of the template from which a pod was made."""
        return next(iter(self.controller.revision_labels if self.controller else ()), REVISION_HASH)

    @property
    def replica_range(self) -> ReplicaRange | None:
        return ReplicaRange.of(self.horizontal_autoscaler, self.scaled_object)

    @property
    def max_replicas(self) -> int:
        """An autoscaler may raise the replicas to this many. It is 0 if none does."""
        return bounds.most if (bounds := self.replica_range) and bounds.grows else 0

    @property
    def is_suspended(self) -> bool:
        """This is true if it is meant to have no pods. One that an autoscaler will start again is not suspended."""
        obj, bounds = self.controller, self.replica_range
        if obj is None or not obj.is_suspended:
            return False
        is_paused = isinstance(obj, Deployment) and obj.spec.paused
        return is_paused or not (bounds and (bounds.at_zero or (bounds.at_zero == 0 and bounds.grows)))

    @property
    def owner(self) -> Owner:
        """A pod that a simulation creates for the workload has this owner reference."""
        return Owner(self.ref.kind, self.ref.name, f"{self.ref.group}/v1", self.uid, True)

    @property
    def selector(self) -> LabelSelector | None:
        return self.controller.selector if self.controller else None

    @property
    def labels(self) -> dict[str, str]:
        return self.obj.labels if self.obj else self.pods[0].labels

    @property
    def origin(self) -> Origin | None:
        return self.obj.origin if self.obj else next((pod.origin for pod in self.pods), None)

    def annotation(self, key: str) -> str:
        return self.obj.annotation(key) if self.obj else ""

    @property
    def managed_by(self) -> list[Ref]:
        owner = self.controller.metadata.controller if self.controller else None
        return [owner.ref(self.ref.namespace)] if owner else []

    def field(self, in_pod: str) -> str:
        """Return the path in the workload's object of a pod's field, such as `spec.tolerations`."""
        return f"{self.controller.template_field}.{in_pod}" if self.controller else in_pod

    @cached_property
    def current_replica_set(self) -> ReplicaSet | None:
        if not isinstance(self.obj, Deployment):
            return None
        obj, newest_first = self.obj, reversed(self.replica_sets)
        if hash_ := obj.observed_revision:
            return next(
                (rs for rs in newest_first if rs.template.metadata.labels.get(self.revision_label) == hash_), None
            )
        return next((rs for rs in newest_first if same_template(obj.as_written(rs.template), obj.template)), None)

    def template_of(self, pod: Pod) -> PodTemplate | None:
        """Return the template from which a live pod was made, if it is known."""
        controller = self.controller
        if controller is None or pod.owner is None:
            return None
        for child in (*self.replica_sets, *self.jobs):
            if child.name == pod.owner.name:
                return child.template
        if controller.child_kind:
            # Even without the ReplicaSets or Jobs, the template is known if all the pods have one owner.
            known = not self.replica_sets and all(other.owner == pod.owner for other in self.pods)
        else:
            known = controller.has_observed(pod.labels)
        return (controller.previous_template or controller.template) if known else None

    @property
    def parts(self) -> tuple[object, ...]:
        autoscalers = self.horizontal_autoscaler, self.scaled_object, self.vertical_autoscaler
        return self.obj, self.pods, self.finished_pods, self.replica_sets, self.jobs, autoscalers

    @property
    def has_pods_left_out(self) -> bool:
        """This is true if its status counts pods, and the snapshot holds none of them."""
        status = (
            self.obj.status if isinstance(self.obj, HasStatus) and not self.pods and not self.finished_pods else None
        )
        return bool(status and (status.replicas or status.current_number_scheduled or status.active))

    @cached_property
    def has_unready_pods(self) -> bool:
        """This is true if any of its pods is Pending, not ready or terminating, as few are in a healthy cluster."""
        return any(not pod.ready or pod.terminating for pod in self.pods) or any(
            pod.terminating for pod in self.finished_pods
        )

    @cached_property
    def has_sample_pod(self) -> bool:
        """This is true if one of its pods shows what webhooks add. Otherwise that is inferred from its namespace."""
        if self.controller:
            return any(map(self.template_of, self.pods or self.finished_pods))
        return all(pod.phase == "Running" for pod in self.pods)


class _Namespace:
    def __init__(self, scope: Scope, has_node_selector: bool, earlier: "_Namespace | None") -> None:
        self._has_node_selector = has_node_selector
        """Any workload's pod may then show whether the selector is enforced."""
        self.workloads: dict[Ref, Workload] = {}
        self.by_owner: dict[tuple[str, str, str], Workload] = {}
        """The key is the group, kind and name of a workload, or of one of its ReplicaSets or Jobs."""
        for model in _OWNERS_FIRST:
            for _, controller in sorted(scope.table(model).items()):
                self._add_controller(controller, scope)
        pods = scope.table(Pod)
        for pod in map(pods.__getitem__, sorted(pods)):
            workload = self.find(pod) or self._add_owner(pod)
            if workload:
                (workload.finished_pods if pod.finished else workload.pods).append(pod)
        for workload in self.workloads.values():
            workload.replica_sets.sort(key=_age)
        self._attach_autoscalers(scope)
        if earlier:
            self._keep_unchanged(earlier.workloads)
        self.meant_to_run = list(filter(_is_meant_to_run, self.workloads.values()))

    def _attach_autoscalers(self, scope: Scope) -> None:
        for horizontal in scope.table(HorizontalPodAutoscaler).values():
            if workload := self._target(horizontal.spec.scale_target_ref):
                workload.horizontal_autoscaler = horizontal
        for scaled in scope.table(ScaledObject).values():
            if workload := self._target(scaled.spec.scale_target_ref):
                workload.scaled_object = scaled
        # The webhook applies the oldest one that is not off.
        active = (each for each in scope.table(VerticalPodAutoscaler).values() if not each.spec.update_policy.is_off)
        for vertical in sorted(active, key=lambda each: (each.creation_order, each.name)):
            if (workload := self._target(vertical.spec.target_ref)) and not workload.vertical_autoscaler:
                workload.vertical_autoscaler = vertical

    def _target(self, target: ScaleTarget) -> Workload | None:
        """Find an autoscaler's target. If the snapshot lacks it, its only active ReplicaSet stands for it."""
        kind = target.kind or "Deployment"
        if found := self.by_owner.get((WORKLOAD_KINDS.get(kind, Controller).group, kind, target.name)):
            return found
        active = [
            workload
            for workload in self.workloads.values()
            if isinstance(workload.obj, ReplicaSet)
            and workload.obj.spec.wanted
            and any((owner.kind, owner.name) == (kind, target.name) for owner in workload.managed_by)
        ]
        return active[0] if len(active) == 1 else None

    def _keep_unchanged(self, earlier: dict[Ref, Workload]) -> None:
        """Reuse the objects of unchanged workloads, so that their cached results survive."""
        kept = {ref: old for ref, new in self.workloads.items() if (old := earlier.get(ref)) and old.parts == new.parts}
        changed = (each for side in (earlier, self.workloads) for ref, each in side.items() if ref not in kept)
        if any(workload.controller and workload.has_sample_pod for workload in changed):
            kept = {ref: w for ref, w in kept.items() if w.has_sample_pod and not self._has_node_selector}
        self.workloads |= kept
        self.by_owner = {key: self.workloads[workload.ref] for key, workload in self.by_owner.items()}

    def _register(self, workload: Workload) -> Workload:
        ref = workload.ref
        self.workloads[ref] = self.by_owner[ref.group, ref.kind, ref.name] = workload
        return workload

    def _add_controller(self, obj: Controller, scope: Scope) -> None:
        owner = obj.metadata.controller
        parent = self.by_owner.get((owner.ref("").group, owner.kind, owner.name)) if owner else None
        if not (parent and parent.controller and parent.controller.child_kind == obj.kind):
            parent = self._register(_workload_of(obj, scope))
        elif isinstance(obj, ReplicaSet):
            parent.replica_sets.append(obj)
        if isinstance(obj, Job):
            parent.jobs.append(obj)
        self.by_owner[obj.group, obj.kind, obj.name] = parent

    def find(self, pod: Pod) -> Workload | None:
        owner = pod.owner
        if owner is None or owner.kind == "Node":
            return self.by_owner.get(("", "Pod", pod.name))
        return self.by_owner.get((owner.api_version.rpartition("/")[0], owner.kind, owner.name))

    def _add_owner(self, pod: Pod) -> Workload | None:
        owner = pod.owner
        if pod.finished:
            return None
        if owner is None or pod.is_static:
            return self._register(Workload(pod.ref, pod, pod.uid))
        ref = owner.ref(pod.namespace)
        for kind in _OWNERS_OF_REPLICA_SETS if owner.kind == "ReplicaSet" else ():
            hash_ = pod.labels.get(kind.revision_labels[0])
            if hash_ and (
                parent := self.by_owner.get((kind.group, kind.__name__, owner.name.removesuffix(f"-{hash_}")))
            ):
                self.by_owner[ref.group, ref.kind, ref.name] = parent
                return parent
        return self._register(Workload(ref, None, owner.uid))


def _workload_of(obj: Controller, scope: Scope) -> Workload:
    """A controller that borrows its template is given the template of the object that it names."""
    source = scope.tables.get(obj.template_source[0], {}).get(obj.template_source[1]) if obj.template_source else None
    if not (isinstance(obj, Replicated) and isinstance(source, Replicated)):
        return Workload(obj.ref, obj, obj.metadata.uid)
    spec = replace(obj.spec, template=source.template, selector=obj.selector or source.selector)
    workload = Workload(obj.ref, replace(obj, spec=spec, previous_template=source.previous_template), obj.metadata.uid)
    workload.template_holder = source.ref
    return workload


def _age(replica_set: ReplicaSet) -> tuple[str, int]:
    return replica_set.metadata.creation_timestamp or "", replica_set.revision


class WorkloadIndex:
    """This index finds a snapshot's workloads. It reads a namespace on first use, and again after it changes."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._namespaces: dict[str, _Namespace] = {}

    def _namespace(self, name: str) -> _Namespace:
        if name not in self._namespaces:
            snapshot, scope = self.snapshot, self.snapshot.scope(name)
            known = snapshot.table(Namespace).get(name)
            # A workload's cached next pod also depends on these.
            shared_inputs = snapshot.table(PriorityClass), snapshot.table(RuntimeClass), snapshot.coverage
            own = scope.table(LimitRange), scope.table(Event), scope.table(ServiceAccount)
            inputs = *shared_inputs, *own, known, is_managed(snapshot)
            build = partial(_Namespace, scope, bool(known and known.annotation(NAMESPACE_NODE_SELECTOR)))
            self._namespaces[name] = scope.memo.revise(_Namespace, build, *inputs)
        return self._namespaces[name]

    def get(self, ref: Ref) -> Workload | None:
        return self._namespace(ref.namespace).workloads.get(ref)

    def of(self, pod: Pod) -> Workload | None:
        return self._namespace(pod.namespace).find(pod)

    def in_namespace(self, name: str) -> list[Workload]:
        """Return the workloads that should run, which leaves out finished, deleted and static ones."""
        namespace = self.snapshot.table(Namespace).get(name)
        if namespace and namespace.metadata.deletion_timestamp:
            return []
        return self._namespace(name).meant_to_run

    def ending_in_namespace(self, name: str) -> list[Workload]:
        """Return the workloads that should no longer run, and that still have a terminating pod."""
        running = set(self.in_namespace(name))
        ended = (workload for workload in self._namespace(name).workloads.values() if workload not in running)
        return [workload for workload in ended if any(pod.terminating and not pod.is_static for pod in workload.pods)]

    def those(self, question: Hashable, holds: Callable[[Workload], object]) -> dict[str, list[Workload]]:
        """Return, by namespace, the workloads for which `holds` is true. The result is cached under `question`."""
        return self.snapshot.by_namespace(question, lambda name: list(filter(holds, self.in_namespace(name))))

    def __iter__(self) -> Iterator[Workload]:
        for name in sorted(self.snapshot.scopes):
            if name:
                yield from self.in_namespace(name)


def _is_meant_to_run(workload: Workload) -> bool:
    obj = workload.obj
    if isinstance(obj, Pod):
        return not (obj.is_static or obj.terminating or "test" in obj.annotation(HELM_HOOK))
    if obj is None:  # The last pod of a custom resource may be stuck in termination.
        return "." in workload.ref.group or any(not pod.terminating for pod in workload.pods)
    if isinstance(obj, ReplicaSet) and obj.metadata.controller and not obj.spec.wanted:
        return False
    return not obj.metadata.deletion_timestamp and not (isinstance(obj, Job) and obj.has_ended)
