"""Where a workload takes the room of pods of lower priority, the fix lowers its count and gives them that room."""

from collections import Counter

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.engine.audit import audit
from schedaudit.render.grouping import group_by_cause
from testbed import node, wait_until
from testbed.differential.outcome import moment_of, snapshot_of
from tests import builders as b
from tests.fixes.helpers import apply, wait_for_all_pods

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


@pytest.mark.parametrize(("age", "is_cut"), [(30, False), (90, True)])
def test_a_workload_is_not_cut_for_one_of_lower_priority_that_came_after_its_pods(age, is_cut):
    big = b.running(b.deployment("big", cpu="3"), None, age=age)
    [finding] = b.audit_of(
        CLUSTER, placed("api", 24, range(24), **HIGH), big, triggers=["now"], suggest_fixes=True
    ).findings
    assert any("Lower api's replicas" in fix.summary for fix in finding.fixes) == is_cut


def test_a_chain_of_preemptions_is_put_down_to_its_start():
    nodes = b.node("n1", labels={"pool": "fast"}), b.node("n2")
    classes = b.priority_class("high", 1000), b.priority_class("middle", 100)
    search = b.running(b.deployment("search", cpu="3", priorityClassName="middle", priority=100), "n1")
    etl = b.running(b.deployment("etl", cpu="3"), "n2")
    api = b.deployment("api", 4, cpu="1", nodeSelector={"pool": "fast"}, priorityClassName="high")

    [finding] = b.audit_of(nodes, classes, search, etl, api, triggers=["now"], suggest_fixes=True).findings

    assert [f"{each.name} {each.detail}" for each in finding.culprits[:2]] == [
        "api preempts search, with priority 1000 against 100",
        "search preempts it, with priority 100 against 0",
    ]
    assert finding.cause == "api has priority 1000, and preempts pods of lower priority"


def test_a_pod_that_is_pending_for_another_reason_does_not_lower_the_count():
    api = placed("api", 5, range(4), 1, repels=[b.term("api")], **HIGH)
    stray = placed("stray", 1, (), 1, seeks=[b.term("nobody")])
    findings = b.audit_of(CLUSTER, api, stray, triggers=["now"], suggest_fixes=True).findings
    summaries = [fix.summary for each in findings for fix in each.fixes if "replicas" in fix.summary]
    assert summaries == ["Lower api's replicas from 5 to 4"]


def test_on_a_real_cluster_the_fix_brings_back_the_preempted_pods(control_plane):
    client = control_plane.client

    def pods_on_nodes():
        return Counter(pod["metadata"]["labels"]["app"] for pod in client.list("Pod") if pod["spec"].get("nodeName"))

    def findings():
        objects = control_plane.dump()["items"]
        return audit(snapshot_of(objects), PolicySpec(), moment_of(objects)).findings

    api = b.deployment("api", 2, cpu="500m", priorityClassName="high")
    for each in b.flat(CLUSTER, b.deployment("web", 8, cpu="500m"), b.deployment("cart", 2, cpu="1"), api):
        client.create(node(each["metadata"]["name"]) if each["kind"] == "Node" else each)
    wait_until(lambda: pods_on_nodes() == {"web": 8, "cart": 2, "api": 2}, "the pods")
    control_plane.kubectl("scale", "deployment/api", "--replicas=200")
    wait_until(lambda: pods_on_nodes() == {"api": 32}, "the preemptions", 120)
    control_plane.settle()

    [group] = group_by_cause([each for each in findings() if each.verdict != "Potential"])
    [first] = group.first_fixes
    assert (first.fix.summary, len(first.findings)) == ("Lower api's replicas from 200 to 16", 3)
    apply(control_plane, first.fix)

    wait_for_all_pods(control_plane, [each.victim for each in group.findings])
    assert pods_on_nodes() == {"web": 8, "cart": 2, "api": 16}
