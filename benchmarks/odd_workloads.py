"""This module generates workloads that the API server accepts, and in which one count or list is far too large."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from benchmarks.generator.parts import HOSTNAME, POOL, ZONE, Json

NAMESPACE, NAME = "odd", "odd"
ODD_CLUSTER_NODES = 50
_LABELS = {"app": NAME}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_MOST_REPLICAS = 2**31 - 1
_KINDS = ("Deployment", "Deployment", "StatefulSet", "Job", "DaemonSet")


class OddWorkload(NamedTuple):
    description: str
    objects: list[Json]


class _Draft:
    def __init__(self, kind: str, random: Random) -> None:
        self.kind, self.random = kind, random
        self.replicas = random.choice([1, 3, 13, 60])
        self.cpu = random.choice([0, 10, 100, 100, 500])
        self.container: Json = {"name": "main", "image": "example.com/odd:1"}
        self.pod: Json = {"containers": [self.container]}
        self.spec: Json = {}
        self.others: list[Json] = []


def _object(version: str, kind: str, name: str, **fields: object) -> Json:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}, **fields}


def _spread(key: str, when: str = "DoNotSchedule") -> Json:
    return {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when, "labelSelector": {"matchLabels": _LABELS}}


def _replicas(draft: _Draft, size: int) -> str:
    random = draft.random
    draft.kind = random.choice(["Deployment", "Deployment", "StatefulSet", "Job"])
    count = random.choice([size, size, 100 * size, _MOST_REPLICAS])
    trait = random.choice(["", "", "a zone spread", "an anti-affinity", "a higher priority", "a ResourceQuota"])
    if trait == "a zone spread":
        draft.pod["topologySpreadConstraints"] = [_spread(ZONE)]
    elif trait == "an anti-affinity":
        term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": _LABELS}}
        draft.pod["affinity"] = {"podAntiAffinity": {_REQUIRED: [term]}}
    elif trait == "a higher priority":
        draft.pod["priorityClassName"] = "odd"
        priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 500}
        draft.others.append(priority | {"metadata": {"name": "odd"}})
    elif trait:
        draft.others.append(_object("v1", "ResourceQuota", NAME, spec={"hard": {"pods": "100000"}}))
    if draft.kind == "Job" or random.random() < 0.75:
        draft.replicas = count
        return f"{count:,} replicas{trait and ' with '}{trait}"
    target = {"apiVersion": "apps/v1", "kind": draft.kind, "name": NAME}
    scaler = {"scaleTargetRef": target, "maxReplicas": count}
    draft.others.append(_object("autoscaling/v2", "HorizontalPodAutoscaler", NAME, spec=scaler))
    return f"up to {count:,} replicas{trait and ' with '}{trait}"


def _host_ports(draft: _Draft, size: int) -> str:
    first = draft.random.choice([9000, 50000])
    draft.container["ports"] = [{"containerPort": n, "hostPort": n} for n in range(first, first + size)]
    return f"{size:,} host ports"


def _terms(draft: _Draft, size: int) -> str:
    random = draft.random
    operator = random.choice(["Exists", "DoesNotExist"])
    expressions = [{"matchExpressions": [{"key": f"k{n}", "operator": operator}]} for n in range(size)]
    scope: Json = random.choice([{}, {"namespaceSelector": {}}])
    terms = [{"topologyKey": random.choice([HOSTNAME, ZONE]), "labelSelector": each, **scope} for each in expressions]
    weighted = [{"weight": 1, "podAffinityTerm": term} for term in terms]
    form, affinity = random.choice(
        [
            ("required anti-affinity", {"podAntiAffinity": {_REQUIRED: terms}}),
            ("required affinity", {"podAffinity": {_REQUIRED: terms}}),
            ("preferred anti-affinity", {"podAntiAffinity": {_PREFERRED: weighted}}),
            ("node affinity", {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": expressions}}}),
            ("topology spread", None),
        ]
    )
    if affinity is None:
        when = random.choice(["DoNotSchedule", "ScheduleAnyway"])
        draft.pod["topologySpreadConstraints"] = [_spread(f"example.com/k{n}", when) for n in range(size)]
        return f"{size:,} topology spread constraints with {when}"
    draft.pod["affinity"] = affinity
    return f"{size:,} terms of {form} with {operator}{' in all namespaces' * bool(scope)}"


def _tolerations(draft: _Draft, size: int) -> str:
    draft.pod["tolerations"] = [{"key": f"example.com/t{n}", "operator": "Exists"} for n in range(size)]
    if draft.random.random() < 0.5:
        draft.pod["nodeSelector"] = {POOL: "batch"}
    return f"{size:,} tolerations"


def _containers(draft: _Draft, size: int) -> str:
    field = draft.random.choice(["containers", "initContainers"])
    resources = draft.random.choice([{}, {"requests": {"cpu": "1m"}}, {"limits": {"cpu": "10m", "memory": "4Mi"}}])
    more = [{"name": f"c{n}", "image": f"example.com/c{n}:1", "resources": resources} for n in range(size)]
    draft.pod[field] = [*draft.pod.get(field, []), *more]
    return f"{size:,} {field}"


def _volumes(draft: _Draft, size: int) -> str:
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    names = [f"v{n}" for n in range(size)]
    form = draft.random.choice(["emptyDir", "ephemeral", "missing", "unbound", "templated"])
    if form == "templated":
        draft.kind = "StatefulSet"
        draft.spec["volumeClaimTemplates"] = [{"metadata": {"name": name}, "spec": claim} for name in names]
    elif form in ("emptyDir", "ephemeral"):
        source = {"volumeClaimTemplate": {"spec": claim}} if form == "ephemeral" else {}
        draft.pod["volumes"] = [{"name": name, form: source} for name in names]
    else:
        draft.pod["volumes"] = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]
        draft.others += [_object("v1", "PersistentVolumeClaim", n, spec=claim) for n in names if form == "unbound"]
    return f"{size:,} {form} volumes"


ODDITIES: dict[str, Callable[[_Draft, int], str]] = {
    "replicas": _replicas,
    "host ports": _host_ports,
    "terms": _terms,
    "tolerations": _tolerations,
    "containers": _containers,
    "volumes": _volumes,
}


def _controller(draft: _Draft) -> Json:
    if draft.cpu:
        draft.container["resources"] = {"requests": {"cpu": f"{draft.cpu}m"}}
    spec = draft.spec | {"template": {"metadata": {"labels": _LABELS}, "spec": draft.pod}}
    if draft.kind == "Job":
        draft.pod["restartPolicy"] = "Never"
        return _object("batch/v1", "Job", NAME, spec=spec | {"parallelism": draft.replicas})
    spec["selector"] = {"matchLabels": _LABELS}
    if draft.kind == "StatefulSet":
        spec["podManagementPolicy"] = draft.random.choice(["OrderedReady", "Parallel"])
    if draft.kind != "DaemonSet":
        spec["replicas"] = draft.replicas
    return _object("apps/v1", draft.kind, NAME, spec=spec)


def odd_workload(oddity: str, seed: int) -> OddWorkload:
    random = Random(f"{oddity} {seed}")
    draft = _Draft(random.choice(_KINDS), random)
    what = ODDITIES[oddity](draft, random.choice([100, 300, 1000, 2000]))
    replicas = "" if oddity == "replicas" or draft.kind == "DaemonSet" else f", {draft.replicas} replicas"
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    return OddWorkload(
        f"{draft.kind}, {what}{replicas} of {draft.cpu}m", [namespace, *draft.others, _controller(draft)]
    )


def in_namespace(obj: Json, namespace: str) -> Json:
    field = "name" if obj["kind"] == "Namespace" else "namespace"
    return obj | {"metadata": obj["metadata"] | {field: namespace}} if obj["metadata"].get(field) == NAMESPACE else obj
