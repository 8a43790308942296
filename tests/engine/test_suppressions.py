"""Deliberate states cause no finding, and waivers mark accepted findings."""

from datetime import timedelta

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.engine.check import check
from schedaudit.errors import SourceError
from tests.builders import (
    NOW,
    ago,
    changed,
    cron_job,
    decoded,
    deployment,
    job,
    nodes,
    owner,
    pod,
    priority_class,
    quota,
    running,
    snapshot_of,
    stateful_set,
    term,
)
from tests.engine.helpers import audited, incidents, outline

FULL = [nodes(1), running(deployment("hog", cpu=4, recreate=True), "n1"), priority_class("spare", -10)]
HUGE = {"cpu": 99}
GATE = [{"name": "example.com/quota"}]
WORKFLOW = owner("Workflow", "web", "argoproj.io/v1alpha1")


@pytest.mark.parametrize(
    ("meant", "look_alike"),
    [
        (deployment("web", cpu=1, priorityClassName="spare"), deployment("web", cpu=1)),
        (deployment("web", 0, **HUGE), deployment("web", **HUGE)),
        (stateful_set("web", 0, **HUGE), stateful_set("web", **HUGE)),
        (changed(deployment("web", **HUGE), spec={"paused": True}), deployment("web", **HUGE)),
        (changed(job("web", **HUGE), spec={"suspend": True}), job("web", **HUGE)),
        (changed(cron_job("web", **HUGE), spec={"suspend": True}), cron_job("web", **HUGE)),
        (changed(cron_job("web", **HUGE), spec={"jobTemplate": {"spec": {"suspend": True}}}), cron_job("web", **HUGE)),
        (deployment("web", schedulingGates=GATE, **HUGE), deployment("web", **HUGE)),
        (pod("web", schedulingGates=GATE, **HUGE), pod("web", **HUGE)),
        (running(job("web", cpu=1), None), running(job("web", **HUGE), None)),
        (cron_job("web", cpu=1), cron_job("web", nodeSelector={"pool": "batch"})),
        (job("web", 3, repels=[term("web")]), job("web", 3, repels=[term("hog")])),
        (job("web", 3, host_port=80), deployment("web", 3, host_port=80)),
        ([job("web"), quota({"pods": 1})], [job("web"), quota({"pods": 0})]),
        (pod("web-1", owned_by=WORKFLOW, cpu=1, restartPolicy="Never"), pod("web-1", owned_by=WORKFLOW, cpu=1)),
        (
            changed(job("web", **HUGE), status={"conditions": [{"type": "Failed", "status": "True"}]}),
            job("web", **HUGE),
        ),
        (changed(deployment("web", **HUGE), metadata={"deletionTimestamp": ago(1)}), deployment("web", **HUGE)),
    ],
)
def test_a_deliberate_state_is_no_incident(meant, look_alike):
    assert "web" not in [finding.victim.name for finding in audited(FULL, meant).findings]
    assert "web" in [finding.victim.name for finding in incidents(FULL, look_alike)]


def test_preempting_a_placeholder_pod_is_no_incident():
    placeholder = running(deployment("spare", cpu=4, priorityClassName="spare", priority=-10), "n1")
    assert incidents(nodes(1), priority_class("spare", -10), placeholder, deployment("web", cpu=1)) == []


def waived(annotations=None, **policy):
    result = audited(nodes(1), deployment("web", annotations=annotations, **HUGE), **policy)
    assert outline(result.findings) == ["web: Blocking request-too-large"]
    return result.findings[0].waived and result.findings[0].waived.reason, result


@pytest.mark.parametrize(
    ("waiver", "applies"),
    [
        ({}, True),
        ({"rule": "request-*", "kind": "Deployment", "namespace": "def*", "name": "w?b"}, True),
        ({"rule": "pod-slots"}, False),
        ({"kind": "Job"}, False),
        ({"namespace": "shop"}, False),
        ({"name": "web-*"}, False),
        ({"expires": ago(-1)}, True),
        ({"expires": ago(0)}, False),
    ],
)
def test_a_policy_waiver_applies_only_if_it_matches_and_has_not_expired(waiver, applies):
    assert waived(waivers=[{"reason": "known", **waiver}])[0] == ("known" if applies else None)


def test_a_result_is_valid_until_its_waiver_expires():
    expired, current = ({"reason": reason, "expires": ago(minutes)} for reason, minutes in (("old", 5), ("new", -5)))
    reason, result = waived(waivers=[expired, current])
    assert (reason, result.valid_until) == ("new", NOW + timedelta(minutes=5))


def test_a_waiver_of_an_unknown_rule_is_refused():
    with pytest.raises(SourceError, match="request-to-large"):
        waived(waivers=[{"reason": "known", "rule": "request-to-large"}])


@pytest.mark.parametrize(
    ("given", "allowed", "reason", "warning"),
    [
        ({}, True, "known", ""),
        ({"waive": "pod-slots, request-too-large"}, True, "known", ""),
        ({"waive-until": "2030-01-02"}, True, "known", ""),
        ({"waive-until": "2029-12-31"}, True, None, ""),
        ({"waive": "pod-slots"}, True, None, ""),
        ({}, False, None, "does not set allowWaiverAnnotations"),
        ({"waive-reason": " "}, True, None, "gives no reason"),
        ({"waive-until": "next week"}, True, None, "is not a date"),
    ],
)
def test_a_waiver_annotation_applies_or_causes_a_warning(given, allowed, reason, warning):
    annotations = {
        f"schedaudit.io/{key}": value for key, value in ({"waive": "*", "waive-reason": "known"} | given).items()
    }
    found, result = waived(annotations, allowWaiverAnnotations=allowed)
    assert found == reason
    assert [warning in text for text in result.warnings] == [True] * bool(warning)


def test_waived_findings_come_last():
    workloads = deployment("a", **HUGE), deployment("b", 2, hostNetwork=True)
    result = audited(nodes(2), workloads, waivers=[{"reason": "known", "name": "a"}])
    assert outline(result.findings) == ["b: Potential undeclared-host-port", "a: Blocking request-too-large"]


def test_an_incremental_check_drops_only_the_warning_about_the_corrected_workload():
    ignored = {"schedaudit.io/waive": "*"}
    names = {"web": {"pool": "a"}, "api": {"pool": "b"}}
    stuck = [deployment(name, annotations=ignored, nodeSelector=pool) for name, pool in names.items()]
    snapshot, policy = snapshot_of(nodes(2), stuck), PolicySpec(suggest_fixes=False)
    result = check(snapshot, decoded(deployment("web")), policy, NOW)
    assert [subject.name for subject in result.warning_subjects.values()] == ["api"]
    assert result.warnings == list(result.warning_subjects)
