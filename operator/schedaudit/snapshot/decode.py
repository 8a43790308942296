"""This module decodes an object's JSON into a struct that holds only the fields that scheduling needs."""

import gc
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from schedaudit.cluster import annotations, quantity
from schedaudit.cluster.interning import share_spec, share_values, shared, shared_map
from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.meta import Metadata, Origin, Owner, Ref
from schedaudit.cluster.pod import Pod, Termination, Waiting
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.pod_volumes import Volume
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.selectors import as_integer
from schedaudit.cluster.workloads.base import Controller, share_labels
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.snapshot.pod_json import UNKNOWN_TIME, PodJson
from schedaudit.snapshot.snapshot import ClusterObject

Json = bytes | bytearray | memoryview | str | msgspec.Raw
_T = TypeVar("_T")
_JOB_TRACKING = "batch.kubernetes.io/job-tracking"  # The Job controller removes this as soon as the pod has stopped.
_IRRELEVANT_VOLUME = Volume()
_DECODERS: dict[str, Any] = {name: msgspec.json.Decoder(kind.model or PodJson) for name, kind in KINDS.items()}
_encode = msgspec.json.Encoder().encode


class DecodeError(ValueError):
    def __init__(self, subject: Ref, field: str, problem: str, value: object = None) -> None:
        super().__init__(subject, field, problem)
        self.subject = subject
        self.field = field
        self.problem = problem
        self.value = value

    def __str__(self) -> str:
        return ": ".join(part for part in (str(self.subject), self.field, self.problem) if part)


def _convert(document: Any, model: type[_T], kind: str, namespace: str) -> _T:
    """Convert the document, or raise an error that names the object and the field in place of msgspec's message."""
    try:
        return msgspec.convert(document, model)
    except msgspec.ValidationError as error:
        message = str(error)
    metadata = document.get("metadata") if isinstance(document, dict) else None
    metadata = metadata if isinstance(metadata, dict) else {}
    subject = Ref(kind, namespace and str(metadata.get("namespace", namespace)), str(metadata.get("name", "(unnamed)")))
    problem, _, path = message.partition(" - at `$")
    about_quantity = "[KMGTPE]" in problem or "int | float | str" in problem
    field, value = _follow(document, path.rstrip("`"), about_quantity)
    if value == "null" and (cleaned := _as_go_reads(document, field.rpartition(".")[2])) != document:
        return _convert(cleaned, model, kind, namespace)  # Rancher's support bundles put every null in quotes.
    shown = json.dumps(value, ensure_ascii=False, default=str)[:80]
    if about_quantity:
        problem = f"{shown} is not a quantity; write it like 500m, 2, 128Mi or 1G"
    elif "%$" in problem:
        problem = f"{shown} is neither a whole number nor a percentage"
    elif problem.startswith("Expected `str") and isinstance(value, bool | int | float):
        problem = f"{shown} is not a string; put it in quotes"
    elif problem.startswith("Invalid enum value"):
        problem = f"{shown} is not a valid value"
    elif problem.startswith("Expected"):
        problem = f"{problem.partition(', got')[0].replace('`', '').replace(' | null', '').lower()}, got {shown}"
    else:
        problem = problem.replace("Object missing required field", "lacks the required field").replace("`", "")
    raise DecodeError(subject, field, problem, value)


def _follow(value: Any, path: str, about_quantity: bool) -> tuple[str, Any]:
    """Return the field and its value. msgspec writes a map's key as `[...]`, so search for the bad entry."""

    def is_bad(item: Any) -> bool:
        if about_quantity:
            return isinstance(item, bool) or not re.match(quantity.PATTERN, str(item))
        return not isinstance(item, str)

    field = ""
    for name, index in re.findall(r"\.([^.\[]+)|\[(\d+|\.\.\.)\]", path):
        if index == "...":
            name = next((key for key, item in value.items() if is_bad(item)), "")
        field += f".{name}" if name else f"[{index}]"
        value = value.get(name) if isinstance(value, dict) else value[int(index)]
    return field.lstrip("."), value


def _as_go_reads(value: Any, quoted_null: str = "") -> Any:
    """Drop nulls, and make whole numbers integers. Under the key `quoted_null`, the text "null" is dropped too."""
    if isinstance(value, dict):
        # A null label or quantity reads as the zero value in Go, and is not dropped.
        zeros = {"labels": "", "matchLabels": "", "nodeSelector": "", "requests": 0, "limits": 0}
        return {
            key: {k: zeros[key] if v is None else v for k, v in item.items()}
            if key in zeros and isinstance(item, dict)
            else _as_go_reads(item, quoted_null)
            for key, item in value.items()
            if item is not None and (key, item) != (quoted_null, "null")
        }
    if isinstance(value, list):
        return [_as_go_reads(item, quoted_null) for item in value if item is not None]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _digest(value: object) -> bytes:
    """The JSON itself would take as much memory, as a key, as the value does."""
    return sha256(_encode(value)).digest()


class Decoder:
    """A decoder shares equal specs and shapes among the objects that it decodes, for as long as any is in use."""

    def __init__(self) -> None:
        self._specs: WeakValueDictionary[bytes, PodSpec] = WeakValueDictionary()
        self._shapes: WeakValueDictionary[bytes, PodShape] = WeakValueDictionary()

    def decode(self, kind: str, data: Json, origin: Origin | None = None, namespace: str = "default") -> ClusterObject:
        """Decode an object whose `kind` is a key of KINDS. `namespace` applies if the object names none."""
        info = KINDS[kind]
        if info.model is None:
            return self._pod(self._parse(PodJson, kind, data, namespace), origin)
        obj = self._parse(info.model, kind, data, namespace if info.namespaced else "")
        obj.origin = origin
        obj.metadata.annotations = shared_map(annotations.kept(obj.metadata.annotations))
        obj.metadata.owner_references = shared(obj.metadata.owner_references)
        share_values(obj.labels)
        obj.trim()
        if isinstance(obj, Controller):
            self._share_template(obj)
        return obj

    def _parse(self, model: type[_T], kind: str, data: Json, namespace: str) -> _T:
        try:
            try:
                obj: _T = _DECODERS[kind].decode(data)
            except msgspec.ValidationError:  # People write null for an empty list, and tools write 3.0 for 3.
                obj = _convert(_as_go_reads(msgspec.json.decode(data)), model, kind, namespace)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise DecodeError(Ref(kind, "", "(unnamed)"), "", str(error)) from None
        metadata: Metadata = obj.metadata  # type: ignore[attr-defined]
        metadata.namespace = sys.intern(metadata.namespace or namespace) if namespace else ""
        if not metadata.name:
            metadata.name = _generated_name(kind, data, metadata.namespace)
        return obj

    def _share_template(self, obj: Controller) -> None:
        template = obj.template
        template.metadata.annotations = shared_map(annotations.kept(template.metadata.annotations))
        share_values(template.metadata.labels)
        share_labels(obj)
        spec = template.spec
        if spec.volumes:
            spec.volumes = tuple(v if v.is_relevant else _IRRELEVANT_VOLUME for v in spec.volumes)
        claims = [volume.ephemeral.volume_claim_template for volume in spec.volumes if volume.ephemeral]
        for claim in (*claims, *(obj.spec.volume_claim_templates if isinstance(obj, StatefulSet) else ())):
            claim.metadata = Metadata(claim.metadata.name, annotations=annotations.kept(claim.metadata.annotations))
        template.spec = self._shared_spec(spec)

    def _shared_spec(self, spec: PodSpec) -> PodSpec:
        known = self._specs.setdefault(_digest(spec), spec)
        if known is spec:
            share_spec(spec)
        return known

    def _shape(self, parsed: PodJson, owner: Owner | None) -> PodShape:
        spec, metadata = parsed.spec, parsed.metadata
        if spec.volumes:
            spec.volumes = tuple([volume for volume in spec.volumes if volume.is_relevant])
        if spec.node_name:
            try:
                parsed.fold_in_resize()
            except ValueError as error:
                raise DecodeError(Ref("Pod", metadata.namespace, metadata.name), "status", str(error)) from None
            if owner and owner.kind == "DaemonSet" and spec.affinity:
                # Each is pinned to its node, which would give every one a shape of its own.
                spec.affinity = replace(spec.affinity, node_affinity=None)
            spec.node_name = ""
        key = _digest((metadata.namespace, metadata.labels, spec))
        shape = self._shapes.get(key)
        if shape is None:
            labels = share_values(metadata.labels)
            shape = self._shapes[key] = PodShape(metadata.namespace, labels, self._shared_spec(spec))
        return shape

    def _pod(self, parsed: PodJson, origin: Origin | None) -> Pod:
        metadata, status, node = parsed.metadata, parsed.status, sys.intern(parsed.spec.node_name)
        owner = shared(metadata.controller)
        ready = preempted = False
        waiting = Waiting(nominated_node=status.nominated_node_name) if status.nominated_node_name else None
        for condition in status.conditions:
            if condition.type == "Ready":
                ready = condition.status == "True"
            elif condition.type == "DisruptionTarget":
                preempted = condition.status == "True" and condition.reason == "PreemptionByScheduler"
            elif not node and condition.type == "PodScheduled" and condition.status == "False":
                waiting = Waiting(condition.reason, condition.message, status.nominated_node_name)
        noted = annotations.kept(metadata.annotations) if metadata.annotations else {}
        cost = as_integer(noted.pop(annotations.DELETION_COST, "")) if noted else 0
        if noted and owner:
            noted = {key: noted[key] for key in annotations.ABOUT_EVICTION if key in noted}
        created, started = metadata.creation_timestamp or "", status.start_time or ""
        deadline = metadata.deletion_timestamp
        return Pod(
            metadata.name,
            self._shape(parsed, owner),
            owner,
            node,
            metadata.uid,
            sys.intern(status.phase),
            created,
            created if started == created else started,
            ready,
            deadline is not None,
            preempted,
            cost or 0,
            None if node else waiting,
            status.reason if status.phase == "Failed" else "",
            shared(tuple(noted.items())) if noted else (),
            origin,
            Termination(deadline, tuple(name for name in metadata.finalizers if name != _JOB_TRACKING))
            if deadline and deadline not in (created, UNKNOWN_TIME)
            else None,
        )


def _generated_name(kind: str, data: Json, namespace: str) -> str:
    prefix = (msgspec.json.decode(data).get("metadata") or {}).get("generateName")
    if not isinstance(prefix, str) or not prefix:
        raise DecodeError(Ref(kind, namespace, "(unnamed)"), "metadata.name", "a name is required")
    return prefix.rstrip("-")


@contextmanager
def gc_paused() -> Iterator[None]:
    """Disable collection. Decoding makes no cycles, so a collection would visit every object and free none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
