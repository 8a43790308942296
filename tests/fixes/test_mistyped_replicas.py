"""A replica count far beyond what fits is named as the cause, and its fix leaves room for the others."""

import pytest

from schedaudit.render.grouping import group_by_cause
from tests import builders as b

NODES = b.nodes(12, zones="abc")


@pytest.mark.parametrize("replicas", [1000, 2**31 - 1])
def test_a_mistyped_replica_count_is_the_root_cause_of_its_own_shortage(replicas):
    others = [b.running(b.deployment(f"api-{n}", cpu="1"), f"n{n}") for n in range(1, 13)]
    [finding] = b.audit_of(NODES, others, b.deployment("typo", replicas, cpu="1"), triggers=["now"]).findings
    assert (finding.culprits[0].name, finding.missing_pods, finding.certain) == ("typo", replicas - 36, True)
    assert f"for each of {replicas} pods, and only 36 fit" in finding.summary


def test_the_fix_of_a_mistyped_replica_count_comes_first_and_serves_its_victims():
    others = [b.running(b.deployment(f"api-{n}", 4, cpu="250m"), *[f"n{n}"] * 4) for n in range(1, 13)]
    result = b.audit_of(NODES, others, b.deployment("typo", 1000, cpu="250m"), suggest_fixes=True)

    [group] = (each for each in group_by_cause(result.findings) if each.worst.verdict == "Blocking")
    summary = "Lower typo's replicas from 1000 to 129"
    assert (len(group.findings), group.first_fixes[0].fix.summary) == (13, summary)
    assert all(summary in [fix.summary for fix in finding.fixes] for finding in group.findings)


@pytest.mark.parametrize(
    ("running", "pending", "quota", "replicas"),
    [
        pytest.param(5, 0, [], 5, id="before its pods are created"),
        pytest.param(456, 4544, [], 410, id="after its pods have filled the nodes"),
        pytest.param(96, 0, [b.quota({"pods": "120"})], 86, id="after its pods have used up a quota"),
    ],
)
def test_the_fix_of_a_mistyped_replica_count_leaves_room_for_every_rollout(running, pending, quota, replicas):
    others = [b.running(b.deployment(f"api-{n}", 2, cpu="100m"), f"n{n}", f"n{n}") for n in range(1, 13)]
    places = [f"n{n % 12 + 1}" for n in range(running)] + [None] * pending
    typo = b.running(b.deployment("typo", 5000, cpu="100m"), *places)

    findings = b.audit_of(NODES, quota, others, typo, suggest_fixes=True).findings

    summary = f"Lower typo's replicas from 5000 to {replicas}"
    shortages = [each for each in findings if each.verdict != "Potential"]
    assert [summary in [fix.summary for fix in each.fixes] for each in shortages] == [True] * 13


@pytest.mark.parametrize(("gone", "replicas"), [("", 4), ("store-1", 4), ("store-3", 3)])
def test_a_mistyped_count_that_a_small_quota_stops_is_named_and_its_fix_deletes_no_pod(gone, replicas):
    store = b.running(b.stateful_set("store", 30_000), "n1", "n2", "n3", "n4")
    cluster = NODES, b.quota({"pods": "14"}), [each for each in store if each["metadata"]["name"] != gone]

    finding = b.audit_of(cluster, suggest_fixes=True).findings[0]

    assert finding.summary.startswith("store wants 30000 pods, but after 14 the ResourceQuota")
    assert finding.fixes[0].summary == f"Lower store's replicas from 30000 to {replicas}"
