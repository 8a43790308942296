"""The shapes that stand for a workload in its relations with others."""

from schedaudit.apiserver.admitted_pod import Blueprint
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod_shape import Shape
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload, Workloads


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


def shapes_in_use(workload: Workload) -> set[Shape]:
    if shapes_in_use not in workload.derived:
        workload.derived[shapes_in_use] = {pod.shape for pod in workload.pods}
    return workload.derived[shapes_in_use]  # type: ignore[no-any-return]


def selectors_of(shape: Shape) -> list[PodSelector]:
    terms = *shape.affinity, *shape.anti_affinity, *(term for term, _ in shape.preferences)
    return [term.pods for term in terms] + [spread.pods for spread in shape.hard_spreads + shape.soft_spreads]


def outward(workloads: Workloads) -> dict[str, list[Workload]]:
    """By namespace, those that can have relations in another."""

    def looks_out(workload: Workload) -> bool:
        if outward not in workload.derived:
            shapes, namespace = shapes_of(workload, workloads.snapshot), workload.ref.namespace
            workload.derived[outward] = any(
                s.demands.ports or any(pods.leaves(namespace) for pods in selectors_of(s)) for s in shapes
            )
        return bool(workload.derived[outward])

    return workloads.those(outward, looks_out)


def _differs(old: Shape, new: Shape) -> bool:
    return (old.anti_affinity, old.affinity) != (new.anti_affinity, new.affinity) or old.labels != new.labels
