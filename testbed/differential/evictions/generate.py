"""Each case is a namespace with a few workloads of any kind and one or two PodDisruptionBudgets."""

from testbed.client import Json
from testbed.differential.random_source import RandomSource, manifest, present, requirement

NODE = "only"
_KINDS = ("Deployment",) * 5 + ("StatefulSet",) * 2 + ("ReplicaSet", "Job", "DaemonSet", "Pod", "Pod")


def random_workload(rng: RandomSource, name: str, namespace: str) -> Json:
    kind, labels = rng.choice(_KINDS), {"app": name, "tier": rng.pick("a", "a", "b")}
    spec = {"nodeName": NODE, "containers": [{"name": "main", "image": "example.com/app"}]}
    if kind == "Pod":
        return manifest(kind, name, namespace, metadata={"labels": labels}, spec=spec)
    pods, template = rng.randint(1, 4), {"metadata": {"labels": labels}, "spec": spec}
    if kind == "Job":
        spec["restartPolicy"] = "Never"
        return manifest(kind, name, namespace, spec={"parallelism": pods, "completions": pods, "template": template})
    fields = present(
        replicas=None if kind == "DaemonSet" else pods,
        podManagementPolicy="Parallel" if kind == "StatefulSet" else None,
    )
    return manifest(
        kind, name, namespace, spec={"selector": {"matchLabels": {"app": name}}, "template": template, **fields}
    )


def random_budget(rng: RandomSource, name: str, namespace: str) -> Json:
    selectors: list[Json] = [
        *[{"matchLabels": {"app": "w0"}}, {"matchLabels": {"tier": "a"}}] * 3,
        {"matchLabels": {"app": "w1"}},
        {"matchLabels": {"role": "leader"}},
        {"matchExpressions": [requirement("app", "NotIn", "w1")]},
        {},
    ]
    amounts: list[int | str] = [0, 1, 1, 1, 2, 3, "0%", "10%", "34%", "50%", "51%", "90%", "100%"]
    limit = {} if rng.chance(0.06) else {rng.pick("minAvailable", "maxUnavailable"): rng.choice(amounts)}
    policy = rng.pick(None, None, "IfHealthyBudget", "AlwaysAllow")
    spec = present(selector=rng.maybe(0.97, rng.choice(selectors)), unhealthyPodEvictionPolicy=policy, **limit)
    return manifest("PodDisruptionBudget", name, namespace, spec=spec)


def random_state(rng: RandomSource, can_finish: bool) -> str:
    return rng.choice(["ready"] * 10 + ["unready"] * 3 + ["pending", "terminating"] + ["succeeded"] * 5 * can_finish)
