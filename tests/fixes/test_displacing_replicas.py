"""Where a workload takes the room of pods of lower priority, the fix lowers its count and gives them that room."""

import pytest

from schedaudit.render.grouping import group_by_cause
from tests import builders as b

HIGH = {"priorityClassName": "high", "priority": 1000}
CLUSTER = b.nodes(4), b.priority_class("high", 1000)
"""It has room for 32 pods of 500m."""


def placed(name, replicas, slots, pending=0, **fields):
    places = [f"n{slot % 4 + 1}" for slot in slots] + [None] * pending
    return b.running(b.deployment(name, replicas, cpu="500m", **fields), *places)


RUNNING = placed("web", 8, range(8)), placed("cart", 4, range(4))
HALF_PENDING = placed("web", 8, range(4), 4), placed("cart", 4, (), 4)
PENDING = placed("web", 8, (), 8), placed("cart", 4, (), 4)
MAXIMUM = "Lower maxReplicas of api's HorizontalPodAutoscaler from 200 to 16"


@pytest.mark.parametrize(
    ("objects", "summary"),
    [
        pytest.param(
            (RUNNING, placed("api", 32, range(4), **HIGH)), "Lower api's replicas from 32 to 4", id="about to preempt"
        ),
        pytest.param(
            (HALF_PENDING, placed("api", 28, range(28), **HIGH)), "Lower api's replicas from 28 to 16", id="preempted"
        ),
        pytest.param((RUNNING, placed("api", 4, range(4), **HIGH), b.hpa("api", 200)), MAXIMUM, id="may be scaled"),
        pytest.param((PENDING, placed("api", 200, range(32), 168, **HIGH), b.hpa("api", 200)), MAXIMUM, id="scaled"),
    ],
)
def test_every_victim_gets_the_same_first_change_of_a_count(objects, summary):
    group = group_by_cause(b.audit_of(CLUSTER, objects, suggest_fixes=True).findings)[0]
    assert {each.victim.name for each in group.findings} >= {"web", "cart"}
    assert {next(fix.summary for fix in each.fixes if fix.last_resort) for each in group.findings} == {summary}


def test_a_workload_that_is_about_to_be_preempted_is_not_told_to_give_up_replicas():
    hogs = [b.pod(f"hog-{n}", cpu="4", age=0, **HIGH) for n in range(3)]
    findings = b.audit_of(CLUSTER, RUNNING, hogs, triggers=["now"], suggest_fixes=True).findings
    assert {(each.rule, len(each.fixes)) for each in findings} == {("preempted", 0)}


def test_a_pod_that_is_pending_for_another_reason_does_not_lower_the_count():
    api = placed("api", 5, range(4), 1, repels=[b.term("api")], **HIGH)
    stray = placed("stray", 1, (), 1, seeks=[b.term("nobody")])
    findings = b.audit_of(CLUSTER, api, stray, triggers=["now"], suggest_fixes=True).findings
    summaries = [fix.summary for each in findings for fix in each.fixes if "replicas" in fix.summary]
    assert summaries == ["Lower api's replicas from 5 to 4"]
