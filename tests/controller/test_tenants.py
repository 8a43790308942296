"""A tenant can read its own reports with one command, and none of its objects affects the policy or other tenants."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from schedaudit.api.base import ObjectRef
from schedaudit.api.report import VERDICT_LABEL
from schedaudit.cluster.meta import Owner
from schedaudit.controller.common.client import owned_by_policy
from schedaudit.controller.common.names import hashed_name, report_name
from schedaudit.controller.common.report_content import draft
from testbed import wait_until
from tests.controller.operator_harness import BLOCKED, OperatorHarness, intruder, namespace, policy
from tests.render.helpers import finding

ESCAPE = "\x1b[2J\x9b\u202e"


@pytest.fixture(scope="module")
def harness(module_control_plane):
    with OperatorHarness(module_control_plane) as harness:
        harness.client.patch("AuditPolicy", "default", {"spec": {"hideOtherNamespaces": True}})
        for name in ("shop", "bank", "odd", "empty"):
            harness.client.create(namespace(name))
        harness.client.create(intruder("cart", "shop"))
        harness.client.create(intruder("vault", "bank"))
        harness.wait_for(BLOCKED, "cart", "vault")
        yield harness


def reader(harness, name, where, *verbs):
    """Return the kubeconfig of a user whose only right is to read AuditReports in one namespace."""
    kubectl = harness.control_plane.kubectl
    kubectl("-n", where, "create", "serviceaccount", name)
    kubectl("-n", where, "create", "role", name, f"--verb={','.join(verbs)}", "--resource=auditreports")
    kubectl("-n", where, "create", "rolebinding", name, f"--role={name}", f"--serviceaccount={where}:{name}")
    return harness.control_plane.service_account_kubeconfig(where, name)


@pytest.fixture(scope="module")
def tenant(harness):
    return reader(harness, "developer", "shop", "get", "list")


def reports(kubeconfig, *words):
    command = [Path(sys.executable).with_name("schedaudit"), "reports", f"--kubeconfig={kubeconfig}", *words]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("output", ["text", "json", "markdown", "sarif", "html"])
def test_a_tenant_sees_the_cause_and_the_fix_and_nothing_of_other_namespaces(tenant, output):
    done = reports(tenant, "-o", output)
    assert (done.returncode, done.stderr) == (1, "")
    assert "repels role=intruder" in done.stdout and "label role=intruder" in done.stdout
    assert re.findall(r"\b(?:guard|vault|bank)\b", done.stdout) == []


def test_a_report_is_named_by_itself_or_by_its_victim(harness, tenant):
    stored = harness.reports()["cart"]
    name = stored["metadata"]["name"]
    for words in ([name], ["cart"], ["deploy/cart"], [f"auditreport/{name}"]):
        assert json.loads(reports(tenant, *words, "-o", "json").stdout)["findings"] == stored["status"]["findings"]
    assert "Deployment shop/cart" in reports(reader(harness, "getter", "shop", "get"), name).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-A"], "you may not list AuditReports in all namespaces"),
        (["-n", "bank"], "you may not list AuditReports in the namespace bank"),
        (["crat"], "there is no AuditReport for crat in the namespace shop"),
        (["-n", "Shop/x"], "'Shop/x' is not the name of a namespace"),
        (["cart", "other"], "unexpected extra argument"),
        (["sts/cart"], "as these do: deployment/cart"),
    ],
)
def test_what_cannot_be_shown_is_an_error(tenant, words, message):
    done = reports(tenant, *words)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_a_misspelt_policy_does_not_pass(tenant):
    done = reports(tenant, "--cluster-policy=defualt")
    assert done.returncode == 2 and "but some are of default" in done.stderr


def test_no_reports_are_not_passed_as_healthy_if_the_operator_cannot_work(harness):
    done = reports(reader(harness, "developer", "empty", "list"))
    assert done.returncode == 0 and "Reports do not show whether the operator is running" in done.stdout
    admin = harness.control_plane.kubeconfig
    assert "there is no namespace emtpy" in reports(admin, "-n", "emtpy").stderr
    assert "The last audit was at" in reports(admin, "-n", "empty").stdout
    harness.client.create(policy("broken", {"alerts": {"timeZone": "Mars/Olympus"}}))
    harness.wait_for_condition("Ready", "False", "broken")
    done, other = reports(admin, "-n", "empty"), reports(admin, "-n", "empty", "--cluster-policy=default")
    harness.client.delete("AuditPolicy", "broken")
    assert (done.returncode, other.returncode) == (2, 0) and "the AuditPolicy broken is not Ready" in done.stderr


def test_a_finding_of_two_policies_is_shown_once_and_an_unreadable_report_is_named(harness):
    harness.client.create(policy("second", {"namespaces": {"include": ["bank"]}}))
    wait_until(lambda: harness.reports("second"), "the second policy's report")
    blank = {
        "apiVersion": "schedaudit.io/v1alpha1",
        "kind": "AuditReport",
        "metadata": {"name": "x", "namespace": "bank"},
    }
    harness.client.create(blank)
    result = json.loads(reports(harness.control_plane.kubeconfig, "-n", "bank", "-o", "json").stdout)
    harness.client.delete("AuditPolicy", "second")
    harness.client.delete("AuditReport", "x", "bank")
    assert (len(result["findings"]), result["policies"]) == (1, ["default", "second"])
    assert result["warnings"][0].startswith("the AuditReport bank/x cannot be read")


def owned_pod(name, kind, owner):
    reference = {"apiVersion": "example.com/v1", "kind": kind, "name": owner, "uid": name, "controller": True}
    metadata = {"name": name, "namespace": "odd", "labels": {"role": "intruder"}, "ownerReferences": [reference]}
    spec = {"containers": [{"name": "main", "image": "example.com/main:1"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def test_odd_owners_get_reports_and_events_without_control_characters(harness):
    owners = [("数据库", "订单"), (f"Evil{ESCAPE}", f"a\nb{ESCAPE}"), ("Huge", "x" * 400_000)]
    wait_until(lambda: harness.client.get("ServiceAccount", "default", "odd"), "the ServiceAccount")
    for number, owner in enumerate(owners):
        harness.client.create(owned_pod(f"pod-{number}", *owner))

    def announced():
        events = harness.client.list("Event", "odd", labels="schedaudit.io/policy=default")
        return len(events) == len(owners) and events

    events = wait_until(announced, "an event for each owner")
    written = [*events, *harness.client.list("AuditReport", "odd"), *harness.events("guard"), harness.status()]
    assert len(harness.client.list("AuditReport", "odd")) == len(owners)
    assert not {"\x9b", "\u202e"} & set(text := json.dumps(written, ensure_ascii=False)) and "\\u001b" not in text
    assert {each["status"] for each in harness.status()["conditions"]} == {"True"}


def test_a_quota_that_refuses_one_namespaces_reports_leaves_the_policy_ready(harness):
    harness.client.create(namespace("capped"))
    hard = {"count/auditreports.schedaudit.io": "0"}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none", "namespace": "capped"}}
    harness.client.create(quota | {"spec": {"hard": hard}})
    harness.client.patch("ResourceQuota", "none", {"status": {"hard": hard}}, "capped", subresource="status")
    refused = harness.add("refused", "capped")
    incomplete = harness.wait_for_condition("ReportsComplete", "False")
    assert incomplete["reason"] == "Refused" and "AuditReport capped/" in incomplete["message"]
    admin = harness.control_plane.kubeconfig
    assert [reports(admin, "-n", name).returncode for name in ("capped", "empty")] == [2, 0]
    other = harness.add("other", "bank")
    wait_until(lambda: other in harness.reports(), "the other namespace's report")
    assert harness.wait_for_condition("Ready", "True")["reason"] == "Audited"
    harness.remove(refused, "capped")
    harness.wait_for_condition("ReportsComplete", "True")


TEXT = st.text(min_size=1) | st.text("-._/ İK一a0", min_size=1, max_size=300)
POLICY_NAMES = st.from_regex(r"[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?(\.[a-z0-9]{1,32})?", fullmatch=True)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(kind=TEXT, name=TEXT, api_version=TEXT, policy_name=POLICY_NAMES)
@example(kind="库", name="库", api_version="v1", policy_name="a" * 63)
def test_the_api_server_accepts_the_names_and_labels_of_any_victim(harness, kind, name, api_version, policy_name):
    victim = Owner(kind, name, api_version).ref("odd")
    made = draft(policy_name, [finding(victim=ObjectRef.of(victim))], 100_000)
    metadata = {"namespace": "odd", "name": report_name(policy_name, victim), **owned_by_policy(policy_name, "uid")}
    metadata["labels"][VERDICT_LABEL] = made.verdict
    report = {"apiVersion": "schedaudit.io/v1alpha1", "kind": "AuditReport", "status": json.loads(made.content)}
    assert harness.client.create(report | {"metadata": metadata}, dry_run=True)["status"] == report["status"]
    event = {"apiVersion": "v1", "kind": "Event", "involvedObject": {"kind": kind, "name": name, "namespace": "odd"}}
    assert harness.client.create(event | {"metadata": metadata | {"name": hashed_name(name, "0" * 16)}}, dry_run=True)
