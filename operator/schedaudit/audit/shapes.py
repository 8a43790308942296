"""The shapes that stand for a workload in its relations with others."""

from schedaudit.cluster.blueprint import Blueprint
from schedaudit.cluster.shape import Shape
from schedaudit.cluster.snapshot import Snapshot
from schedaudit.cluster.workload import Workload


def shapes_of(workload: Workload, snapshot: Snapshot) -> list[Shape]:
    """Its next pod's first, then those of running pods with other rules or labels, which the template has dropped."""
    if shapes_of not in workload.derived:
        live = [pod.shape for pod in workload.pods if not pod.terminating]
        if workload.controller or not (live and workload.pods[0].is_live):
            template = workload.controller.template if workload.controller else None
            live = [pod.shape for pod in workload.pods if pod.node and workload.template_of(pod) is not template]
            first = Blueprint.of(workload, snapshot).shape()
            live = [first, *(s for s in dict.fromkeys(live) if _differs(s, first))]
        workload.derived[shapes_of] = list(dict.fromkeys(live))
    return workload.derived[shapes_of]  # type: ignore[no-any-return]


def _differs(old: Shape, new: Shape) -> bool:
    return (old.anti_affinity, old.affinity) != (new.anti_affinity, new.affinity) or old.labels != new.labels
