"""A shortage needs no attention if it is deliberate, ends by itself, or is waived by the policy or an annotation."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

import numpy as np

from schedaudit.api.findings import Waived
from schedaudit.api.policy import PolicySpec
from schedaudit.apiserver.denial import Denier
from schedaudit.apiserver.resource_quota import Quota
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.clock import STARTING_TIME, Clock, parse_time
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import ResourceQuota
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.storage import PersistentVolumeClaim
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.job import Job
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.top_consumers import request_of
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.volumes import Storage
from schedaudit.simulation.core.eviction import drained_pods
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload

_ONE_AT_A_TIME = (Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY, Cause.PORT, Cause.EXCLUSIVE_VOLUME)
WAIVE, REASON, UNTIL = "schedaudit.io/waive", "schedaudit.io/waive-reason", "schedaudit.io/waive-until"
Warn = Callable[[Ref, str], None]


def is_idle(workload: Workload, snapshot: Snapshot) -> bool:
    """Return whether the workload is paused, suspended, scaled to zero, gated, or a placeholder for preemption."""
    if workload.is_suspended:
        return True
    shape = shapes_of(workload, snapshot)[0]
    return bool(workload.controller and shape.spec.scheduling_gates) or is_placeholder(shape)


def is_placeholder(shape: PodShape) -> bool:
    return shape.priority < 0


def why_transient(diagnosis: Diagnosis, rule: Rule) -> str:
    """Say what the pods wait for if the shortage ends by itself, and otherwise return ""."""
    if _is_queued_batch_work(diagnosis, rule):
        awaited = "quota" if diagnosis.shortage.denial else "capacity, or for its own pods to finish"
        return f"this batch work is queuing for {awaited}"
    is_provisioning = _awaits_provisioning(diagnosis, diagnosis.state.clock)
    return "a PersistentVolumeClaim is being provisioned" if is_provisioning else ""


def _is_queued_batch_work(diagnosis: Diagnosis, rule: Rule) -> bool:
    """Batch work is expected to queue, unless it could never run."""
    victim, denial = diagnosis.victim, diagnosis.shortage.denial
    is_foreign_batch = victim.obj is None and diagnosis.shape.spec.restart_policy != "Always"
    if not victim.is_like(Job, CronJob) and not is_foreign_batch:
        return False
    if denial:
        quota = (
            diagnosis.state.snapshot.get(*denial.owner[:3]) if denial.owner and denial.denier is Denier.QUOTA else None
        )
        return isinstance(quota, ResourceQuota) and Quota(quota).remaining_pods(diagnosis.shape.spec, {}) != 0
    if diagnosis.leading and diagnosis.leading == diagnosis.led_by(*_ONE_AT_A_TIME, own=True):
        return True
    if rule.is_queueing and Cause.DEVICE in rule.causes:
        return True
    return (rule.is_queueing or diagnosis.shortage.preempted_by is not None) and _fits_an_idle_node(diagnosis)


def _fits_an_idle_node(diagnosis: Diagnosis) -> bool:
    """The pods of DaemonSets and static pods stay on an idle node."""
    placement, wants = diagnosis.placement, diagnosis.unmet_requests
    for node in np.flatnonzero(diagnosis.full_nodes).tolist():
        passing = drained_pods(diagnosis.state, node)
        if all(placement.free[r][node] + sum(request_of(p, r) for p in passing) >= amount for r, amount in wants):
            return True
    return False


def _awaits_provisioning(diagnosis: Diagnosis, clock: Clock) -> bool:
    storage = diagnosis.placement.storage
    if diagnosis.shortage.denial or not diagnosis.feasibility.rejection or not diagnosis.refusals(Cause.CLAIM):
        return False
    for use in storage.claims(diagnosis.pod):
        if use.claim is None:
            if not use.is_ephemeral or clock.is_older(diagnosis.pod.created, STARTING_TIME):
                return False
        elif not storage.is_bound(use.claim):
            storage_class = storage.class_of(use.claim)
            can_bind = (storage_class and storage_class.provisions) or storage.suitable_volumes(use.claim)[0]
            if not can_bind or storage.withheld_volume(use.claim) or _names_no_volume(use.claim, storage):
                return False
            if clock.is_older(use.claim.metadata.creation_timestamp, STARTING_TIME):
                return False
        elif storage.volume_of(use.claim) is None or use.claim.metadata.deletion_timestamp:
            return False
    return True


def _names_no_volume(claim: PersistentVolumeClaim, storage: Storage) -> bool:
    return bool(claim.spec.volume_name) and storage.volume_of(claim) is None


def waiver_for(rules: list[str], victim: Workload, policy: PolicySpec, clock: Clock, warn: Warn) -> Waived | None:
    waivers = _offered(rules, victim, policy, warn)
    return next((waived for waived in waivers if not (waived.expires and clock.has_passed(waived.expires))), None)


def _offered(rules: list[str], victim: Workload, policy: PolicySpec, warn: Warn) -> Iterator[Waived]:
    ref = victim.ref
    for waiver in policy.waivers:
        pairs = (
            (ref.kind, waiver.kind),
            (ref.namespace, waiver.namespace),
            (ref.name, waiver.name),
        )
        if any(fnmatchcase(rule, waiver.rule) for rule in rules) and all(fnmatchcase(*pair) for pair in pairs):
            yield Waived(reason=waiver.reason, expires=waiver.expires)
    if not any(fnmatchcase(rule, pattern.strip()) for rule in rules for pattern in victim.annotation(WAIVE).split(",")):
        return
    reason, until = victim.annotation(REASON).strip(), victim.annotation(UNTIL)
    if not policy.allow_waiver_annotations:
        warn(ref, f"{WAIVE} is ignored, since the policy given does not set allowWaiverAnnotations")
    elif not reason:
        warn(ref, f"{WAIVE} is ignored, since {REASON} gives no reason")
    elif until and parse_time(until) is None:
        warn(ref, f"{WAIVE} is ignored, since {UNTIL} is not a date such as 2030-01-31")
    else:
        yield Waived(reason=reason[:500], expires=parse_time(until))
