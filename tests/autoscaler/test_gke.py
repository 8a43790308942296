"""GKE creates node pools for pods: on Autopilot, by node auto-provisioning, and for ComputeClasses."""

import pytest

from schedaudit.cluster.node import ZONE
from tests.autoscaler.helpers import (
    GKE_GROUPS,
    GKE_POOL,
    GPU,
    growth,
    yaml_status,
)
from tests.builders import (
    deployment,
    node,
    resource,
    toleration,
)
from tests.engine.helpers import incidents

CLASS = "cloud.google.com/compute-class"
AUTOPILOT = node("gk3-shop-pool-1-1f2e3d4c-x", labels={GKE_POOL: "pool-1"})
PROVISIONED = node("gke-shop-nap-e2-1f2e3d4c-x", labels={GKE_POOL: "nap-e2-standard-4-x1"})
STANDARD = node("gke-shop-apps-1f2e3d4c-x", labels={GKE_POOL: "apps"})


def compute_class(creates_pools):
    return resource("ComputeClass", "batch", spec={"nodePoolAutoCreation": {"enabled": creates_pools}})


@pytest.mark.parametrize("cluster", [AUTOPILOT, PROVISIONED])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"cpu": 28}, None),
        ({"limits": GPU, "nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-l4"}}, None),
        ({"nodeSelector": {"cloud.google.com/gke-spot": "true", ZONE: "europe-west1-d"}}, None),
        ({"nodeSelector": {"team": "ml"}, "tolerations": [toleration("team", "ml")]}, None),
        ({"nodeSelector": {"team": "ml"}, "tolerations": [toleration("team", "web")]}, "no cure"),
        ({"nodeSelector": {"team": "ml"}}, "no cure"),
        ({"nodeSelector": {GKE_POOL: "gone"}}, "no cure"),
    ],
)
def test_a_pool_is_created_to_suit_a_pod(cluster, fields, expected):
    assert growth(cluster, deployment("web", **fields)) == expected


def test_auto_provisioning_may_be_on_before_it_has_created_a_pool():
    status = yaml_status((f"{GKE_GROUPS}/gke-shop-apps-1f2e3d4c-grp", 1, 9))
    (finding,) = incidents(STANDARD, status, deployment("web", cpu=28))
    assert (finding.certain, "GKE's node auto-provisioning is off" in finding.assumptions) == (False, True)
    assert growth(STANDARD, deployment("web", cpu=28)) == "no cure"


@pytest.mark.parametrize(
    ("objects", "selected", "expected"),
    [
        ([STANDARD, compute_class(True)], "batch", None),
        ([STANDARD, compute_class(False)], "batch", "no cure?"),
        ([STANDARD, compute_class(True)], "bacth", "no cure?"),
        ([AUTOPILOT], "Balanced", None),
    ],
)
def test_a_compute_class_gets_a_pool_if_it_creates_pools(objects, selected, expected):
    assert growth(objects, deployment("web", nodeSelector={CLASS: selected})) == expected


def test_a_pod_tolerates_the_taint_of_the_compute_class_that_it_selects():
    own = node("n1", labels={GKE_POOL: "batch", CLASS: "batch"}, taints=[f"{CLASS}=batch:NoSchedule"])
    assert growth(own, compute_class(False), deployment("web", nodeSelector={CLASS: "batch"})) is None
