"""This module reads the FailedCreate errors that the cluster reports, for refusals that the model cannot foresee."""

from schedaudit.apiserver.denial import Denial, Denier
from schedaudit.cluster.namespace_objects import Event
from schedaudit.cluster.workloads.replica_set import ReplicaSet
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload

# These are the words of the modelled refusals, by the kind that the model needs. If the model admits a pod
# that was refused in these words, the report is out of date.
_MODELLED = {
    "ResourceQuota": ("exceeded quota", "failed quota", "status unknown for quota"),
    "LimitRange": ("usage per", "ratio per", "must be less than or equal to"),
    "PriorityClass": ("no PriorityClass",),
    "RuntimeClass": ("RuntimeClass",),
}
_PASSING = ("already exists", "is being terminated", "the object has been modified", "is being deleted")


def reported_denial(workload: Workload, snapshot: Snapshot) -> Denial | None:
    def find() -> Denial | None:
        message = _message(workload, snapshot)
        return Denial(Denier.OTHER, message) if message and _is_unmodelled(message, snapshot) else None

    return workload.memo.get(reported_denial, find)


def _is_unmodelled(message: str, snapshot: Snapshot) -> bool:
    stale = [word for kind, words in _MODELLED.items() if snapshot.covers(kind) for word in words]
    if "create Claim" in message or "failed to create PVC" in message:
        stale = []  # Only the admission of pods is modelled.
    return not any(word in message for word in (*_PASSING, *stale))


def reports_missing_claim(workload: Workload | None, claim: str) -> bool:
    """Return whether the scheduler confirms that a PersistentVolumeClaim which a dump lacks really does not exist."""
    said = (pod.waiting.message for pod in (workload.pods if workload else ()) if pod.waiting)
    return any(f'persistentvolumeclaim "{claim}" not found' in message for message in said)


def _message(workload: Workload, snapshot: Snapshot) -> str | None:
    controller = workload.controller
    if controller is None or controller.previous_template:
        return None
    if replica_set := workload.current_replica_set or (controller if isinstance(controller, ReplicaSet) else None):
        return replica_set.creation_failure
    uids = {controller.metadata.uid, *(job.metadata.uid for job in workload.jobs if not job.has_ended)} - {""}
    last_success = max((pod.created for pod in workload.pods + workload.finished_pods), default="")
    events = [
        (event.last_timestamp or "", event.message)
        for event in snapshot.table(Event, workload.ref.namespace).values()
        if event.message and event.involved_object.uid in uids and (event.last_timestamp or "") > last_success
    ]
    if not events:
        return None
    return max(events)[1].removeprefix("(combined from similar events): ").removeprefix("Error creating: ")
