"""Generate a namespace with random LimitRanges and ResourceQuotas, and one random workload to create in it."""

from dataclasses import dataclass

from testbed.client import Json
from testbed.differential.pods import GPU, NODE_LABELS, PodMaker
from testbed.differential.random_source import RandomSource, manifest, present, requirement
from testbed.nodes import ZONE, node

WORKLOAD = "app"
NODE = "node-1"


def fixed_objects(rng: RandomSource, version: str) -> list[Json]:
    """Return the PriorityClasses, the RuntimeClasses and a single node, so that a DaemonSet has at most one pod."""
    placement = {
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [
            {"key": "dedicated", "operator": "Exists"},
            {"key": "spot", "value": "a", "effect": "NoSchedule"},
        ],
    }
    return [
        node(NODE, labels={ZONE: NODE_LABELS[ZONE][0], "rack": "r1", "disk": "ssd", "gen": "2"}, version=version),
        manifest("PriorityClass", "usual", value=5, globalDefault=rng.chance(0.5)),
        manifest("PriorityClass", "high", value=1000),
        manifest("PriorityClass", "patient", value=100, preemptionPolicy="Never"),
        manifest(
            "RuntimeClass", "sandbox", handler="sandbox", overhead={"podFixed": {"cpu": "250m", "memory": "120Mi"}}
        ),
        manifest("RuntimeClass", "placed", handler="placed", scheduling=placement),
    ]


@dataclass(frozen=True)
class Trial:
    """`tenant` is a pod that is created before the `rules`, and so already uses some quota."""

    namespace: str
    tenant: Json
    rules: list[Json]
    workload: Json


def random_trial(rng: RandomSource, namespace: str, version: str) -> Trial:
    maker = PodMaker(rng, [NODE], tuple(map(int, version.split("."))))
    amounts = {"cpu": "500m", "memory": "512Mi"}
    container = {
        "name": "main",
        "image": "tenant",
        "resources": rng.pick({}, {"requests": amounts}, {"limits": amounts}),
    }
    tenant = present(containers=[container], priorityClassName=rng.maybe(0.3, "high"))
    rules = [
        *([manifest("LimitRange", "limits", namespace, spec={"limits": _limits(rng)})] if rng.chance(0.5) else ()),
        *([manifest("ResourceQuota", "quota", namespace, spec=_quota(rng))] if rng.chance(0.5) else ()),
    ]
    return Trial(namespace, manifest("Pod", "tenant", namespace, spec=tenant), rules, _workload(rng, maker, namespace))


def _limits(rng: RandomSource) -> list[Json]:
    def amounts(probability: float, cpu: str, memory: str) -> Json | None:
        return rng.maybe(probability, present(cpu=rng.maybe(0.8, cpu), memory=rng.maybe(0.8, memory)))

    container = present(
        type="Container",
        min=amounts(0.2, "10m", "32Mi"),
        defaultRequest=amounts(0.5, "500m", "512Mi"),
        default=amounts(0.6, rng.pick("500m", "2"), rng.pick("1Gi", "4Gi")),
        max=amounts(0.25, "4", "4Gi"),
        maxLimitRequestRatio=amounts(0.12, "8", "8"),
    )
    pod = present(type="Pod", min=amounts(0.3, "100m", "64Mi"), max=amounts(0.7, "5", "10Gi"))
    return [container, pod] if rng.chance(0.2) else [container]


def _quota(rng: RandomSource) -> Json:
    compute = {
        "pods": rng.pick("1", "2", "2"),
        rng.pick("cpu", "requests.cpu"): rng.pick("1", "2500m", "8"),
        rng.pick("memory", "requests.memory"): rng.pick("1Gi", "4G", "16Gi"),
        "limits.cpu": rng.pick("2", "16"),
        "limits.memory": rng.pick("4Gi", "32Gi"),
    }
    scope = rng.pick(
        *[""] * 6,
        "BestEffort",
        "NotBestEffort",
        "Terminating",
        "NotTerminating",
        "PriorityClass",
        "CrossNamespacePodAffinity",
    )
    if not scope:
        others = {"count/pods": rng.pick("1", "5"), f"requests.{GPU}": "0", "requests.ephemeral-storage": "20Gi"}
        return {"hard": dict(rng.some(list((compute | others).items()), 1, 3))}
    hard = {"pods": rng.pick("0", "1", "2")} if scope == "BestEffort" else dict(rng.some(list(compute.items())))
    if scope == "PriorityClass":
        operator = rng.pick("In", "In", "NotIn", "Exists", "DoesNotExist")
        expression = requirement("", operator, *(rng.some(["high", "usual"]) if operator.endswith("In") else ()))
        del expression["key"]
        return {"hard": hard, "scopeSelector": {"matchExpressions": [{"scopeName": scope, **expression}]}}
    return {"hard": hard, "scopes": [scope]}


def _workload(rng: RandomSource, maker: PodMaker, namespace: str) -> Json:
    kind = rng.pick("Deployment", "Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet")
    maker.demand = rng.pick(0.5, 1, 3)
    pod = maker.spec() | present(
        priorityClassName=rng.maybe(0.4, rng.pick(*["high", "patient"] * 4, "system-cluster-critical", "absent")),
        runtimeClassName=rng.maybe(0.25, rng.pick(*["sandbox", "placed"] * 4, "absent")),
    )
    labels = maker.labels() | {"name": WORKLOAD}
    spec: Json = {"template": {"metadata": {"labels": labels}, "spec": pod}}
    if kind == "Job":
        pod |= present(restartPolicy="Never", activeDeadlineSeconds=rng.maybe(0.4, 3600))
        spec |= rng.pick({}, {"completionMode": "Indexed", "completions": 1})
    else:
        spec["selector"] = {"matchLabels": {"name": WORKLOAD}}
    if kind == "StatefulSet":
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        spec |= present(
            serviceName=WORKLOAD,
            ordinals=rng.maybe(0.2, {"start": 3}),
            volumeClaimTemplates=rng.maybe(0.5, [{"metadata": {"name": "data"}, "spec": claim}]),
        )
    for constraint in pod.get("topologySpreadConstraints", ()):
        if "matchLabelKeys" in constraint:
            constraint["matchLabelKeys"] = rng.some(["release", "pod-template-hash", "controller-revision-hash"])
    return manifest(kind, WORKLOAD, namespace, spec=spec)
