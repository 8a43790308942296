"""This module rejects changes that a fix must never make, even if they pass a simulation."""

from collections.abc import Iterator
from typing import NamedTuple

from schedaudit.apiserver.workload_shapes import cross_namespace, shapes_of
from schedaudit.cluster.meta import Ref, Resource
from schedaudit.cluster.namespace_objects import NetworkPolicy, PodDisruptionBudget, ReplicationController, Service
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.selectors import Labels, Selector
from schedaudit.cluster.taints import CONTROL_PLANE_KEYS, Taint, Toleration
from schedaudit.cluster.webhooks import WEBHOOK_KINDS
from schedaudit.cluster.workloads import WORKLOAD_KINDS
from schedaudit.diagnosis.audience import Audience
from schedaudit.engine.verification.patch import EditedObject
from schedaudit.fixes.candidate import Edit, FixKind
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex
from schedaudit.text import listing

_EDITABLE = {
    **{name: kind.editable_fields for name, kind in WORKLOAD_KINDS.items()},
    "HorizontalPodAutoscaler": ("minReplicas", "maxReplicas"),
    "ScaledObject": ("minReplicaCount", "maxReplicaCount"),
    "VerticalPodAutoscaler": ("resourcePolicy",),
    "NodePool": ("limits",),
    "ResourceQuota": ("hard",),
    "LimitRange": ("limits",),
    "RuntimeClass": ("podFixed",),
    "PodDisruptionBudget": ("selector", "minAvailable", "maxUnavailable", "unhealthyPodEvictionPolicy"),
    "PersistentVolume": ("claimRef",),
    "PersistentVolumeClaim": ("storageClassName",),
    **{kind.__name__: ("namespaceSelector", "failurePolicy") for kind in WEBHOOK_KINDS},
}
"""A fix may edit these second-level fields. The rest, such as a Job's template or a selector, are immutable."""
_SYSTEM_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/", "CriticalAddonsOnly")
_SELECTING_KINDS = ("Service", "PodDisruptionBudget", "NetworkPolicy")


class UnsafeError(Exception):
    """The message says why the change must not be offered."""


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


def editable_object(edit: Edit, snapshot: Snapshot) -> Resource:
    obj = snapshot.get(*edit.ref[:3])
    field = next(step for step in edit.path[1:] if isinstance(step, str))
    # A manifest's claim templates can change until it is applied.
    allowed = (*_EDITABLE.get(edit.ref.kind, ()), *(() if obj is None or obj.is_live else ("volumeClaimTemplates",)))
    if not isinstance(obj, Resource) or obj.ref != edit.ref or field not in allowed:
        raise UnsafeError(f"the {edit.ref.kind} cannot be patched there, so it must be created again with this change")
    return obj


def check(edited: EditedObject, snapshot: Snapshot, kind: FixKind) -> list[Relabeling]:
    """Return the changes of labels that a safe change makes."""
    if not edited.templates:
        return []
    old, new = edited.templates
    # A component that nodes need in order to start is the one kind of pod that belongs on them before they have.
    for toleration in () if kind is FixKind.RESTORE_NODES else new.spec.tolerations:
        if toleration not in old.spec.tolerations and _is_forbidden(toleration, old.spec.tolerations):
            raise UnsafeError(f"the taint {toleration.key} protects nodes that ordinary pods must stay off")
    spreads = [(spread.topology_key, spread.when_unsatisfiable) for spread in new.spec.topology_spread_constraints]
    if len(set(spreads)) < len(spreads):
        raise UnsafeError("the API server refuses two topology spread constraints with the same key and effect")
    if _contradictions(new) > _contradictions(old):
        raise UnsafeError("the selector could then match no pod")
    if old.metadata.labels == new.metadata.labels:
        return []
    return _check_relabeling(edited.current.ref, old.metadata.labels, new.metadata.labels, snapshot)


def _contradictions(template: PodTemplate) -> int:
    rules = (
        *(template.spec.affinity.pod_terms() if template.spec.affinity else ()),
        *template.spec.topology_spread_constraints,
    )
    return sum(rule.label_selector.compile().is_contradictory for rule in rules if rule.label_selector)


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


def _check_relabeling(ref: Ref, old: Labels, labels: Labels, snapshot: Snapshot) -> list[Relabeling]:
    """Only an anti-affinity may cease to select the pods, and nothing may begin to."""
    keys = {key for key in {*old, *labels} if old.get(key) != labels.get(key)}

    def is_affected(selector: Selector | None) -> bool:
        """Requirements on labels that controllers and webhooks add are taken to hold."""
        known = Selector(tuple(r for r in selector.requirements if r.key in old)) if selector else Selector()
        return known.matches(old) != known.matches(labels)

    for user, selector in _selectors_of_objects(ref.namespace, snapshot):
        if is_affected(selector):
            raise UnsafeError(f"it would change which pods the {user.kind} {user.seen_from(ref.namespace)} selects")
    repellers, workloads = [], WorkloadIndex(snapshot)
    near = cross_namespace(workloads) | {ref.namespace: workloads.in_namespace(ref.namespace)}
    for workload in (workload for name in sorted(near) for workload in near[name]):
        for shape in shapes_of(workload, snapshot):
            for selector, repels in _selectors_of_rules(shape, ref.namespace):
                if is_affected(selector):
                    if not repels or not any(r.key in keys and r.matches(old) for r in selector.requirements):
                        raise UnsafeError(
                            f"it would change which pods a rule of {workload.ref.seen_from(ref.namespace)} selects"
                        )
                    repellers.append(workload.ref)
    unchecked = [kind for kind in _SELECTING_KINDS if not snapshot.covers(kind)]
    return [Relabeling(ref, [f"{key}={old[key]}" for key in sorted(keys)], repellers, unchecked)]


def _selectors_of_objects(namespace: str, snapshot: Snapshot) -> Iterator[tuple[Ref, Selector]]:
    yield from ((obj.ref, Selector.of(obj.spec.selector)) for obj in snapshot.table(Service, namespace).values())
    controllers = snapshot.table(ReplicationController, namespace).values()
    yield from ((obj.ref, Selector.of(obj.spec.selector)) for obj in controllers)
    written = [(pdb.ref, pdb.spec.selector) for pdb in snapshot.table(PodDisruptionBudget, namespace).values()]
    written += ((workload.ref, workload.selector) for workload in WorkloadIndex(snapshot).in_namespace(namespace))
    for policy in snapshot.every(NetworkPolicy):
        is_near = policy.namespace == namespace
        peers = [peer for rule in (*policy.spec.ingress, *policy.spec.egress) for peer in (*rule.sources, *rule.to)]
        written += [(policy.ref, peer.pod_selector) for peer in peers if is_near or peer.namespace_selector is not None]
        written += [(policy.ref, policy.spec.pod_selector)] if is_near else []
    yield from ((ref, selector.compile()) for ref, selector in written if selector)


def _selectors_of_rules(shape: PodShape, namespace: str) -> Iterator[tuple[Selector, bool]]:
    """Yield the shape's pod selectors that may cover the namespace, each with whether it is an anti-affinity."""
    rules = [(spread.pods, False) for spread in shape.hard_spreads + shape.soft_spreads]
    rules += [(term.pods, False) for term in shape.affinity]
    rules += [(term.pods, True) for term in shape.anti_affinity]
    rules += [(term.pods, weight < 0) for term, weight in shape.preferences]
    for pods, repels in rules:
        if pods.labels and (namespace in pods.namespaces or pods.namespace_labels is not None):
            yield pods.labels, repels
