"""A ReplicaSet is a workload of its own unless a modelled kind owns it."""

from schedaudit.cluster.selectors import as_integer
from schedaudit.cluster.workloads.base import Replicated
from schedaudit.cluster.workloads.deployment import DEPLOYMENT_REVISION
from schedaudit.cluster.workloads.rollout import ROLLOUT_REVISION


class ReplicaSet(Replicated):
    short_name = "rs"
    editable_fields = ("template", "replicas")

    @property
    def revision(self) -> int:
        """Its owner has given it this number, or 0 if none."""
        return as_integer(self.annotation(DEPLOYMENT_REVISION) or self.annotation(ROLLOUT_REVISION)) or 0
