"""After any failure, the reports converge to a fresh audit, and no event or digest is lost or repeated."""

import json
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from schedaudit.api.findings import FIX_SEARCH_RUNS
from testbed import wait_until
from tests.builders import rollout
from tests.controller.alerts.helpers import TOKEN
from tests.controller.operator_harness import (
    BLOCKED,
    QUICK,
    RESOLVED,
    OperatorHarness,
    install_add_on,
    intruder,
    namespace,
    victims,
)


@pytest.fixture(scope="module")
def running(module_control_plane, tmp_path_factory):
    switch = tmp_path_factory.mktemp("sabotage") / "switch"
    path = [str(Path(__file__).with_name("sabotage")), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = {"PYTHONPATH": os.pathsep.join(path), "SABOTAGE_SWITCH": str(switch)}
    with OperatorHarness(module_control_plane, env=env) as harness:
        harness.switch = switch
        harness.kept = harness.add("kept")
        harness.assert_notified_once(new=[harness.kept])
        harness.others = []
        yield harness


@pytest.fixture
def harness(running):
    """`kept` stays open throughout. `disposable` has been announced, and the test may resolve it."""
    if not running.others:
        running.others = [running.add("disposable")]
        running.assert_notified_once(new=running.others, still_open=[running.kept])
    [running.disposable] = running.others
    yield running
    running.others = sorted(set(running.reports()) - {running.kept})


def swap(harness):
    """Resolve one conflict and start another."""
    harness.remove(harness.disposable)
    return harness.add("next")


@contextmanager
def forbidden(harness, resource, verb="list"):
    """Remove the resource from the operator's RBAC rules that have the verb."""
    rules = harness.client.get("ClusterRole", "schedaudit")["rules"]
    narrowed = [
        rule | {"resources": [each for each in rule["resources"] if each != resource or verb not in rule["verbs"]]}
        for rule in rules
    ]
    harness.client.patch("ClusterRole", "schedaudit", {"rules": [rule for rule in narrowed if rule["resources"]]})
    try:
        yield
    finally:
        harness.client.patch("ClusterRole", "schedaudit", {"rules": rules})


def assert_swapped(harness, added):
    harness.assert_notified_once(new=[added], still_open=[harness.kept], resolved=[harness.disposable])


def test_a_report_that_is_deleted_or_edited_by_hand_is_restored(harness):
    before = harness.reports()
    harness.client.delete("AuditReport", before[harness.kept]["metadata"]["name"])
    edit = {
        "metadata": {"labels": {"schedaudit.io/policy": None, "team": "shop"}},
        "status": {"findings": [], "headline": {"verdict": "Potential"}},
    }
    harness.client.patch("AuditReport", before[harness.disposable]["metadata"]["name"], edit)

    harness.assert_notified_once(still_open=[harness.kept, harness.disposable])
    restored = harness.reports()[harness.disposable]
    assert restored["status"]["headline"]["verdict"] == "Blocking"
    assert restored["metadata"]["labels"]["team"] == "shop"


def test_a_connection_goes_silent(harness):
    harness.proxy.silence()
    assert_swapped(harness, swap(harness))
    assert any("gone silent" in line["message"] for line in harness.logs())


@pytest.mark.parametrize("resource", ["limitranges", "replicationcontrollers"], ids=["needed", "optional"])
def test_one_kind_turns_403(harness, resource):
    with forbidden(harness, resource):
        assert resource in harness.wait_for_condition("MirrorSynced", "False")["message"]
        assert harness.wait_for_condition("Ready", "False")["reason"] == "MirrorStale"
        status, why = harness.replica.get("/readyz")
        assert (status, resource in why, harness.replica.get("/healthz")[0]) == (503, True, 200)

        harness.remove(harness.disposable)
        wait_until(lambda: not harness.client.list("Pod", labels=f"name={harness.disposable}"), "the pods' deletion")
        if resource == "replicationcontrollers":  # Audits go on without an optional kind.
            pods = len(harness.client.list("Pod"))
            wait_until(lambda: harness.replica.metric("schedaudit_mirror_objects", kind="Pod") == pods, "an audit")
        harness.wait_out_grace_period()
        digest = harness.digest()
        assert resource in digest["problem"] and digest["resolved"] == []
        assert sorted(harness.reports()) == sorted([harness.kept, harness.disposable])
        assert harness.reasons(harness.disposable) == [BLOCKED]
        added = harness.add("next")
    harness.wait_for_condition("Ready", "True")
    assert_swapped(harness, added)
    assert harness.replica.get("/readyz")[0] == 200


def test_an_install_that_does_not_grant_the_kinds_of_admission_stays_ready_and_warns(harness):
    def warnings():
        return " ".join(harness.status().get("warnings", []))

    with forbidden(harness, "serviceaccounts"), forbidden(harness, "validatingwebhookconfigurations"):
        kinds = "ServiceAccount", "ValidatingWebhookConfiguration"
        wait_until(lambda: all(f"{kind} objects could not be read" in warnings() for kind in kinds), "the warnings")
        assert_swapped(harness, swap(harness))
        assert harness.wait_for_condition("Ready", "True") and harness.replica.get("/readyz")[0] == 200
    wait_until(lambda: "could not be read" not in warnings(), "the end of the warnings")


def test_the_crd_of_an_add_on_is_installed_forbidden_and_removed(harness):
    def is_reported():
        return "canary" in harness.reports()

    definition = install_add_on(harness.control_plane, "Rollout")
    harness.client.create(rollout("canary", labels={"role": "intruder"}))
    wait_until(is_reported, "the Rollout's report")
    assert harness.reports()["canary"]["status"]["findings"][0]["victim"]["kind"] == "Rollout"
    harness.assert_notified_once(new=["canary"], still_open=[harness.kept, harness.disposable])

    with forbidden(harness, "rollouts"), forbidden(harness, "resourceslices"):
        wait_until(lambda: "Rollout objects could not be read" in str(harness.status().get("warnings")), "the warning")
        added = swap(harness)
        harness.wait_for(BLOCKED, added)
        harness.wait_out_grace_period()
        assert harness.wait_for_condition("Ready", "True") and harness.replica.get("/readyz")[0] == 200
        assert is_reported() and harness.reasons("canary") == [BLOCKED]

    harness.client.delete("CustomResourceDefinition", definition)
    wait_until(lambda: not is_reported(), "the end of the Rollout's report")
    harness.assert_notified_once(new=[added], still_open=[harness.kept], resolved=["canary", harness.disposable])
    harness.wait_for_condition("Ready", "True")


@pytest.mark.parametrize(
    ("resource", "verb", "reason"), [("auditpolicies", "list", "MirrorStale"), ("events", "create", "WriteRefused")]
)
def test_the_operator_loses_permission_for_its_own_objects(harness, resource, verb, reason):
    with forbidden(harness, resource, verb):
        added = swap(harness)
        ready = harness.wait_for_condition("Ready", "False")
        assert ready["reason"] == reason and f'cannot {verb} resource "{resource}"' in ready["message"]
    harness.wait_for_condition("Ready", "True")
    assert_swapped(harness, added)


def test_a_namespace_is_terminating(harness):
    harness.client.create(namespace("leaving"))
    tenant = harness.add("tenant", "leaving")
    harness.assert_notified_once(new=[tenant], still_open=[harness.kept, harness.disposable])
    harness.client.patch("Deployment", tenant, {"metadata": {"finalizers": ["example.com/hold"]}}, "leaving")
    harness.client.delete("Namespace", "leaving")

    wait_until(lambda: any(e["reason"] == RESOLVED and tenant in e["message"] for e in harness.events("guard")))
    assert victims(harness.digest()["resolved"]) == [tenant]
    assert_swapped(harness, swap(harness))
    assert harness.client.get("Namespace", "leaving")["status"]["phase"] == "Terminating"
    harness.wait_for_condition("Ready", "True")
    harness.client.patch("Deployment", tenant, {"metadata": {"finalizers": None}}, "leaving")


@pytest.mark.parametrize("answer", [(503, {}), (429, {"Retry-After": "2"})], ids=["down", "429"])
def test_a_receiver_refuses(harness, answer):
    added = swap(harness)
    harness.wait_for(BLOCKED, added)
    harness.wait_for(RESOLVED, harness.disposable)
    failures = harness.replica.metric("schedaudit_alert_deliveries_total", result="failure")
    harness.endpoint.answers = [answer] * 100  # The receiver keeps refusing until the test has seen the condition.
    harness.request_digest()

    assert str(answer[0]) in harness.wait_for_condition("AlertsDelivered", "False")["message"]
    assert TOKEN not in json.dumps([harness.status(), harness.logs()])
    harness.endpoint.answers.clear()
    harness.wait_for_condition("AlertsDelivered", "True")
    *refused, delivered = harness.endpoint.taken()
    assert {attempt["key"] for attempt in refused} == {delivered["key"]}
    assert (victims(delivered["new"]), victims(delivered["resolved"])) == ([added], [harness.disposable])
    assert harness.replica.metric("schedaudit_alert_deliveries_total", result="failure") == failures + len(refused)
    harness.assert_notified_once(still_open=[harness.kept, added])


def test_a_slow_receiver_blocks_nothing_else(harness):
    harness.endpoint.may_answer.clear()
    harness.request_digest()
    wait_until(lambda: harness.endpoint.requests, "the digest")
    added = swap(harness)
    harness.wait_for(BLOCKED, added)
    harness.endpoint.may_answer.set()

    [slow] = harness.endpoint.taken()
    assert victims(slow["open"]) == sorted([harness.kept, harness.disposable])
    assert_swapped(harness, added)


@pytest.mark.parametrize("part", ["rule", "audit"])
def test_something_raises(harness, part):
    harness.switch.write_text(part)
    try:
        request = harness.request_digest()
        if part == "rule":
            wait_until(lambda: harness.status().get("lastHandledRequest") == request, "an audit")
            assert harness.kept in [skip["subject"]["name"] for skip in harness.status()["skipped"]]
            assert "sabotaged" in harness.reports()[harness.kept]["status"]["skipped"]
        else:
            assert "sabotaged" in harness.wait_for_condition("Ready", "False")["message"]
        wait_until(harness.endpoint.taken, "the digest")
        harness.wait_out_grace_period()
        assert harness.digest()["resolved"] == []
        assert victims(harness.reported_findings().values()) == sorted([harness.kept, harness.disposable])
    finally:
        harness.switch.unlink()
    assert_swapped(harness, swap(harness))
    assert harness.reports()[harness.kept]["status"]["skipped"] is None


def test_a_report_does_not_wait_for_a_slow_search_for_fixes(harness):
    def finding(name):
        return harness.reports().get(name, {}).get("status", {}).get("findings", [None])[0]

    added = "slow"
    harness.switch.write_text(f"the fixes of {added}")
    harness.client.create(intruder(added))
    try:
        early = wait_until(lambda: finding(added), "the report")
        assert (early["rule"], early["fixes"], early["advice"][-1]) == ("repelled-label", [], FIX_SEARCH_RUNS)
        assert finding(harness.kept)["fixes"]
        harness.remove(harness.disposable)  # This change arrives while the search runs.
        wait_until(lambda: not finding(harness.disposable), "the next change's verdicts")
        assert finding(harness.kept)["fixes"]
    finally:
        harness.switch.unlink()
    assert_swapped(harness, added)
    assert finding(added)["fixes"]


def test_the_api_server_is_killed_and_objects_are_deleted_during_the_outage(harness):
    pid = harness.replica.process.pid
    harness.control_plane.api_server.kill()
    wait_until(lambda: harness.replica.get("/readyz")[0] == 503, "the operator to be unready")
    assert harness.replica.get("/healthz")[0] == 200
    with harness.proxy.cut():
        harness.control_plane.api_server.start()
        added = swap(harness)
    harness.replica.wait_until_ready()

    assert_swapped(harness, added)
    assert harness.replica.process.running and harness.replica.process.pid == pid


def test_the_leader_freezes_and_its_successor_is_killed_in_the_middle_of_writing(harness):
    first = harness.replica
    second = harness.start(*QUICK, "--lease-duration=15s", "--writes-per-second=2")  # This is the default duration.
    os.kill(first.process.pid, signal.SIGSTOP)
    wait_until(lambda: second.metric("schedaudit_leader"), "the second replica to lead")
    os.kill(first.process.pid, signal.SIGCONT)
    writes = first.metric("schedaudit_writes_total", result="success")
    second.wait_until_ready()

    added = [harness.add("crowd") for _ in range(8)]
    harness.remove(harness.disposable)
    wait_until(lambda: any(harness.reasons(name) for name in added), "the first events")
    second.process.kill()
    assert not all(harness.reasons(name) for name in added)
    assert first.metric("schedaudit_writes_total", result="success") == writes > 0

    wait_until(lambda: first.metric("schedaudit_leader"), "the takeover", timeout=30)
    harness.assert_notified_once(new=added, still_open=[harness.kept], resolved=[harness.disposable])
