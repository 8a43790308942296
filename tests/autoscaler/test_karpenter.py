"""Karpenter chooses a machine for each pod, within what a NodePool allows."""

import pytest

from schedaudit.cluster.node import ZONE
from tests.autoscaler.helpers import (
    CAPACITY_TYPE,
    EKS,
    GPU,
    INSTANCE_TYPE,
    KARPENTER,
    growth,
    large,
    node_pool,
)
from tests.builders import (
    ago,
    bound_claim,
    changed,
    deployment,
    node,
    nodes,
    requirement,
    resource,
    spread,
    term,
    toleration,
)
from tests.engine.helpers import incidents


@pytest.mark.parametrize(
    ("pool", "workload", "expected"),
    [
        (node_pool(), deployment("web", 3, cpu=30, memory="100Gi"), None),
        (node_pool(), deployment("web", cpu=500), None),
        (node_pool(), deployment("web", cpu=5000), "no cure?"),
        (node_pool(labels={"team": "ml"}), deployment("web", nodeSelector={"team": "ml"}), None),
        (node_pool(labels={"team": "ml"}), deployment("web", nodeSelector={"team": "lm"}), "no cure"),
        (node_pool(requirement("team", operator="Exists")), deployment("web", nodeSelector={"team": "ml"}), None),
        (node_pool(), deployment("web", nodeSelector={"karpenter.sh/nodepool": "other"}), "no cure"),
        (node_pool(), deployment("web", nodeSelector={"kubernetes.io/os": "windows"}), "no cure?"),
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
        (node_pool(), deployment("web", limits=GPU), None),
        (
            node_pool(requirement("karpenter.k8s.aws/instance-cpu", "9", operator="Lt")),
            deployment("web", cpu=12),
            "no cure",
        ),
        (node_pool(limits={"cpu": 12}), large(3), None),
        (node_pool(limits={"cpu": 8}), large(3), "capped 3"),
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


AWS, AZURE, AUTO_MODE = "karpenter.k8s.aws", "karpenter.azure.com", "eks.amazonaws.com"
CPUS, GENERATION, CATEGORY = (f"{AWS}/instance-{name}" for name in ("cpu", "generation", "category"))
SYSTEM = node("system", cpu=1, zone="a", labels=EKS, taints=["CriticalAddonsOnly:NoSchedule"])


@pytest.mark.parametrize(
    ("operator", "values", "allowed"),
    [
        ("In", ["5", "6"], "56"),
        ("NotIn", ["5"], "46"),
        ("Gt", ["5"], "6"),
        ("Gte", ["5"], "56"),
        ("Lt", ["5"], "4"),
        ("Lte", ["5"], "45"),
        ("Exists", [], "456"),
        ("DoesNotExist", [], ""),
    ],
)
def test_every_operator_of_a_requirement_is_understood(operator, values, allowed):
    pool = node_pool(requirement(GENERATION, *values, operator=operator))
    served = [each for each in "456" if growth(SYSTEM, pool, large(1, nodeSelector={GENERATION: each})) is None]
    assert "".join(served) == allowed


@pytest.mark.parametrize(
    ("provider", "selector", "expected"),
    [
        (AWS, {f"{AWS}/instance-local-nvme": "900"}, None),
        (AWS, {"topology.k8s.aws/zone-id": "use1-az2"}, None),
        (AWS, {"beta.kubernetes.io/arch": "arm64"}, None),
        (AWS, {f"{AWS}/typo": "1"}, "no cure"),
        (AWS, {f"{AZURE}/sku-family": "D"}, "no cure"),
        (AWS, {CAPACITY_TYPE: "ondemand"}, "no cure"),
        (AWS, {"team": "ml"}, "no cure"),
        (AZURE, {f"{AZURE}/sku-family": "D", "kubernetes.azure.com/mode": "user"}, None),
        (AUTO_MODE, {f"{AUTO_MODE}/compute-type": "auto", f"{AUTO_MODE}/instance-family": "m5"}, None),
        (AUTO_MODE, {f"{AUTO_MODE}/compute-type": "fargate"}, "no cure"),
    ],
)
def test_a_pod_may_select_the_well_known_labels_of_the_provider(provider, selector, expected):
    assert growth(SYSTEM, node_pool(provider=provider), large(1, nodeSelector=selector)) == expected


@pytest.mark.parametrize(
    ("narrowed", "expected"),
    [
        (requirement(CATEGORY, "g", "p"), None),
        (requirement(INSTANCE_TYPE, "m5.large", "g5.xlarge"), None),
        (requirement(f"{AZURE}/sku-family", "N"), None),
        (requirement(CATEGORY, "c", "m", "r"), "no cure"),
        (requirement(f"{AWS}/instance-family", "m5", "c6i"), "no cure"),
        (requirement(f"{AWS}/instance-gpu-count", operator="DoesNotExist"), "no cure"),
        (requirement(f"{AZURE}/sku-family", "D"), "no cure"),
    ],
)
def test_an_accelerator_comes_with_the_machine_family(narrowed, expected):
    assert growth(SYSTEM, node_pool(narrowed), deployment("web", limits=GPU)) == expected


@pytest.mark.parametrize(
    ("key", "listed", "domains", "expected"),
    [
        (ZONE, [], 3, None),
        (ZONE, ["a", "b"], 3, "no cure"),
        (CAPACITY_TYPE, ["spot", "on-demand"], 2, None),
        (CAPACITY_TYPE, ["spot"], 2, "no cure"),
        ("capacity-spread", ["1", "2", "3"], 3, None),
        ("capacity-spread", [], 2, "no cure"),
    ],
)
def test_a_spread_gets_domains_that_have_no_node_yet(key, listed, domains, expected):
    pool = node_pool(*[requirement(key, *listed)] if listed else [])
    assert growth(SYSTEM, pool, large(domains, spreads=[spread("web", key, minDomains=domains)])) == expected


@pytest.mark.parametrize(("zone", "expected"), [("b", None), ("c", "no cure")])
def test_the_zones_are_those_of_the_node_class(zone, expected):
    node_class = resource("EC2NodeClass", "default", status={"subnets": [{"zone": "a"}, {"zone": "b"}]})
    assert growth(SYSTEM, node_pool(provider=AWS), node_class, large(1, nodeSelector={ZONE: zone})) == expected


def ready(status, **more):
    return {"status": {"conditions": [{"type": "Ready", "status": status, **more}]}}


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (ready("True"), None),
        (ready("False"), "failed 1?"),
        ({"spec": {"replicas": 2}}, "add 1"),
        ({"spec": {"replicas": 3}}, "no cure?"),
        ({"metadata": {"deletionTimestamp": ago(1)}}, "no cure"),
    ],
)
def test_a_pool_that_is_static_not_ready_or_being_deleted_is_not_waited_for(state, expected):
    assert growth(nodes(2, labels=KARPENTER), changed(node_pool(), **state), large(3)) == expected


def test_the_reason_why_a_pool_is_not_ready_is_quoted():
    pool = changed(node_pool(), **ready("False", reason="NodeClassNotFound", message="NodeClass not found on cluster"))
    (finding,) = incidents(SYSTEM, pool, large(1))
    assert 'the NodePool general is not Ready ("NodeClassNotFound: NodeClass not found on cluster")' in finding.summary
