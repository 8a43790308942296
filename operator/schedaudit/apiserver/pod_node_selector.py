"""This module adds a namespace's node selector, as the PodNodeSelector plugin does. That plugin is off by default."""

from typing import NamedTuple

from msgspec.structs import replace

from schedaudit.apiserver.denial import Denial, DeniedError, Denier
from schedaudit.apiserver.mutating_webhooks import newest_sample
from schedaudit.cluster.annotations import NAMESPACE_NODE_SELECTOR
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import Namespace
from schedaudit.cluster.podspec import PodSpec
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex

CONFLICT = "pod node label selector conflicts with its namespace node label selector"
SELECTOR_FIELD = f"metadata.annotations.{NAMESPACE_NODE_SELECTOR}"


class NamespaceSelector(NamedTuple):
    namespace: Ref
    labels: dict[str, str]

    @staticmethod
    def of(name: str, snapshot: Snapshot) -> "NamespaceSelector | None":
        namespace = snapshot.table(Namespace).get(name)
        text = namespace.annotation(NAMESPACE_NODE_SELECTOR) if namespace else ""
        pairs = (pair.partition("=") for pair in text.split(",") if "=" in pair)
        labels = {key.strip(): value.strip() for key, _, value in pairs}
        return NamespaceSelector(namespace.ref, labels) if namespace and labels else None

    def is_in(self, spec: PodSpec) -> bool:
        return self.labels.items() <= (spec.node_selector or {}).items()

    def denial(self) -> Denial:
        return Denial(Denier.NAMESPACE_SELECTOR, CONFLICT, self.namespace, SELECTOR_FIELD, str(self), self)

    def applied_to(self, spec: PodSpec) -> PodSpec:
        own = spec.node_selector or {}
        if any(own.get(key, value) != value for key, value in self.labels.items()):
            raise DeniedError(self.denial())
        return replace(spec, node_selector=own | self.labels)

    def is_enforced(self, snapshot: Snapshot) -> bool | None:
        """Return whether the namespace's newest pod shows that the plugin is on, or None if no pod shows either."""

        def find() -> bool | None:
            samples = filter(None, map(newest_sample, WorkloadIndex(snapshot).in_namespace(self.namespace.name)))
            telling = [pod for pod, template in samples if not self.is_in(template.spec)]
            return self.is_in(max(telling, key=lambda pod: pod.created).shape.spec) if telling else None

        return snapshot.scope(self.namespace.name).memo.get((NamespaceSelector, str(self)), find)

    def __str__(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self.labels.items())
