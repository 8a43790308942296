"""These tests validate the SARIF output.

The schema beside this file is OASIS's own for SARIF 2.1.0 with Errata 01, unchanged except for gzip.
It is © OASIS Open, and published at the address in `sarif.SCHEMA`.
"""

import gzip
import json
from pathlib import Path

import jsonschema
import pytest

from schedaudit.api.findings import Fix, Location, Waived
from schedaudit.render import sarif
from tests.render.helpers import UNCORDON, culprit, finding, hostile_result, result, victim_of_cordon

SCHEMA = json.loads(gzip.decompress(Path(__file__).with_name("sarif-schema-2.1.0.json.gz").read_bytes()))


def valid_run(outcome, changed_files=()):
    log = json.loads(sarif.audit_sarif(outcome, "1.2.3", changed_files))
    assert log["$schema"] == SCHEMA["id"]
    jsonschema.Draft4Validator(SCHEMA).validate(log)
    return log["runs"][0]


def place(entry):
    physical = entry["locations"][0]["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def test_verdicts_become_levels_at_the_victims_line():
    waived = finding(verdict="Potential", waived=Waived(reason="known"))
    run = valid_run(result(finding(), finding(verdict="Latent"), waived))
    assert [entry["level"] for entry in run["results"]] == ["error", "warning", "note"]
    assert place(run["results"][0]) == ("deploy/user%20service.yaml", 3)
    assert run["results"][2]["suppressions"][0]["justification"] == "known"
    assert "repelled-label" in {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert "judged 4 of 4 workloads" in json.dumps(run["invocations"])


@pytest.mark.parametrize(
    ("changed", "wanted"), [("gateway.yaml", ("gateway.yaml", 7)), ("node.yaml", ("node.yaml", 1))]
)
def test_a_check_points_into_the_change(changed, wanted):
    culprits = [culprit("gateway", location=Location(file="gateway.yaml", line=7))]
    assert place(valid_run(result(finding(culprits=culprits)), [changed])["results"][0]) == wanted


def test_a_waived_finding_is_no_error_even_where_suppressions_are_ignored():
    [entry] = valid_run(result(finding(waived=Waived(reason="known"))))["results"]
    assert (entry["level"], entry["message"]["text"].splitlines()[0]) == ("note", "Waived: known")


@pytest.mark.parametrize(
    ("file", "uri"),
    [
        (None, "cluster/default/Deployment/user-service"),
        ("<stdin>", "cluster/default/Deployment/user-service"),
        ("./deploy/../a.yaml", "a.yaml"),
        (str(Path.cwd() / "deploy" / "a.yaml"), "deploy/a.yaml"),
    ],
)
def test_every_result_has_a_path_from_the_root_of_the_repository(file, uri):
    assert place(valid_run(result(finding(location=file and Location(file=file))))["results"][0]) == (uri, 1)


def test_a_result_leads_with_its_cause_and_holds_its_commands():
    fixes = [UNCORDON, Fix(summary="Lower it", patches=[], last_resort=True)]
    [entry] = valid_run(result(victim_of_cordon("web", fixes=fixes)))["results"]
    assert entry["message"]["text"].splitlines() == [
        "c1 and c2 are cordoned, and web needs them",
        "Blocking: Deployment default/web. Is 2 pods short now.",
        "Fix 1: Uncordon c1 and c2",
        "  Run:",
        "  kubectl uncordon c1 c2",
        "Fix 2 (last resort): Lower it",
    ]
    assert entry["properties"]["causeId"] == "cordon"


@pytest.mark.parametrize("outcome", [result(), result(finding(location=None)), hostile_result()])
def test_empty_and_unusual_results_are_valid(outcome):
    run = valid_run(outcome)
    assert len(run["results"]) == len(outcome.findings)
    assert not any("[b](" in entry["message"]["text"] for entry in run["results"])
