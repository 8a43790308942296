"""Each kind whose controller creates pods from a template has one module here, and is registered below."""

from schedaudit.cluster.workloads import cron_job, daemon_set, deployment, job, replica_set, rollout, stateful_set
from schedaudit.cluster.workloads.base import Controller

WORKLOAD_KINDS: dict[str, type[Controller]] = {
    kind.__name__: kind
    for kind in (
        deployment.Deployment,
        replica_set.ReplicaSet,
        stateful_set.StatefulSet,
        daemon_set.DaemonSet,
        job.Job,
        rollout.Rollout,
        cron_job.CronJob,
    )
}
REVISION_LABELS = frozenset(label for kind in WORKLOAD_KINDS.values() for label in kind.revision_labels)


def behaves_like(kind: str, *others: type[Controller]) -> bool:
    """Return whether the named kind is one of the others or extends one."""
    return kind in WORKLOAD_KINDS and issubclass(WORKLOAD_KINDS[kind], others)
