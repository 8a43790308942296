"""Fixes are searched once for each root cause, so the number of victims or terms does not cost them their fix."""

import pytest

from schedaudit.cluster.node import ZONE
from schedaudit.limits import Limits
from schedaudit.render.grouping import group_by_cause
from tests import builders as b

NODES = b.nodes(12, zones="abc")


def test_a_long_list_of_terms_is_one_cause_with_one_fix_for_all_whom_it_repels():
    names = [f"svc-{n}" for n in range(40)]
    loner = b.running(b.daemon_set("loner", repels=[b.term(name) for name in names]), *b.node_names(12))

    findings = b.audit_of(NODES, loner, [b.deployment(name) for name in names], suggest_fixes=True).findings

    [group] = group_by_cause([each for each in findings if each.verdict == "Blocking"])
    assert (len(group.findings), group.worst.cause) == (
        40,
        "loner repels other pods with a long list of anti-affinity terms",
    )
    assert all(any("and 37 more" in fix.gives_up for fix in each.fixes) for each in group.findings)


def test_a_workload_that_avoids_more_workloads_than_a_finding_names_still_gets_a_fix():
    others = [b.running(b.deployment(f"svc-{n}"), f"n{n % 2 + 1}") for n in range(30)]
    loner = b.deployment("loner", repels=[b.term(f"svc-{n}") for n in range(30)])

    finding = b.audit_of(b.nodes(2), others, loner, suggest_fixes=True).findings[0]

    assert [fix.summary for fix in finding.fixes] == ["Make the anti-affinity of loner preferred instead of required"]


@pytest.mark.parametrize(
    ("nodes", "guard", "fix"),
    [
        pytest.param([b.node("n1", cordoned=True), b.node("n2", cordoned=True)], [], "Uncordon", id="a cordon"),
        pytest.param([b.node("n1", taints=["maint=true:NoSchedule"])], [], "Remove the taint", id="a taint"),
        pytest.param(
            b.nodes(2),
            b.running(b.daemon_set("guard", repels=[b.term({"tier": "web"})]), "n1", "n2"),
            "guard",
            id="an anti-affinity",
        ),
    ],
)
def test_more_victims_than_get_candidates_share_the_fix_of_their_one_cause(nodes, guard, fix):
    victims = [b.running(b.deployment(f"web-{n}", labels={"tier": "web"}), None) for n in range(60)]
    limits = Limits(findings_with_fixes=5, search_work=20_000, cause_fix_work=10_000)

    result = b.audit_of(nodes, guard, victims, limits=limits, suggest_fixes=True)

    blocked = [f for f in result.findings if f.verdict == "Blocking"]
    assert (len(blocked), len({f.cause_id for f in blocked})) == (60, 1)
    assert all(any(fix in each.summary for each in f.fixes) for f in blocked)


@pytest.mark.parametrize(
    ("cluster", "replicas", "fix"),
    [
        pytest.param(b.nodes(30, cpu=64, cordoned=True), 5, "Uncordon", id="a cordon"),
        pytest.param(b.nodes(30, cpu=64, taints=["maint=true:NoSchedule"]), 5, "Remove the taint", id="a taint"),
        pytest.param(
            [
                b.nodes(30, cpu=64),
                b.running(b.daemon_set("guard", repels=[b.term({"tier": "web"})]), *b.node_names(30)),
            ],
            5,
            "preferred instead of required, and give guard the priority class system-node-critical",
            id="a DaemonSet whose nodes they would fill during its rollout",
        ),
        pytest.param(
            [
                b.nodes(90, cpu=64, zones="abc"),
                b.running(
                    b.deployment("guard", 3, labels={"tier": "web"}, repels=[b.term({"tier": "web"}, ZONE)]),
                    *b.node_names(3),
                ),
            ],
            3,
            "Narrow the anti-affinity of guard to its own pods, and let a rollout of guard stop one pod",
            id="a Deployment that must stop a pod to roll out",
        ),
    ],
)
def test_two_thousand_pending_pods_with_one_cause_get_its_fix_within_the_usual_limits(cluster, replicas, fix):
    wanted = (b.deployment(f"web-{n}", replicas, cpu="100m", labels={"tier": "web"}) for n in range(2000 // replicas))
    victims = [b.running(each, *[None] * replicas) for each in wanted]

    result = b.audit_of(cluster, victims, suggest_fixes=True)

    blocked = [f for f in result.findings if f.verdict == "Blocking"]
    assert (len(blocked), len({f.cause_id for f in blocked})) == (len(victims), 1)
    assert [f.victim.name for f in blocked if not any(fix in each.summary for each in f.fixes)] == []
    assert len({each.summary for f in blocked for each in f.fixes if fix in each.summary}) == 1
