"""A person must take these steps after a patch, because no controller does."""

from typing import NamedTuple

from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.fixes.candidate import kubectl
from schedaudit.snapshot.snapshot import Deletion
from schedaudit.snapshot.workload import Workload
from schedaudit.text import with_command

SLOW_RETRY = "kube-scheduler can take five minutes to retry a pod once the pod that repelled it has gone"


class PodDeletionStep(NamedTuple):
    deletions: list[Deletion]
    step: str
    command: str


def deletion_step(workload: Workload, name: str) -> PodDeletionStep | None:
    """Return the step that deletes Pending pods, if the controller would not replace them after a patch."""
    controller, stuck = workload.controller, [pod for pod in workload.pods if not pod.node and not pod.terminating]
    if not stuck or controller is None or controller.replaces_pending_pods:
        return None
    deleted = [pod.ref for pod in stuck]
    named = deleted
    if workload.is_like(CronJob):
        jobs = {pod.owner.ref(pod.namespace) for pod in stuck if pod.owner}
        named = sorted(jobs)
        deleted = [*named, *(pod.ref for pod in workload.pods if pod.owner and pod.owner.ref(pod.namespace) in jobs)]
    command = kubectl(
        "delete", *(f"{ref.kind.lower()}/{ref.name}" for ref in named), f"--namespace={workload.ref.namespace}"
    )
    step = f"The Pending pods of {name} keep the old template. After the patch, run: {command}"
    return PodDeletionStep([Deletion(ref) for ref in deleted], step, command)


def retry_step(workload: Workload, name: str) -> str | None:
    """Return the step that makes the scheduler retry pods once the pods that repelled them are gone."""
    selector = workload.selector
    if not selector or not selector.compile().requirements:
        return None
    words = [f"--namespace={workload.ref.namespace}", f"--selector={selector.compile()}"]
    command = kubectl("delete", "pods", *words, "--field-selector=spec.nodeName=")
    return with_command(f"{SLOW_RETRY}. If a pod of {name} stays Pending, skip the wait with", command)
