"""This module infers what mutating webhooks add to a workload's pods from pods that have passed through them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from schedaudit.apiserver.default_tolerations import is_automatic
from schedaudit.cluster.namespace_objects import RuntimeClass
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.podspec import Container, PodSpec, PodTemplate
from schedaudit.cluster.taints import Toleration
from schedaudit.cluster.workloads import REVISION_LABELS
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex

_CONTROLLER_LABELS = REVISION_LABELS | {"job-name", "controller-uid"}
_CONTROLLER_PREFIXES = (
    "statefulset.kubernetes.io/",
    "apps.kubernetes.io/",
    "batch.kubernetes.io/",
    "topology.kubernetes.io/",
)
_OPT_OUTS = (("sidecar.istio.io/inject", "false"), ("linkerd.io/inject", "disabled"))


@dataclass(frozen=True)
class Injection:
    containers: tuple[Container, ...] = ()
    first_init_containers: tuple[Container, ...] = ()
    """These come before the template's own init containers, which matters if they are sidecars."""
    last_init_containers: tuple[Container, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()
    schedulers: tuple[str, ...] = ()
    """This holds at most one name."""

    def applied_to(self, spec: PodSpec) -> PodSpec:
        own = {container.name for container in spec.containers + spec.init_containers}
        added, first, last = (
            tuple(container for container in containers if container.name not in own)
            for containers in (self.containers, self.first_init_containers, self.last_init_containers)
        )
        return replace(
            spec,
            containers=spec.containers + added,
            init_containers=first + spec.init_containers + last,
            tolerations=tuple(dict.fromkeys(spec.tolerations + self.tolerations)),
            scheduler_name=self.schedulers[0] if self.schedulers else spec.scheduler_name,
        )

    def __str__(self) -> str:
        containers = self.containers + self.first_init_containers + self.last_init_containers
        parts = [f"the container {container.name}" for container in containers]
        parts += [f"a toleration of {toleration.key or 'every taint'}" for toleration in self.tolerations]
        parts += [f"the label {key}={value}" for key, value in self.labels]
        return ", ".join(parts + [f"the scheduler {name}" for name in self.schedulers])


NOTHING = Injection()


def observed(workload: Workload, snapshot: Snapshot) -> Injection | None:
    """Return what the workload's newest pod has that its template lacks, or None if there is no such pair."""
    return workload.memo.get(observed, lambda: _compare(workload, snapshot))


def newest_sample(workload: Workload) -> tuple[Pod, PodTemplate] | None:
    """Return the workload's newest pod whose template is known, with that template."""
    pods = sorted(workload.pods or workload.finished_pods, key=lambda pod: pod.created, reverse=True)
    return next(((pod, template) for pod in pods if (template := workload.template_of(pod))), None)


def _compare(workload: Workload, snapshot: Snapshot) -> Injection | None:
    if (sample := newest_sample(workload)) is None:
        return None
    pod, template = sample
    live, written = pod.shape.spec, template.spec
    own = {container.name for container in written.containers + written.init_containers}
    first_own = next((index for index, c in enumerate(live.init_containers) if c.name in own), 0)
    runtime = snapshot.table(RuntimeClass).get(written.runtime_class_name)
    explained = written.tolerations + (runtime.scheduling.tolerations if runtime else ())
    labels = [
        (key, pod.labels[key])
        for key in sorted(pod.labels.keys() - template.metadata.labels.keys() - _CONTROLLER_LABELS)
        if not key.startswith(_CONTROLLER_PREFIXES)
    ]
    if labels:  # A label that only some pods carry, such as a leader's, was not set at creation.
        shapes = {other.shape for other in workload.pods if other.owner == pod.owner}
        labels = [(key, value) for key, value in labels if all(shape.labels.get(key) == value for shape in shapes)]
    found = Injection(
        tuple(c for c in live.containers if c.name not in own),
        live.init_containers[:first_own],
        tuple(c for c in live.init_containers[first_own:] if c.name not in own),
        tuple(t for t in live.tolerations if not is_automatic(t) and t not in explained),
        tuple(labels),
        (live.scheduler_name,) if live.scheduler_name != written.scheduler_name else (),
    )
    return NOTHING if found == NOTHING else found


def _opts_out(template: PodTemplate) -> bool:
    marks = template.metadata.annotations | template.metadata.labels
    return template.spec.host_network or any(marks.get(key) == value for key, value in _OPT_OUTS)


def inferred_from_namespace(template: PodTemplate, namespace: str, snapshot: Snapshot) -> Injection:
    """Return what webhooks add to most of the namespace's other workloads."""
    if _opts_out(template):
        return NOTHING
    return snapshot.scope(namespace).memo.get(inferred_from_namespace, lambda: _majority(namespace, snapshot))


def _majority(namespace: str, snapshot: Snapshot) -> Injection:
    workloads = [
        w
        for w in WorkloadIndex(snapshot).in_namespace(namespace)
        if w.controller and not _opts_out(w.controller.template)
    ]
    seen = [injection for workload in workloads if (injection := observed(workload, snapshot))]

    def common(parts: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
        items = [(item.name if isinstance(item, Container) else item, item) for part in parts for item in part]
        counts = Counter(key for key, _ in items)
        return tuple(item for key, item in dict(items).items() if 2 * counts[key] > len(seen))

    found = Injection(*(common(getattr(injection, name) for injection in seen) for name in Injection.__annotations__))
    return NOTHING if found == NOTHING else found
