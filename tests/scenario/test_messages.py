"""The first line names what matters most, and the warnings name what the result rests on."""

import pytest

from testbed.nodes import HOSTNAME, ZONE
from tests.builders import (
    bound_claim,
    budget,
    changed,
    deployment,
    node,
    nodes,
    pod,
    running,
    spread,
    stateful_set,
    term,
)
from tests.scenario.helpers import fail, one_per_node, played, remove, replace

POOL = nodes(2, labels={"pool": "a"})
LOCAL = [
    nodes(2),
    running(stateful_set("db", storage_class="disks"), "n1"),
    bound_claim("data-db-0", within={HOSTNAME: "n1"}),
]


def starting(**fields):
    *others, last = running(deployment("web", 2), "n1", "n2", age=1)
    return [nodes(3), others, changed(last, status={"conditions": []}), budget("web", "web", **fields)]


@pytest.mark.parametrize(
    ("objects", "steps", "warning"),
    [
        (starting(minAvailable=1), [remove("n1")], "allows no disruption now, since web-v1-1 is not ready"),
        (starting(minAvailable=0), [remove("n1")], None),
        (starting(minAvailable=1), [remove("n3")], None),
        (POOL, [replace(changes={"labels": {"pol": None}})], "none of its nodes has the label pol; did you mean pool?"),
        (POOL, [replace(changes={"removeLabels": ["pool"], "allocatable": {"example.com/gpu": 1}})], None),
        (POOL, [{"addNodes": {"like": "n1"}}, {"removeNodes": {"selector": {}}}], "also matches n1-copy-1, which an"),
        (POOL, [remove("n1"), {"addNodes": {"like": "n1"}}], None),
    ],
)
def test_warnings(objects, steps, warning):
    warnings = played(objects, *steps).warnings
    assert [warning in each for each in warnings] == [True] if warning else warnings == []


@pytest.mark.parametrize(
    ("objects", "step", "summary"),
    [
        (
            [nodes(3), one_per_node("n1", "n2", name="api"), one_per_node("n1", "n2", "n3")],
            remove("n1", "n2"),
            "Fails at the end, with Deployment default/web 2 pods short",
        ),
        (LOCAL, remove("n1"), "db's volume default-data-db-0 is on the node n1, and is lost with it."),
        ([nodes(2), running(deployment("web", nodeName="n1"), "n1")], replace(), "nodeName to n1, which is gone."),
        ([nodes(2), running(deployment("web"), "n1")], fail("n1"), "Completes: no workload is short"),
    ],
)
def test_first_lines(objects, step, summary):
    assert summary in played(objects, step).summary


@pytest.mark.parametrize(
    ("other", "step"),
    [(one_per_node("n1", "n2", name="db"), remove("n1")), (running(stateful_set("db"), "n1"), fail("n1"))],
)
def test_harm_outside_the_selection_is_not_passed_over(other, step):
    web = running(deployment("web", namespace="shop"), "n2")
    result = played([nodes(2), web, other], step, namespaces={"include": ["shop"]})
    assert result.summary.startswith("Completes for the selected workloads: ")
    assert "Outside the selection, it leaves default/db short." in result.notes


def test_a_workload_that_never_comes_back_is_not_listed_as_down_for_a_time():
    assert played(LOCAL, remove("n1")).outages == []


def test_a_fix_that_lets_a_drain_delete_a_bare_pod_says_so():
    objects = [nodes(2), pod("legacy", "n1", labels={"app": "legacy"}), budget("legacy", minAvailable=1)]
    [fix] = played(objects, remove("n1"), suggest_fixes=True).findings[0].fixes
    assert fix.last_resort
    assert "deletes the pod legacy for good" in fix.gives_up


def test_of_equally_costly_fixes_the_one_that_spares_everyone_is_offered():
    web = running(deployment("web", 2, spreads=[spread("web", minDomains=2)]), "n1", "n2")
    objects = [nodes(2, zones="ab"), one_per_node("n1", "n2", name="api"), web]
    findings = played(objects, remove("n2"), suggest_fixes=True).findings
    assert [each.fixes[0].summary for each in findings] == ["First add 1 node like n2, in the zone b"] * 2


def test_a_workload_is_not_said_to_fill_nodes_that_others_use():
    places = node("n0", zone="a", cpu=2), node("n1", zone="b"), node("n2", zone="b")
    web = running(deployment("web", 2, cpu=2, seeks=[term("web", ZONE)]), "n2", "n1")
    others = running(deployment("api", cpu=2), "n2"), running(deployment("db", cpu="500m"), "n1")
    [finding] = (each for each in played([places, web, others], remove("n2")).findings if each.victim.name == "web")
    assert finding.summary.startswith("web requests 2 cpu, more than is left on")
