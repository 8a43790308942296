"""These cases cover the rules that report only Potential findings."""

from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.cluster.podspec import PREFERRED
from tests.builders import (
    bound_claim,
    budget,
    changed,
    container,
    cron_job,
    daemon_set,
    deployment,
    hpa,
    job,
    limit_range,
    node,
    nodes,
    owner,
    pod,
    priority_class,
    running,
    spread,
    stateful_set,
    term,
    toleration,
)
from tests.engine.helpers import ANTI_AFFINITY, POD, DoesNotFire, Fires, as_files

ZONES = nodes(4, zones="ab")
GPU = {"nvidia.com/gpu": "1"}
TRAINER = deployment("web", limits=GPU, recreate=True, tolerations=[toleration("gpu")])
RENAMED = deployment("web", 2, repels=[term({"app.kubernetes.io/name": "web"})])
AVOIDS_DB = deployment("web", repels=[term("db")])
ON_A_DISK = deployment("web", claims=["data"])
URGENT = priority_class("urgent", 1000)
PAIR = running(deployment("web", 2), "n1", "n2")
SPREAD_FIELD = f"{POD}.topologySpreadConstraints"
LEADER, FOLLOWER = (
    pod(f"web-{role}", on, labels={"role": role}, owned_by=owner("Cluster", "web", "db.example.com/v1"))
    for role, on in (("leader", "n1"), ("follower", "n2"))
)

CASES = [
    Fires(
        "all-in-one-place",
        [nodes(3), running(deployment("web", 2), "n1", "n1")],
        "Potential",
        "both pods of web run on n1, although it could use 2 other nodes",
        {"web": SPREAD_FIELD},
    ),
    Fires(
        "all-in-one-place",
        [ZONES, running(stateful_set("web", 3), "n1", "n3", "n1")],
        "Potential",
        "all 3 pods of web run in the zone a, although it could use 1 other zone",
        {"web": SPREAD_FIELD},
    ),
    DoesNotFire("all-in-one-place", "two zones", [ZONES, PAIR]),
    DoesNotFire("all-in-one-place", "no zones", [nodes(3), PAIR]),
    DoesNotFire("all-in-one-place", "one zone", [nodes(3, zones="a"), PAIR]),
    DoesNotFire("all-in-one-place", "one node", [nodes(1), running(deployment("web", 2), "n1", "n1")]),
    DoesNotFire("all-in-one-place", "one replica", [ZONES, running(deployment("web"), "n1")]),
    DoesNotFire("all-in-one-place", "a Job", [ZONES, running(job("web", 2), "n1", "n1")]),
    DoesNotFire("all-in-one-place", "more are coming", [ZONES, running(deployment("web", 4), "n1", "n1")]),
    DoesNotFire(
        "all-in-one-place",
        "confined to the zone",
        [ZONES, running(deployment("web", 2, nodeSelector={ZONE: "a"}), "n1", "n3")],
    ),
    DoesNotFire(
        "all-in-one-place",
        "held by an affinity",
        [ZONES, running(deployment("web", 2, seeks=[term("web")]), "n1", "n1")],
    ),
    DoesNotFire(
        "all-in-one-place",
        "they share a PersistentVolumeClaim",
        [ZONES, bound_claim("data"), running(deployment("web", 2, claims=["data"]), "n1", "n1")],
    ),
    DoesNotFire(
        "all-in-one-place",
        "the other node is too small",
        [node("n1"), node("n2", cpu="500m"), running(deployment("web", 2, cpu=1), "n1", "n1")],
    ),
    Fires(
        "unguarded-gpu-nodes",
        [nodes(2), node("g1", resources=GPU), running(TRAINER, "g1")],
        "Potential",
        "web needs nvidia.com/gpu, and no taint keeps ordinary pods from filling its only node",
        {"g1": "spec.taints"},
    ),
    DoesNotFire(
        "unguarded-gpu-nodes",
        "tainted",
        [nodes(2), node("g1", resources=GPU, taints=["gpu:NoSchedule"]), running(TRAINER, "g1")],
    ),
    DoesNotFire("unguarded-gpu-nodes", "every node has one", [nodes(2, resources=GPU), running(TRAINER, "n1")]),
    DoesNotFire("unguarded-gpu-nodes", "nothing needs them", [nodes(2), node("g1", resources=GPU), PAIR]),
    Fires(
        "selector-matches-nothing",
        [nodes(3), RENAMED],
        "Potential",
        "web's anti-affinity has no effect: it selects app.kubernetes.io/name=web, which no pod carries; its own "
        "pods carry app=web",
        {"web": f"{ANTI_AFFINITY}.labelSelector"},
        {"coverage": as_files(nodes(3), RENAMED)},
    ),
    Fires(
        "selector-matches-nothing",
        [nodes(3), deployment("web", avoids=[term("web"), term("gone")])],
        "Potential",
        "web's anti-affinity has no effect: it selects app=gone, which no pod carries",
        {"web": f"{POD}.affinity.podAntiAffinity.{PREFERRED}[1].podAffinityTerm.labelSelector"},
    ),
    Fires(
        "selector-matches-nothing",
        [ZONES, deployment("web", 2, spreads=[spread({})])],
        "Potential",
        "web's topology spread constraint has no effect: it has no selector",
        {"web": f"{SPREAD_FIELD}[0].labelSelector"},
    ),
    DoesNotFire(
        "selector-matches-nothing",
        "its own pods are yet to come",
        [
            ZONES,
            deployment("web", 2, repels=[term("web")], spreads=[spread("web", matchLabelKeys=["pod-template-hash"])]),
        ],
    ),
    DoesNotFire("selector-matches-nothing", "a CronJob between runs", [nodes(3), AVOIDS_DB, cron_job("db")]),
    DoesNotFire("selector-matches-nothing", "a workload scaled to zero", [nodes(3), AVOIDS_DB, deployment("db", 0)]),
    DoesNotFire(
        "selector-matches-nothing",
        "the other's manifest is not given",
        [AVOIDS_DB],
        policy={"coverage": as_files(AVOIDS_DB)},
    ),
    DoesNotFire(
        "selector-matches-nothing",
        "a template in another namespace",
        [nodes(3), deployment("web", repels=[term("db", namespaceSelector={})]), deployment("db", namespace="data")],
    ),
    DoesNotFire(
        "selector-matches-nothing",
        "other tenants may come",
        [nodes(3), deployment("web", repels=[term({}, mismatchLabelKeys=["app"])])],
    ),
    Fires(
        "undeclared-host-port",
        [nodes(3), deployment("web", 2, hostNetwork=True)],
        "Potential",
        "web uses hostNetwork and declares no port, so its pods can clash on one node",
        {"web": f"{POD}.containers[0].ports"},
    ),
    DoesNotFire("undeclared-host-port", "declared", [nodes(3), deployment("web", 2, hostNetwork=True, ports=[80])]),
    DoesNotFire(
        "undeclared-host-port",
        "one to a node",
        [nodes(3), deployment("web", 2, hostNetwork=True, repels=[term("web")])],
    ),
    DoesNotFire(
        "undeclared-host-port", "too large to share", [nodes(3), deployment("web", 2, hostNetwork=True, cpu=3)]
    ),
    DoesNotFire("undeclared-host-port", "one replica", [nodes(3), deployment("web", hostNetwork=True)]),
    DoesNotFire("undeclared-host-port", "a DaemonSet", [nodes(3), daemon_set("web", hostNetwork=True)]),
    Fires(
        "volume-blocks-surge",
        [nodes(2), bound_claim("data"), running(ON_A_DISK, "n1")],
        "Potential",
        "web keeps an old pod until a new one is ready, and both mount the ReadWriteOnce PersistentVolumeClaim data: "
        "a rollout hangs if the new pod lands on another node",
        {"web": "spec.strategy", "data": "spec.accessModes"},
    ),
    DoesNotFire(
        "volume-blocks-surge",
        "Recreate",
        [nodes(2), bound_claim("data"), deployment("web", claims=["data"], recreate=True)],
    ),
    DoesNotFire(
        "volume-blocks-surge",
        "the old pod may go",
        [nodes(2), bound_claim("data"), deployment("web", claims=["data"], unavailable=1)],
    ),
    DoesNotFire(
        "volume-blocks-surge", "ReadWriteMany", [nodes(2), bound_claim("data", mode="ReadWriteMany"), ON_A_DISK]
    ),
    DoesNotFire(
        "volume-blocks-surge", "a local volume", [nodes(2), bound_claim("data", within={HOSTNAME: "n1"}), ON_A_DISK]
    ),
    DoesNotFire("volume-blocks-surge", "one node", [nodes(1), bound_claim("data"), ON_A_DISK]),
    Fires(
        "hpa-without-request",
        [nodes(2), deployment("web", cpu="100m", sidecars=[container("logs")]), hpa("web", 3)],
        "Potential",
        "web requests no cpu for the container logs, so its HorizontalPodAutoscaler cannot scale on cpu",
        [("web", f"{POD}.containers[1].resources.requests"), ("web", "spec.metrics[0]")],
    ),
    Fires(
        "hpa-without-request",
        [
            nodes(2),
            running(deployment("web", cpu="100m"), "n1", injected=[container("proxy")]),
            changed(hpa("web", 3), spec={"metrics": []}),
        ],
        "Potential",
        "web requests no cpu for the container proxy, so its HorizontalPodAutoscaler cannot scale on cpu",
        [("web", f"{POD}.containers"), ("web", "spec.metrics")],
    ),
    DoesNotFire(
        "hpa-without-request",
        "a limit is a request",
        [nodes(2), deployment("web", limits={"cpu": "100m"}), hpa("web", 3)],
    ),
    DoesNotFire(
        "hpa-without-request", "an absolute target", [nodes(2), deployment("web"), hpa("web", 3, target="AverageValue")]
    ),
    DoesNotFire(
        "hpa-without-request",
        "a LimitRange supplies it",
        [nodes(2), deployment("web"), hpa("web", 3), limit_range(defaultRequest={"cpu": "100m"})],
    ),
    DoesNotFire(
        "hpa-without-request",
        "the pod as a whole requests it",
        [nodes(2), deployment("web", resources={"requests": {"cpu": "100m"}}), hpa("web", 3)],
    ),
    DoesNotFire(
        "hpa-without-request",
        "an init container",
        [nodes(2), deployment("web", cpu="100m", initContainers=[container("setup")]), hpa("web", 3)],
    ),
    Fires(
        "evicted-first",
        [nodes(2), URGENT, deployment("web", priorityClassName="urgent")],
        "Potential",
        "web has the priority urgent but requests no CPU or memory, so a node that runs out of memory evicts "
        "it before less important pods",
        {"web": f"{POD}.containers[0].resources"},
    ),
    DoesNotFire(
        "evicted-first",
        "it has requests",
        [nodes(2), URGENT, deployment("web", priorityClassName="urgent", memory="1Gi")],
    ),
    DoesNotFire(
        "evicted-first",
        "critical pods are never evicted",
        [nodes(2), daemon_set("kube-proxy", priorityClassName="system-node-critical")],
    ),
    DoesNotFire("evicted-first", "the default class", [nodes(2), URGENT | {"globalDefault": True}, deployment("web")]),
    Fires(
        "budget-blocks-drain",
        [nodes(2), deployment("web"), budget("web", minAvailable=1)],
        "Potential",
        "the PodDisruptionBudget budget lets no pod of web be evicted (minAvailable 1 of 1 pod), so a drain "
        "of any of its nodes hangs",
        {"budget": "spec.minAvailable"},
    ),
    Fires(
        "budget-blocks-drain",
        [nodes(2), PAIR, budget("web", minAvailable="51%")],
        "Potential",
        "the PodDisruptionBudget budget lets no pod of web be evicted (minAvailable 51% of 2 pods), so a "
        "drain of any of its nodes hangs",
        {"budget": "spec.minAvailable"},
    ),
    Fires(
        "budget-blocks-drain",
        [nodes(2), LEADER, FOLLOWER, budget({"role": "leader"}, maxUnavailable=0)],
        "Potential",
        "the PodDisruptionBudget budget lets no pod of web be evicted (maxUnavailable 0 of 2 pods, of which it "
        "selects 1), so a "
        "drain of any of its nodes hangs",
        {"budget": "spec.maxUnavailable"},
    ),
    Fires(
        "budget-blocks-drain",
        [nodes(2), PAIR, budget("web", "new", maxUnavailable=1), budget("web", "old", minAvailable=1)],
        "Potential",
        "web is selected by the PodDisruptionBudgets new and old, which makes every eviction fail, so a drain of any "
        "of its nodes hangs",
        {"new": "spec.selector", "old": "spec.selector"},
    ),
    DoesNotFire("budget-blocks-drain", "one may go", [nodes(2), PAIR, budget("web", minAvailable=1)]),
    DoesNotFire(
        "budget-blocks-drain", "a share rounds up", [nodes(2), deployment("web"), budget("web", maxUnavailable="10%")]
    ),
    DoesNotFire(
        "budget-blocks-drain",
        "two workloads share it",
        [nodes(2), [deployment(name, labels={"tier": "x"}) for name in "ab"], budget({"tier": "x"}, minAvailable=1)],
    ),
    DoesNotFire("budget-blocks-drain", "one node", [nodes(1), deployment("web"), budget("web", minAvailable=1)]),
    DoesNotFire(
        "budget-blocks-drain",
        "DaemonSets are not drained",
        [nodes(2), daemon_set("web"), budget("web", maxUnavailable=0)],
    ),
    Fires(
        "budget-blocks-drain",
        [
            nodes(2),
            LEADER,
            FOLLOWER,
            budget({"role": "follower"}, "rest", maxUnavailable=1),
            changed(
                budget({"role": "leader"}, minAvailable=1),
                metadata={"ownerReferences": LEADER["metadata"]["ownerReferences"]},
            ),
        ],
        "Potential",
        "the PodDisruptionBudget budget lets no pod of web be evicted (minAvailable 1 of 1 pod), so a drain of any of "
        "its nodes hangs",
        {"budget": "spec.minAvailable"},
    ),
]
