"""This module applies a RuntimeClass's overhead, node selector and tolerations."""

from msgspec.structs import replace

from schedaudit.apiserver.denial import Denial, DeniedError, Denier, UnknownError
from schedaudit.cluster.namespace_objects import RuntimeClass
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.quantity import parse_all
from schedaudit.snapshot.snapshot import Snapshot


def with_runtime_class(spec: PodSpec, snapshot: Snapshot) -> PodSpec:
    name = spec.runtime_class_name
    runtime = snapshot.table(RuntimeClass).get(name)
    if name and runtime is None:
        if not (snapshot.covers("RuntimeClass") or snapshot.has_deleted("RuntimeClass", "", name)):
            raise UnknownError(f"it names the RuntimeClass {name}, and the snapshot holds no RuntimeClasses")
        message = f'pod rejected: RuntimeClass "{name}" not found'
        raise DeniedError(Denial(Denier.OTHER, message, None, "runtimeClassName"))
    overhead = runtime.overhead.pod_fixed if runtime else {}
    if spec.overhead and parse_all(spec.overhead) != parse_all(overhead):
        message = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
        if overhead:
            message = "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"
        raise DeniedError(Denial(Denier.OTHER, message, None, "overhead"))
    if runtime is None:
        return spec
    selector = spec.node_selector or {}
    for key, value in runtime.scheduling.node_selector.items():
        if selector.get(key, value) != value:
            message = (
                f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; "
                f"pod.spec.nodeSelector[{key}] = {selector[key]}"
            )
            raise DeniedError(Denial(Denier.OTHER, message, runtime.ref, "scheduling.nodeSelector"))
    return replace(
        spec,
        overhead=overhead or None,
        node_selector=selector | runtime.scheduling.node_selector or None,
        tolerations=tuple(dict.fromkeys(spec.tolerations + runtime.scheduling.tolerations)),
    )
