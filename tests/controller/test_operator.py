"""The operator in good weather, under its ServiceAccount's own token."""

import base64
import json
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from schedaudit.controller.publish.notification_store import ALERTS_KEY, LEDGER_KEY, pack, unpack
from testbed import wait_until
from testbed.operator import NAMESPACE
from tests.controller.operator_harness import BLOCKED, QUICK, RESOLVED, Stage, deployment, namespace, policy, victims

OPERATOR = f"system:serviceaccount:{NAMESPACE}:schedaudit"
SECOND = "schedaudit.io/policy=second"


@pytest.fixture(scope="module")
def stage(module_plane):
    earlier_requests = len(module_plane.audit_events())
    with Stage(module_plane) as stage:
        stage.earlier_requests = earlier_requests
        stage.client.create(namespace("tenant"))
        stage.near, stage.far = stage.add("near"), stage.add("far", "tenant")
        stage.assert_told_once(new=[stage.near, stage.far])
        yield stage


@pytest.fixture
def second(stage):
    """Creates a second policy, and returns its status once that is about the spec."""

    def create(**spec):
        generation = stage.client.apply(policy("second", {"gracePeriod": "0s", **spec}))[0]["metadata"]["generation"]
        wait_until(lambda: stage.status("second").get("observedGeneration") == generation, "the policy's status")
        return stage.status("second")

    yield create
    stage.client.delete("AuditPolicy", "second")
    wait_until(lambda: not stage.reports("second"), "the deleted policy's reports to go")
    stage.client.request("DELETE", "/api/v1/namespaces/tenant/events", query={"labelSelector": SECOND})
    stage.client.request("DELETE", "/api/v1/namespaces/default/events", query={"labelSelector": SECOND})


def writes(stage):
    events = stage.plane.audit_events()[stage.earlier_requests :]
    return [e for e in events if e["user"]["username"] == OPERATOR and e["verb"] not in ("get", "list", "watch")]


def test_kubectl_shows_the_report_the_status_and_the_events(stage):
    header, *rows = [line.split() for line in stage.plane.kubectl("get", "auditreports", "-A").splitlines()]
    assert header == ["NAMESPACE", "NAME", "VERDICT", "TRIGGER", "MISSING", "RULE", "CULPRIT", "AGE"]
    assert [[row[0], row[1][:-9], row[2], *row[4:7]] for row in rows] == [
        ["default", f"deployment-{stage.near}", "Blocking", "1", "repelled-label", "guard"],
        ["tenant", f"deployment-{stage.far}", "Blocking", "1", "repelled-label", "default/guard"],
    ]
    assert stage.plane.kubectl("get", "auditpolicies", "--no-headers").split()[:3] == ["default", "True", "2"]
    assert "role=intruder" in stage.plane.kubectl("describe", "deployment", stage.near).partition(BLOCKED)[2]
    assert f"Deployment tenant/{stage.far} is short of 1 pod" in stage.plane.kubectl("describe", "deployment", "guard")
    [owner] = stage.reports()[stage.near]["metadata"]["ownerReferences"]
    assert owner["uid"] == stage.client.get("AuditPolicy", "default")["metadata"]["uid"]


def test_metrics_and_logs(stage):
    metric = stage.replica.metric
    assert metric("schedaudit_findings", policy="default", verdict="Blocking", rule="repelled-label") == 2
    assert metric("schedaudit_workloads", state="judged") == 4
    assert metric("schedaudit_leader") == metric("schedaudit_mirror_ready") == metric("schedaudit_policy_ready") == 1
    assert metric("schedaudit_mirror_objects", kind="Node") == 1
    assert stage.near not in stage.replica.get("/metrics")[1]
    announced = [line for line in stage.logs() if line["message"] == "announced" and line["policy"] == "default"]
    assert {"time", "level", "victim", "rule"} <= announced[0].keys()


def test_an_unchanged_cluster_causes_no_audit_and_no_write_but_the_lease(stage):
    stage.plane.settle()
    before, audits = len(writes(stage)), stage.replica.metric("schedaudit_audit_duration_seconds_count")
    for _ in range(5):  # Longer than a watch lasts.
        beat = {"type": "Ready", "status": "True", "lastHeartbeatTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        stage.client.patch("Node", "only", {"status": {"conditions": [beat]}}, subresource="status")
        stage.client.patch("Node", "only", {"metadata": {"annotations": {"example.com/beat": str(time.time())}}})
        time.sleep(1)

    assert {write["objectRef"]["resource"] for write in writes(stage)[before:]} == {"leases"}
    assert stage.replica.metric("schedaudit_audit_duration_seconds_count") == audits


def test_a_mended_conflict_loses_its_report(stage):
    victim = stage.add("mended")
    stage.assert_told_once(new=[victim], still_open=[stage.near, stage.far])
    stage.client.patch("Deployment", victim, {"spec": {"template": {"metadata": {"labels": {"role": None}}}}})
    stage.assert_told_once(still_open=[stage.near, stage.far], resolved=[victim])
    stage.remove(victim)


def test_a_policy_chooses_namespaces_and_reports_do_not_wait_for_the_grace_period(stage, second):
    status = second(namespaces={"include": ["ten*"]}, gracePeriod="1h")
    assert (status["counts"]["workloads"], status["counts"]["blocking"]) == (1, 1)
    assert list(stage.reports("second")) == [stage.far]
    assert stage.events(stage.far, "second") == []


def test_a_waived_finding_is_reported_and_raises_no_event(stage, second):
    counts = second(waivers=[{"name": stage.near, "reason": "known"}])["counts"]
    assert (counts["blocking"], counts["waived"]) == (1, 1)
    assert stage.reports("second")[stage.near]["status"]["headline"]["waived"]
    rows = stage.plane.kubectl("get", "auditreports", "-A", "--no-headers", "--selector", SECOND).splitlines()
    assert ["Blocking (waived)" in row for row in rows] == [True, False]
    assert (len(stage.events(stage.far, "second")), stage.events(stage.near, "second")) == (1, [])


def test_reports_are_capped_in_number_and_the_policy_says_so(stage, second):
    assert second(reports={"maxCount": 1})["counts"]["omittedReports"] == 1
    assert len(stage.reports("second")) == 1
    assert "maxCount: 1" in stage.wait_for_condition("ReportsComplete", "False", "second")["message"]


def test_other_namespaces_are_hidden_on_request(stage, second):
    second(hideOtherNamespaces=True)
    reports = stage.reports("second")
    seen_by_tenant = json.dumps(
        [reports[stage.far]["status"], [e["message"] for e in stage.events(stage.far, "second")]]
    )
    assert "(hidden)" in seen_by_tenant and "guard" not in seen_by_tenant
    seen_by_guard = [event["message"] for event in stage.events("guard", "second")]
    assert len(seen_by_guard) == 2 and not any(stage.far in text or "tenant" in text for text in seen_by_guard)
    assert reports[stage.near]["status"]["headline"]["culprit"] == "guard"


def test_a_spec_that_only_the_operator_can_fault_keeps_its_reports(stage, second):
    second()
    [ready] = [c for c in second(alerts={"timeZone": "Mars/Olympus"})["conditions"] if c["type"] == "Ready"]
    assert (ready["status"], ready["reason"]) == ("False", "InvalidSpec")
    assert "spec.alerts.timeZone: 'Mars/Olympus'" in ready["message"]
    assert len(stage.reports("second")) == 2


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


def test_a_missing_secret_shows_before_a_digest_is_due(stage, second):
    second(alerts={"schedule": "0 0 29 2 *", "receivers": [{"name": "ops", "urlFrom": {"name": "typo", "key": "url"}}]})
    message = stage.wait_for_condition("AlertsDelivered", "False", "second")["message"]
    assert message == f"receiver ops: Secret {NAMESPACE}/typo does not exist"


def test_a_workload_that_cannot_be_judged_is_named(stage):
    stage.client.create(deployment("exotic", schedulerName="volcano"))
    [skip] = wait_until(lambda: stage.status().get("skipped"), "the skip")
    assert skip["subject"]["name"] == "exotic" and "volcano" in skip["reason"]
    stage.remove("exotic")
    wait_until(lambda: not stage.status().get("skipped"), "the skip to end")


def test_a_restart_repeats_nothing_but_refreshes_old_events_and_sends_a_missed_digest(stage):
    stage.assert_told_once(still_open=[stage.near, stage.far])
    versions = {name: report["metadata"]["resourceVersion"] for name, report in stage.reports().items()}
    assert stage.replica.process.terminate() == 0
    assert not stage.client.get("Lease", "schedaudit", NAMESPACE)["spec"].get("holderIdentity")

    [stored] = stage.client.list("ConfigMap", NAMESPACE, labels="schedaudit.io/policy=default")
    ledger, alerts = unpack(base64.b64decode(stored["binaryData"][LEDGER_KEY])), json.loads(stored["data"][ALERTS_KEY])
    for entry in ledger.entries.values():
        entry.told.last -= timedelta(minutes=50)
    alerts["receivers"]["ops"]["due"] = "2020-02-29T00:00:00Z"
    aged = {
        "binaryData": {LEDGER_KEY: base64.b64encode(pack(ledger)).decode()},
        "data": {ALERTS_KEY: json.dumps(alerts)},
    }
    stage.client.patch("ConfigMap", stored["metadata"]["name"], aged, NAMESPACE)
    stage.client.delete("Event", stage.events(stage.far)[0]["metadata"]["name"], "tenant")  # As if it had expired.
    stage.replica = stage.start(*QUICK)

    [missed] = wait_until(stage.endpoint.taken, "the missed digest")
    assert (victims(missed["open"]), missed["new"]) == (sorted([stage.near, stage.far]), [])
    for name in (stage.near, stage.far):
        assert [(event["reason"], event["count"]) for event in stage.events(name)] == [(BLOCKED, 2)]
    stage.assert_told_once(still_open=[stage.near, stage.far])
    assert {name: report["metadata"]["resourceVersion"] for name, report in stage.reports().items()} == versions
    assert RESOLVED not in stage.reasons(stage.near)


def test_no_audited_object_was_ever_written_to(stage):
    targets = {(w["objectRef"]["resource"], w["objectRef"].get("subresource")) for w in writes(stage)}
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
def test_a_mistake_at_start_gives_one_message_and_status_2(stage, flags, cause):
    command = [Path(sys.executable).with_name("schedaudit"), "operator", f"--kubeconfig={stage.kubeconfig}", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_the_operator_exits_when_its_audit_process_dies(stage):
    process = stage.replica.process
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    os.kill(int(children), signal.SIGKILL)
    wait_until(lambda: not process.running, "the operator to exit")
    assert process.terminate() == 2
    assert "the audit process ended with status -9" in process.output()
    assert not stage.client.get("Lease", "schedaudit", NAMESPACE)["spec"].get("holderIdentity")


def test_a_rotated_token_is_picked_up_and_a_deleted_service_account_is_named(stage):
    lasting = stage.kubeconfig.read_text()
    anchor = {"apiVersion": "v1", "kind": "Secret", "name": "anchor"}
    stage.plane.kubectl("create", "secret", "generic", "anchor", f"--namespace={NAMESPACE}")
    path = stage.client.resource("ServiceAccount").path(NAMESPACE, "schedaudit", "token")
    bound = json.loads(lasting)
    bound["users"][0]["user"]["token"] = stage.client.request("POST", path, {"spec": {"boundObjectRef": anchor}})[
        "status"
    ]["token"]
    stage.kubeconfig.write_text(json.dumps(bound))
    replica = stage.start(*QUICK)
    replica.wait_until_ready()

    stage.kubeconfig.write_text(lasting)
    stage.proxy.kubeconfig(stage.kubeconfig)
    stage.client.delete("Secret", "anchor", NAMESPACE)
    wait_until(lambda: "does not accept the credentials" in replica.process.output(), "the old token to be refused")
    time.sleep(3)  # By now every watch has been renewed, kopf's included.
    victim = stage.add("rotated")
    wait_until(lambda: victim in stage.reports(), "a report under the new token")
    assert replica.process.running

    stage.client.delete("ServiceAccount", "schedaudit", NAMESPACE)
    wait_until(lambda: not replica.process.running, "the operator to exit")
    assert replica.process.terminate() == 2
    assert "If its ServiceAccount was deleted" in replica.process.output().splitlines()[-1]
    assert "LoginError" not in replica.process.output()
