"""This module decides an eviction, as the disruption controller and the Eviction API do together."""

from collections.abc import Mapping
from typing import NamedTuple

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.base import resolve
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.job import Job
from schedaudit.snapshot.workload import Workload


def needs_scale(pdb: PodDisruptionBudget) -> bool:
    """Return whether the budget is counted against the replicas of its pods' controllers."""
    return pdb.spec.max_unavailable is not None or isinstance(pdb.spec.min_available, str)


class BudgetStatus(NamedTuple):
    pdb: PodDisruptionBudget
    healthy: int
    expected: int
    without_scale: tuple[Ref, ...] = ()
    """The disruption controller cannot read the replicas of these workloads, and so gives up."""

    @staticmethod
    def of(pdb: PodDisruptionBudget, healthy: int, pods: int, replicas: Mapping[Workload, int]) -> "BudgetStatus":
        """`pods` counts all that the budget selects, and `replicas` holds what each of their workloads wants."""
        if not needs_scale(pdb):
            return BudgetStatus(pdb, healthy, 0 if pdb.spec.min_available is None else pods)
        expected = sum(wanted for workload, wanted in replicas.items() if not isinstance(workload.obj, Pod))
        return BudgetStatus(pdb, healthy, expected, tuple(sorted(w.ref for w in replicas if _lacks_scale(w, pdb))))

    @property
    def desired(self) -> int:
        """This many pods must stay healthy."""
        spec = self.pdb.spec
        if spec.max_unavailable is not None:
            return max(0, self.expected - resolve(spec.max_unavailable, self.expected, round_up=True))
        return resolve(spec.min_available or 0, self.expected, round_up=True)

    @property
    def disruptions_allowed(self) -> int:
        return max(0, self.healthy - self.desired) if self.expected and not self.without_scale else 0

    def allows(self, is_ready: bool) -> bool:
        """Return whether a running pod may be evicted."""
        is_met = not self.without_scale and self.healthy >= self.desired > 0
        if not is_ready and (is_met or self.pdb.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"):
            return True
        return self.disruptions_allowed > 0


def _lacks_scale(workload: Workload, pdb: PodDisruptionBudget) -> bool:
    if isinstance(workload.obj, Pod):
        return workload.obj.is_static
    # Only the budget's own status shows whether a custom resource has the scale subresource.
    is_reported = workload.obj is None and workload.ref.group not in ("", "apps") and bool(pdb.status.conditions)
    return is_reported or workload.is_like(Job, CronJob, DaemonSet)
