"""Whether new nodes would cure a shortage, and when an autoscaler is left to add them."""

from datetime import timedelta

import pytest

from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.snapshot.snapshot import Coverage
from tests.autoscaler.helpers import EKS, GPU, KARPENTER, declared, growth, large, node_pool, text_status
from tests.builders import (
    NOW,
    ago,
    daemon_set,
    deployment,
    hpa,
    node,
    nodes,
    quota,
    running,
    term,
)
from tests.engine.helpers import audited, incidents, outline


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
        ({"annotations": {"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "2"}}, "capped 1?"),
        ({"labels": EKS}, "add 1"),
        ({"labels": EKS | {"karpenter.sh/controller": "true"}}, "add 1"),
    ],
)
def test_an_autoscaler_is_recognised_from_its_nodes(marks, expected):
    assert growth(nodes(2, **marks), large(3)) == expected


def test_recognition_can_be_turned_off():
    assert growth(nodes(2, labels=KARPENTER), node_pool(), large(3), autoscaler={"detect": False}) == "add 1"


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


def test_the_new_nodes_of_a_declared_group_lack_the_startup_taints_of_its_members():
    joining = node("n1", labels=KARPENTER, taints=["example.com/starting:NoSchedule"])
    assert growth(joining, STARTS_TAINTED, large(3), **declared(labels=KARPENTER, maxNodes=9)) is None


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
