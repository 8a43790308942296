import json
import re
from datetime import UTC, datetime

import pytest
import yaml

from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.report_content import draft
from schedaudit.engine.audit import audit
from schedaudit.errors import SourceError
from schedaudit.sources.files import read_files
from schedaudit.sources.policy import parse_policy_spec
from scripts.generate_crds import POLICY_INTRODUCTION, ROOT, generated_files
from testbed import RECORDINGS, ApiError
from tests.controller.operator_harness import policy


@pytest.fixture(scope="module")
def cluster(module_control_plane):
    module_control_plane.kubectl("apply", "--filename", ROOT / "crds")
    module_control_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    return module_control_plane


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generated_files().items() if path.read_text() != text]
    assert not stale, "run `make generate`"


def undescribed(schema, path=""):
    for name, field in schema.get("properties", {}).items():
        if "description" not in field:
            yield f"{path}.{name}"
        yield from undescribed(field.get("items", field), f"{path}.{name}")


@pytest.mark.parametrize("plural", ["auditpolicies", "auditreports"])
def test_every_field_is_described(plural):
    [version] = yaml.safe_load((ROOT / "crds" / f"{plural}.yaml").read_text())["spec"]["versions"]
    assert list(undescribed(version["schema"]["openAPIV3Schema"])) == [".apiVersion", ".kind", ".metadata"]


DOCUMENTED = yaml.safe_load(re.search("```yaml(.*?)```", POLICY_INTRODUCTION, re.DOTALL)[1])["spec"]
NODE_GROUPS = {"autoscaler": {"nodeGroups": [{"name": "big", "allocatable": {"cpu": 8, "memory": "32Gi"}}]}}
SCHEDULER = {"schedulerConfiguration": {"profiles": [{"schedulerName": "packer"}]}, "rules": {"potential": ["*"]}}
EXPIRIES = ("2030-01-31", "2030-01-31T12:00:00", "2030-01-31 12:00Z", "2030-01-31T12:00:00.5+08:00")
WAIVERS = {"waivers": [{"reason": "known", "expires": expires} for expires in EXPIRIES]}


@pytest.mark.parametrize("spec", [{}, DOCUMENTED, WAIVERS, NODE_GROUPS, SCHEDULER, {"gracePeriod": "1h30m"}])
def test_a_good_policy_is_stored_as_it_was_written(cluster, spec):
    assert cluster.client.create(policy("good", spec), dry_run=True)["spec"] == spec
    parse_policy_spec(spec)


def selecting(**requirement):
    return {"workloads": {"selector": {"matchExpressions": [{"key": "tier", **requirement}]}}}


def offering(cpu):
    return {"autoscaler": {"nodeGroups": [{"name": "a", "allocatable": {"cpu": cpu}}]}}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"gracePeriod": "5 minutes"}, "must be a duration such as 90s"),
        ({"namespaces": {"exclude": ["^kube-.*$"]}}, "must be a namespace's name, or a pattern"),
        (selecting(operator="In"), "In and NotIn need values"),
        (selecting(operator="Exists", values=["a"]), "Exists and DoesNotExist take none"),
        ({"alerts": {"schedule": "nightly"}}, "must be a cron expression of five fields"),
        ({"triggers": ["reboot"]}, "zone-loss"),
        ({"waivers": [{"name": "web"}]}, "reason"),
        ({"waivers": [{"reason": "known", "expires": "2030-31-01"}]}, "must be a date such as 2030-01-31"),
        ({"waivers": [{"reason": "known", "expires": 2030}]}, "expires"),
        *((offering(cpu), "allocatable.cpu") for cpu in ("lots", "4 GB", "", -1, 0.5, True)),
        ({"reports": {"maxBytes": 10}}, "4096"),
        ({"gracePeriode": "5m"}, "gracePeriode"),
    ],
)
def test_the_api_server_and_the_cli_refuse_a_bad_policy_alike(cluster, spec, message):
    with pytest.raises(ApiError, match=message):
        cluster.client.create(policy("bad", spec), dry_run=True)
    with pytest.raises(SourceError, match=message):
        parse_policy_spec(spec)


@pytest.mark.parametrize(
    ("name", "spec", "message"),
    [("typo", {"rules": {"exclude": ["repeled-label"]}}, '"repelled-label"'), ("n" * 64, {}, "63 characters")],
)
def test_the_api_server_refuses_unknown_rules_and_long_names(cluster, name, spec, message):
    with pytest.raises(ApiError, match=message):
        cluster.client.create(policy(name, spec), dry_run=True)


def test_the_findings_of_every_recorded_case_are_stored_whole(cluster):
    dumps = sorted((RECORDINGS / "cases").glob("*/cluster.yaml"))
    results = [audit(read_files([str(dump)]), PolicySpec(), datetime.now(UTC)) for dump in dumps]
    statuses = [json.loads(draft("default", each.findings, 1_000_000).content) for each in results if each.findings]
    assert len(statuses) > 20
    for status in statuses:
        report = {"apiVersion": "schedaudit.io/v1alpha1", "kind": "AuditReport", "metadata": {"name": "any"}}
        assert cluster.client.create(report | {"status": status}, dry_run=True)["status"] == status
