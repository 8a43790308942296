"""Compare the predicted pods with those that were really created, and with the API server's admission errors."""

import re
from collections import Counter

import msgspec

from schedaudit.api.policy import PolicySpec
from schedaudit.apiserver.admitted_pod import AdmittedPod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.quantity import milli_units
from schedaudit.cluster.requests import pod_limits, qos_class
from schedaudit.cluster.taints import Taint
from schedaudit.cluster.workloads.base import REVISION_HASH, TEMPLATE_HASH, UNSEEN_REVISION
from schedaudit.engine.audit import audit
from schedaudit.engine.explain import explain
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload, WorkloadIndex
from testbed.client import Json
from testbed.differential.outcome import Outcome, moment_of, snapshot_of
from testbed.differential.pods import EFFECTS, TAINT_KEYS
from testbed.differential.templates.generate import NODE, WORKLOAD

_AMOUNT = re.compile(r'(?<=[ ="])\d+(?:[KMG]i|[kMGm]|e\d+)?(?![\w.])')
_INDEX_LABEL = "batch.kubernetes.io/job-completion-index"
_NODE_CONDITIONS = (
    *("not-ready", "unreachable", "unschedulable", "network-unavailable"),
    *("disk-pressure", "memory-pressure", "pid-pressure"),
)
_TAINTS = [
    Taint(key=key, value=value, effect=effect)
    for key in (*TAINT_KEYS, *(f"node.kubernetes.io/{name}" for name in _NODE_CONDITIONS), "other")
    for value in ("", "a", "b")
    for effect in EFFECTS
]


def objects(recording: Json) -> list[Json]:
    return [*recording["cluster"]["items"], *(trial["workload"] for trial in recording["trials"])]


def compare(recording: Json) -> Outcome:
    snapshot = snapshot_of(objects(recording), recording["version"])
    workloads = {
        workload.ref.namespace: workload for workload in WorkloadIndex(snapshot) if workload.ref.name == WORKLOAD
    }
    outcome = Outcome()
    for trial in recording["trials"]:
        workload = workloads[trial["workload"]["metadata"]["namespace"]]
        if difference := _difference(trial, workload, snapshot):
            outcome.differences.append(f"seed {recording['seed']}, {workload.ref}: {difference}")
        outcome.counts.update({"templates": 1, "agreed": not difference, "refused": bool(trial["refusal"])})
    return outcome


def summary(counts: Counter[str]) -> str:
    agreed, templates, refused = counts["agreed"], counts["templates"], counts["refused"]
    return f"{agreed} of {templates} templates give the same pod or refusal ({refused} refused)"


def _difference(real: Json, workload: Workload, snapshot: Snapshot) -> str | None:
    if not real["pod"] and not real["refusal"]:
        result = audit(snapshot, PolicySpec(triggers=[]), moment_of([real["workload"]]), [workload.ref])
        short = [finding.summary for finding in result.findings if finding.missing_pods]
        return f"wants no pod, but: {short[0]}" if short else None
    refusal = explain(snapshot, PolicySpec(), workload.ref).explanations[0].refusal
    if refusal or real["refusal"]:
        # If the API server lists several errors, in no fixed order, the model quotes one.
        agreed = refusal and _by_value(refusal) in _by_value(real["refusal"] or "")
        return None if agreed else f"refusal {refusal!r}, really {real['refusal']!r}"
    mine = AdmittedPod.of(workload, snapshot).shape(node=NODE if workload.ref.kind == "DaemonSet" else "")
    ours, theirs = _as_scheduled(mine), _as_scheduled(_real_shape(real["pod"]))
    unequal = [f"{part} {ours[part]}, really {theirs[part]}" for part in ours if ours[part] != theirs[part]]
    return "; ".join(unequal) or None


def _by_value(message: str) -> str:
    """Normalise the quantities, which the API server formats like their first summand: 2G, 2e9 or 1953125Ki."""
    return _AMOUNT.sub(lambda match: str(milli_units(match[0])), message)


def _real_shape(pod: Json) -> PodShape:
    """Return the pod's shape, with schedaudit's placeholder for the revision hash, which cannot be predicted."""
    text = msgspec.json.encode(pod).decode()
    for label in (TEMPLATE_HASH, REVISION_HASH):
        if revision := pod["metadata"]["labels"].get(label):
            text = text.replace(f'"{revision}"', f'"{UNSEEN_REVISION}"')
    shape: PodShape = next(snapshot_of([msgspec.json.decode(text)]).all("Pod")).shape
    return shape


def _as_scheduled(shape: PodShape) -> dict[str, object]:
    spec, demands = shape.spec, shape.demands
    return {
        # The model does not number the pods of an Indexed Job.
        "labels": {key: value for key, value in shape.labels.items() if key != _INDEX_LABEL},
        "requests": (demands.requests, demands.scoring_requests),
        "limits": pod_limits(spec),
        "QoS class": qos_class(spec),
        "ports": demands.ports,
        "node rule": (demands.node_rule, shape.node_affinity.preferred),
        # Tolerations are compared by their effect, because the API server drops redundant ones.
        "tolerations": [str(taint) for taint in _TAINTS if taint.tolerated_by(spec.tolerations)],
        "priority": (spec.priority_class_name, shape.priority, spec.preemption_policy),
        "pod affinity": (shape.affinity, shape.anti_affinity, shape.preferences),
        "spreads": (shape.hard_spreads, shape.soft_spreads),
        "claims": {
            volume.persistent_volume_claim.claim_name for volume in spec.volumes if volume.persistent_volume_claim
        },
    }
