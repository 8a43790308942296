"""What each controller does under a trigger, seen through the findings."""

import pytest

from schedaudit.cluster.workloads.base import RollingUpdate, Strategy
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from tests.builders import (
    audit_of,
    budget,
    changed,
    cron_job,
    daemon_set,
    deployment,
    hpa,
    node,
    nodes,
    pod,
    priority_class,
    quota,
    running,
    stateful_set,
    term,
)

ALL = ["restart", "rollout", "scale", "drain"]


def one_per_node(replicas, **strategy):
    places = [f"n{number + 1}" for number in range(replicas)]
    return nodes(replicas), running(deployment("web", replicas, repels=[term("web")], **strategy), *places)


def relabelled(workload, *places):
    """Its pods run on n1, which no longer has the label that they select."""
    return node("n1"), running(workload, *places)


PINNED = {"nodeSelector": {"disk": "ssd"}}
ROLLOUTS = {
    "a quarter of three rounds down to none": (one_per_node(3), 3),
    "a quarter of four is one": (one_per_node(4), None),
    "no surge and a share that rounds to none still frees one": (one_per_node(3, surge=0, unavailable="10%"), None),
    "Recreate stops the old pods first": (one_per_node(3, recreate=True), None),
    "a surge needs quota": ((nodes(2), quota({"pods": 2}), running(deployment("web", 2), "n1", "n2")), 2),
    "an old pod frees its quota": (
        (nodes(2), quota({"pods": 2}), running(deployment("web", 2, unavailable=1), "n1", "n2")),
        None,
    ),
    "a StatefulSet never surges": (
        (nodes(2), running(stateful_set("web", 2, repels=[term("web")]), "n1", "n2")),
        None,
    ),
    "a partition holds lower ordinals back": (
        relabelled(stateful_set("web", 3, partition=2, **PINNED), *["n1"] * 3),
        1,
    ),
    "a partition above all ordinals replaces none": (
        relabelled(stateful_set("web", 2, partition=2, **PINNED), "n1", "n1"),
        None,
    ),
    "a DaemonSet's surge needs room on every node": (
        (node("n1"), node("n2", cpu=1), running(daemon_set("web", surge=1, unavailable=0, cpu="600m"), "n1", "n2")),
        2,
    ),
    "a DaemonSet without surge frees the room first": (
        (node("n1", cpu=1), running(daemon_set("web", cpu="600m"), "n1")),
        None,
    ),
}


def shortages(objects, triggers):
    result = audit_of(objects, triggers=triggers, rules={"potential": []})
    assert (result.judged, result.warnings) == (result.workloads, [])
    return [(f.victim.name, f.rule, f.triggers, f.certain, f.missing_pods) for f in result.findings]


@pytest.mark.parametrize(("objects", "missing"), ROLLOUTS.values(), ids=ROLLOUTS)
def test_rollout(objects, missing):
    assert [found[2:] for found in shortages(objects, ["rollout"])] == (
        [(["rollout"], True, missing)] if missing else []
    )


def test_an_autoscaler_of_a_million_is_short_by_all_that_do_not_fit():
    objects = nodes(3), running(deployment("web", 1, cpu="1"), "n1"), hpa("web", 1_000_000)
    assert shortages(objects, ["scale"]) == [("web", "room-reserved", ["scale"], True, 1_000_000 - 12)]


def test_a_cron_job_is_judged_by_its_next_run():
    assert shortages((node("n1"), cron_job("web", 2, **PINNED)), ALL) == [
        ("web", "no-matching-node", ["restart"], True, 2)
    ]


def test_a_scale_up_displaces_what_it_preempts():
    web = running(deployment("web", 1, cpu="2", unavailable=1, priorityClassName="high"), "n1")
    web = [changed(obj, spec={"priority": 10}) if obj["kind"] == "Pod" else obj for obj in web]
    objects = node("n1"), priority_class("high", 10), web, hpa("web", 2), running(deployment("batch", 1, cpu="2"), "n1")
    assert shortages(objects, ["scale"]) == [("batch", "preempted", ["scale"], True, 1)]


@pytest.mark.parametrize(("allowed", "rule", "missing"), [(1, "self-repulsion", 1), (0, "budget-blocks-drain", 0)])
def test_a_budget_that_allows_no_eviction_keeps_the_pods_where_they_are(allowed, rule, missing):
    assert shortages((one_per_node(3), budget("web", maxUnavailable=allowed)), ["drain"]) == [
        ("web", rule, ["drain"], True, missing)
    ]


def test_a_waiting_pod_may_take_the_room_that_a_restart_frees():
    objects = node("n1"), running(deployment("web", 1, cpu="3"), "n1"), running(deployment("late", 1, cpu="3"), None)
    assert shortages(objects, ["restart"]) == [
        ("late", "room-reserved", ["now"], True, 1),
        ("web", "room-reserved", ["restart"], False, 1),
    ]


def test_either_of_two_controllers_may_take_the_last_of_a_quota():
    objects = nodes(2), quota({"pods": "1"}), deployment("a"), deployment("b")
    assert shortages(objects, ["now"]) == [("b", "quota-exceeded", ["now"], False, 1)]


@pytest.mark.parametrize(
    ("kind", "build", "strategy"),
    [
        (StatefulSet, stateful_set, Strategy("OnDelete")),
        (StatefulSet, stateful_set, Strategy("RollingUpdate", RollingUpdate(partition=1))),
        (DaemonSet, daemon_set, Strategy("OnDelete")),
        (Deployment, deployment, Strategy("Recreate")),
    ],
)
def test_a_kind_that_overrides_its_strategy_is_simulated_with_it(monkeypatch, kind, build, strategy):
    def triggers():
        findings = audit_of(
            nodes(1), running(build("web", cpu="3"), "n1"), pod("hog", "n1", cpu=hog), triggers=["rollout"]
        ).findings
        return [finding.triggers for finding in findings if finding.victim.name == "web" and finding.triggers]

    hog = "1" if kind is Deployment else "2"
    assert triggers() == [["rollout"]]
    monkeypatch.setattr(kind, "strategy", strategy)
    assert triggers() == []
