"""If a pod depends on a new node, the root cause is whatever holds back the autoscaler."""

import pytest

from schedaudit.cluster.node import ZONE
from tests.autoscaler.helpers import EKS, KARPENTER, Group, growth, large, node_pool, text_status, yaml_status
from tests.builders import ago, changed, deployment, node, nodes, requirement, resource, running, spread
from tests.engine.helpers import incidents

SYSTEM = node("system", cpu=2, zone="a", taints=["CriticalAddonsOnly:NoSchedule"])
FULL = nodes(2, labels=EKS)
OVERDUE = running(large(3), "n1", "n2", None)
SMALL = requirement("karpenter.k8s.aws/instance-cpu", "5", operator="Lt")
POOL = "spec.template.spec"
RESOLVE = "Resolve the failure that the autoscaler reports"
NOT_READY = {"conditions": [{"type": "Ready", "status": "False"}]}


@pytest.mark.parametrize(
    ("objects", "field", "fix"),
    [
        (
            [
                SYSTEM,
                node_pool(labels={"team": "ml"}, taints=[{"key": "ml", "effect": "NoSchedule"}]),
                large(1, nodeSelector={"team": "ml"}),
            ],
            f"{POOL}.taints[0]",
            "Let web tolerate ml:NoSchedule",
        ),
        ([SYSTEM, node_pool(requirement(ZONE, "a"), SMALL), deployment("web", cpu=6)], f"{POOL}.requirements[1]", None),
        (
            [SYSTEM, node_pool(requirement(ZONE, "a")), large(3, spreads=[spread("web", minDomains=3)])],
            f"{POOL}.requirements[0]",
            None,
        ),
        (
            [
                [SYSTEM, node_pool(provider="karpenter.k8s.aws"), large(1, nodeSelector={ZONE: "b"})],
                resource("EC2NodeClass", "default", status={"subnets": [{"zone": "a"}]}),
            ],
            f"{POOL}.nodeClassRef",
            None,
        ),
        ([SYSTEM, changed(node_pool(), spec={"replicas": 0}), large(1)], "spec.replicas", None),
        ([SYSTEM, changed(node_pool(), status=NOT_READY), large(1)], "status.conditions", RESOLVE),
        (
            [nodes(2, labels=KARPENTER), node_pool(limits={"cpu": 8}), OVERDUE],
            "spec.limits",
            "Raise the limits of the NodePool general to 12 cpu",
        ),
        *(
            ([FULL, status(group), OVERDUE], "data.status", fix)
            for status in (text_status, yaml_status)
            for group, fix in [
                (Group("eks-general-1", 2, 9, scale_up="Backoff"), RESOLVE),
                (Group("eks-general-1", 2, 2), "Raise the maximum size of the node group general by 1"),
            ]
        ),
    ],
)
def test_the_first_culprit_and_the_first_fix_are_the_autoscalers(objects, field, fix):
    (finding,) = incidents(objects, suggest_fixes=True)
    assert (finding.rule, finding.culprits[0].field, len(finding.symptom_rules)) == ("autoscaler-blocked", field, 1)
    assert fix is None or finding.fixes[0].summary == fix


@pytest.mark.parametrize(
    ("objects", "rule"),
    [
        ([nodes(1), node_pool(SMALL), deployment("web", cpu=500)], "request-too-large"),
        (
            [nodes(1), node_pool(taints=[{"key": "gpu", "effect": "NoSchedule"}]), deployment("web", cpu=6)],
            "request-too-large",
        ),
        ([SYSTEM, node_pool(labels={"team": "ml"}), large(1, nodeSelector={"team": "lm"})], "no-matching-node"),
        (
            [FULL, node("n3", labels=EKS, cordoned=True), yaml_status(("eks-general-1", 3, 3)), OVERDUE],
            "no-node-in-service",
        ),
    ],
    ids=["a wrong unit", "a pool for other pods", "a misspelt label", "a cordon"],
)
def test_another_cause_goes_before_the_autoscaler(objects, rule):
    assert [finding.rule for finding in incidents(objects)] == [rule]


@pytest.mark.parametrize(("days_later", "expected"), [(0, None), (3, "no cure?")])
def test_a_status_that_is_older_than_a_node_is_not_relied_on(days_later, expected):
    newest = changed(FULL[1], metadata={"creationTimestamp": ago(-days_later * 24 * 60)})
    assert growth(FULL[0], newest, yaml_status(("eks-general-1", 2, 9)), large(3)) == expected
