"""A finding's text must agree with its evidence."""

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.engine.explain import explain
from tests.builders import audit_of, budget, changed, deployment, node, nodes, running, snapshot_of, term
from tests.stuck_builders import unready, with_pod


def test_a_label_that_differs_only_in_case_is_the_nearest():
    pools = node("n1", labels={"pool": "a"}), node("n2", labels={"pool": "b"})
    (finding,) = audit_of(pools, deployment("web", nodeSelector={"pool": "A"})).findings
    assert "the most similar node label is pool=a" in finding.summary


def test_a_node_whose_port_the_victim_holds_is_not_counted_against_the_other_holder():
    other = running(deployment("other", host_port=80, unavailable=1), "n1")
    (finding,) = audit_of(nodes(2), other, deployment("web", 2, host_port=80), triggers=["now"]).findings
    assert finding.summary == "other holds host port 80/TCP, which web needs, on 1 of 2 nodes"


def test_those_that_it_avoids_are_named_beside_those_that_repel_it():
    gateway = running(deployment("gateway", repels=[term("web")], recreate=True), "n1")
    db = running(deployment("db", recreate=True), "n2")
    result = audit_of(nodes(2), gateway, db, deployment("web", repels=[term("db")]), triggers=["now"])
    assert result.findings[0].summary == (
        "gateway repels app=web, which web carries, and web avoids app=db, which db carries: "
        "this rules out 2 of 2 nodes"
    )


def test_explain_says_that_it_judges_one_of_several_missing_pods():
    result = explain(snapshot_of(node("n1"), deployment("web", 3)), PolicySpec(), Ref("Deployment", "default", "web"))
    assert result.explanations[0].assumptions == ["only the next of its 3 missing pods is judged; `audit` places all"]


def test_a_pod_that_is_not_ready_counts_among_those_that_a_budget_selects():
    def as_voter(pod):
        return changed(pod, metadata={"labels": {"role": "voter"}})

    web = running(deployment("web", 3), "n1", "n2", "n3")
    web = with_pod(with_pod(web, "web-v1-0", as_voter), "web-v1-1", as_voter, unready)
    findings = audit_of(nodes(3), web, budget({"role": "voter"}, maxUnavailable=1), triggers=["drain"]).findings
    (finding,) = (each for each in findings if each.rule == "budget-blocks-drain")
    assert "(maxUnavailable 1 of 3 pods, of which it selects 2)" in finding.summary
