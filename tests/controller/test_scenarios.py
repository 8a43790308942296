"""The operator plays a policy's scenarios, and reports their outcomes."""

import pytest

from testbed import ApiError, wait_until
from tests.builders import budget
from tests.controller.operator_harness import QUICK, OperatorHarness, policy

UPGRADE = {
    "name": "upgrade",
    "steps": [{"replaceNodes": {"selector": {}, "procedure": "eks", "with": {"removeLabels": ["gone"]}}}],
}


@pytest.fixture(scope="module")
def harness(module_control_plane):
    with OperatorHarness(module_control_plane) as harness:
        yield harness


def outcome(harness):
    return [(each["name"], each["outcome"]) for each in harness.status().get("scenarios", ())]


def test_a_new_budget_makes_the_upgrade_fail_in_the_status_a_report_a_metric_and_the_digest(harness):
    harness.client.patch("AuditPolicy", "default", {"spec": {"scenarios": [UPGRADE]}})
    wait_until(lambda: outcome(harness) == [("upgrade", "Completes")], "the first run")
    assert "none of its nodes has the label gone" in harness.status()["scenarios"][0]["warnings"][0]

    selector = harness.client.get("Deployment", "guard")["spec"]["selector"]["matchLabels"]
    harness.client.create(budget(selector, maxUnavailable=0))
    harness.wait_out_grace_period()
    [scenario] = harness.digest()["scenarios"]
    assert scenario["summary"].startswith(
        "Fails at node 1 of 1: the PodDisruptionBudget budget lets no pod of guard be evicted"
    )
    wait_until(lambda: outcome(harness) == [("upgrade", "Fails")], "the status")
    [finding] = wait_until(harness.reported_findings, "the report").values()
    assert (finding["scenario"], finding["triggers"], finding["rule"]) == (
        "upgrade",
        ["scenario"],
        "budget-blocks-drain",
    )
    assert harness.replica.metric("schedaudit_scenario_outcome", scenario="upgrade", outcome="Fails") == 1
    harness.wait_out_grace_period()
    assert "guard, 2 pods cannot be evicted in the scenario upgrade" in harness.digest()["text"]

    uid = harness.reports()["guard"]["metadata"]["uid"]
    assert harness.replica.process.terminate() == 0
    harness.replica = harness.start(*QUICK)
    digest = harness.digest()
    assert (digest["counts"], harness.reports()["guard"]["metadata"]["uid"]) == (
        {"new": 0, "open": 1, "resolved": 0},
        uid,
    )

    harness.client.patch("AuditPolicy", "default", {"spec": {"scenarios": None}})
    wait_until(lambda: not outcome(harness) and not harness.reports(), "the scenario and its report to go")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"apply": {"files": ["release"]}}, "apply"),
        ({"replaceNodes": {"selector": {}, "procedure": "eksctl"}}, "procedure in body should match"),
        ({"removeNodes": {}}, "give either names or a selector"),
        ({"addNodes": {"like": "a", "with": {"labels": {}}}}, "list the labels to remove in removeLabels"),
        ({"scale": {"to": "most"}}, "should match"),
    ],
    ids=str,
)
def test_the_api_server_refuses_a_bad_step(harness, step, message):
    with pytest.raises(ApiError, match=message):
        harness.client.create(policy("bad", {"scenarios": [{"name": "bad", "steps": [step]}]}), dry_run=True)
