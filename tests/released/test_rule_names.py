"""A waiver or rule filter that matched a finding in version 0.1.0 still matches it, although its rule has changed.

`stored/upgrade/findings.json` lists the shortages that that version reported in each of the clusters beside it.
"""

import gzip
import json
from functools import cache

import pytest

import schedaudit
from schedaudit.api.policy import PolicySpec
from tests.released.helpers import HERE, read, run

CLUSTERS = HERE / "stored/upgrade/clusters"
RELEASED = read("stored/upgrade/findings.json")
CASES = [(cluster, rule) for cluster, found in RELEASED.items() for rule in sorted({each["rule"] for each in found})]


def audit(path, **policy):
    return schedaudit.audit(schedaudit.load(path), policy=PolicySpec(suggest_fixes=False, **policy)).findings


@cache
def unfiltered(cluster):
    return audit(CLUSTERS / cluster)


def successors(cluster, rule, findings):
    """Return the findings, by id, whose victim and trigger version 0.1.0 reported under the rule."""
    released = {(each["victim"], t) for each in RELEASED[cluster] if each["rule"] == rule for t in each["triggers"]}
    return {f.id: f for f in findings if any((str(f.victim.ref), trigger) in released for trigger in f.triggers)}


def expected_ids(cluster, rule):
    ids = successors(cluster, rule, unfiltered(cluster)).keys()
    assert ids
    return ids


def waived_ids(cluster, rule, findings):
    return {key for key, finding in successors(cluster, rule, findings).items() if finding.waived}


@pytest.mark.parametrize("cluster", RELEASED)
def test_each_cluster_has_a_finding_whose_rule_has_changed(cluster):
    rules = {each["rule"] for each in RELEASED[cluster]}
    assert any(f.rule != rule for rule in rules for f in successors(cluster, rule, unfiltered(cluster)).values())


@pytest.mark.parametrize(("cluster", "rule"), CASES)
def test_a_waiver_in_the_policy(cluster, rule):
    findings = audit(CLUSTERS / cluster, waivers=[{"rule": rule, "reason": "known"}])
    assert waived_ids(cluster, rule, findings) == expected_ids(cluster, rule)


@pytest.mark.parametrize(("cluster", "rule"), CASES)
def test_a_waiver_in_an_annotation(tmp_path, cluster, rule):
    snapshot = json.loads(gzip.decompress((CLUSTERS / cluster).read_bytes()))
    waiver = {"schedaudit.io/waive": rule, "schedaudit.io/waive-reason": "known"}
    for item in snapshot["items"]:
        if item["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"):
            item["metadata"].setdefault("annotations", {}).update(waiver)
    (tmp_path / "cluster.json").write_text(json.dumps(snapshot))
    findings = audit(tmp_path / "cluster.json", allow_waiver_annotations=True)
    assert waived_ids(cluster, rule, findings) == expected_ids(cluster, rule)


@pytest.mark.parametrize(("cluster", "rule"), CASES)
def test_rules_include(cluster, rule):
    findings = audit(CLUSTERS / cluster, rules={"include": [rule]})
    assert successors(cluster, rule, findings).keys() == expected_ids(cluster, rule)


@pytest.mark.parametrize(("cluster", "rule"), CASES)
def test_rules_exclude(cluster, rule):
    findings = audit(CLUSTERS / cluster, rules={"exclude": [rule]})
    assert expected_ids(cluster, rule) and not successors(cluster, rule, findings)


def test_a_policy_that_passed_in_the_released_version_still_passes():
    done = run("audit", "-f", CLUSTERS / "cordon.json.gz", "--policy", "inputs/symptom-policy.yaml", "-o", "json")
    findings = json.loads(done.stdout)["findings"]
    assert done.returncode == 0
    assert {each["victim"]["name"] for each in findings} == {"api", "gateway", "ledger", "web"}
    assert all(each["waived"] for each in findings)
