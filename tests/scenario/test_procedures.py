"""Each procedure adds, cordons, drains and deletes nodes in its own order, and has its own end for a blocked drain."""

from typing import get_args

import pytest

from schedaudit.api.scenario import ProcedureName
from schedaudit.cluster.annotations import DO_NOT_DISRUPT
from schedaudit.scenario.procedures import PROCEDURES
from testbed.nodes import ZONE
from tests.builders import daemon_set, deployment, node, nodes, running
from tests.scenario.helpers import actions, annotated, database, played, protected, replace, victims

WEB = running(deployment("web"), "n1")
ONE_AT_A_TIME = "add n1-new, drain n1, delete n1, add n2-new, drain n2, delete n2, add n3-new, drain n3, delete n3"
BLUE_GREEN = "cordon n1 n2 n3, add n1-new n2-new n3-new, drain n1, drain n2, drain n3, delete n1 n2 n3"
IN_PLACE = "drain n1, delete n1, add n1-new, drain n2, delete n2, add n2-new, drain n3, delete n3, add n3-new"
ACTIONS = {
    "kubectl": f"cordon n1 n2 n3, {IN_PLACE}",
    "eks": "cordon n1 n2 n3, add n1-new n2-new n3-new, drain n1, delete n1, drain n2, delete n2, drain n3, delete n3",
    "eks-minimal": IN_PLACE,
    "gke": "add n1-new, drain n1, delete n1, add n3-new, drain n3, delete n3, add n2-new, drain n2, delete n2",
    "gke-blue-green": BLUE_GREEN,
    "aks": f"add n1-surge, {IN_PLACE}, drain n1-surge, delete n1-surge",
    "aks-blue-green": BLUE_GREEN,
    "kops": ONE_AT_A_TIME,
    "cluster-api": ONE_AT_A_TIME,
    "karpenter": ONE_AT_A_TIME,
}
ENDS = {
    "kubectl": ("Fails", "kubectl drain waits for ever"),
    "eks": ("Fails", "EKS gives up after 15 minutes, and the upgrade fails"),
    "eks-minimal": ("Fails", "EKS gives up after 15 minutes"),
    "gke": ("Completes", "GKE deletes the pods by force after an hour"),
    "gke-blue-green": ("Completes", "GKE deletes the pods by force"),
    "aks": ("Fails", "AKS gives up after 30 minutes"),
    "aks-blue-green": ("Fails", "AKS gives up after 30 minutes"),
    "kops": ("Fails", "kOps gives up after 15 minutes"),
    "cluster-api": ("Fails", "Cluster API waits for ever"),
    "karpenter": ("Fails", "Karpenter never replaces the node"),
}


def test_every_procedure_is_in_the_tables():
    assert list(get_args(ProcedureName)) == list(PROCEDURES) == list(ACTIONS) == list(ENDS)


@pytest.mark.parametrize(("procedure", "expected"), ACTIONS.items(), ids=list(ACTIONS))
def test_the_order_of_actions(procedure, expected):
    assert ", ".join(actions(played([nodes(3, zones="ab"), WEB], replace(procedure=procedure)))) == expected


@pytest.mark.parametrize("procedure", ENDS)
def test_the_same_blocked_eviction_ends_as_the_procedure_says(procedure):
    result = played([nodes(3), protected("n2")], replace(procedure=procedure))
    assert (result.outcome, victims(result)) == (ENDS[procedure][0], {"web": "budget-blocks-drain"})
    assert ENDS[procedure][1] in result.summary
    assert ENDS[procedure][1] in result.findings[0].summary


@pytest.mark.parametrize(
    ("settings", "start"),
    [
        ({"maxSurge": 2}, "add n1-new n2-new, drain n1 n2, delete n1 n2, add n3-new n4-new"),
        ({"maxSurge": 1, "maxUnavailable": 1}, "add n1-new, drain n1 n2, delete n1 n2, add n2-new, add n3-new"),
        ({"maxSurge": "25%"}, "add n1-new n2-new, drain n1 n2"),
        ({"maxSurge": 0, "maxUnavailable": "39%"}, "drain n1, delete n1, add n1-new"),
        ({"maxSurge": 0}, "drain n1, delete n1, add n1-new"),
        ({"procedure": "kubectl", "maxUnavailable": 0, "cordon": "batch"}, "add n1-new, drain n1"),
        ({"procedure": "eks"}, "cordon n1 n2 n3 n4 n5, add n1-new n2-new, drain n1, delete n1, add n3-new, drain n2"),
        ({"procedure": "eks", "maxUnavailable": 3}, "cordon n1 n2 n3 n4 n5, add n1-new n2-new n3-new, drain n1 n2 n3"),
    ],
    ids=str,
)
def test_stated_settings_replace_the_defaults(settings, start):
    assert ", ".join(actions(played([nodes(5), WEB], replace(**settings)))).startswith(start)


def test_the_order_of_names_is_that_of_strings():
    assert played([nodes(10), WEB], replace(order="name")).order[:3] == ["n1", "n10", "n2"]


def test_a_forced_deletion_lets_the_scenario_go_on():
    result = played([nodes(3), protected("n2")], replace(whenBlocked="force", order="name"))
    assert actions(result)[4:7] == ["drain n2", "force n2", "delete n2"]
    assert (result.order, result.stop, [each.subject.name for each in result.outages]) == (
        ["n1", "n2", "n3"],
        None,
        ["web"],
    )


def test_the_surge_node_of_aks_may_be_in_the_wrong_zone():
    objects = [nodes(2, zones="ab"), database(n1="a")]
    assert [f.verdict for f in played(objects, replace(procedure="aks")).findings] == ["Potential"]
    assert played(objects, replace(procedure="aks", maxSurge=2)).findings == []


@pytest.mark.parametrize(
    "workload",
    [deployment("web"), daemon_set("web", nodeSelector={"kubernetes.io/hostname": "n2"})],
    ids=lambda each: each["kind"],
)
def test_karpenter_skips_a_node_with_an_annotated_pod_and_replaces_the_others(workload):
    result = played([nodes(3), annotated(workload)], replace(procedure="karpenter"))
    assert (result.outcome, victims(result), result.order) == ("Fails", {"web": "disruption-forbidden"}, ["n1", "n3"])
    assert (result.stop.node, result.stop.effect, actions(result)[-1]) == ("n2", "skip", "skip n2")


def test_karpenter_skips_an_annotated_node():
    result = played([node("n1"), node("n2", annotations={DO_NOT_DISRUPT: "true"}), WEB], replace(procedure="karpenter"))
    assert (result.outcome, victims(result)) == ("Fails", {"n2": "disruption-forbidden"})


@pytest.mark.parametrize(
    ("value", "settings"),
    [
        ("true", {"procedure": "eks"}),
        ("30m", {"procedure": "karpenter"}),
        ("true", {"procedure": "karpenter", "whenBlocked": "force"}),
    ],
)
def test_the_annotation_does_not_stop_other_upgrades(value, settings):
    assert played([nodes(3), annotated(deployment("web"), value)], replace(**settings)).outcome == "Completes"


def test_karpenter_leaves_a_node_alone_if_its_pod_would_not_fit():
    objects = [nodes(2, zones="ab"), database(n2="b")]
    result = played(objects, replace(procedure="karpenter", changes={"labels": {ZONE: "a"}}))
    assert (result.stop.effect, result.order, result.outages) == ("skip", ["n1"], [])
    assert result.findings[0].summary.startswith(
        "db's pod on n2 would have no other node: the new nodes have the label"
    )


def test_a_pod_that_can_come_back_to_a_cordoned_node_is_pointed_out():
    objects = [nodes(1), running(deployment("web", tolerations=[{"operator": "Exists"}]), "n1")]
    assert "tolerates a cordon" in played(objects, replace(procedure="eks-minimal")).warnings[0]
    assert played(objects, replace(procedure="kubectl")).warnings == []
