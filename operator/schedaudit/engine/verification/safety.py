"""This module rejects changes that a fix must never make, even if they pass a simulation."""

from collections.abc import Iterator
from typing import NamedTuple

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import NetworkPolicy, PodDisruptionBudget, ReplicationController, Service
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.selectors import Labels, Selector
from schedaudit.cluster.taints import CONTROL_PLANE_KEYS, Taint, Toleration
from schedaudit.cluster.workloads import WORKLOAD_KINDS
from schedaudit.diagnosis.audience import Audience
from schedaudit.engine.verification.patch import EditedObject
from schedaudit.fixes.candidate import Edit
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex
from schedaudit.text import listing

_EDITABLE = {
    **{name: kind.editable_fields for name, kind in WORKLOAD_KINDS.items()},
    "HorizontalPodAutoscaler": ("maxReplicas",),
    "ResourceQuota": ("hard",),
}
"""A fix may edit these fields of `spec`. A Job's template, a Pod, a selector and volumeClaimTemplates are immutable."""
_SYSTEM_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/", "CriticalAddonsOnly")
_SELECTING_KINDS = ("Service", "PodDisruptionBudget", "NetworkPolicy")


class Relabeling(NamedTuple):
    """A safe change of labels still has effects that the fix must mention."""

    workload: Ref
    old_labels: list[str]
    repellers: list[Ref]
    """The anti-affinities of these workloads no longer select the pods."""
    unchecked_kinds: list[str]

    def gives_up(self, audience: Audience) -> str:
        who = audience.clause(self.repellers, "no longer keeps", "no longer keep")
        return f"{who} away from {audience.name(self.workload)}." if self.repellers else ""

    def manual_step(self, audience: Audience) -> str:
        selects = f"selects {audience.name(self.workload)} by {listing(self.old_labels)}"
        also = f" Also check these kinds, which the snapshot lacks: {listing(self.unchecked_kinds)}."
        return f"Check that no monitor or dashboard {selects}.{also if self.unchecked_kinds else ''}"


def is_editable(edit: Edit, snapshot: Snapshot) -> bool:
    fields = _EDITABLE.get(edit.ref.kind, ())
    obj = snapshot.get(*edit.ref[:3])
    return obj is not None and obj.ref == edit.ref and edit.path[0] == "spec" and edit.path[1] in fields


def check(edited: EditedObject, snapshot: Snapshot) -> list[Relabeling] | None:
    """Return None if the change is not safe, and otherwise the changes of labels that it makes."""
    if not edited.templates:
        return []
    old, new = edited.templates
    added = [toleration for toleration in new.spec.tolerations if toleration not in old.spec.tolerations]
    spreads = [(spread.topology_key, spread.when_unsatisfiable) for spread in new.spec.topology_spread_constraints]
    if any(_is_forbidden(t, old.spec.tolerations) for t in added) or len(set(spreads)) < len(spreads):
        return None
    if old.metadata.labels == new.metadata.labels:
        return []
    return _check_relabeling(edited.current.ref, old.metadata.labels, new.metadata.labels, snapshot)


def _is_forbidden(toleration: Toleration, earlier: tuple[Toleration, ...]) -> bool:
    key = toleration.key
    if key in CONTROL_PLANE_KEYS:  # It is allowed if the workload tolerates the taint's other name.
        return not any(other.key in CONTROL_PLANE_KEYS and other.key != key for other in earlier)
    return (
        not key
        or key.startswith(_SYSTEM_TAINTS)
        or "autoscaler" in key.lower()
        or Taint(key, "NoSchedule").is_transient
    )


def _check_relabeling(ref: Ref, old: Labels, labels: Labels, snapshot: Snapshot) -> list[Relabeling] | None:
    """Only an anti-affinity may cease to select the pods, and nothing may begin to."""
    keys = {key for key in {*old, *labels} if old.get(key) != labels.get(key)}

    def is_affected(selector: Selector | None) -> bool:
        """Requirements on labels that controllers and webhooks add are taken to hold."""
        known = Selector(tuple(r for r in selector.requirements if r.key in old)) if selector else Selector()
        return known.matches(old) != known.matches(labels)

    if any(map(is_affected, _selectors_of_objects(ref.namespace, snapshot))):
        return None
    repellers = []
    for workload in WorkloadIndex(snapshot):
        for shape in shapes_of(workload, snapshot):
            for selector, repels in _selectors_of_rules(shape, ref.namespace):
                if is_affected(selector):
                    if not repels or not any(r.key in keys and r.matches(old) for r in selector.requirements):
                        return None
                    repellers.append(workload.ref)
    unchecked = [kind for kind in _SELECTING_KINDS if not snapshot.covers(kind)]
    return [Relabeling(ref, [f"{key}={old[key]}" for key in sorted(keys)], repellers, unchecked)]


def _selectors_of_objects(namespace: str, snapshot: Snapshot) -> Iterator[Selector]:
    yield from (Selector.of(obj.spec.selector) for obj in snapshot.table(Service, namespace).values())
    yield from (Selector.of(obj.spec.selector) for obj in snapshot.table(ReplicationController, namespace).values())
    written = [pdb.spec.selector for pdb in snapshot.table(PodDisruptionBudget, namespace).values()]
    written += (workload.selector for workload in WorkloadIndex(snapshot).in_namespace(namespace))
    for policy in snapshot.every(NetworkPolicy):
        is_near = policy.namespace == namespace
        peers = [peer for rule in (*policy.spec.ingress, *policy.spec.egress) for peer in (*rule.sources, *rule.to)]
        written += [peer.pod_selector for peer in peers if is_near or peer.namespace_selector is not None]
        written += [policy.spec.pod_selector] if is_near else []
    yield from (selector.compile() for selector in written if selector)


def _selectors_of_rules(shape: PodShape, namespace: str) -> Iterator[tuple[Selector, bool]]:
    """Yield the shape's pod selectors that may cover the namespace, each with whether it is an anti-affinity."""
    rules = [(spread.pods, False) for spread in shape.hard_spreads + shape.soft_spreads]
    rules += [(term.pods, False) for term in shape.affinity]
    rules += [(term.pods, True) for term in shape.anti_affinity]
    rules += [(term.pods, weight < 0) for term, weight in shape.preferences]
    for pods, repels in rules:
        if pods.labels and (namespace in pods.namespaces or pods.namespace_labels is not None):
            yield pods.labels, repels
