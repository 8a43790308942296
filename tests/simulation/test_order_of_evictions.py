"""Where the order of evictions decides who goes short, each possible victim is named, and none as certain."""

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import ZONE
from schedaudit.engine.audit import audit
from tests import builders as b

CLASSES = [b.priority_class("high", 1000)]
HIGH = {"priorityClassName": "high", "priority": 1000}


def started(objects, minutes_ago):
    return [
        b.changed(obj, status={"startTime": b.ago(minutes_ago)}) if obj["kind"] == "Pod" else obj for obj in objects
    ]


def two_that_could_be_preempted(age_of_small):
    """`urgent` fits on n1 once either of the two has gone."""
    large = started(b.running(b.deployment("large", cpu="2"), "n1"), 60)
    small = started(b.running(b.deployment("small", cpu="1"), "n1"), age_of_small)
    return b.nodes(2), CLASSES, large, small, b.running(b.deployment("urgent", cpu="2", **HIGH), "n2")


@pytest.mark.parametrize(
    ("age_of_small", "victims"),
    [(30, {"small": True}), (90, {"large": True}), (60, {"large": False, "small": False})],
)
def test_either_of_two_pods_with_equal_priority_and_start_time_may_be_preempted(age_of_small, victims):
    findings = b.audit_of(two_that_could_be_preempted(age_of_small), triggers=["drain"]).findings
    assert {f.victim.name: f.certain for f in findings if f.rule == "preempted"} == victims


@pytest.mark.parametrize(
    ("trigger", "extra"),
    [
        ("drain", []),
        ("scale", [b.hpa("urgent", 3)]),
        ("restart", [b.cron_job("nightly", 2, cpu="2", priorityClassName="high")]),
    ],
)
def test_an_audit_of_one_workload_finds_that_another_would_preempt_it(trigger, extra):
    snapshot, policy = b.snapshot_of(two_that_could_be_preempted(30), extra), PolicySpec(triggers=[trigger])

    whole, alone = (audit(snapshot, policy, b.NOW, each) for each in (None, [Ref("Deployment", "default", "small")]))

    assert [(f.id, f.certain) for f in alone.findings] == [
        (f.id, f.certain) for f in whole.findings if f.victim.name == "small"
    ]
    assert ("preempted" in [f.rule for f in alone.findings], alone.workloads) == (True, 1)


@pytest.mark.parametrize(
    ("fields", "is_named"),
    [
        (HIGH, True),
        ({}, False),
        ({"priorityClassName": "patient", "priority": 500, "preemptionPolicy": "Never"}, False),
    ],
)
def test_an_audit_of_one_workload_names_a_possible_preemptor_that_cannot_be_judged(fields, is_named):
    other = b.running(b.deployment("other", schedulerName="volcano", **fields), "n2")
    patient = b.priority_class("patient", 500, preemptionPolicy="Never")
    snapshot = b.snapshot_of(two_that_could_be_preempted(30), other, patient)

    result = audit(snapshot, PolicySpec(), b.NOW, [Ref("Deployment", "default", "small")])

    assert ["default/other" in warning for warning in result.warnings] == [True] * is_named
    assert result.skipped == []


def test_a_drain_may_remove_a_partner_before_the_pods_that_need_it_are_replaced():
    """Evicted first, `api` finds room beside the old `cache`. Evicted together, it has nothing to run beside."""
    nodes = b.node("n1", zone="a"), b.node("n2", zone="a"), b.node("n3", zone="b")
    api = b.running(b.deployment("api", 3, cpu="200m", seeks=[b.term("cache", ZONE)]), *["n1"] * 3)
    cache = b.running(b.deployment("cache", cpu="1", nodeSelector={ZONE: "a"}), "n1")
    others = [b.running(b.deployment(f"other-{n}", cpu="10m"), "n1") for n in range(6)]
    resident = b.pod("resident", "n2", cpu="3300m")

    findings = b.audit_of(nodes, api, cache, others, resident, triggers=["drain"]).findings

    assert {(f.victim.name, f.certain) for f in findings if f.occasion == "n1 is drained"} == {
        ("api", False),
        ("cache", True),
    }
