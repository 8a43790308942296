"""These tests make sure that the fault-injection test counts a wrong answer as wrong."""

import pytest

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Culprit, Finding, Fix, Verdict
from testbed.faults.__main__ import passes, summary
from testbed.faults.faults import FAULTS, Cause
from testbed.faults.trial import CHECKS, Miss, Trial, judge

WEB, API = ("Deployment", "shop", "web"), ("Deployment", "shop", "api")
CORDON = Cause([("Node", "", "a"), ("Node", "", "b")], "unschedulable")
NODE = Culprit(kind="Node", name="b", field="spec.unschedulable")
OWN_RULE = Culprit(kind="Deployment", namespace="shop", name="web", field="spec.template.spec.affinity")
UNCORDON = Fix(summary="Uncordon b", patches=[], commands=["kubectl uncordon b"])
FEWER_REPLICAS = Fix(summary="Lower the replicas", patches=[], last_resort=True)


def finding(**changes):
    right = Finding(
        id="1",
        rule="cordon",
        verdict=Verdict.BLOCKING,
        certain=True,
        triggers=["now"],
        victim=ObjectRef(kind="Deployment", namespace="shop", name="web"),
        summary="b is cordoned",
        culprits=[NODE, OWN_RULE],
        cause_id="c",
        fixes=[UNCORDON, FEWER_REPLICAS],
    )
    return right.model_copy(update=changes)


@pytest.mark.parametrize(
    ("changes", "failed"),
    [
        ({}, []),
        ({"culprits": [OWN_RULE, NODE]}, ["culprit"]),
        ({"culprits": [NODE.model_copy(update={"field": "spec.taints"})]}, ["culprit"]),
        ({"culprits": []}, ["culprit"]),
        ({"cause_id": "other"}, ["cause id"]),
        ({"fixes": [FEWER_REPLICAS, UNCORDON]}, ["no last resort"]),
        ({"fixes": []}, ["no last resort", "fix works"]),
    ],
)
def test_each_defect_of_a_finding_fails_its_check(changes, failed):
    misses = judge([API, WEB], {API: finding(), WEB: finding(**changes)}, CORDON, allows_last_resort=False)

    assert [(miss.victim, miss.check) for miss in misses] == [(WEB, check) for check in failed]


def test_a_victim_without_a_finding_fails_every_check():
    assert tuple(miss.check for miss in judge([WEB], {}, CORDON, allows_last_resort=False)) == CHECKS


def test_a_last_resort_may_come_first_only_if_the_fault_is_another_workloads_rule_or_replicas():
    assert [name for name, fault in FAULTS.items() if fault.allows_last_resort] == ["anti-affinity", "capacity-hog"]
    assert not judge([WEB], {WEB: finding(fixes=[FEWER_REPLICAS])}, CORDON, allows_last_resort=True)


def test_a_run_needs_95_percent_of_its_shortages_and_ignores_harmless_trials():
    right = [Trial(FAULTS["cordon"], seed, [WEB]) for seed in range(19)]
    wrong = Trial(FAULTS["cordon"], 19, [WEB], [Miss(WEB, "culprit", ""), Miss(WEB, "fix works", "")])
    harmless = Trial(FAULTS["stray-taint"], 7)

    assert passes([*right, wrong, harmless])
    assert not passes([*right[1:], wrong, harmless])
    assert not passes([harmless])
    assert summary([*right, wrong, harmless]).splitlines()[2:] == [
        "| cordon | 20 | 20 | 19 | 20 | 20 | 19 | 19 |",
        "| all | 20 | 20 | 19 | 20 | 20 | 19 | 19 |",
        "Right: 19 of 20 shortages (95.0%), 19 of 20 trials",
        "Not counted, because nothing became short: stray-taint 7",
    ]
