"""These candidates roll a workload back, if its newest revision brought in what keeps its pods from running."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from msgspec.structs import replace

from schedaudit.api.trigger import Trigger
from schedaudit.apiserver.resource_quota import usage
from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.quantity import format_milli_units
from schedaudit.cluster.requests import container_requests
from schedaudit.cluster.template_equality import canonical
from schedaudit.cluster.workloads import REVISION_LABELS
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.replica_set import ReplicaSet
from schedaudit.cluster.workloads.rollout import Rollout
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes.candidate import Candidate, FixKind, Path, in_pod, kubectl, path_of, written
from schedaudit.scheduler.filters.base import Cause
from schedaudit.snapshot.apply import updated
from schedaudit.text import listing

_UNDO = {Deployment: "rollout undo deployment/{}", Rollout: "argo rollouts undo {}"}


def roll_back(diagnosis: Diagnosis, culprits: Sequence[Culprit]) -> Iterator[Candidate]:
    victim, obj = diagnosis.victim, diagnosis.victim.obj
    current = victim.current_replica_set
    if current is None or diagnosis.shortage.case.trigger is not Trigger.NOW:
        return
    if not isinstance(obj, Deployment) or type(obj) not in _UNDO or obj.template_source:
        return
    older = [each for each in victim.replica_sets if each is not current and each.revision]
    # One that still has pods is known to work. It is also the one that `kubectl rollout undo` may skip.
    previous = max(older, key=lambda each: (each.spec.wanted > 0, each.revision), default=None)
    has_finished = previous and not previous.spec.wanted and any(pod.node for pod in victim.pods)
    if previous is None or has_finished or not _has_changed(diagnosis, culprits, current, previous):
        return
    template, name, revision = obj.as_written(previous.template), victim.ref.name, previous.revision
    yield Candidate(
        FixKind.ROLL_BACK,
        f"Roll {name} back to revision {revision}",
        [],
        f"Everything else in revision {current.revision} is undone too. Revert it in the source as well.",
        commands=(
            kubectl(
                *(word.format(name) for word in _UNDO[type(obj)].split()),
                f"--namespace={obj.namespace}",
                f"--to-revision={revision}",
            ),
        ),
        effects=(updated(obj, replace(obj, spec=replace(obj.spec, template=template))),),
    )


def restore_from_old_pods(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """A snapshot lacks the history of a StatefulSet or DaemonSet, but its old pods show what the fields were."""
    victim, old_pods = diagnosis.victim, diagnosis.shortage.old_pods
    if not (old_pods and victim.is_like(StatefulSet, DaemonSet) and diagnosis.shortage.case.trigger is Trigger.NOW):
        return
    old, new = old_pods[0].shape.spec, written(victim).spec
    earlier = {container.name: container_requests(container) for _, container in old.all_containers()}
    changes: dict[Path, tuple[str, str]] = {}
    for field, container in new.all_containers():
        for resource, _ in diagnosis.unmet_requests:
            before = earlier.get(container.name, {}).get(resource, 0)
            if 0 < before < container_requests(container).get(resource, 0) and "/" not in resource:
                path = *path_of(f"spec.{field}.resources.requests"), resource
                changes[path] = f"{resource} request", format_milli_units(resource, before)
    for key, value in (old.node_selector or {}).items():
        if (new.node_selector or {}).get(key, value) != value:
            changes["spec", "nodeSelector", key] = f"selector for {key}", value
    restored = listing(f"its {what} to {value}" for what, value in changes.values())
    edits = [in_pod(victim, path, value) for path, (_, value) in changes.items()]
    yield Candidate(FixKind.ROLL_BACK, f"Make {victim.ref.name} like its running pods again: set {restored}", edits)


def _has_changed(diagnosis: Diagnosis, culprits: Sequence[Culprit], current: ReplicaSet, previous: ReplicaSet) -> bool:
    new, old = current.template, previous.template
    fields = [
        path_of(each.field)[2:]
        for each in culprits
        if each.owner == diagnosis.victim.ref and "resources" not in each.field
    ]
    if any((value := _at(new, path)) is not None and value != _at(old, path) for path in fields if path):
        return True
    if diagnosis.led_by(Cause.EXISTING_ANTI_AFFINITY, own=False):
        return any(
            old.metadata.labels.get(key) != value
            for key, value in new.metadata.labels.items()
            if key not in REVISION_LABELS
        )
    is_about_size = diagnosis.shortage.denial or diagnosis.unmet_requests
    return bool(is_about_size) and usage(new.spec) != usage(old.spec)


def _at(template: PodTemplate, path: Path) -> Any:
    value = canonical(template)
    with suppress(KeyError, IndexError, TypeError):
        return reduce(getitem, path, value)
    return None
