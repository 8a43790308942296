"""A controller would put some fields back after a patch. A fix then points at the setting that drives them."""

import json
import re
from collections.abc import Sequence

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.diagnosis.audience import Audience
from schedaudit.engine.verification.patch import EditedObject
from schedaudit.fixes.candidate import APPEND, Edit
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.text import listing

_SETTINGS = {
    ("ScaledObject", "maxReplicas"): "spec.maxReplicaCount",
    **{(kind, "replicas"): "spec.replicas" for kind in ("Prometheus", "Alertmanager", "ThanosRuler")},
}
_PROPORTIONAL = "cluster-proportional-autoscaler"


def step_instead_of_patch(edited: EditedObject, snapshot: Snapshot, audience: Audience) -> str | None:
    """Return what a person must do in place of the patch, or None if the patch would last."""
    obj, first = edited.current, edited.edits[0]
    target = f"the {obj.kind} {audience.name(obj.ref)}"
    if owner := obj.metadata.controller:
        setting = _SETTINGS.get((owner.kind, str(first.path[-1]))) if len(edited.edits) == 1 else None
        change = (
            f"Set {setting} to {first.value} there."
            if setting
            else f"Change the setting there from which it generates {_changes(edited.edits)}."
        )
        return f"The operator of the {owner.kind} {owner.name} would revert a patch of {target}. {change}"
    if first.path == ("spec", "replicas") and (autoscaler := _proportional_autoscaler(obj.ref, snapshot)):
        reverts = f"{audience.name(autoscaler)} sets the replicas of {target}, and would revert a patch."
        return f"{reverts} Set `max` to {first.value} in that autoscaler's ConfigMap."
    return None


def _changes(edits: Sequence[Edit]) -> str:
    def described(edit: Edit) -> str:
        steps = (f".{step}" if isinstance(step, str) else f"[{step}]" for step in edit.path if step != APPEND)
        field = "".join(steps).removeprefix(".")
        return f"no {field}" if edit.value is None else f"{json.dumps(edit.value)} in {field}"

    return listing(map(described, edits), most=len(edits))


def _proportional_autoscaler(target: Ref, snapshot: Snapshot) -> Ref | None:
    """A snapshot has no container arguments, so the autoscaler is matched to its target by name."""
    for each in snapshot.table(Deployment, target.namespace).values():
        if each.ref != target and any(_PROPORTIONAL in container.image for container in each.template.spec.containers):
            stem = re.sub("-?(cluster-proportional-|horizontal-)?autoscaler.*", "", each.name)
            if stem and stem in target.name:
                return each.ref
    return None
