"""A namespace with random admission rules, and one random workload to create in it."""

from dataclasses import dataclass

from testbed.client import Json
from testbed.differential.dice import Dice, manifest, present, requirement
from testbed.differential.pods import GPU, NODE_LABELS, PodMaker
from testbed.nodes import ZONE, node

WORKLOAD = "app"
NODE = "node-1"


def fixed_objects(dice: Dice, version: str) -> list[Json]:
    """One node, so that a DaemonSet has one pod at most, and the cluster's classes."""
    placement = {
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [
            {"key": "dedicated", "operator": "Exists"},
            {"key": "spot", "value": "a", "effect": "NoSchedule"},
        ],
    }
    return [
        node(NODE, labels={ZONE: NODE_LABELS[ZONE][0], "rack": "r1", "disk": "ssd", "gen": "2"}, version=version),
        manifest("PriorityClass", "usual", value=5, globalDefault=dice.chance(0.5)),
        manifest("PriorityClass", "high", value=1000),
        manifest("PriorityClass", "patient", value=100, preemptionPolicy="Never"),
        manifest(
            "RuntimeClass", "sandbox", handler="sandbox", overhead={"podFixed": {"cpu": "250m", "memory": "120Mi"}}
        ),
        manifest("RuntimeClass", "placed", handler="placed", scheduling=placement),
    ]


@dataclass(frozen=True)
class Trial:
    """`tenant` is a pod that takes some quota before the `rules` exist."""

    namespace: str
    tenant: Json
    rules: list[Json]
    workload: Json


def random_trial(dice: Dice, namespace: str, version: str) -> Trial:
    maker = PodMaker(dice, [NODE], tuple(map(int, version.split("."))))
    amounts = {"cpu": "500m", "memory": "512Mi"}
    container = {
        "name": "main",
        "image": "tenant",
        "resources": dice.pick({}, {"requests": amounts}, {"limits": amounts}),
    }
    tenant = present(containers=[container], priorityClassName=dice.maybe(0.3, "high"))
    rules = [
        *([manifest("LimitRange", "limits", namespace, spec={"limits": _limits(dice)})] if dice.chance(0.5) else ()),
        *([manifest("ResourceQuota", "quota", namespace, spec=_quota(dice))] if dice.chance(0.5) else ()),
    ]
    return Trial(namespace, manifest("Pod", "tenant", namespace, spec=tenant), rules, _workload(dice, maker, namespace))


def _limits(dice: Dice) -> list[Json]:
    def amounts(probability: float, cpu: str, memory: str) -> Json | None:
        return dice.maybe(probability, present(cpu=dice.maybe(0.8, cpu), memory=dice.maybe(0.8, memory)))

    container = present(
        type="Container",
        min=amounts(0.2, "10m", "32Mi"),
        defaultRequest=amounts(0.5, "500m", "512Mi"),
        default=amounts(0.6, dice.pick("500m", "2"), dice.pick("1Gi", "4Gi")),
        max=amounts(0.25, "4", "4Gi"),
        maxLimitRequestRatio=amounts(0.12, "8", "8"),
    )
    pod = present(type="Pod", min=amounts(0.3, "100m", "64Mi"), max=amounts(0.7, "5", "10Gi"))
    return [container, pod] if dice.chance(0.2) else [container]


def _quota(dice: Dice) -> Json:
    compute = {
        "pods": dice.pick("1", "2", "2"),
        dice.pick("cpu", "requests.cpu"): dice.pick("1", "2500m", "8"),
        dice.pick("memory", "requests.memory"): dice.pick("1Gi", "4G", "16Gi"),
        "limits.cpu": dice.pick("2", "16"),
        "limits.memory": dice.pick("4Gi", "32Gi"),
    }
    scope = dice.pick(
        *[""] * 6,
        "BestEffort",
        "NotBestEffort",
        "Terminating",
        "NotTerminating",
        "PriorityClass",
        "CrossNamespacePodAffinity",
    )
    if not scope:
        others = {"count/pods": dice.pick("1", "5"), f"requests.{GPU}": "0", "requests.ephemeral-storage": "20Gi"}
        return {"hard": dict(dice.some(list((compute | others).items()), 1, 3))}
    hard = {"pods": dice.pick("0", "1", "2")} if scope == "BestEffort" else dict(dice.some(list(compute.items())))
    if scope == "PriorityClass":
        operator = dice.pick("In", "In", "NotIn", "Exists", "DoesNotExist")
        expression = requirement("", operator, *(dice.some(["high", "usual"]) if operator.endswith("In") else ()))
        del expression["key"]
        return {"hard": hard, "scopeSelector": {"matchExpressions": [{"scopeName": scope, **expression}]}}
    return {"hard": hard, "scopes": [scope]}


def _workload(dice: Dice, maker: PodMaker, namespace: str) -> Json:
    kind = dice.pick("Deployment", "Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet")
    maker.demand = dice.pick(0.5, 1, 3)
    pod = maker.spec() | present(
        priorityClassName=dice.maybe(0.4, dice.pick(*["high", "patient"] * 4, "system-cluster-critical", "absent")),
        runtimeClassName=dice.maybe(0.25, dice.pick(*["sandbox", "placed"] * 4, "absent")),
    )
    labels = maker.labels() | {"name": WORKLOAD}
    spec: Json = {"template": {"metadata": {"labels": labels}, "spec": pod}}
    if kind == "Job":
        pod |= present(restartPolicy="Never", activeDeadlineSeconds=dice.maybe(0.4, 3600))
        spec |= dice.pick({}, {"completionMode": "Indexed", "completions": 1})
    else:
        spec["selector"] = {"matchLabels": {"name": WORKLOAD}}
    if kind == "StatefulSet":
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        spec |= present(
            serviceName=WORKLOAD,
            ordinals=dice.maybe(0.2, {"start": 3}),
            volumeClaimTemplates=dice.maybe(0.5, [{"metadata": {"name": "data"}, "spec": claim}]),
        )
    for constraint in pod.get("topologySpreadConstraints", ()):
        if "matchLabelKeys" in constraint:
            constraint["matchLabelKeys"] = dice.some(["release", "pod-template-hash", "controller-revision-hash"])
    return manifest(kind, WORKLOAD, namespace, spec=spec)
