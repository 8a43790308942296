"""Whether new nodes would cure a shortage, and when an autoscaler is left to add them."""

from datetime import timedelta

import pytest
import yaml

from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.snapshot.snapshot import Coverage
from tests.builders import (
    NOW,
    ago,
    bound_claim,
    cron_job,
    daemon_set,
    deployment,
    hpa,
    node,
    nodes,
    quota,
    requirement,
    resource,
    running,
    term,
    toleration,
)
from tests.engine.helpers import audited, incidents, outline

EKS = {"eks.amazonaws.com/nodegroup": "general"}
KARPENTER = {"karpenter.sh/nodepool": "general"}
CAPACITY_TYPE = "karpenter.sh/capacity-type"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
GPU = {"nvidia.com/gpu": 1}
GKE_GROUPS = "https://www.googleapis.com/compute/v1/projects/shop/zones/europe-west1-b/instanceGroups"


def large(replicas, **fields):
    """One pod fills a node."""
    return deployment("web", replicas, cpu=3, recreate=True, **fields)


def text_status(*groups):
    probed = "\n               LastProbeTime:      2030-01-01 11:59:58.1 +0000 UTC m=+238.2"
    lines = ["Cluster-autoscaler status at 2030-01-01 11:59:58.2 +0000 UTC:", "Cluster-wide:"]
    lines += [
        f"  Health:      Healthy (ready=9 unready=0 notStarted=0 registered=9 longUnregistered=0){probed}",
        "",
        "NodeGroups:",
    ]
    for name, size, most in groups:
        counts = f"ready={size} unready=0 (resourceUnready=0) notStarted=0 registered={size} longUnregistered=0"
        lines += [
            f"  Name:        {name}",
            f"  Health:      Healthy ({counts} cloudProviderTarget={size} (minSize=0, maxSize={most})){probed}",
        ]
        lines += [f"  ScaleUp:     NoActivity (ready={size} cloudProviderTarget={size}){probed}", ""]
    return resource("ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": "\n".join(lines)})


def yaml_status(*groups):
    def health(size, **more):
        counts = {
            "registered": {"total": size, "ready": size, "notStarted": 0},
            "longUnregistered": 0,
            "unregistered": 0,
        }
        return {"status": "Healthy", "nodeCounts": counts, **more, "lastProbeTime": ago(0)}

    reported = [
        {
            "name": name,
            "health": health(size, cloudProviderTarget=most, minSize=0, maxSize=most),
            "scaleUp": {"status": "NoActivity"},
        }
        for name, size, most in groups
    ]
    status = {
        "time": ago(0),
        "autoscalerStatus": "Running",
        "clusterWide": {"health": health(9)},
        "nodeGroups": reported,
    }
    return resource(
        "ConfigMap",
        "cluster-autoscaler-status",
        "kube-system",
        data={"status": yaml.safe_dump(status, sort_keys=False)},
    )


def node_pool(*requirements, name="general", labels=None, limits=None, **spec):
    template = {"metadata": {"labels": labels or {}}, "spec": {"requirements": list(requirements), **spec}}
    return resource("NodePool", name, spec={"template": template, "limits": limits or {}})


def declared(**group):
    return {"autoscaler": {"nodeGroups": [{"name": "general", **group}]}}


def growth(*objects, **policy):
    """What is said of new nodes for web: nothing, or the advice, or that they would not help."""
    found = [finding for finding in incidents(objects, **policy) if finding.victim.name == "web"]
    if not found:
        return None
    new_nodes = found[0].new_nodes
    return f"{'add' if new_nodes.cures else 'capped'} {new_nodes.count}" if new_nodes.count else "no cure"


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([nodes(2), large(5)], "add 3"),
        ([nodes(2), large(102)], "add 100"),
        ([nodes(1), deployment("web", 12, cpu=1)], "add 2"),
        ([nodes(1), running(daemon_set("agent", cpu=2), "n1"), deployment("web", 12, cpu=1)], "add 5"),
        ([nodes(1), running(daemon_set("agent", cpu=2), "n1"), large(1)], "no cure"),
        ([nodes(1), daemon_set("agent", cpu=2, nodeSelector={"pool": "other"}), large(2)], "add 1"),
        ([nodes(1), running(daemon_set("agent", host_port=80), "n1"), deployment("web", host_port=80)], "no cure"),
        ([nodes(3), running(deployment("web", 3, repels=[term("web")]), "n1", "n2", "n3")], "add 1"),
        ([nodes(2, zones="ab"), deployment("web", 3, repels=[term("web", ZONE)])], "no cure"),
        ([nodes(2), large(3, nodeSelector={HOSTNAME: "n1"})], "no cure"),
        ([nodes(2), large(3), quota({"pods": 2})], "no cure"),
        ([nodes(2, taints=["infra:NoSchedule"]), large(1)], "no cure"),
        (
            [
                node("c1", taints=["node-role.kubernetes.io/control-plane:NoSchedule"]),
                large(2, tolerations=[{"operator": "Exists"}]),
            ],
            "no cure",
        ),
    ],
)
def test_a_finding_says_how_many_new_nodes_would_cure_it(objects, expected):
    assert growth(objects) == expected


def test_the_advice_names_the_group_and_shape():
    (finding,) = incidents(node("n1", zone="a", labels=EKS), large(3))
    assert finding.advice == ["Add 2 nodes of this shape: general (4 cpu, 16Gi memory, in a)."]


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ({"labels": KARPENTER}, None),
        ({"labels": {"k8s.io/cluster-autoscaler/enabled": "true"}}, None),
        ({"annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}}, None),
        ({"taints": ["DeletionCandidateOfClusterAutoscaler=1:PreferNoSchedule"]}, None),
        ({"annotations": {"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "3"}}, None),
        ({"annotations": {"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "2"}}, "capped 1"),
        ({"labels": EKS}, "add 1"),
        ({"labels": EKS | {"karpenter.sh/controller": "true"}}, "add 1"),
    ],
)
def test_an_autoscaler_is_recognised_from_its_nodes(marks, expected):
    assert growth(nodes(2, **marks), large(3)) == expected


def test_recognition_can_be_turned_off():
    assert growth(nodes(2, labels=KARPENTER), node_pool(), large(3), autoscaler={"detect": False}) == "add 1"


@pytest.mark.parametrize("status", [text_status, yaml_status])
@pytest.mark.parametrize(
    ("members", "groups", "expected"),
    [
        (nodes(2, labels=EKS), [("eks-general-58c2a1b4", 2, 4)], None),
        (nodes(2, labels=EKS), [("eks-general-58c2a1b4", 2, 3)], "capped 2"),
        (nodes(2, labels=EKS), [("eks-general-a", 1, 2), ("eks-general-b", 1, 2)], None),
        (nodes(2, labels=EKS), [("eks-other-1", 0, 9)], "add 2"),
        (
            [nodes(2, labels=EKS), node("x", cpu=1, labels={"eks.amazonaws.com/nodegroup": "general-small"})],
            [("eks-general-1", 2, 2), ("eks-general-small-1", 1, 9)],
            "capped 2",
        ),
        (
            nodes(2, "gke-shop-applicati-9a8b7c6d-x", labels={"cloud.google.com/gke-nodepool": "applications"}),
            [(f"{GKE_GROUPS}/gke-shop-applicati-9a8b7c6d-grp", 2, 2), ("other", 1, 9)],
            "capped 2",
        ),
        (nodes(2, labels={"kubernetes.azure.com/agentpool": "user"}), [("aks-user-38371103-vmss", 2, 4)], None),
        (nodes(2), [("workers-asg", 2, 4)], None),
        (nodes(2), [("workers-asg", 2, 2)], "capped 2"),
    ],
)
def test_cluster_autoscaler_grows_a_group_up_to_its_maximum_size(status, members, groups, expected):
    assert growth(members, status(*groups), large(4)) == expected


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        (cron_job("web", nodeSelector={"cloud.google.com/gke-nodepool": "gpu-pool"}), None),
        (cron_job("web", limits=GPU), None),
        (large(3, nodeSelector={"cloud.google.com/gke-nodepool": "gpu-pool"}), None),
        (cron_job("web", nodeSelector={"cloud.google.com/gke-nodepool": "gpu-poll"}), "no cure"),
    ],
)
def test_a_group_with_no_nodes_is_known_by_its_name(workload, expected):
    assert growth(nodes(1), yaml_status((f"{GKE_GROUPS}/gke-shop-gpu-pool-1f2e3d4c-grp", 0, 3)), workload) == expected


def test_a_group_at_its_maximum_size_is_named_in_the_advice():
    (finding,) = incidents(nodes(2, labels=EKS), text_status(("eks-general-1", 2, 2)), large(3))
    assert finding.advice == [
        "Raise the autoscaler's maximum size, which keeps it from adding "
        "1 node of this shape: general (4 cpu, 16Gi memory)."
    ]


@pytest.mark.parametrize(
    ("pool", "workload", "expected"),
    [
        (node_pool(), deployment("web", 3, cpu=30, memory="100Gi"), None),
        (node_pool(), deployment("web", cpu=500), "no cure"),
        (node_pool(labels={"team": "ml"}), deployment("web", nodeSelector={"team": "ml"}), None),
        (node_pool(labels={"team": "ml"}), deployment("web", nodeSelector={"team": "lm"}), "no cure"),
        (node_pool(requirement("team", operator="Exists")), deployment("web", nodeSelector={"team": "ml"}), None),
        (node_pool(), deployment("web", nodeSelector={"karpenter.sh/nodepool": "other"}), "no cure"),
        (node_pool(), deployment("web", nodeSelector={"kubernetes.io/os": "windows"}), "no cure"),
        (
            node_pool(requirement("kubernetes.io/os", "windows")),
            deployment("web", nodeSelector={"kubernetes.io/os": "windows"}),
            None,
        ),
        (
            node_pool(requirement("kubernetes.io/arch", "amd64", "arm64")),
            deployment("web", nodeSelector={"kubernetes.io/arch": "arm64"}),
            None,
        ),
        (
            node_pool(requirement("kubernetes.io/arch", "amd64")),
            deployment("web", nodeSelector={"kubernetes.io/arch": "arm64"}),
            "no cure",
        ),
        (
            node_pool(requirement(CAPACITY_TYPE, "spot")),
            large(1, node_affinity=[requirement(CAPACITY_TYPE, "spot", operator="NotIn")]),
            "no cure",
        ),
        (node_pool(taints=[{"key": "ml", "effect": "NoSchedule"}]), large(1), "no cure"),
        (node_pool(taints=[{"key": "ml", "effect": "NoSchedule"}]), large(1, tolerations=[toleration("ml")]), None),
        (node_pool(startupTaints=[{"key": "example.com/starting", "effect": "NoSchedule"}]), large(1), None),
        (node_pool(name="gpu"), deployment("web", limits=GPU), None),
        (node_pool(), deployment("web", limits=GPU), "no cure"),
        (
            node_pool(requirement("karpenter.k8s.aws/instance-cpu", "9", operator="Lt")),
            deployment("web", cpu=12),
            "no cure",
        ),
        (node_pool(limits={"cpu": 12}), large(3), None),
        (node_pool(limits={"cpu": 8}), large(3), "capped 2"),
        (node_pool(limits={"cpu": 100, "memory": "100Gi"}), large(8, memory="2Gi"), None),
        (node_pool(limits={"nodes": 2}), large(3, repels=[term("web")]), "capped 3"),
        (node_pool(requirement(ZONE, "a", "b", "c")), deployment("web", 3, repels=[term("web", ZONE)]), None),
        (node_pool(requirement(ZONE, "a", "b")), deployment("web", 3, repels=[term("web", ZONE)]), "no cure"),
    ],
)
def test_karpenter_makes_nodes_to_measure_from_none(pool, workload, expected):
    assert (
        growth(node("system", cpu=1, zone="a", labels=EKS, taints=["CriticalAddonsOnly:NoSchedule"]), pool, workload)
        == expected
    )


@pytest.mark.parametrize("key", [ZONE, "topology.ebs.csi.aws.com/zone"])
@pytest.mark.parametrize(("pool", "expected"), [(node_pool(), None), (node_pool(requirement(ZONE, "a")), "no cure")])
def test_karpenter_follows_a_volume_to_a_zone_with_no_nodes(key, pool, expected):
    volume = bound_claim("data", within={key: "b"})
    assert growth(node("n1", zone="a", labels=KARPENTER), pool, volume, large(1, claims=["data"])) == expected


@pytest.mark.parametrize(
    ("pool", "workload", "expected"),
    [
        (node_pool(limits={"cpu": 8}), large(3), "capped 1"),
        (node_pool(taints=[{"key": "new", "effect": "NoSchedule"}]), large(3), "no cure"),
        (node_pool(requirement(INSTANCE_TYPE, "m5.xlarge")), large(3), None),
        (node_pool(requirement(INSTANCE_TYPE, "m5.xlarge")), deployment("web", cpu=6), "no cure"),
    ],
)
def test_a_node_pool_is_judged_with_the_nodes_that_it_has(pool, workload, expected):
    assert growth(nodes(2, labels=KARPENTER | {INSTANCE_TYPE: "m5.xlarge"}), pool, workload) == expected


@pytest.mark.parametrize(
    ("group", "workload", "expected"),
    [
        ({"labels": EKS}, large(9), None),
        ({"labels": EKS, "maxNodes": 3}, large(3), None),
        ({"labels": EKS, "maxNodes": 3}, large(4), "capped 2"),
        ({"labels": EKS, "maxNodes": 50}, large(50), None),
        ({"labels": EKS, "maxNodes": 50}, large(51), "capped 49"),
        ({"labels": EKS, "zones": ["b"]}, deployment("web", 2, repels=[term("web", ZONE)]), None),
        ({"labels": {"pool": "gpu"}, "allocatable": {"cpu": 8, **GPU}}, deployment("web", limits=GPU), None),
        (
            {"labels": {"pool": "gpu"}, "allocatable": {"cpu": 8, **GPU}, "taints": [{"key": "gpu"}]},
            deployment("web", limits=GPU),
            "no cure",
        ),
        (
            {"labels": {"pool": "big"}, "allocatable": {"cpu": 8}},
            deployment("web", cpu=6, nodeSelector={"kubernetes.io/arch": "amd64"}),
            None,
        ),
    ],
)
def test_the_policy_can_declare_a_group(group, workload, expected):
    assert growth(nodes(2, zones="a", labels=EKS), workload, **declared(**group)) == expected


def test_an_autoscaler_has_fifteen_minutes():
    cluster = nodes(1, labels=KARPENTER), running(large(2), "n1", None, age=14)
    early = audited(cluster)
    assert (early.findings, early.valid_until) == ([], NOW + timedelta(minutes=1))
    (late,) = incidents(cluster, now=early.valid_until)
    assert (late.verdict, late.new_nodes.autoscaled) == ("Blocking", True)
    assert late.advice == ["The autoscaler should have added 1 node of this shape: general (4 cpu, 16Gi memory)."]


def test_the_age_of_a_pod_in_a_saved_snapshot_is_reckoned_from_when_it_was_taken():
    cluster = nodes(1, labels=KARPENTER), running(large(2), "n1", None, age=14)
    assert incidents(cluster, coverage=Coverage(taken_at=ago(0)), now=NOW + timedelta(days=9)) == []


@pytest.mark.parametrize(
    ("trigger", "objects"),
    [
        ("rollout", running(deployment("web", 2, repels=[term("web")]), "n1", "n2")),
        ("scale", [running(large(2), "n1", "n2"), hpa("web", 40)]),
        ("drain", running(large(2), "n1", "n2")),
        ("zone-loss", running(large(2), "n1", "n2")),
    ],
)
def test_no_trigger_is_a_finding_where_an_autoscaler_cures_it(trigger, objects):
    assert [f.triggers for f in incidents(nodes(2, zones="ab"), objects, triggers=[trigger])] == [[trigger]]
    assert incidents(nodes(2, zones="ab", labels=KARPENTER), objects, triggers=[trigger]) == []


def test_no_node_is_added_in_a_lost_zone():
    confined = running(large(1, nodeSelector={ZONE: "a"}), "n1")
    assert growth(nodes(2, zones="ab", labels=KARPENTER), node_pool(), confined, triggers=["zone-loss"]) == "no cure"


def test_a_conflict_that_no_node_cures_keeps_its_verdict():
    agent = running(daemon_set("agent", repels=[term("web")]), "n1", "n2")
    assert "web: Blocking repelled-label" in outline(
        incidents(nodes(2, labels=KARPENTER), node_pool(), agent, deployment("web"))
    )


JOINING = [
    "node.kubernetes.io/not-ready:NoSchedule",
    "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
    "node.cilium.io/agent-not-ready:NoExecute",
    "ebs.csi.aws.com/agent-not-ready:NoExecute",
    "karpenter.sh/unregistered:NoExecute",
    "example.com/starting:NoSchedule",
]
LEAVING = [
    "ToBeDeletedByClusterAutoscaler=1:NoSchedule",
    "karpenter.sh/disrupted:NoSchedule",
    "node.kubernetes.io/unreachable:NoExecute",
]
STARTS_TAINTED = node_pool(limits={"cpu": 0}, startupTaints=[{"key": "example.com/starting", "effect": "NoSchedule"}])


@pytest.mark.parametrize("taint", JOINING)
def test_a_node_that_is_joining_is_waited_for(taint):
    cluster = node("n1"), node("n2", taints=[taint]), STARTS_TAINTED
    assert incidents(cluster, running(large(2), "n1", None, age=5)) == []
    assert growth(cluster, running(large(3), "n1", None, None, age=5)) == "add 2"


@pytest.mark.parametrize("taint", JOINING + LEAVING)
def test_a_node_that_never_joined_is_the_culprit_but_one_that_is_being_removed_is_not(taint):
    pool = {"pool": "a"}
    cluster = node("n1", labels=pool), node("n2", labels=pool, taints=[taint]), STARTS_TAINTED
    (finding,) = audited(cluster, running(large(2, nodeSelector=pool), "n1", None)).findings
    expected = ("room-reserved", ["web"]) if taint in LEAVING[:2] else ("no-node-in-service", ["n2"])
    assert (finding.rule, [culprit.name for culprit in finding.culprits]) == expected
    assert "n2" not in finding.new_nodes.shape


@pytest.mark.parametrize("taint", LEAVING)
def test_a_node_that_is_leaving_counts_towards_no_maximum_size(taint):
    members = node("n1", labels=EKS), node("n2", labels=EKS, taints=[taint])
    assert growth(members, text_status(("eks-general-1", 2, 2)), large(2)) is None


@pytest.mark.parametrize("taint", LEAVING)
def test_a_daemon_set_is_not_short_for_a_node_that_is_leaving(taint):
    agent = daemon_set("web", cpu=2, tolerations=[{"operator": "Exists"}])
    others = (
        node("n1"),
        running(deployment("hog", cpu=3, recreate=True), "n2"),
        node("n3", cpu=8),
        running(agent, "n1", "n3"),
    )
    assert growth(node("n2"), others) == "no cure"
    assert growth(node("n2", taints=[taint]), others) is None
