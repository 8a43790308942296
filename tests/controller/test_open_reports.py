"""The operator copies its reports to whichever of OpenReports and PolicyReport the cluster serves."""

import json
from datetime import timedelta

import pytest

from schedaudit.api.findings import Waived
from schedaudit.controller.common.report_content import draft
from schedaudit.controller.publish.open_report_content import open_report
from schedaudit.controller.publish.open_reports import OPEN_REPORT_KINDS
from testbed import wait_until
from testbed.operator import MANIFESTS
from tests.builders import NOW
from tests.controller.operator_harness import OperatorHarness, custom_resource_definition
from tests.render.helpers import finding

REPORT, POLICY_REPORT = OPEN_REPORT_KINDS
CONDITION = "OpenReportsWritten"


def converted(stored=None, now=NOW, **fields):
    return open_report(draft("default", [finding(**fields)], 100_000), "name", None, stored, now).content


@pytest.mark.parametrize(
    ("fields", "outcome", "severity"),
    [
        ({}, "fail", "critical"),
        ({"certain": False}, "fail", "high"),
        ({"verdict": "Latent", "triggers": ["rollout"]}, "warn", "medium"),
        ({"verdict": "Potential", "triggers": []}, "warn", "info"),
        ({"waived": Waived(reason="known")}, "skip", "critical"),
    ],
)
def test_a_verdict_becomes_a_result_and_a_severity(fields, outcome, severity):
    content = json.loads(converted(**fields))
    assert [(each["result"], each["severity"]) for each in content["results"]] == [(outcome, severity)]
    assert {name: number for name, number in content["summary"].items() if number} == {outcome: 1}


def test_a_worse_verdict_is_a_new_result():
    before = converted(verdict="Latent", triggers=["rollout"])
    [old], [new] = (json.loads(each)["results"] for each in (before, converted(before, NOW + timedelta(hours=1))))
    assert old["properties"]["resultID"] != new["properties"]["resultID"]
    assert new["timestamp"]["seconds"] - old["timestamp"]["seconds"] == 3600


def test_reports_follow_the_installed_crd_and_keep_their_identity(control_plane):
    with OperatorHarness(control_plane, "--openreports=auto") as harness:
        client, victim = harness.client, harness.add("web")

        def install(kind):
            name = client.create(custom_resource_definition(kind))["metadata"]["name"]
            control_plane.kubectl("wait", "--for=condition=Established", "crd", name)

        def copies(kind):
            return client.list(kind.name, labels="app.kubernetes.io/managed-by=schedaudit")

        assert "cannot list" in harness.wait_for_condition(CONDITION, "False")["message"]
        control_plane.kubectl("apply", "-f", MANIFESTS / "openreports" / "rbac.yaml")
        wait_until(lambda: "install the CRD" in harness.wait_for_condition(CONDITION, "False")["message"], "the advice")
        assert harness.wait_for_condition("Ready", "True") and victim in harness.reports()

        install(POLICY_REPORT)
        foreign = {"apiVersion": POLICY_REPORT.api_version, "kind": POLICY_REPORT.name, "metadata": {"name": "theirs"}}
        client.create(foreign)
        [copy] = wait_until(lambda: copies(POLICY_REPORT), "the PolicyReport")
        [first] = copy["results"]
        assert copy["scope"]["uid"] == client.get("Deployment", victim)["metadata"]["uid"]
        assert (first["result"], first["rule"]) == ("fail", "repelled-label") and "1 pod short" in first["message"]

        client.patch("Deployment", victim, {"spec": {"replicas": 3}})
        [second] = wait_until(
            lambda: [r for r in copies(POLICY_REPORT)[0]["results"] if "3 pods short" in r["message"]]
        )
        assert (second["properties"]["resultID"], second["timestamp"]) == (
            first["properties"]["resultID"],
            first["timestamp"],
        )

        install(REPORT)
        wait_until(lambda: copies(REPORT) and not copies(POLICY_REPORT), "the move to OpenReports")
        wait_until(lambda: "reports.openreports.io" in harness.wait_for_condition(CONDITION, "True")["message"])
        harness.remove(victim)
        wait_until(lambda: not copies(REPORT), "the copy's deletion")
        assert client.get(POLICY_REPORT.name, "theirs")
