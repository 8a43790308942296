"""This module applies a manifest to a live object, as `kubectl apply` and the API server would."""

from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec.structs import replace

from schedaudit.cluster.meta import Metadata, Resource
from schedaudit.cluster.node import UNSTATED_TAINTS, Node, NodeSpec
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.podspec import TemplateMetadata
from schedaudit.cluster.storage import PersistentVolume, PersistentVolumeClaim
from schedaudit.cluster.taints import CORDON
from schedaudit.cluster.template_equality import canonical, same_template
from schedaudit.cluster.workloads.base import RESTARTED_AT, Controller, Replicated
from schedaudit.cluster.workloads.job import Job, job_labels
from schedaudit.snapshot.admission_fields import without_admission_fields
from schedaudit.snapshot.snapshot import Snapshot

_O = TypeVar("_O", bound=Resource | Pod)


def updated(current: Resource | Pod | None, wanted: _O) -> _O:
    """Return `wanted` with the identity and status that `current` has in the cluster."""
    if current is None:
        return wanted
    if isinstance(current, Pod) or isinstance(wanted, Pod):
        unchanged = isinstance(current, Pod) and isinstance(wanted, Pod) and _same_pod(current, wanted)
        return current if unchanged else wanted  # type: ignore[return-value]
    assert isinstance(wanted, Resource)
    if isinstance(current, Job) and isinstance(wanted, Job) and current.has_ended and not wanted.is_live:
        return wanted  # A finished Job cannot be updated, so a release creates it anew.
    kept = Metadata() if wanted.is_live else current.metadata  # A manifest's labels add to the live ones.
    labels, annotations = kept.labels | wanted.labels, kept.annotations | wanted.metadata.annotations
    metadata = replace(current.metadata, labels=labels, annotations=annotations)
    return replace(wanted, metadata=metadata, **_kept_fields(current, wanted))


def _same_pod(current: Pod, wanted: Pod) -> bool:
    """Compare only the fields that the manifest states, because it lacks what admission added."""
    if wanted.is_live or not current.is_live:
        return False
    stated, live = canonical(wanted.shape.spec), canonical(current.shape.spec)
    stated.pop("tolerations", None)
    return wanted.labels.items() <= current.labels.items() and all(live.get(k) == v for k, v in stated.items())


def _kept_fields(current: Resource, wanted: Resource) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    # An apply never changes a status. Only a Node's manifest may state one, to describe a node of another size.
    if hasattr(current, "status") and not (isinstance(wanted, Node) and wanted.allocatable):
        kept["status"] = current.status
    if isinstance(current, Node) and isinstance(wanted, Node) and not wanted.is_live:
        cordon, taints = wanted.spec.stated_unschedulable, wanted.spec.taints
        if taints is UNSTATED_TAINTS:  # The node controller takes the taint of a cordon off with the cordon.
            taints = tuple(each for each in current.spec.taints if cordon is not False or each.key != CORDON.key)
        kept["spec"] = NodeSpec(current.spec.stated_unschedulable if cordon is None else cordon, taints)
    if isinstance(current, PersistentVolumeClaim) and current.spec.volume_name:
        kept["spec"] = current.spec
    if isinstance(current, PersistentVolume) and isinstance(wanted, PersistentVolume) and current.spec.claim_ref:
        kept["spec"] = replace(wanted.spec, claim_ref=current.spec.claim_ref)
    if isinstance(current, Controller) and isinstance(wanted, Controller):
        running = current.previous_template or current.template
        if (metadata := _template_metadata(wanted, running.metadata)) != wanted.template.metadata:
            kept["spec"] = spec = replace(wanted.spec, template=replace(wanted.template, metadata=metadata))  # type: ignore[attr-defined]
            wanted = replace(wanted, spec=spec)
        kept["previous_template"] = None if same_template(running, wanted.template) else running
    if isinstance(current, Replicated) and isinstance(wanted, Replicated) and wanted.spec.replicas is None:
        kept["spec"] = replace(wanted.spec, replicas=current.spec.replicas)  # An autoscaler owns the number.
    return kept


def _template_metadata(obj: Controller, live: TemplateMetadata) -> TemplateMetadata:
    """Keep what `kubectl rollout restart` has added to the live template, and the labels generated for a Job's."""
    metadata = obj.template.metadata
    if not obj.is_live and obj.template_field == "spec.template":
        restarted = {key: text for key, text in live.annotations.items() if key == RESTARTED_AT}
        metadata = replace(
            metadata, annotations=restarted | metadata.annotations if metadata.annotations else live.annotations
        )
    generated = {key: live.labels[key] for key in job_labels("", "") if key in live.labels and isinstance(obj, Job)}
    return replace(metadata, labels=metadata.labels | generated)


def apply_manifests(snapshot: Snapshot, changes: Iterable[Resource | Pod]) -> Snapshot:
    if not snapshot.coverage.has_admission_fields:
        changes = map(without_admission_fields, changes)  # Otherwise every template would seem to have changed.
    return snapshot.apply([updated(snapshot.get(*change.ref[:3]), change) for change in changes])
