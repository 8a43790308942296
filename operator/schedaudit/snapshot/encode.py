"""This module encodes an object in Kubernetes' layout. Decoding the result gives an equal object."""

from typing import Any

import msgspec
from msgspec.structs import replace

from schedaudit.cluster.annotations import DELETION_COST
from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.meta import Condition, Resource
from schedaudit.cluster.pod import Pod, Termination
from schedaudit.snapshot.pod_json import UNKNOWN_TIME, PodJson, PodMetadata, PodStatus


def encode(obj: Resource | Pod) -> dict[str, Any]:
    parsed = _pod_json(obj) if isinstance(obj, Pod) else replace(obj, origin=None)
    body = msgspec.json.decode(msgspec.json.encode(parsed))  # The round trip turns tuples into lists.
    return {"apiVersion": KINDS[obj.kind].api_version, "kind": obj.kind, "metadata": body.pop("metadata"), **body}


def _pod_json(pod: Pod) -> PodJson:
    conditions = []
    if pod.ready:
        conditions.append(Condition("Ready", "True"))
    if pod.preempted:
        conditions.append(Condition("DisruptionTarget", "True", "PreemptionByScheduler"))
    if pod.waiting and (pod.waiting.reason or pod.waiting.message):
        conditions.append(Condition("PodScheduled", "False", pod.waiting.reason, pod.waiting.message))
    ending = pod.termination or Termination(pod.created or UNKNOWN_TIME)
    metadata = PodMetadata(
        pod.name,
        pod.namespace,
        pod.uid,
        creation_timestamp=pod.created or None,
        deletion_timestamp=ending.deadline if pod.terminating else None,
        finalizers=ending.finalizers,
        labels=pod.labels,
        annotations=dict(pod.annotations) | ({DELETION_COST: str(pod.deletion_cost)} if pod.deletion_cost else {}),
        owner_references=(pod.owner,) if pod.owner else (),
    )
    nominated = pod.waiting.nominated_node if pod.waiting else ""
    status = PodStatus(pod.phase, pod.failure, pod.started or None, nominated, tuple(conditions))
    return PodJson(metadata, replace(pod.shape.spec, node_name=pod.node), status)
