"""No crying wolf: clusters as the clouds and kubeadm really make them."""

import pytest

from schedaudit.cluster.node import ZONE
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
    node,
    nodes,
    owner,
    pod,
    requirement,
    resource,
    running,
    spread,
    term,
    toleration,
)
from tests.engine.helpers import ALL_TRIGGERS, audited, outline

EVERYWHERE = {
    "tolerations": [{"operator": "Exists"}],
    "priorityClassName": "system-node-critical",
    "priority": 2_000_001_000,
}
LINUX = {"kubernetes.io/os": "linux"}
SYSTEM = {"namespace": "kube-system"}
PROXY = container("istio-proxy", cpu="100m", memory="128Mi")
NODE_COUNT, NAMESPACES = 150, 300
LEAVING = ["karpenter.sh/disrupted:NoSchedule"]
JOINING = ["node.kubernetes.io/not-ready:NoSchedule", "example.com/starting:NoSchedule"]


def agents(names):
    return [
        running(daemon_set("kube-proxy", hostNetwork=True, nodeSelector=LINUX, **EVERYWHERE, **SYSTEM), *names),
        running(
            daemon_set("node-exporter", cpu="50m", host_port=9100, nodeSelector=LINUX, **EVERYWHERE, **SYSTEM), *names
        ),
        running(daemon_set("device-plugin", nodeSelector={"accelerator": "gpu"}, **EVERYWHERE, **SYSTEM)),
    ]


def core_dns(*places):
    tolerations = [
        toleration("CriticalAddonsOnly"),
        toleration("node-role.kubernetes.io/control-plane", effect="NoSchedule"),
    ]
    dns = deployment(
        "coredns",
        len(places),
        unavailable=1,
        cpu="100m",
        avoids=[term("coredns")],
        nodeSelector=LINUX,
        tolerations=tolerations,
        **SYSTEM,
    )
    return [running(dns, *places), budget("coredns", maxUnavailable=1, **SYSTEM)]


def history(namespace, on):
    """What is left of finished work and earlier releases."""
    old = running(deployment("api", cpu=99, namespace=namespace), revision="v0", age=999)[1]
    hook = job("migrate", cpu=99, namespace=namespace, annotations={"helm.sh/hook": "pre-upgrade"})
    done, done_pod = running(hook, on)
    evicted = pod("api-v0-x", on, namespace=namespace, owned_by=owner("ReplicaSet", "api-v0"), phase="Failed", cpu=99)
    test = pod("smoke", on, namespace=namespace, phase="Succeeded")
    complete = {"conditions": [{"type": "Complete", "status": "True"}]}
    return [old, changed(done, status=complete), changed(done_pod, status={"phase": "Succeeded"}), evicted, test]


def one_to_a_zone(number):
    return [f"n{(3 * number + zone) % NODE_COUNT + 1}" for zone in range(3)]


def team(number, leaving=frozenset()):
    """A namespace whose pods are one to a zone. Those on `leaving` nodes are being replaced."""
    here = {"namespace": f"team-{number}"}
    places = one_to_a_zone(number)
    api = deployment("api", 3, cpu="500m", memory="1Gi", repels=[term("api")], spreads=[spread("api")], **here)
    worker = deployment("worker", 2, cpu="250m", memory="256Mi", avoids=[term("worker")], **here)
    database = owner("Cluster", "db", "postgresql.cnpg.io/v1")
    objects = [
        resource("Namespace", here["namespace"]),
        running(api, *places, injected=[PROXY]),
        budget("api", maxUnavailable=1, **here),
        running(worker, *(None if place in leaving else place for place in places[:2]), injected=[PROXY], age=2),
        hpa("worker", 900 if number % 50 == 0 else 4, **here),
        cron_job("report", cpu=1, **here),
        history(here["namespace"], places[0]),
    ]
    for zone, place in zip("abc", one_to_a_zone(number // 5), strict=True) if number % 5 == 0 else ():
        objects += bound_claim(f"db-{zone}", within={ZONE: zone}, **here)
        objects.append(
            pod(
                f"db-{zone}",
                place,
                labels={"app": "db"},
                owned_by=database,
                cpu="500m",
                repels=[term("db")],
                claims=[f"db-{zone}"],
                **here,
            )
        )
    return objects


def autoscaled_cluster(replacing):
    """The nodes of two zones are nine tenths full. While a tenth of them leave, as many are joining."""
    names = [f"n{number + 1}" for number in range(NODE_COUNT)]
    leaving = frozenset(names[::10] if replacing else ())
    template = {"spec": {"startupTaints": [{"key": "example.com/starting", "effect": "NoSchedule"}]}}
    kind = {"cpu": 7, "labels": {"karpenter.sh/nodepool": "general"}}
    return [
        resource("NodePool", "general", spec={"template": template, "limits": {"cpu": 2000}}),
        [
            node(name, zone="abc"[i % 3], taints=LEAVING if name in leaving else (), **kind)
            for i, name in enumerate(names)
        ],
        nodes(len(leaving), "joining", zones="abc", taints=JOINING, **kind),
        agents(names),
        core_dns("n2", "n3"),
        [team(number, leaving) for number in range(NAMESPACES)],
    ]


@pytest.mark.parametrize("replacing", [False, True], ids=["at rest", "a tenth of its nodes being replaced"])
def test_a_healthy_autoscaled_cluster_has_no_finding(replacing):
    result = audited(autoscaled_cluster(replacing))
    assert outline(result.findings) == []
    assert result.judged == result.workloads == 3 * NAMESPACES + NAMESPACES // 5 + 4
    assert {skipped.trigger for skipped in result.skipped} == {"rollout"}


def test_it_is_the_autoscaler_that_keeps_that_cluster_healthy():
    result = audited(autoscaled_cluster(False), autoscaler={"detect": False}, namespaces={"include": ["team-0"]})
    assert [(finding.victim.name, finding.triggers) for finding in result.findings] == [("worker", ["scale"])]


def static_pods(on):
    mirror = {
        "owned_by": owner("Node", on, "v1"),
        "cpu": "250m",
        "hostNetwork": True,
        "priority": 2_000_001_000,
        **SYSTEM,
    }
    return [
        pod(f"{name}-{on}", on, ports=[port], **mirror) for name, port in (("etcd", 2379), ("kube-apiserver", 6443))
    ]


def application(*places):
    return [
        running(deployment("api", len(places), cpu="250m", nodeSelector=LINUX), *places),
        history("default", places[0]),
    ]


CLUSTERS = {
    "one node": (
        [node("c1"), static_pods("c1"), agents(["c1"]), core_dns("c1", "c1"), application("c1", "c1")],
        ["rollout", "restart"],
    ),
    "kubeadm": (
        [
            node("c1", taints=["node-role.kubernetes.io/control-plane:NoSchedule"]),
            nodes(2),
            static_pods("c1"),
            agents(["c1", "n1", "n2"]),
            core_dns("c1", "n1"),
            application("n1", "n2"),
        ],
        ALL_TRIGGERS,
    ),
    "AKS with system, spot and Windows pools": (
        [
            nodes(
                2,
                "system",
                zones="12",
                labels={"kubernetes.azure.com/cluster": "shop"},
                taints=["CriticalAddonsOnly=true:NoSchedule"],
            ),
            nodes(2, zones="12", labels={"kubernetes.azure.com/cluster": "shop"}),
            node(
                "spot",
                zone="1",
                labels={"kubernetes.azure.com/cluster": "shop"},
                taints=["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"],
            ),
            nodes(2, "win", zones="12", labels={"kubernetes.io/os": "windows"}),
            agents(["system1", "system2", "n1", "n2", "spot"]),
            core_dns("system1", "system2"),
            running(
                deployment(
                    "metrics-server",
                    2,
                    node_affinity=[requirement("kubernetes.azure.com/cluster", operator="Exists")],
                    tolerations=[toleration("CriticalAddonsOnly")],
                    **SYSTEM,
                ),
                "system1",
                "system2",
            ),
            running(deployment("iis", 2, nodeSelector={"kubernetes.io/os": "windows"}), "win1", "win2"),
            application("n1", "n2"),
        ],
        ALL_TRIGGERS,
    ),
}


@pytest.mark.parametrize(("objects", "triggers"), CLUSTERS.values(), ids=list(CLUSTERS))
def test_an_ordinary_cluster_has_no_finding(objects, triggers):
    result = audited(objects, triggers=triggers)
    assert (outline(result.findings), result.skipped, result.warnings) == ([], [], [])


def test_fargate_pods_are_skipped_and_their_nodes_cry_no_wolf():
    fargate = {"eks.amazonaws.com/compute-type": "fargate"}
    own_node = node(
        "fargate-1", cpu="250m", pods=1, labels=fargate, taints=["eks.amazonaws.com/compute-type=fargate:NoSchedule"]
    )
    web, replica_set, web_pod = running(deployment("web", cpu="250m", namespace="serverless"), "fargate-1")
    elsewhere = [requirement("eks.amazonaws.com/compute-type", "fargate", operator="NotIn")]
    agent = running(daemon_set("aws-node", cpu="25m", node_affinity=elsewhere, **EVERYWHERE, **SYSTEM), "n1")
    result = audited(
        node("n1"), own_node, agent, web, replica_set, changed(web_pod, spec={"schedulerName": "fargate-scheduler"})
    )
    assert (result.findings, [skipped.subject.name for skipped in result.skipped]) == ([], ["web"])
