"""A Deployment rolls out by scaling one ReplicaSet for each revision."""

from typing import ClassVar

from msgspec import field
from msgspec.structs import replace

from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.workloads.base import TEMPLATE_HASH, Replicated, ReplicatedSpec, Strategy, resolve

DEPLOYMENT_REVISION = "deployment.kubernetes.io/revision"


class DeploymentSpec(ReplicatedSpec):
    strategy: Strategy | None = None
    paused: bool = False


class Deployment(Replicated):
    short_name = "deploy"
    editable_fields = ("template", "strategy", "replicas")
    child_kind = "ReplicaSet"
    history_resource = "replicasets"
    revision_labels = (TEMPLATE_HASH,)
    max_unavailable_path: ClassVar[tuple[str, ...]] = ("spec", "strategy", "rollingUpdate", "maxUnavailable")
    """A fix that lets a rollout stop an old pod first edits this field."""

    spec: DeploymentSpec = field(default_factory=DeploymentSpec)

    @property
    def strategy(self) -> Strategy:
        return self.spec.strategy or Strategy()

    @property
    def is_suspended(self) -> bool:
        return self.spec.replicas == 0 or self.spec.paused

    @property
    def replaces_pending_pods(self) -> bool:
        return True

    @property
    def obeys_max_unavailable(self) -> bool:
        return True

    @property
    def observed_revision(self) -> str:
        """This is the hash of the current template, if the status states it."""
        return ""

    def as_written(self, template: PodTemplate) -> PodTemplate:
        """Return the template of one of its ReplicaSets without what the controller has added."""
        labels = {key: value for key, value in template.metadata.labels.items() if key not in self.revision_labels}
        return replace(template, metadata=replace(template.metadata, labels=labels))

    def surge_and_unavailable(self, replicas: int) -> tuple[int, int]:
        strategy = self.strategy
        if strategy.type == "Recreate":
            return 0, replicas
        surge = resolve(strategy.max_surge("25%"), replicas, round_up=True)
        unavailable = resolve(strategy.max_unavailable("25%"), replicas, round_up=False)
        return surge, min(unavailable if surge or unavailable else 1, replicas)
