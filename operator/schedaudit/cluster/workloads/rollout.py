"""An Argo Rollout scales one ReplicaSet for each revision, through canary steps or as a blue-green switch."""

from msgspec import field
from msgspec.structs import replace

from schedaudit.cluster.meta import ApiStruct, Marker
from schedaudit.cluster.node import HOSTNAME
from schedaudit.cluster.podspec import (
    PREFERRED,
    REQUIRED,
    Affinity,
    PodAffinity,
    PodAffinityTerm,
    PodSpec,
    PodTemplate,
    WeightedPodAffinityTerm,
)
from schedaudit.cluster.selectors import LabelSelector, Requirement
from schedaudit.cluster.workloads.base import ControllerStatus, Count, CountOrPercent, RollingUpdate, Strategy
from schedaudit.cluster.workloads.deployment import Deployment, DeploymentSpec

ROLLOUT_HASH = "rollouts-pod-template-hash"
ROLLOUT_REVISION = "rollout.argoproj.io/revision"


class Weighted(ApiStruct):
    weight: int = 1


class RolloutAntiAffinity(ApiStruct):
    required: Marker | None = field(default=None, name=REQUIRED)
    preferred: Weighted | None = field(default=None, name=PREFERRED)


class PodLabels(ApiStruct):
    labels: dict[str, str] = {}


class CanaryScale(ApiStruct):
    replicas: Count | None = None
    weight: Count | None = None


class CanaryStep(ApiStruct):
    set_weight: Count | None = None
    set_canary_scale: CanaryScale | None = None
    pause: Marker | None = None
    experiment: Marker | None = None


class TrafficRouting(ApiStruct):
    max_traffic_weight: Count | None = None


class Canary(ApiStruct):
    steps: tuple[CanaryStep, ...] = ()
    max_surge: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None
    traffic_routing: TrafficRouting | None = None
    dynamic_stable_scale: bool = False
    min_pods_per_replica_set: Count = 0
    anti_affinity: RolloutAntiAffinity | None = None
    canary_metadata: PodLabels | None = None
    stable_metadata: PodLabels | None = None


class BlueGreen(ApiStruct):
    preview_replica_count: Count | None = None
    auto_promotion_enabled: bool = True
    anti_affinity: RolloutAntiAffinity | None = None
    preview_metadata: PodLabels | None = None
    active_metadata: PodLabels | None = None


class RolloutStrategy(Strategy):
    canary: Canary | None = None
    blue_green: BlueGreen | None = None


class WorkloadReference(ApiStruct):
    kind: str = "Deployment"
    name: str = ""


class RolloutSpec(DeploymentSpec):
    strategy: RolloutStrategy | None = None
    workload_ref: WorkloadReference | None = None


class RolloutStatus(ControllerStatus):
    observed_generation: int | str = 0  # type: ignore[assignment]
    stable_rs: str = field(default="", name="stableRS")
    current_pod_hash: str = ""
    current_step_index: int = 0
    pause_conditions: tuple[Marker, ...] = ()
    abort: bool = False
    promote_full: bool = False


class Rollout(Deployment):
    group = "argoproj.io"
    version = "v1alpha1"
    short_name = "ro"
    revision_labels = (ROLLOUT_HASH,)
    max_unavailable_path = ("spec", "strategy", "canary", "maxUnavailable")

    spec: RolloutSpec = field(default_factory=RolloutSpec)
    status: RolloutStatus = field(default_factory=RolloutStatus)

    @property
    def blue_green(self) -> BlueGreen | None:
        return self.spec.strategy.blue_green if self.spec.strategy else None

    @property
    def canary(self) -> Canary:
        return (self.spec.strategy and self.spec.strategy.canary) or Canary()

    @property
    def obeys_max_unavailable(self) -> bool:
        return not (self.blue_green or self.canary.traffic_routing)

    @property
    def strategy(self) -> Strategy:
        if self.obeys_max_unavailable:
            return Strategy("RollingUpdate", RollingUpdate(self.canary.max_surge, self.canary.max_unavailable))
        return Strategy("RollingUpdate", RollingUpdate("100%", 0))

    @property
    def template_source(self) -> tuple[str, str] | None:
        reference = self.spec.workload_ref
        return (reference.kind, reference.name) if reference else None

    @property
    def anti_affinity(self) -> RolloutAntiAffinity | None:
        return (self.blue_green or self.canary).anti_affinity

    @property
    def anti_affinity_path(self) -> tuple[str, ...]:
        return "spec", "strategy", "blueGreen" if self.blue_green else "canary", "antiAffinity"

    @property
    def observed_revision(self) -> str:
        return "" if self.previous_template else self.status.current_pod_hash

    @property
    def rollout_gap(self) -> str:
        has_experiments = any(step.experiment is not None for step in self.canary.steps)
        return "the pods that its experiment steps add to a rollout were not judged" if has_experiments else ""

    def role_labels(self, is_stable: bool) -> dict[str, str]:
        """Return the labels that the controller puts on the pods of the stable or of the new revision."""
        if self.blue_green:
            metadata = self.blue_green.active_metadata if is_stable else self.blue_green.preview_metadata
        else:
            metadata = self.canary.stable_metadata if is_stable else self.canary.canary_metadata
        return metadata.labels if metadata else {}

    def pod_labels(self, revision: str | None, current: str, ordinal: int | None) -> dict[str, str]:
        hash_ = revision or current
        return self.role_labels(self.status.stable_rs in ("", hash_)) | {ROLLOUT_HASH: hash_}

    def kept_from(self, stable: str, spec: PodSpec) -> PodSpec:
        """Add the anti-affinity term that keeps a new revision's pods off the nodes of the stable one."""
        if not (rule := self.anti_affinity):
            return spec
        selector = LabelSelector(match_expressions=(Requirement(ROLLOUT_HASH, "In", (stable,)),))
        term = PodAffinityTerm(HOSTNAME, selector, (self.namespace,))
        affinity = spec.affinity or Affinity()
        own = affinity.pod_anti_affinity or PodAffinity()
        if rule.preferred:
            own = replace(own, preferred=(*own.preferred, WeightedPodAffinityTerm(rule.preferred.weight, term)))
        else:
            own = replace(own, required=(*own.required, term))
        return replace(spec, affinity=replace(affinity, pod_anti_affinity=own))

    def as_written(self, template: PodTemplate) -> PodTemplate:
        template, own = super().as_written(template), self.template.metadata.labels
        roles = (self.role_labels(True) | self.role_labels(False)).keys()
        labels = {key: value for key, value in template.metadata.labels.items() if key not in roles}
        labels |= {key: own[key] for key in roles & own.keys()}
        spec = template.spec
        if spec.affinity and (terms := spec.affinity.pod_anti_affinity):
            terms = PodAffinity(
                tuple(term for term in terms.required if not _is_injected(term)),
                tuple(each for each in terms.preferred if not _is_injected(each.pod_affinity_term)),
            )
            spec = replace(spec, affinity=replace(spec.affinity, pod_anti_affinity=terms))
        return PodTemplate(replace(template.metadata, labels=labels), spec)


def _is_injected(term: PodAffinityTerm) -> bool:
    expressions = term.label_selector.match_expressions if term.label_selector else ()
    return [(each.key, each.operator) for each in expressions] == [(ROLLOUT_HASH, "In")]
