"""These tests run the operator without faults, under its ServiceAccount's own token."""

import base64
import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from schedaudit.controller.publish.notification_store import ALERTS_KEY, STATE_KEY, pack, unpack
from testbed import wait_until
from testbed.operator import NAMESPACE
from tests.controller.operator_harness import (
    BLOCKED,
    OPERATOR,
    QUICK,
    RESOLVED,
    OperatorHarness,
    deployment,
    namespace,
    policy,
    victims,
)

SECOND = "schedaudit.io/policy=second"


@pytest.fixture(scope="module")
def harness(module_control_plane):
    earlier_requests = len(module_control_plane.audit_events())
    with OperatorHarness(module_control_plane) as harness:
        harness.earlier_requests = earlier_requests
        harness.client.create(namespace("tenant"))
        harness.near, harness.far = harness.add("near"), harness.add("far", "tenant")
        harness.assert_notified_once(new=[harness.near, harness.far])
        yield harness


@pytest.fixture
def second(harness):
    """Return a function that creates a second policy and returns its status once the spec has been observed."""

    def create(**spec):
        generation = harness.client.apply(policy("second", {"gracePeriod": "0s", **spec}))[0]["metadata"]["generation"]
        wait_until(lambda: harness.status("second").get("observedGeneration") == generation, "the policy's status")
        return harness.status("second")

    yield create
    harness.client.delete("AuditPolicy", "second")
    wait_until(lambda: not harness.reports("second"), "the deleted policy's reports to go")
    harness.client.request("DELETE", "/api/v1/namespaces/tenant/events", query={"labelSelector": SECOND})
    harness.client.request("DELETE", "/api/v1/namespaces/default/events", query={"labelSelector": SECOND})


def writes(harness):
    events = harness.control_plane.audit_events()[harness.earlier_requests :]
    return [e for e in events if e["user"]["username"] == OPERATOR and e["verb"] not in ("get", "list", "watch")]


def test_kubectl_shows_the_report_the_status_and_the_events(harness):
    header, *rows = [line.split() for line in harness.control_plane.kubectl("get", "auditreports", "-A").splitlines()]
    assert header == ["NAMESPACE", "NAME", "VERDICT", "TRIGGER", "MISSING", "RULE", "CULPRIT", "AGE"]
    assert [[row[0], row[1][:-9], row[2], *row[4:7]] for row in rows] == [
        ["default", f"deployment-{harness.near}", "Blocking", "1", "repelled-label", "guard"],
        ["tenant", f"deployment-{harness.far}", "Blocking", "1", "repelled-label", "default/guard"],
    ]
    assert harness.control_plane.kubectl("get", "auditpolicies", "--no-headers").split()[:3] == ["default", "True", "2"]
    assert (
        "role=intruder" in harness.control_plane.kubectl("describe", "deployment", harness.near).partition(BLOCKED)[2]
    )
    assert f"Deployment tenant/{harness.far} is short of 1 pod" in harness.control_plane.kubectl(
        "describe", "deployment", "guard"
    )
    [owner] = harness.reports()[harness.near]["metadata"]["ownerReferences"]
    assert owner["uid"] == harness.client.get("AuditPolicy", "default")["metadata"]["uid"]


def test_metrics_and_logs(harness):
    metric = harness.replica.metric
    assert metric("schedaudit_findings", policy="default", verdict="Blocking", rule="repelled-label") == 2
    assert metric("schedaudit_workloads", state="judged") == 4
    assert metric("schedaudit_leader") == metric("schedaudit_mirror_ready") == metric("schedaudit_policy_ready") == 1
    assert metric("schedaudit_mirror_objects", kind="Node") == 1
    assert harness.near not in harness.replica.get("/metrics")[1]
    announced = [line for line in harness.logs() if line["message"] == "announced" and line["policy"] == "default"]
    assert {"time", "level", "victim", "rule"} <= announced[0].keys()


def test_an_unchanged_cluster_causes_no_audit_and_no_write_but_the_lease(harness):
    harness.control_plane.settle()
    harness.wait_out_grace_period()
    before, audits = len(writes(harness)), harness.replica.metric("schedaudit_audit_duration_seconds_count")
    is_watch_renewed = harness.next_watches("nodes")

    def send_heartbeat():
        now = datetime.now(UTC)
        beat = {"type": "Ready", "status": "True", "lastHeartbeatTime": f"{now:%Y-%m-%dT%H:%M:%SZ}"}
        harness.client.patch("Node", "only", {"status": {"conditions": [beat]}}, subresource="status")
        harness.client.patch("Node", "only", {"metadata": {"annotations": {"example.com/beat": now.isoformat()}}})
        return is_watch_renewed()

    wait_until(send_heartbeat, "a new watch of the nodes")
    wait_until(harness.next_watches("nodes"), "a whole watch of the nodes")

    assert {write["objectRef"]["resource"] for write in writes(harness)[before:]} == {"leases"}
    assert harness.replica.metric("schedaudit_audit_duration_seconds_count") == audits


def test_a_fixed_conflict_loses_its_report(harness):
    victim = harness.add("fixed")
    harness.assert_notified_once(new=[victim], still_open=[harness.near, harness.far])
    harness.client.patch("Deployment", victim, {"spec": {"template": {"metadata": {"labels": {"role": None}}}}})
    harness.assert_notified_once(still_open=[harness.near, harness.far], resolved=[victim])
    harness.remove(victim)


def test_a_policy_chooses_namespaces_and_reports_do_not_wait_for_the_grace_period(harness, second):
    status = second(namespaces={"include": ["ten*"]}, gracePeriod="1h")
    assert (status["counts"]["workloads"], status["counts"]["blocking"]) == (1, 1)
    assert list(harness.reports("second")) == [harness.far]
    assert harness.events(harness.far, "second") == []


def test_a_waived_finding_is_reported_and_raises_no_event(harness, second):
    counts = second(waivers=[{"name": harness.near, "reason": "known"}])["counts"]
    assert (counts["blocking"], counts["waived"]) == (1, 1)
    assert harness.reports("second")[harness.near]["status"]["headline"]["waived"]
    rows = harness.control_plane.kubectl("get", "auditreports", "-A", "--no-headers", "--selector", SECOND).splitlines()
    assert ["Blocking (waived)" in row for row in rows] == [True, False]
    assert (len(harness.events(harness.far, "second")), harness.events(harness.near, "second")) == (1, [])


def test_reports_are_capped_in_number_and_the_policy_says_so(harness, second):
    assert second(reports={"maxCount": 1})["counts"]["omittedReports"] == 1
    assert len(harness.reports("second")) == 1
    assert "maxCount: 1" in harness.wait_for_condition("ReportsComplete", "False", "second")["message"]


def test_other_namespaces_are_hidden_on_request(harness, second):
    second(hideOtherNamespaces=True)
    reports = harness.reports("second")
    seen_by_tenant = json.dumps(
        [reports[harness.far]["status"], [e["message"] for e in harness.events(harness.far, "second")]]
    )
    assert "(hidden)" in seen_by_tenant and "guard" not in seen_by_tenant
    seen_by_guard = [event["message"] for event in harness.events("guard", "second")]
    assert len(seen_by_guard) == 2 and not any(harness.far in text or "tenant" in text for text in seen_by_guard)
    assert reports[harness.near]["status"]["headline"]["culprit"] == "guard"


def test_a_spec_that_passes_the_crd_but_is_invalid_keeps_its_reports(harness, second):
    second()
    [ready] = [c for c in second(alerts={"timeZone": "Mars/Olympus"})["conditions"] if c["type"] == "Ready"]
    assert (ready["status"], ready["reason"]) == ("False", "InvalidSpec")
    assert "spec.alerts.timeZone: 'Mars/Olympus'" in ready["message"]
    assert len(harness.reports("second")) == 2


@pytest.mark.parametrize(
    ("spec", "reason", "warning"),
    [
        ({"workloads": {"kinds": ["Deploymnet"]}}, "NothingInScope", "did you mean Deployment?"),
        ({"workloads": {"kinds": ["Rollout"]}}, "NothingInScope", "no workload matches spec.workloads"),
        ({"namespaces": {"include": ["ten*", "nope"]}}, "Audited", "'nope' matches no namespace"),
    ],
)
def test_a_scope_that_matches_nothing_is_named(second, spec, reason, warning):
    status = second(**spec)
    [ready], [said] = [c for c in status["conditions"] if c["type"] == "Ready"], status["warnings"]
    assert (ready["status"], ready["reason"]) == ("True", reason)
    assert warning in said and said in ready["message"]


def test_a_missing_secret_shows_before_a_digest_is_due(harness, second):
    second(alerts={"schedule": "0 0 29 2 *", "receivers": [{"name": "ops", "urlFrom": {"name": "typo", "key": "url"}}]})
    message = harness.wait_for_condition("AlertsDelivered", "False", "second")["message"]
    assert message == f"receiver ops: Secret {NAMESPACE}/typo does not exist"


def test_a_workload_that_cannot_be_judged_is_named(harness):
    harness.client.create(deployment("exotic", schedulerName="volcano"))
    [skip] = wait_until(lambda: harness.status().get("skipped"), "the skip")
    assert skip["subject"]["name"] == "exotic" and "volcano" in skip["reason"]
    harness.remove("exotic")
    wait_until(lambda: not harness.status().get("skipped"), "the skip to end")


def test_a_restart_repeats_nothing_but_refreshes_old_events_and_sends_a_missed_digest(harness):
    harness.assert_notified_once(still_open=[harness.near, harness.far])
    versions = {name: report["metadata"]["resourceVersion"] for name, report in harness.reports().items()}
    assert harness.replica.process.terminate() == 0
    assert not harness.client.get("Lease", "schedaudit", NAMESPACE)["spec"].get("holderIdentity")

    [stored] = harness.client.list("ConfigMap", NAMESPACE, labels="schedaudit.io/policy=default")
    state, alerts = unpack(base64.b64decode(stored["binaryData"][STATE_KEY])), json.loads(stored["data"][ALERTS_KEY])
    for entry in state.entries.values():
        entry.series.last -= timedelta(minutes=50)
    alerts["receivers"]["ops"]["due"] = "2020-02-29T00:00:00Z"
    aged = {
        "binaryData": {STATE_KEY: base64.b64encode(pack(state)).decode()},
        "data": {ALERTS_KEY: json.dumps(alerts)},
    }
    harness.client.patch("ConfigMap", stored["metadata"]["name"], aged, NAMESPACE)
    harness.client.delete(
        "Event", harness.events(harness.far)[0]["metadata"]["name"], "tenant"
    )  # This simulates expiry.
    harness.replica = harness.start(*QUICK)

    [missed] = wait_until(harness.endpoint.taken, "the missed digest")
    assert (victims(missed["open"]), missed["new"]) == (sorted([harness.near, harness.far]), [])
    for name in (harness.near, harness.far):
        assert [(event["reason"], event["count"]) for event in harness.events(name)] == [(BLOCKED, 2)]
    harness.assert_notified_once(still_open=[harness.near, harness.far])
    assert {name: report["metadata"]["resourceVersion"] for name, report in harness.reports().items()} == versions
    assert RESOLVED not in harness.reasons(harness.near)


def test_no_audited_object_was_ever_written_to(harness):
    targets = {(w["objectRef"]["resource"], w["objectRef"].get("subresource")) for w in writes(harness)}
    own = {(resource, None) for resource in ("leases", "configmaps", "events", "auditreports")}
    assert own <= targets
    assert {resource for resource, _ in targets - own} <= {"auditpolicies"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--namespace=default"], "cannot hold a Lease in namespace default"),
        (["--kubeconfig=missing"], "missing"),
        (["--metrics-address=8080"], "is not HOST:PORT"),
        (["--lease-duration=soon"], "must be a duration"),
    ],
)
def test_a_mistake_at_start_gives_one_message_and_status_2(harness, flags, cause):
    command = [Path(sys.executable).with_name("schedaudit"), "operator", f"--kubeconfig={harness.kubeconfig}", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_the_operator_exits_when_its_audit_process_dies(harness):
    process = harness.replica.process
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    os.kill(int(children), signal.SIGKILL)
    wait_until(lambda: not process.running, "the operator to exit")
    assert process.terminate() == 2
    assert "the audit process ended with status -9" in process.output()
    assert not harness.client.get("Lease", "schedaudit", NAMESPACE)["spec"].get("holderIdentity")


def test_a_rotated_token_is_picked_up_and_a_deleted_service_account_is_named(harness):
    lasting = harness.kubeconfig.read_text()
    anchor = {"apiVersion": "v1", "kind": "Secret", "name": "anchor"}
    harness.control_plane.kubectl("create", "secret", "generic", "anchor", f"--namespace={NAMESPACE}")
    path = harness.client.resource("ServiceAccount").path(NAMESPACE, "schedaudit", "token")
    bound = json.loads(lasting)
    bound["users"][0]["user"]["token"] = harness.client.request("POST", path, {"spec": {"boundObjectRef": anchor}})[
        "status"
    ]["token"]
    harness.kubeconfig.write_text(json.dumps(bound))
    replica = harness.start(*QUICK)
    replica.wait_until_ready()

    harness.kubeconfig.write_text(lasting)
    harness.proxy.kubeconfig(harness.kubeconfig)
    harness.client.delete("Secret", "anchor", NAMESPACE)
    wait_until(lambda: "does not accept the credentials" in replica.process.output(), "the old token to be refused")
    wait_until(harness.next_watches("auditpolicies", "deployments"), "kopf and the reflectors to use the new token")
    victim = harness.add("rotated")
    wait_until(lambda: victim in harness.reports(), "a report under the new token")
    assert replica.process.running

    harness.client.delete("ServiceAccount", "schedaudit", NAMESPACE)
    wait_until(lambda: not replica.process.running, "the operator to exit")
    assert replica.process.terminate() == 2
    assert "If its ServiceAccount was deleted" in replica.process.output().splitlines()[-1]
    assert "LoginError" not in replica.process.output()
