"""This module finds the workload that a user means by the name of a pod, a ReplicaSet, a Job or the workload itself."""

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.errors import SourceError
from schedaudit.snapshot.workload import Workload, WorkloadIndex


def workload_named(ref: Ref, workloads: WorkloadIndex) -> Workload:
    obj = workloads.snapshot.get(*ref[:3])
    owner = workloads.of(obj) if isinstance(obj, Pod) else None
    for workload in workloads.in_namespace(ref.namespace):
        is_parent = workload is owner or any(child is obj for child in (*workload.replica_sets, *workload.jobs))
        if is_parent or workload.ref[:3] == ref[:3]:
            return workload
    raise SourceError(f"there is no {ref} that is meant to run")
