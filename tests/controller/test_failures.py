"""Whatever fails, the reports come to equal a fresh audit, and no event or digest is lost or repeated."""

import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from testbed import wait_until
from tests.controller.alerts.helpers import TOKEN
from tests.controller.operator_harness import BLOCKED, QUICK, RESOLVED, Stage, namespace, victims


@pytest.fixture(scope="module")
def running(module_plane, tmp_path_factory):
    switch = tmp_path_factory.mktemp("sabotage") / "switch"
    path = [str(Path(__file__).with_name("sabotage")), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = {"PYTHONPATH": os.pathsep.join(path), "SABOTAGE_SWITCH": str(switch)}
    with Stage(module_plane, env=env) as stage:
        stage.switch = switch
        stage.kept = stage.add("kept")
        stage.assert_told_once(new=[stage.kept])
        stage.others = []
        yield stage


@pytest.fixture
def stage(running):
    """`kept` stays open throughout. `doomed` has been announced, and is there for the test to end."""
    if not running.others:
        running.others = [running.add("doomed")]
        running.assert_told_once(new=running.others, still_open=[running.kept])
    [running.doomed] = running.others
    yield running
    running.others = sorted(set(running.reports()) - {running.kept})


def swap(stage):
    """Ends one conflict and starts another."""
    stage.remove(stage.doomed)
    return stage.add("next")


@contextmanager
def forbidden(stage, resource, verb="list"):
    """Takes the resource out of the operator's rules that have the verb."""
    rules = stage.client.get("ClusterRole", "schedaudit")["rules"]
    narrowed = [
        rule | {"resources": [each for each in rule["resources"] if each != resource or verb not in rule["verbs"]]}
        for rule in rules
    ]
    stage.client.patch("ClusterRole", "schedaudit", {"rules": [rule for rule in narrowed if rule["resources"]]})
    try:
        yield
    finally:
        stage.client.patch("ClusterRole", "schedaudit", {"rules": rules})


def assert_swapped(stage, added):
    stage.assert_told_once(new=[added], still_open=[stage.kept], resolved=[stage.doomed])


def test_a_report_that_is_deleted_or_edited_by_hand_is_restored(stage):
    before = stage.reports()
    stage.client.delete("AuditReport", before[stage.kept]["metadata"]["name"])
    edit = {
        "metadata": {"labels": {"schedaudit.io/policy": None, "team": "shop"}},
        "status": {"findings": [], "headline": {"verdict": "Potential"}},
    }
    stage.client.patch("AuditReport", before[stage.doomed]["metadata"]["name"], edit)

    stage.assert_told_once(still_open=[stage.kept, stage.doomed])
    restored = stage.reports()[stage.doomed]
    assert restored["status"]["headline"]["verdict"] == "Blocking"
    assert restored["metadata"]["labels"]["team"] == "shop"


def test_a_connection_goes_silent(stage):
    stage.proxy.silence()
    assert_swapped(stage, swap(stage))
    assert any("gone silent" in line["message"] for line in stage.logs())


@pytest.mark.parametrize("resource", ["limitranges", "replicationcontrollers"], ids=["needed", "optional"])
def test_one_kind_turns_403(stage, resource):
    with forbidden(stage, resource):
        assert resource in stage.wait_for_condition("MirrorSynced", "False")["message"]
        assert stage.wait_for_condition("Ready", "False")["reason"] == "MirrorStale"
        status, why = stage.replica.get("/readyz")
        assert (status, resource in why, stage.replica.get("/healthz")[0]) == (503, True, 200)

        stage.remove(stage.doomed)
        time.sleep(3)  # Longer than the debounce and the grace period.
        digest = stage.digest()
        assert resource in digest["problem"] and digest["resolved"] == []
        assert sorted(stage.reports()) == sorted([stage.kept, stage.doomed])
        assert stage.reasons(stage.doomed) == [BLOCKED]
        added = stage.add("next")
    stage.wait_for_condition("Ready", "True")
    assert_swapped(stage, added)
    assert stage.replica.get("/readyz")[0] == 200


@pytest.mark.parametrize(
    ("resource", "verb", "reason"), [("auditpolicies", "list", "MirrorStale"), ("events", "create", "WriteRefused")]
)
def test_the_operator_loses_a_right_to_its_own_objects(stage, resource, verb, reason):
    with forbidden(stage, resource, verb):
        added = swap(stage)
        ready = stage.wait_for_condition("Ready", "False")
        assert ready["reason"] == reason and f'cannot {verb} resource "{resource}"' in ready["message"]
    stage.wait_for_condition("Ready", "True")
    assert_swapped(stage, added)


def test_a_namespace_is_terminating(stage):
    stage.client.create(namespace("leaving"))
    tenant = stage.add("tenant", "leaving")
    stage.assert_told_once(new=[tenant], still_open=[stage.kept, stage.doomed])
    stage.client.patch("Deployment", tenant, {"metadata": {"finalizers": ["example.com/hold"]}}, "leaving")
    stage.client.delete("Namespace", "leaving")

    wait_until(lambda: any(e["reason"] == RESOLVED and tenant in e["message"] for e in stage.events("guard")))
    assert victims(stage.digest()["resolved"]) == [tenant]
    assert_swapped(stage, swap(stage))
    assert stage.client.get("Namespace", "leaving")["status"]["phase"] == "Terminating"
    stage.wait_for_condition("Ready", "True")
    stage.client.patch("Deployment", tenant, {"metadata": {"finalizers": None}}, "leaving")


@pytest.mark.parametrize("answer", [(503, {}), (429, {"Retry-After": "2"})], ids=["down", "429"])
def test_a_receiver_refuses(stage, answer):
    added = swap(stage)
    stage.wait_for(BLOCKED, added)
    stage.wait_for(RESOLVED, stage.doomed)
    failures = stage.replica.metric("schedaudit_alert_deliveries_total", result="failure")
    stage.endpoint.answers.append(answer)
    stage.request_digest()

    assert str(answer[0]) in stage.wait_for_condition("AlertsDelivered", "False")["message"]
    assert TOKEN not in json.dumps([stage.status(), stage.logs()])
    stage.wait_for_condition("AlertsDelivered", "True")
    refused, delivered = stage.endpoint.taken()
    assert refused["key"] == delivered["key"]
    assert (victims(delivered["new"]), victims(delivered["resolved"])) == ([added], [stage.doomed])
    assert stage.replica.metric("schedaudit_alert_deliveries_total", result="failure") == failures + 1
    stage.assert_told_once(still_open=[stage.kept, added])


def test_a_slow_receiver_holds_up_nothing_else(stage):
    stage.endpoint.may_answer.clear()
    stage.request_digest()
    wait_until(lambda: stage.endpoint.requests, "the digest")
    added = swap(stage)
    stage.wait_for(BLOCKED, added)
    stage.endpoint.may_answer.set()

    [slow] = stage.endpoint.taken()
    assert victims(slow["open"]) == sorted([stage.kept, stage.doomed])
    assert_swapped(stage, added)


@pytest.mark.parametrize("part", ["rule", "audit"])
def test_something_raises(stage, part):
    stage.switch.write_text(part)
    try:
        request = stage.request_digest()
        if part == "rule":
            wait_until(lambda: stage.status().get("lastHandledRequest") == request, "an audit")
            assert stage.kept in [skip["subject"]["name"] for skip in stage.status()["skipped"]]
            assert "sabotaged" in stage.reports()[stage.kept]["status"]["skipped"]
        else:
            assert "sabotaged" in stage.wait_for_condition("Ready", "False")["message"]
        wait_until(stage.endpoint.taken, "the digest")
        time.sleep(2)  # Longer than the grace period.
        assert stage.digest()["resolved"] == []
        assert victims(stage.reported_findings().values()) == sorted([stage.kept, stage.doomed])
    finally:
        stage.switch.unlink()
    assert_swapped(stage, swap(stage))
    assert stage.reports()[stage.kept]["status"]["skipped"] is None


def test_the_api_server_is_killed_and_objects_are_deleted_in_the_gap(stage):
    pid = stage.replica.process.pid
    stage.plane.api_server.kill()
    wait_until(lambda: stage.replica.get("/readyz")[0] == 503, "the operator to be unready")
    assert stage.replica.get("/healthz")[0] == 200
    with stage.proxy.cut():
        stage.plane.api_server.start()
        added = swap(stage)
    stage.replica.wait_until_ready()

    assert_swapped(stage, added)
    assert stage.replica.process.running and stage.replica.process.pid == pid


def test_the_leader_freezes_and_its_successor_is_killed_in_the_middle_of_writing(stage):
    first = stage.replica
    second = stage.start(*QUICK, "--lease-duration=15s", "--writes-per-second=2")  # The default Lease.
    os.kill(first.process.pid, signal.SIGSTOP)
    wait_until(lambda: second.metric("schedaudit_leader"), "the second replica to lead")
    os.kill(first.process.pid, signal.SIGCONT)
    writes = first.metric("schedaudit_writes_total", result="success")
    second.wait_until_ready()

    added = [stage.add("crowd") for _ in range(8)]
    stage.remove(stage.doomed)
    wait_until(lambda: any(stage.reasons(name) for name in added), "the first events")
    second.process.kill()
    assert not all(stage.reasons(name) for name in added)
    assert first.metric("schedaudit_writes_total", result="success") == writes > 0

    wait_until(lambda: first.metric("schedaudit_leader"), "the takeover", timeout=30)
    stage.assert_told_once(new=added, still_open=[stage.kept], resolved=[stage.doomed])
