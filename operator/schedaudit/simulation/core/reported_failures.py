"""This module reads the FailedCreate errors that the cluster reports, for refusals that the model cannot foresee."""

import re
from typing import TYPE_CHECKING

from schedaudit.apiserver.denial import Denial, Denier
from schedaudit.apiserver.pod_node_selector import CONFLICT, NamespaceSelector
from schedaudit.apiserver.pod_security import SecurityPolicy
from schedaudit.apiserver.service_account import account_denial
from schedaudit.cluster.namespace_objects import Event, ResourceQuota, ServiceAccount
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.webhooks import WEBHOOK_KINDS
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.replica_set import ReplicaSet
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload

if TYPE_CHECKING:
    from schedaudit.simulation.core.state import SimulationState

# These are the words of the modelled refusals, by the kind that the model needs. If the model admits a pod
# that was refused in these words, the report is out of date.
_MODELLED = {
    "ResourceQuota": ("exceeded quota", "failed quota", "status unknown for quota"),
    "LimitRange": ("usage per", "ratio per", "must be less than or equal to"),
    "PriorityClass": ("no PriorityClass",),
    "RuntimeClass": ("RuntimeClass",),
}
_PASSING = ("already exists", "is being terminated", "the object has been modified", "is being deleted")
REFUSED_CHILD = re.compile(r"create new replica set|Error creating job")
_NO_ENDPOINT = re.compile(r'no endpoints available|service "[^"]*" not found')


def reported_denial(workload: Workload, shape: PodShape, state: "SimulationState") -> Denial | None:
    """Return the workload's reported refusal, unless the snapshot shows that its cause has gone."""
    message, snapshot, namespace = reported_message(workload, state.snapshot), state.snapshot, shape.namespace
    if not message or any(word in message for word in _PASSING):
        return None
    if REFUSED_CHILD.search(message):
        return _child_denial(message, namespace, snapshot)
    if found := re.search(r'violates PodSecurity "(\w+):([\w.]+)"', message):
        # The API server's own default may enforce a level too, and a webhook may add the container at fault.
        policy = SecurityPolicy(found[1], found[2])
        return policy.denial(message, namespace) if SecurityPolicy.of(namespace, snapshot) in (None, policy) else None
    if found := re.search(r'serviceaccount "([^"]+)" not found', message):
        exists = found[1] in snapshot.table(ServiceAccount, namespace)
        return None if exists else account_denial(namespace, found[1])._replace(message=message)
    if CONFLICT in message and snapshot.covers("Namespace"):
        selector = NamespaceSelector.of(namespace, snapshot)
        if selector or not snapshot.coverage.has_admission_fields:
            return selector.denial() if selector else Denial(Denier.OTHER, message)
        return None
    if "insufficient quota to match these scopes" in message and "PriorityClass" in message:
        is_covered = any(quota.has_scope("PriorityClass") for quota, _ in state.quotas.counting(shape))
        return None if is_covered else Denial(Denier.MISSING_QUOTA, message, None, "priorityClassName")
    if found := re.search(r'failed calling webhook "([^"]+)"', message):
        return _failed_call(found[1], message, shape, state)
    return None if _is_modelled(message, snapshot) else Denial(Denier.OTHER, message)


def _child_denial(message: str, namespace: str, snapshot: Snapshot) -> Denial:
    """Name what refuses a Deployment's ReplicaSet or a CronJob's Job, which only the cluster's report shows."""
    named = re.search(r"exceeded quota: ([^,]+), requested: ([^=]+)", message)
    if named and (quota := snapshot.table(ResourceQuota, namespace).get(named[1])):
        return Denial(Denier.OTHER, message, quota.ref, f"spec.hard.{named[2]}", named[2])
    for configuration in (each for kind in WEBHOOK_KINDS for each in snapshot.every(kind)):
        for position, hook in enumerate(configuration.webhooks):
            if f'webhook "{hook.name}"' in message:
                return Denial(Denier.OTHER, message, configuration.ref, f"webhooks[{position}]", hook.name)
    return Denial(Denier.OTHER, message)


def misses_a_run(workload: Workload, snapshot: Snapshot) -> bool:
    """Return whether the API server refuses the Job of a CronJob's run that is due."""
    message = reported_message(workload, snapshot)
    return bool(REFUSED_CHILD.search(message)) and not any(word in message for word in _PASSING)


def _failed_call(name: str, message: str, shape: PodShape, state: "SimulationState") -> Denial | None:
    snapshot = state.snapshot
    for required in state.webhooks.required:
        if required.webhook.name == name:
            is_modelled = required.is_traced and _NO_ENDPOINT.search(message)
            return required.denial(message) if not is_modelled and required.guards(shape, snapshot) else None
    is_listed = any(
        hook.name == name for kind in WEBHOOK_KINDS for each in snapshot.every(kind) for hook in each.webhooks
    )
    is_gone = any(snapshot.covers(kind.__name__) for kind in WEBHOOK_KINDS) and _NO_ENDPOINT.search(message)
    return None if is_listed or is_gone else Denial(Denier.OTHER, message)


def _is_modelled(message: str, snapshot: Snapshot) -> bool:
    is_of_claim = "create Claim" in message or "failed to create PVC" in message
    if is_of_claim and not (snapshot.covers("PersistentVolumeClaim") or snapshot.covers("StorageClass")):
        return False
    return any(word in message for kind, words in _MODELLED.items() if snapshot.covers(kind) for word in words)


def reports_missing_claim(workload: Workload | None, claim: str) -> bool:
    """Return whether the scheduler confirms that a PersistentVolumeClaim which a dump lacks really does not exist."""
    said = (pod.waiting.message for pod in (workload.pods if workload else ()) if pod.waiting)
    return any(f'persistentvolumeclaim "{claim}" not found' in message for message in said)


def reported_message(workload: Workload, snapshot: Snapshot) -> str:
    return workload.memo.get(reported_message, lambda: _message(workload, snapshot) or "")


def _message(workload: Workload, snapshot: Snapshot) -> str | None:
    controller = workload.controller
    if controller is None or controller.previous_template:
        return None
    if replica_set := workload.current_replica_set:
        return replica_set.creation_failure
    if isinstance(controller, ReplicaSet | Deployment):
        return controller.creation_failure
    uids = {controller.metadata.uid, *(job.metadata.uid for job in workload.jobs if not job.has_ended)} - {""}
    last_pod = max((pod.created for pod in workload.pods + workload.finished_pods), default="")
    last_success = dict.fromkeys(uids, last_pod)
    if isinstance(controller, CronJob):  # Its own events are about its Jobs, which may have been deleted since.
        runs = (controller.status.last_successful_time, *(job.metadata.creation_timestamp for job in workload.jobs))
        last_success[controller.metadata.uid] = max(filter(None, runs), default="")
    events = [
        (event.last_timestamp or "", event.message)
        for event in snapshot.table(Event, workload.ref.namespace).values()
        if event.message
        and event.involved_object.uid in uids
        and (event.last_timestamp or "") > last_success[event.involved_object.uid]
    ]
    if not events:
        return None
    return max(events)[1].removeprefix("(combined from similar events): ").removeprefix("Error creating: ")
