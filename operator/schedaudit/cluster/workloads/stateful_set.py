"""A StatefulSet gives each of its pods an ordinal and PersistentVolumeClaims of its own."""

from typing import Literal

from msgspec import field

from schedaudit.cluster.meta import ApiStruct
from schedaudit.cluster.pod_volumes import ClaimTemplate
from schedaudit.cluster.selectors import Labels
from schedaudit.cluster.workloads.base import REVISION_HASH, Count, Replicated, ReplicatedSpec, Strategy

ORDINAL_LABELS = _POD_NAME, _POD_INDEX = "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"


class Ordinals(ApiStruct):
    start: Count = 0


class StatefulSetSpec(ReplicatedSpec):
    update_strategy: Strategy | None = None
    pod_management_policy: Literal["", "OrderedReady", "Parallel"] = "OrderedReady"
    ordinals: Ordinals | None = None
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()

    @property
    def first_ordinal(self) -> int:
        return self.ordinals.start if self.ordinals else 0


class StatefulSet(Replicated):
    short_name = "sts"
    editable_fields = ("template", "updateStrategy", "replicas")
    history_resource = "controllerrevisions"
    revision_labels = (REVISION_HASH,)

    spec: StatefulSetSpec = field(default_factory=StatefulSetSpec)

    @property
    def strategy(self) -> Strategy:
        return self.spec.update_strategy or Strategy()

    def pod_labels(self, revision: str | None, current: str, ordinal: int | None) -> dict[str, str]:
        return {
            REVISION_HASH: revision or current,
            _POD_NAME: f"{self.name}-{ordinal}",
            _POD_INDEX: str(ordinal),
        }

    def has_observed(self, pod_labels: Labels) -> bool:
        newest = self.status.update_revision
        return not newest or pod_labels.get(REVISION_HASH, newest) == newest
