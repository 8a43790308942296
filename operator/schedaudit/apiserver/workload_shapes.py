"""This module finds the pod shapes that represent a workload in its relations with other workloads."""

from schedaudit.apiserver.admitted_pod import AdmittedPod
from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex


def shapes_of(workload: Workload, snapshot: Snapshot) -> list[PodShape]:
    """Return the next pod's shape, followed by those of running pods whose labels or affinity terms differ."""

    def find() -> list[PodShape]:
        live = [pod.shape for pod in workload.pods if not pod.terminating]
        if workload.obj is None:
            live = live or [pod.shape for pod in workload.pods]
        elif workload.controller or not (live and workload.pods[0].is_live):
            template = workload.controller.template if workload.controller else None
            bound = {(pod.shape, pod.owner): pod for pod in workload.pods if pod.node}
            live = [pod.shape for pod in bound.values() if workload.template_of(pod) is not template]
            first = AdmittedPod.of(workload, snapshot).shape()
            live = [first, *(s for s in dict.fromkeys(live) if _differs(s, first))]
        return list(dict.fromkeys(live))

    return workload.memo.get(shapes_of, find)


def shapes_in_use(workload: Workload) -> set[PodShape]:
    return workload.memo.get(shapes_in_use, lambda: {pod.shape for pod in workload.pods})


def selectors_of(shape: PodShape) -> list[PodSelector]:
    terms = *shape.affinity, *shape.anti_affinity, *(term for term, _ in shape.preferences)
    return [term.pods for term in terms] + [spread.pods for spread in shape.hard_spreads + shape.soft_spreads]


def cross_namespace(workloads: WorkloadIndex) -> dict[str, list[Workload]]:
    """Return, by namespace, the workloads whose host ports or selectors can affect another namespace."""

    def crosses_namespaces(workload: Workload) -> bool:
        shapes, namespace = shapes_of(workload, workloads.snapshot), workload.ref.namespace
        return any(
            s.demands.ports or any(pods.crosses_namespace(namespace) for pods in selectors_of(s)) for s in shapes
        )

    return workloads.those(cross_namespace, lambda w: w.memo.get(cross_namespace, lambda: crosses_namespaces(w)))


def _differs(old: PodShape, new: PodShape) -> bool:
    return (old.anti_affinity, old.affinity) != (new.anti_affinity, new.affinity) or old.labels != new.labels
