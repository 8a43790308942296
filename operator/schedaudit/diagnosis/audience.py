"""All text of a finding or fix names objects and pod selectors through an Audience, which knows what to hide."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from schedaudit.api.findings import HIDDEN
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.selectors import Labels
from schedaudit.scheduler.filters.base import Cause, Obstacle
from schedaudit.text import listing

if TYPE_CHECKING:
    from schedaudit.diagnosis.diagnosis import Culprit

_DETAILS_FOR_TENANTS: dict[Cause | None, str] = {
    Cause.EXISTING_ANTI_AFFINITY: "repels {}",
    Cause.ANTI_AFFINITY: "carries labels that the pod's anti-affinity selects",
    Cause.AFFINITY: "needs a pod with {}",
}


@dataclass(frozen=True)
class Audience:
    """An administrator may see everything. A tenant sees only the victim's namespace and cluster-scoped objects."""

    namespace: str
    victim_labels: Labels = field(default_factory=dict)
    is_tenant: bool = False

    def hides(self, obj: Ref | Pod | None) -> bool:
        return self.is_tenant and obj is not None and obj.namespace not in ("", self.namespace)

    def name(self, ref: Ref) -> str:
        return HIDDEN if self.hides(ref) else ref.seen_from(self.namespace)

    def names(self, refs: Iterable[Ref], more: int = 0) -> str:
        return listing(map(self.name, refs), more=more)

    def clause(self, refs: list[Ref], singular: str, plural: str, more: int = 0) -> str:
        """Return the names with the verb that agrees: "gateway repels", or "gateway and billing repel"."""
        return f"{self.names(refs, more)} {singular if len(set(map(self.name, refs))) + more == 1 else plural}"

    def selector(self, pods: PodSelector, holder: Ref | Pod | None = None) -> str:
        """If a selector comes from or looks into another namespace, a tenant sees only the victim's matching labels."""
        if not (self._hides_selector(pods, holder) and pods.labels and pods.labels.requirements):
            return str(pods)
        labels, requirements = self.victim_labels, pods.labels.requirements
        shown = [f"{r.key}={labels[r.key]}" for r in requirements if r.key in labels and r.matches(labels)]
        return ",".join(dict.fromkeys(shown if shown and pods.labels.matches(labels) else [*shown, HIDDEN]))

    def label(self, evidence: "Obstacle | Culprit") -> str:
        return self.selector(evidence.selector, evidence.owner) if evidence.selector else evidence.label

    def detail(self, evidence: "Obstacle | Culprit") -> str:
        if evidence.selector and self._hides_selector(evidence.selector, evidence.owner):
            return _DETAILS_FOR_TENANTS[evidence.cause].format(self.label(evidence))
        return evidence.detail

    def _hides_selector(self, pods: PodSelector, holder: Ref | Pod | None) -> bool:
        return self.hides(holder) or (self.is_tenant and pods.crosses_namespace(self.namespace))
