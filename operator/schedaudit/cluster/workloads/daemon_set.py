"""A DaemonSet runs one pod on each node that its selector and tolerations allow."""

from msgspec import field

from schedaudit.cluster.meta import ApiStruct
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.selectors import Labels, LabelSelector
from schedaudit.cluster.workloads.base import REVISION_HASH, UNSEEN_REVISION, HasStatus, Strategy, resolve

GENERATION_LABEL = "pod-template-generation"
DAEMON_GENERATION = "deprecated.daemonset.template.generation"


class DaemonSetSpec(ApiStruct):
    template: PodTemplate = field(default_factory=PodTemplate)
    selector: LabelSelector | None = None
    update_strategy: Strategy | None = None


class DaemonSet(HasStatus):
    short_name = "ds"
    editable_fields = ("template", "updateStrategy")
    history_resource = "controllerrevisions"
    revision_labels = (REVISION_HASH, GENERATION_LABEL)

    spec: DaemonSetSpec = field(default_factory=DaemonSetSpec)

    @property
    def strategy(self) -> Strategy:
        return self.spec.update_strategy or Strategy()

    @property
    def replaces_pending_pods(self) -> bool:
        return self.strategy.type != "OnDelete"

    def surge_and_unavailable(self, nodes: int) -> tuple[int, int]:
        surge = resolve(self.strategy.max_surge(0), nodes, round_up=True)
        unavailable = resolve(self.strategy.max_unavailable(1), nodes, round_up=True)
        return surge, unavailable if surge or unavailable else 1

    def pod_labels(self, revision: str | None, current: str, ordinal: int | None) -> dict[str, str]:
        generation = revision or ("" if self.previous_template else self.annotation(DAEMON_GENERATION))
        return {REVISION_HASH: revision or current, GENERATION_LABEL: generation or UNSEEN_REVISION}

    def has_observed(self, pod_labels: Labels) -> bool:
        newest = self.annotation(DAEMON_GENERATION)
        return not newest or pod_labels.get(GENERATION_LABEL, newest) == newest
