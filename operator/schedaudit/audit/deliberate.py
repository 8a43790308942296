"""States that look like a shortage, but that someone has chosen or that pass by themselves."""

from datetime import timedelta

from schedaudit.audit.clock import Clock
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.rules.base import Rule
from schedaudit.audit.shapes import shapes_of
from schedaudit.cluster.admission.quota import Quota
from schedaudit.cluster.controllers import CronJob, Deployment, Job, ReplicaSet, StatefulSet
from schedaudit.cluster.policies import ResourceQuota
from schedaudit.cluster.snapshot import Snapshot
from schedaudit.cluster.workload import Workload
from schedaudit.scheduler.filters.base import Cause

_PROVISIONING_TIME = timedelta(minutes=10)


def is_idle(workload: Workload, snapshot: Snapshot) -> bool:
    """Paused, suspended, scaled to zero, gated, or a placeholder that is meant to be preempted."""
    obj = workload.obj
    if isinstance(obj, Deployment | StatefulSet | ReplicaSet) and obj.spec.replicas == 0:
        return True
    if (isinstance(obj, Deployment) and obj.spec.paused) or (isinstance(obj, Job | CronJob) and obj.spec.suspend):
        return True
    shape = shapes_of(workload, snapshot)[0]
    return shape.priority < 0 or bool(workload.controller and shape.spec.scheduling_gates)


def will_pass(diagnosis: Diagnosis, rule: Rule, clock: Clock) -> bool:
    return _merely_queues(diagnosis, rule) or _awaits_provisioning(diagnosis, clock)


def _merely_queues(diagnosis: Diagnosis, rule: Rule) -> bool:
    """Batch work waits its turn, unless its turn can never come."""
    victim, denial = diagnosis.victim, diagnosis.shortage.denial
    runs_to_an_end = victim.ref.kind in ("Job", "CronJob") or (
        victim.obj is None and diagnosis.shape.spec.restart_policy != "Always"
    )
    if not runs_to_an_end or not rule.is_queueing:
        return False
    quota = diagnosis.world.snapshot.get(*denial.owner[:3]) if denial and denial.owner else None
    return not isinstance(quota, ResourceQuota) or Quota(quota).room(diagnosis.shape.spec, {}) != 0


def _awaits_provisioning(diagnosis: Diagnosis, clock: Clock) -> bool:
    storage = diagnosis.placement.storage
    if diagnosis.shortage.denial or not diagnosis.feasibility.rejection or not diagnosis.refusals(Cause.CLAIM):
        return False
    for use in storage.claims(diagnosis.pod):
        if use.claim is None:
            if not use.is_ephemeral or clock.is_older(diagnosis.pod.created, _PROVISIONING_TIME):
                return False
        elif not storage.is_bound(use.claim):
            storage_class = storage.class_of(use.claim)
            can_bind = (storage_class and storage_class.provisions) or storage.suitable_volumes(use.claim)[0]
            if not can_bind or clock.is_older(use.claim.metadata.creation_timestamp, _PROVISIONING_TIME):
                return False
        elif storage.volume_of(use.claim) is None or use.claim.metadata.deletion_timestamp:
            return False
    return True
