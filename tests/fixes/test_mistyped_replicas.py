"""A replica count far beyond what fits is named as the cause, and its fix leaves room for the others."""

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.engine.audit import audit
from schedaudit.render.grouping import group_by_cause
from schedaudit.snapshot.apply import apply_manifests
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


HIGH = {"priorityClassName": "high", "priority": 1000}


def beside_a_typo_of_high_priority(others_run, typo_runs, namespace="default"):
    """Each node has room for 40 pods of the typo, and another workload needs half of that."""
    others = [
        b.running(b.deployment(f"api-{n}", 8, cpu="250m"), *[f"n{n}" if others_run else None] * 8) for n in range(1, 13)
    ]
    places = [f"n{n % 12 + 1}" for n in range(typo_runs)]
    typo = b.running(b.deployment("typo", 5000, cpu="100m", namespace=namespace, **HIGH), *places)
    return NODES, b.priority_class("high", 1000), others, typo


@pytest.mark.parametrize(
    ("others_run", "typo_runs", "replicas"),
    [
        pytest.param(True, 0, 192, id="before it has pods"),
        pytest.param(True, 5, 5, id="before it has preempted"),
        pytest.param(False, 480, 192, id="after it has preempted"),
    ],
)
def test_a_mistyped_count_that_preempts_is_one_cause_whose_fix_gives_the_others_their_room(
    others_run, typo_runs, replicas
):
    findings = b.audit_of(beside_a_typo_of_high_priority(others_run, typo_runs), suggest_fixes=True).findings

    [group] = group_by_cause([each for each in findings if each.verdict != "Potential"])
    assert [(each.culprits[0].name, each.culprits[0].field) for each in group.findings] == [
        ("typo", "spec.replicas")
    ] * 13
    assert {each.advice[0] for each in group.findings} == {
        "Before you add nodes, check that typo is meant to have 5000 replicas."
    }
    summary = f"Lower typo's replicas from 5000 to {replicas}"
    assert [each.fixes[0].summary for each in group.findings] == [summary] * 13


def test_a_mistyped_count_is_the_cause_even_if_the_new_pods_preempt_the_old_ones():
    old, batch = b.running(b.deployment("web", 2, cpu="1"), "n1", "n2"), b.running(b.deployment("batch", cpu="1"), "n3")
    snapshot = b.snapshot_of(b.nodes(3), b.priority_class("high", 1000), old, batch)
    changed = apply_manifests(snapshot, b.decoded(b.deployment("web", 5000, cpu="1", priorityClassName="high")))

    findings = audit(changed, PolicySpec(triggers=["now"], suggest_fixes=False), b.NOW).findings

    assert {(each.victim.name, each.rule == "preempted", each.culprits[0].field) for each in findings} == {
        ("web", False, "spec.replicas"),
        ("batch", True, "spec.replicas"),
    }


@pytest.mark.parametrize(("replicas", "is_doubted"), [(3000, True), (13, False)])
def test_the_advice_to_add_nodes_for_a_one_per_node_workload_questions_a_mistyped_count(replicas, is_doubted):
    [finding] = b.audit_of(NODES, b.deployment("web", replicas, repels=[b.term("web")]), triggers=["now"]).findings
    assert finding.advice[-1].startswith(f"Add {replicas - 12} node")
    assert ("meant to have" in finding.advice[0]) == is_doubted


def test_a_tenant_does_not_learn_the_mistyped_count_of_another_namespace():
    cluster = beside_a_typo_of_high_priority(True, 5, namespace="other")
    findings = b.audit_of(cluster, triggers=["now"], hide_other_namespaces=True).findings
    seen = [each.for_tenant.model_dump_json() for each in findings if each.victim.namespace == "default"]
    assert ["5000" in each or "typo" in each for each in seen] == [False] * 12


def test_a_count_is_not_called_mistyped_when_a_lost_zone_leaves_too_little_room():
    nodes = b.nodes(3, zones="a"), b.node("small", zone="b", cpu="1")
    web = b.running(b.deployment("web", 110, cpu="100m"), *[f"n{n % 3 + 1}" for n in range(110)])
    [finding] = (each for each in b.audit_of(nodes, web, triggers=["zone-loss"]).findings if each.missing_pods)
    assert (finding.missing_pods, "spec.replicas" in [each.field for each in finding.culprits]) == (100, False)
    assert not [each for each in finding.advice if "meant to have" in each]


def test_twice_what_fits_is_not_called_mistyped_while_other_workloads_have_lost_pods_too():
    web = b.running(b.deployment("web", 60, cpu="500m"), *["n1"] * 7, *["n2"] * 8, *["n3"] * 8, *[None] * 37)

    def blames_the_count(*places):
        cart = b.running(b.deployment("cart", len(places), cpu="500m"), *places)
        findings = b.audit_of(b.nodes(3), web, cart, triggers=["now"]).findings
        return any(each.culprits[0].field == "spec.replicas" for each in findings)

    assert (blames_the_count("n1"), blames_the_count("n1", None)) == (True, False)
