"""Cluster Autoscaler is known from its status, which names its groups and says nothing about their nodes."""

import pytest

from schedaudit.api.policy import Autoscaler
from schedaudit.autoscaler.advice import NodeAdvisor
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.node_autoscaling import ConfigMap
from tests.autoscaler.helpers import (
    EKS,
    GKE_GROUPS,
    GKE_POOL,
    GPU,
    Group,
    growth,
    large,
    text_status,
    yaml_status,
)
from tests.builders import (
    NOW,
    changed,
    cron_job,
    node,
    nodes,
    running,
    snapshot_of,
)
from tests.engine.helpers import incidents


@pytest.mark.parametrize("status", [text_status, yaml_status])
@pytest.mark.parametrize(
    ("members", "groups", "expected"),
    [
        (nodes(2, labels=EKS), [("eks-general-58c2a1b4", 2, 4)], None),
        (nodes(2, labels=EKS), [("eks-general-58c2a1b4", 2, 3)], "capped 2"),
        (nodes(2, labels=EKS), [("eks-general-a", 1, 2), ("eks-general-b", 1, 2)], None),
        (nodes(2, labels=EKS), [("eks-other-1", 0, 9)], None),
        (nodes(2, labels=EKS), [("eks-other-1", 0, 0)], "add 2"),
        (
            [nodes(2, labels=EKS), node("x", cpu=1, labels={"eks.amazonaws.com/nodegroup": "general-small"})],
            [("eks-general-1", 2, 2), ("eks-general-small-1", 1, 9)],
            "capped 2",
        ),
        (
            nodes(2, "gke-shop-applicati-9a8b7c6d-x", labels={"cloud.google.com/gke-nodepool": "applications"}),
            [(f"{GKE_GROUPS}/gke-shop-applicati-9a8b7c6d-grp", 2, 2), ("other", 1, 9)],
            "capped 2?",
        ),
        (nodes(2, labels={"kubernetes.azure.com/agentpool": "user"}), [("aks-user-38371103-vmss", 2, 4)], None),
        (nodes(2), [("workers-asg", 2, 4)], None),
        (nodes(2), [("workers-asg", 2, 2)], "capped 2"),
    ],
)
def test_cluster_autoscaler_grows_a_group_up_to_its_maximum_size(status, members, groups, expected):
    assert growth(members, status(*groups), large(4)) == expected


@pytest.mark.parametrize("is_created", [True, False])
def test_the_groups_follow_a_status_that_is_created_or_deleted_while_no_node_changes(is_created):
    def headrooms(cluster):
        return [group.headroom for group in NodeAdvisor(cluster, Autoscaler(), Clock(NOW)).groups]

    [status] = snapshot_of(text_status(("eks-general-1", 2, 5))).every(ConfigMap)
    without = snapshot_of(nodes(2, labels=EKS))
    versions = [(without, [None]), (without.apply([status]), [3])]
    for cluster, expected in versions if is_created else reversed(versions):
        assert headrooms(cluster) == expected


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


FULL = nodes(2, labels=EKS)


@pytest.mark.parametrize("status", [text_status, yaml_status])
@pytest.mark.parametrize(
    ("others", "expected"),
    [([], "failed 1?"), ([("eks-general-2", 0, 0)], "failed 1?"), ([("eks-general-2", 1, 9)], None)],
)
@pytest.mark.parametrize("state", [{"scale_up": "Backoff"}, {"health": "Unhealthy"}])
def test_a_group_that_fails_is_not_waited_for_unless_another_can_grow(status, state, others, expected):
    assert growth(FULL, status(Group("eks-general-1", 2, 9, **state), *others), large(3)) == expected


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (
            yaml_status(Group("eks-general-1", 2, 9, scale_up="Backoff")),
            'backing off from the group eks-general-1 ("OutOfResource: no capacity in this zone")',
        ),
        (yaml_status(Group("eks-general-1", 2, 9, "Unhealthy")), "the group eks-general-1 is unhealthy"),
        (yaml_status(("eks-general-1", 2, 9), overall="Unhealthy"), "Cluster Autoscaler has stopped"),
    ],
)
def test_a_reported_failure_is_quoted_in_the_summary_without_waiting(status, said):
    (finding,) = incidents(FULL, status, running(large(3), "n1", "n2", None, age=3))
    assert (finding.verdict, said in finding.summary) == ("Blocking", True)


def moved(status, namespace):
    return changed(status, metadata={"namespace": namespace})


ROOMY, CAPPED = yaml_status(("eks-general-1", 2, 9)), yaml_status(("eks-general-1", 2, 2))


@pytest.mark.parametrize(
    ("statuses", "settings", "expected"),
    [
        ([moved(ROOMY, "openshift-machine-api")], {}, None),
        ([moved(ROOMY, "tenant"), CAPPED], {}, "capped 1"),
        ([moved(ROOMY, "tenant"), moved(CAPPED, "scaler")], {"statusNamespace": "scaler"}, "capped 1"),
        ([moved(ROOMY, "tenant")], {"statusNamespace": "scaler"}, "add 1"),
        ([changed(ROOMY, data={"status": "{not yaml"})], {}, "add 1?"),
    ],
)
def test_the_status_is_found_in_any_namespace_but_a_trusted_one_overrides_the_rest(statuses, settings, expected):
    assert growth(FULL, statuses, large(3), autoscaler=settings) == expected


@pytest.mark.parametrize(("most", "expected"), [(3, None), (2, "capped 1")])
@pytest.mark.parametrize(
    ("annotations", "name"),
    [
        ({"cluster.x-k8s.io/owner-name": "md-0-x7k2p"}, "MachineDeployment/capi/md-0"),
        (
            {"machine.openshift.io/machine": "openshift-machine-api/shop-a-q9z4w"},
            "MachineSet/openshift-machine-api/shop-a",
        ),
    ],
)
def test_a_group_of_cluster_api_is_matched_through_its_machines(annotations, name, most, expected):
    small = node("other", cpu=1, labels=EKS)
    status = yaml_status((name, 2, most), ("eks-general-1", 1, 9))
    assert growth(nodes(2, annotations=annotations), small, status, large(3)) == expected


@pytest.mark.parametrize(("replicas", "expected"), [(5, None), (6, "capped 3?")])
def test_the_zones_of_a_gke_pool_share_its_total_limit(replicas, expected):
    pool = {"labels": {GKE_POOL: "apps"}}
    members = (
        nodes(2, "gke-shop-apps-b1-x", zones=["europe-west1-b"], **pool),
        nodes(1, "gke-shop-apps-c1-x", zones=["europe-west1-c"], **pool),
    )
    in_c = GKE_GROUPS.replace("west1-b", "west1-c")
    status = yaml_status((f"{GKE_GROUPS}/gke-shop-apps-b1-grp", 2, 4), (f"{in_c}/gke-shop-apps-c1-grp", 1, 3))
    assert growth(members, status, large(replicas)) == expected


@pytest.mark.parametrize(
    ("key", "is_left_off"),
    [
        ("node.kubernetes.io/disk-pressure", True),
        ("cloud.google.com/impending-node-termination", True),
        ("autoscaling.gke.io/defrag-candidate", True),
        ("NodeWithImpairedVolumes", True),
        ("startup-taint.cluster-autoscaler.kubernetes.io/cni", True),
        ("status-taint.cluster-autoscaler.kubernetes.io/draining", True),
        ("ignore-taint.cluster-autoscaler.kubernetes.io/cni", True),
        ("dedicated", False),
    ],
)
def test_a_new_node_lacks_the_taints_that_describe_a_state(key, is_left_off):
    tainted = nodes(2, labels=EKS, taints=[f"{key}:NoSchedule"])
    assert growth(tainted, ROOMY, large(3)) == (None if is_left_off else "no cure")
