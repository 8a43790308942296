"""Kubernetes objects as plain dicts, a line each, and the snapshot or audit of a few of them.

    audit_of(nodes(3), running(deployment("web", 3, repels=[term("web")]), "n1", "n2", "n3"))

A workload alone is a manifest; `running` makes it live and adds its pods. Every builder of a workload or pod takes
the keywords of `pod_spec`.
"""

import copy
import json
from datetime import UTC, datetime, timedelta

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.cluster.podspec import PREFERRED, REQUIRED
from schedaudit.engine.audit import audit
from schedaudit.limits import DEFAULT_LIMITS
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.snapshot import Snapshot
from testbed import nodes as kubelet

NOW = datetime(2030, 1, 1, 12, tzinfo=UTC)


def ago(minutes):
    return (NOW - timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")


def _given(**fields):
    return {key: value for key, value in fields.items() if value not in (None, [], {}, ())}


def _labels(selector):
    """A bare name stands for the label app=name."""
    return {"app": selector} if isinstance(selector, str) else selector


def resource(kind, name, namespace="default", *, labels=None, annotations=None, **fields):
    """An object of any kind that a snapshot holds."""
    namespace = namespace if KINDS[kind].namespaced else None
    metadata = _given(name=name, namespace=namespace, labels=labels, annotations=annotations)
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": metadata, **fields}


def changed(obj, **parts):
    """A copy with these parts merged in: changed(web, spec={"paused": True})."""
    merged = copy.deepcopy(obj)
    for key, part in parts.items():
        both_are_maps = isinstance(part, dict) and isinstance(merged.get(key), dict)
        merged[key] = changed(merged[key], **part) if both_are_maps else part
    return merged


def node(name, *, zone=None, labels=None, annotations=None, cordoned=False, taints=(), **room):
    """4 CPUs and 16Gi unless `cpu`, `memory`, `pods` or `resources` say otherwise. Taints are "key=value:Effect"."""
    labels = ({ZONE: zone} if zone else {}) | (labels or {})
    taints = [*taints, *(["node.kubernetes.io/unschedulable:NoSchedule"] if cordoned else [])]
    made = kubelet.node(name, labels=labels, taints=taints, **room)
    return changed(made, metadata=_given(annotations=annotations), spec={"unschedulable": cordoned})


def node_names(count):
    return [f"n{number}" for number in range(1, count + 1)]


def nodes(count, prefix="n", *, zones=(None,), **fields):
    """n1, n2 and so on, dealt over the zones in turn."""
    return [node(f"{prefix}{i + 1}", zone=zones[i % len(zones)], **fields) for i in range(count)]


def term(selector, key=HOSTNAME, **fields):
    return {"labelSelector": {"matchLabels": _labels(selector)}, "topologyKey": key, **fields}


def spread(selector, key=ZONE, skew=1, **fields):
    return term(selector, key, **{"maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule", **fields})


def requirement(key, *values, operator="In"):
    return _given(key=key, operator=operator, values=list(values))


def toleration(key, value=None, effect=None):
    return _given(key=key, operator="Exists" if value is None else "Equal", value=value, effect=effect)


def container(name="main", *, cpu=None, memory=None, requests=None, limits=None, host_port=None, ports=(), **fields):
    resources = _given(requests=_given(cpu=cpu, memory=memory) | (requests or {}), limits=limits)
    declared = [{"containerPort": port} for port in ports]
    declared += [{"containerPort": host_port, "hostPort": host_port}] if host_port else []
    return _given(name=name, image=f"example/{name}:1", resources=resources, ports=declared, **fields)


def pod_spec(*, repels=(), avoids=(), seeks=(), spreads=(), node_affinity=(), claims=(), sidecars=(), **fields):
    """`repels` and `seeks` are required terms, `avoids` preferred ones, `node_affinity` one term's requirements.

    cpu, memory, requests, limits, host_port and ports go to the container. Any other keyword is a field of the spec.
    """
    own = {
        key: fields.pop(key) for key in ("cpu", "memory", "requests", "limits", "host_port", "ports") if key in fields
    }
    preferred = [{"weight": 100, "podAffinityTerm": avoided} for avoided in avoids]
    affinity = _given(
        podAntiAffinity=_given(**{REQUIRED: list(repels), PREFERRED: preferred}),
        podAffinity=_given(**{REQUIRED: list(seeks)}),
        nodeAffinity=node_affinity and {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": list(node_affinity)}]}},
    )
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
    containers = [container(**own), *sidecars]
    return _given(containers=containers, affinity=affinity, topologySpreadConstraints=spreads, volumes=volumes) | fields


def _workload(kind, name, own, *, namespace="default", labels=None, annotations=None, **spec):
    """Its pods carry app=name and `labels`; only the first is in its selector."""
    template = {"metadata": {"labels": {"app": name} | (labels or {})}, "spec": pod_spec(**spec)}
    if kind != "Job":
        own["selector"] = {"matchLabels": {"app": template["metadata"]["labels"]["app"]}}
    return resource(kind, name, namespace, annotations=annotations, spec=_given(**own, template=template))


def _rolling(surge, unavailable, partition=None):
    return _given(rollingUpdate=_given(maxSurge=surge, maxUnavailable=unavailable, partition=partition))


def deployment(name, replicas=1, *, surge=None, unavailable=None, recreate=False, **fields):
    strategy = {"type": "Recreate"} if recreate else _rolling(surge, unavailable)
    return _workload("Deployment", name, {"replicas": replicas, "strategy": strategy}, **fields)


def rollout(name, replicas=1, *, canary=None, blue_green=None, **fields):
    """This is an Argo Rollout, by default a canary with no steps."""
    strategy = {"canary": canary or {}} if blue_green is None else {"blueGreen": {"activeService": name, **blue_green}}
    return _workload("Rollout", name, {"replicas": replicas, "strategy": strategy}, **fields)


def stateful_set(name, replicas=1, *, parallel=False, partition=None, storage_class=None, **fields):
    """With a `storage_class`, each pod has the claim data-<name>-<ordinal>."""
    own = {
        "replicas": replicas,
        "podManagementPolicy": "Parallel" if parallel else None,
        "updateStrategy": _rolling(None, None, partition),
        "volumeClaimTemplates": storage_class and [{"metadata": {"name": "data"}, "spec": _claim_spec(storage_class)}],
    }
    return _workload("StatefulSet", name, own, **fields)


def daemon_set(name, *, surge=None, unavailable=None, **fields):
    return _workload("DaemonSet", name, {"updateStrategy": _rolling(surge, unavailable)}, **fields)


def job(name, parallelism=1, **fields):
    return _workload("Job", name, {"parallelism": parallelism}, restartPolicy="Never", **fields)


def cron_job(name, parallelism=1, **fields):
    made = job(name, parallelism, **fields)
    return made | {"kind": "CronJob", "spec": {"schedule": "0 * * * *", "jobTemplate": {"spec": made["spec"]}}}


def owner(kind, name, api_version="apps/v1"):
    return {"apiVersion": api_version, "kind": kind, "name": name, "uid": f"{kind}-{name}", "controller": True}


def pod(name, on=None, *, namespace="default", labels=None, owned_by=None, age=60, phase=None, **spec):
    """A live pod, `age` minutes old: running `on` a node, or refused by the scheduler."""
    ready = {"type": "Ready", "status": "True"}
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no node fits"}
    status = {"phase": phase or ("Running" if on else "Pending"), "conditions": [ready if on else refused]}
    made = resource("Pod", name, namespace, labels=labels, spec=pod_spec(**spec) | _given(nodeName=on), status=status)
    return _live(made, age, owned_by)


def _live(obj, age, owned_by=None):
    uid = f"{obj['kind']}-{obj['metadata']['name']}"
    owners = [owned_by] if owned_by else None
    return changed(obj, metadata=_given(uid=uid, creationTimestamp=ago(age), ownerReferences=owners))


def running(workload, *places, age=60, revision="v1", injected=()):
    """The live workload, its ReplicaSet if it has one, and a pod for each place: a node's name, or None for Pending.

    `injected` are containers that a webhook has added to the pods.
    """
    kind, name, namespace = workload["kind"], workload["metadata"]["name"], workload["metadata"]["namespace"]
    template, parent = workload["spec"]["template"], owner(kind, name, workload["apiVersion"])
    made = [changed(_live(workload, age), metadata={"generation": 1}, status={"observedGeneration": 1})]
    if kind == "Rollout":
        made[0]["status"] = {"observedGeneration": "1", "stableRS": revision, "currentPodHash": revision}
    if key := {"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}.get(kind):
        name, own = f"{name}-{revision}", {key: revision}
        template = changed(template, metadata={"labels": own})
        selector = changed(workload["spec"]["selector"], matchLabels=own)
        spec = {"replicas": len(places), "selector": selector, "template": template}
        made.append(_live(resource("ReplicaSet", name, namespace, spec=spec), age, parent))
        parent = owner("ReplicaSet", name)
    for index, place in enumerate(places):
        spec = changed(template["spec"], containers=[*template["spec"]["containers"], *injected])
        labels = template["metadata"]["labels"] | _controller_labels(kind, name, revision, index)
        if kind == "StatefulSet" and "volumeClaimTemplates" in workload["spec"]:
            own_claim = {"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}-{index}"}}
            spec["volumes"] = [*spec.get("volumes", ()), own_claim]
        made.append(pod(f"{name}-{index}", place, namespace=namespace, labels=labels, owned_by=parent, age=age, **spec))
    return made


def _controller_labels(kind, name, revision, index):
    return {
        "StatefulSet": {"controller-revision-hash": revision, "statefulset.kubernetes.io/pod-name": f"{name}-{index}"},
        "DaemonSet": {"controller-revision-hash": revision, "pod-template-generation": "1"},
        "Job": {"job-name": name},
    }.get(kind, {})


def quota(hard, name="quota", namespace="default", **spec):
    return resource("ResourceQuota", name, namespace, spec={"hard": hard, **spec})


def limit_range(name="limits", namespace="default", **item):
    return resource("LimitRange", name, namespace, spec={"limits": [{"type": "Container", **item}]})


def priority_class(name, value, **fields):
    return resource("PriorityClass", name, value=value, **fields)


def budget(selector, name="budget", namespace="default", **spec):
    return resource(
        "PodDisruptionBudget", name, namespace, spec={"selector": {"matchLabels": _labels(selector)}, **spec}
    )


def hpa(name, most, *, kind="Deployment", namespace="default", metric="cpu", target="Utilization"):
    goal = {"averageUtilization": 70} if target == "Utilization" else {"averageValue": "1"}
    metrics = [{"type": "Resource", "resource": {"name": metric, "target": {"type": target, **goal}}}]
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": name}, "maxReplicas": most}
    return resource("HorizontalPodAutoscaler", name, namespace, spec=spec | {"metrics": metrics})


def scaled_object(name, namespace="default", **spec):
    return resource("ScaledObject", name, namespace, spec={"scaleTargetRef": {"name": name}, **spec})


def vpa(name, *, cpu=None, **spec):
    """With `cpu`, its status recommends that much for the container."""
    recommended = {"recommendation": {"containerRecommendations": [{"containerName": "main", "target": {"cpu": cpu}}]}}
    spec["targetRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    return resource("VerticalPodAutoscaler", name, spec=spec, **_given(status=cpu and recommended))


def storage_class(name, *, waits=True, provisioner="disks.example.com", **fields):
    mode = "WaitForFirstConsumer" if waits else "Immediate"
    return resource("StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields)


def _claim_spec(class_name, mode="ReadWriteOnce"):
    return _given(accessModes=[mode], storageClassName=class_name, resources={"requests": {"storage": "1Gi"}})


def claim(name, class_name=None, *, mode="ReadWriteOnce", namespace="default", age=60):
    """One that is not bound."""
    made = resource("PersistentVolumeClaim", name, namespace, spec=_claim_spec(class_name, mode))
    return _live(made | {"status": {"phase": "Pending"}}, age)


def bound_claim(name, *, mode="ReadWriteOnce", namespace="default", within=None):
    """The claim and its volume, which only nodes with the labels `within` can use."""
    volume = f"{namespace}-{name}"
    terms = [{"matchExpressions": [requirement(key, value) for key, value in (within or {}).items()]}]
    spec = _given(
        accessModes=[mode],
        capacity={"storage": "1Gi"},
        claimRef={"namespace": namespace, "name": name},
        csi={"driver": "disks.example.com", "volumeHandle": volume},
        nodeAffinity=within and {"required": {"nodeSelectorTerms": terms}},
    )
    bound = changed(
        claim(name, mode=mode, namespace=namespace),
        metadata={"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        spec={"volumeName": volume},
        status={"phase": "Bound"},
    )
    return [bound, resource("PersistentVolume", volume, spec=spec, status={"phase": "Bound"})]


def flat(*objects):
    """Objects, from any nesting of lists of them."""
    return [one for item in objects for one in ([item] if isinstance(item, dict) else flat(*item))]


def decoded(*objects):
    decoder = Decoder()
    return [decoder.decode(obj["kind"], json.dumps(obj).encode()) for obj in flat(objects)]


def snapshot_of(*objects, coverage=None):
    """Without a coverage, the objects are the whole cluster."""
    return Snapshot.of(decoded(objects), coverage)


def audit_of(*objects, coverage=None, now=NOW, limits=DEFAULT_LIMITS, **policy):
    """Keywords are fields of the policy. Fixes are looked for only with suggest_fixes=True."""
    spec = PolicySpec.model_validate({"suggest_fixes": False} | policy)
    return audit(snapshot_of(objects, coverage=coverage), spec, now, limits=limits)
