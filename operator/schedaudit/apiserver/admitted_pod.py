"""This module turns a template into the pod that the scheduler sees: the controller adds to it, then admission."""

from enum import Enum, auto

from msgspec.structs import replace

from schedaudit.apiserver import limit_ranger, mutating_webhooks
from schedaudit.apiserver.default_tolerations import with_daemon_tolerations, with_default_tolerations
from schedaudit.apiserver.denial import Denial, DeniedError, UnknownError
from schedaudit.apiserver.pod_node_selector import NamespaceSelector
from schedaudit.apiserver.pod_resources import check_containers_covered, with_pod_level_defaults
from schedaudit.apiserver.pod_security import check_pod_security
from schedaudit.apiserver.priority import priority
from schedaudit.apiserver.provider_tolerations import provider_tolerations
from schedaudit.apiserver.runtime_class import with_runtime_class
from schedaudit.apiserver.service_account import check_service_account
from schedaudit.apiserver.vertical_autoscaler import with_recommendation
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.namespace_objects import LimitRange
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape, pinned
from schedaudit.cluster.pod_volumes import ClaimSource, Volume
from schedaudit.cluster.podspec import (
    PodAffinity,
    PodAffinityTerm,
    PodSpec,
    PodTemplate,
    TemplateMetadata,
)
from schedaudit.cluster.selectors import Labels, Requirement
from schedaudit.cluster.storage import PersistentVolumeClaim
from schedaudit.cluster.workloads.base import UNSEEN_REVISION, Controller
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload


class Mutator(Enum):
    """These steps of admission can make a pod request more than its template says."""

    LIMIT_RANGE = auto()
    RUNTIME_CLASS = auto()
    WEBHOOK = auto()
    VERTICAL_AUTOSCALER = auto()


class AdmittedPod:
    """This describes a workload's next pods. After a denial, `spec` holds what admission had done until then."""

    def __init__(self, workload: Workload, template: PodTemplate, snapshot: Snapshot, may_guess: bool) -> None:
        # The workload holds this object, so a reference back to it would be a cycle that is slow to free.
        self._obj, self._namespace, self._revision = workload.obj, workload.ref.namespace, current_revision(workload)
        self._shapes: dict[tuple[str | None, int | None, str], PodShape] = {}
        self.labels = template.metadata.labels
        self._live_labels = workload.pods[0].labels if workload.pods else {}
        """The next pod usually has the same labels, and then shares them to save memory."""
        self.spec = template.spec
        self.denial: Denial | None = None
        self.unknown = ""
        """If this is set, it says why the result of admission is unknown."""
        self.assumptions: list[str] = []
        self.is_guess = False
        self.namespace_selector: NamespaceSelector | None = None
        """This is set if the namespace adds a node selector that the template lacks."""
        self.mutations: dict[Mutator, tuple[PodSpec, PodSpec]] = {}
        """This holds the spec before and after each step of admission that may have raised the requests."""
        try:
            self._admit(workload, template, snapshot, may_guess)
        except DeniedError as error:
            self.denial = error.denial
        except UnknownError as error:
            self.unknown = str(error)

    @staticmethod
    def of(
        workload: Workload, snapshot: Snapshot, template: PodTemplate | None = None, may_guess: bool = True
    ) -> "AdmittedPod":
        """Admit a workload's template or a Pod's manifest. Pass `template` for an older revision."""

        def admit() -> AdmittedPod:
            obj = workload.obj
            assert obj is not None
            if isinstance(obj, Pod):
                metadata = TemplateMetadata(obj.labels, dict(obj.annotations))
                written = PodTemplate(metadata, replace(obj.shape.spec, node_name=obj.node))
                return AdmittedPod(workload, written, snapshot, may_guess)
            return AdmittedPod(workload, template or obj.template, snapshot, may_guess)

        # A template cannot be hashed. The workload owns it, so its id stays unique for as long as the memo lives.
        return workload.memo.get((AdmittedPod, template and id(template), may_guess), admit)

    def _admit(self, workload: Workload, template: PodTemplate, snapshot: Snapshot, may_guess: bool) -> None:
        written, holder = template.spec, workload.template_holder
        if holder != workload.ref:
            self.assumptions.append(f"its template is that of the {holder.kind} {holder.name}")
        elif workload.controller and (source := workload.controller.template_source):
            raise UnknownError(f"it takes its template from the {' '.join(source)}, which the snapshot lacks")
        ranges = [found for _, found in sorted(snapshot.table(LimitRange, workload.ref.namespace).items())]
        tolerations = written.tolerations
        if isinstance(workload.obj, DaemonSet):
            tolerations = with_daemon_tolerations(tolerations, written.host_network)
        defaulted = replace(with_pod_level_defaults(written), tolerations=with_default_tolerations(tolerations))
        self.spec = defaulted
        self._mutate(Mutator.LIMIT_RANGE, limit_ranger.with_defaults(defaulted, ranges))
        check_service_account(written, workload, snapshot)
        self._select_nodes(snapshot, may_guess)
        live = workload.pods[0].shape.spec if workload.pods and workload.pods[0].is_live else None
        resolved = priority(written, snapshot, live)
        self.spec.priority_class_name, self.spec.priority, self.spec.preemption_policy = resolved
        self.spec = with_runtime_class(self.spec, snapshot)
        self._inject(workload, template, snapshot, may_guess)
        if added := provider_tolerations(self.spec, live, snapshot):
            self.spec = replace(self.spec, tolerations=(*self.spec.tolerations, *added))
            self.assumptions += [f"the cloud provider adds a toleration of {each.key}" for each in added]
        if autoscaler := workload.vertical_autoscaler:
            self._mutate(Mutator.VERTICAL_AUTOSCALER, with_recommendation(self.spec, autoscaler, ranges))
            if Mutator.VERTICAL_AUTOSCALER in self.mutations:
                self.assumptions.append(f"requests are the target of the VerticalPodAutoscaler {autoscaler.name}")
        limit_ranger.check_requests_within_limits(self.spec, written, ranges)
        check_containers_covered(self.spec, written, ranges)
        limit_ranger.check_bounds(self.spec, ranges)
        check_pod_security(self.spec, template.metadata.annotations, workload, snapshot)

    def _select_nodes(self, snapshot: Snapshot, may_guess: bool) -> None:
        selector = NamespaceSelector.of(self._namespace, snapshot)
        if selector is None or selector.is_in(self.spec):
            return
        is_enforced = selector.is_enforced(snapshot)
        if is_enforced is None and may_guess:
            self.is_guess = True
            self.assumptions.append("the API server runs the PodNodeSelector plugin, which is off by default")
        if is_enforced or self.is_guess:
            self.namespace_selector = selector
            self.spec = selector.applied_to(self.spec)

    def _mutate(self, mutator: Mutator, spec: PodSpec) -> None:
        if spec is not self.spec:
            self.mutations[mutator] = self.spec, spec
            self.spec = spec

    def _inject(self, workload: Workload, template: PodTemplate, snapshot: Snapshot, may_guess: bool) -> None:
        found, source = mutating_webhooks.observed(workload, snapshot), "its live pods"
        if found is None and may_guess:
            found = mutating_webhooks.inferred_from_namespace(template, self._namespace, snapshot)
            source = "most workloads in its namespace"
            self.is_guess |= found is not mutating_webhooks.NOTHING
        if found and found is not mutating_webhooks.NOTHING:
            self._mutate(Mutator.WEBHOOK, found.applied_to(self.spec))
            self.labels = dict(found.labels) | self.labels
            self.assumptions.append(f"a webhook adds {found}, as it did for {source}")

    def shape(self, revision: str | None = None, ordinal: int | None = None, node: str = "") -> PodShape:
        """Return the shape, by default of the current revision. A StatefulSet passes `ordinal`, a DaemonSet `node`."""
        key = revision, ordinal, node
        if key not in self._shapes:
            obj, spec = self._obj, self.spec
            claims: dict[str, PersistentVolumeClaim] = {}
            if isinstance(obj, StatefulSet):
                ordinal = obj.spec.first_ordinal if ordinal is None else ordinal
                spec, claims = _with_claims(spec, obj, ordinal)
            labels = self.labels | (
                obj.pod_labels(revision, self._revision, ordinal) if isinstance(obj, Controller) else {}
            )
            labels = self._live_labels if labels == self._live_labels else labels
            spec = pinned(self.shape(revision).spec, node) if node else with_label_keys(spec, labels)
            self._shapes[key] = PodShape(self._namespace, labels, spec, claims)
        return self._shapes[key]


def current_revision(workload: Workload) -> str:
    """Return the hash that marks the pods of the workload's current template."""
    return workload.memo.get(current_revision, lambda: _find_revision(workload) or UNSEEN_REVISION)


def _find_revision(workload: Workload) -> str | None:
    obj = workload.controller
    if replica_set := workload.current_replica_set:
        return replica_set.template.metadata.labels.get(workload.revision_label) or replica_set.name
    if obj is None or obj.previous_template or workload.replica_sets:
        return None
    if isinstance(obj, StatefulSet) and obj.status.update_revision:
        return obj.status.update_revision
    newest = max(
        (pod for pod in workload.pods if obj.has_observed(pod.labels)), key=lambda pod: pod.created, default=None
    )
    return newest.labels.get(workload.revision_label) if newest else None


def shape_at_ordinal(shape: PodShape, workload: Workload, ordinal: int) -> PodShape:
    """Return the shape that a StatefulSet's pod of the same revision has at another ordinal."""

    def build() -> PodShape:
        owner = workload.obj
        assert isinstance(owner, StatefulSet)
        labels = shape.labels | owner.pod_labels(None, shape.labels[workload.revision_label], ordinal)
        return PodShape(shape.namespace, labels, *_with_claims(shape.spec, owner, ordinal))

    return workload.memo.get((shape, ordinal), build)


def _with_claims(spec: PodSpec, owner: StatefulSet, ordinal: int) -> tuple[PodSpec, dict[str, PersistentVolumeClaim]]:
    claims, volumes = {}, {}
    for template in owner.spec.volume_claim_templates:
        name = f"{template.metadata.name}-{owner.name}-{ordinal}"
        metadata = Metadata(name, owner.namespace, annotations=template.metadata.annotations)
        claims[name] = PersistentVolumeClaim(template.spec, metadata=metadata)
        volumes[template.metadata.name] = Volume(template.metadata.name, ClaimSource(name))
    if not claims:
        return spec, claims
    # The template's own volumes keep their positions, so that findings point at the right one.
    kept = tuple(volumes.pop(volume.name, volume) for volume in spec.volumes)
    return replace(spec, volumes=kept + tuple(volumes.values())), claims


def with_label_keys(spec: PodSpec, labels: Labels) -> PodSpec:
    """Merge matchLabelKeys and mismatchLabelKeys into affinity terms. The scheduler does so for spread constraints."""
    affinity = spec.affinity
    if affinity is None or not any(t.match_label_keys or t.mismatch_label_keys for t in affinity.pod_terms()):
        return spec

    def merge_term(term: PodAffinityTerm) -> PodAffinityTerm:
        if term.label_selector is None:
            return term
        added = [Requirement(key, "In", (labels[key],)) for key in term.match_label_keys if key in labels]
        added += [Requirement(key, "NotIn", (labels[key],)) for key in term.mismatch_label_keys if key in labels]
        expressions = (*term.label_selector.match_expressions, *added)
        return replace(term, label_selector=replace(term.label_selector, match_expressions=expressions))

    def merge(written: PodAffinity | None) -> PodAffinity | None:
        if written is None:
            return None
        preferred = tuple(replace(w, pod_affinity_term=merge_term(w.pod_affinity_term)) for w in written.preferred)
        return PodAffinity(tuple(map(merge_term, written.required)), preferred)

    merged = replace(
        affinity, pod_affinity=merge(affinity.pod_affinity), pod_anti_affinity=merge(affinity.pod_anti_affinity)
    )
    return replace(spec, affinity=merged)
