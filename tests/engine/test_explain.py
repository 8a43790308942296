"""`explain` says, node by node, why a pod fits or does not."""

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.engine.audit import audit
from schedaudit.engine.explain import explain
from schedaudit.errors import SourceError
from tests.builders import (
    NOW,
    changed,
    cron_job,
    daemon_set,
    deployment,
    job,
    node,
    nodes,
    pod,
    pod_spec,
    priority_class,
    quota,
    resource,
    running,
    snapshot_of,
    stateful_set,
    term,
)

CLUSTER = [
    node("full"),
    node("held"),
    node("infra", cpu=1, taints=["infra:NoSchedule"]),
    node("repelled"),
    running(deployment("hog", cpu="2500m"), "full"),
    running(deployment("ingress", host_port=80), "held"),
    running(deployment("db", repels=[term("web")]), "repelled"),
]


def explained(*objects, kind="Deployment", name="web"):
    (explanation,) = explain(snapshot_of(objects), PolicySpec(), Ref(kind, "default", name)).explanations
    return explanation


def test_nodes_are_grouped_with_the_details_that_the_scheduler_omits():
    answer = explained(CLUSTER, deployment("web", cpu=2, host_port=80))
    assert answer.scheduler_message.startswith(
        "0/4 nodes are available: 1 Insufficient cpu, 1 node(s) didn't have free"
    )
    assert {group.names[0]: group.detail for group in answer.nodes} == {
        "full": "full has 1500m of 4 cpu left, and the pod requests 2",
        "held": "ingress holds host port 80/TCP",
        "infra": "taint infra:NoSchedule",
        "repelled": "db repels app=web per kubernetes.io/hostname",
    }
    assert [reason.plugin for reason in answer.reasons["infra"]] == ["TaintToleration", "NodeResourcesFit"]
    assert answer.reasons["held"][0].details == ["pod ingress-v1-0 holds host port 80/TCP"]
    assert answer.nearest_miss == "full: has 1500m of 4 cpu left, and the pod requests 2"


def test_nodes_that_fit_are_scored_and_a_tie_is_reported():
    answer = explained(nodes(3), running(deployment("hog", cpu=2), "n1"), deployment("web", cpu=1))
    assert (answer.feasible_nodes, answer.nodes, answer.scheduler_message) == (["n1", "n2", "n3"], [], None)
    assert (answer.chosen_node, answer.tied_nodes) == ("n2", ["n2", "n3"])
    assert answer.scores["n1"]["NodeResourcesFit"] < answer.scores["n2"]["NodeResourcesFit"]


def test_the_pods_that_preemption_would_evict_are_listed():
    urgent = priority_class("urgent", 1000), deployment("web", cpu=2, priorityClassName="urgent")
    answer = explained(nodes(1), pod("large", "n1", cpu=3), pod("small", "n1", cpu=1), urgent)
    assert (answer.preemption.node, [evicted.name for evicted in answer.preemption.evicted]) == ("n1", ["large"])


@pytest.mark.parametrize(
    ("workload", "kind", "name", "feasible"),
    [
        (deployment, "Deployment", "web", []),
        (deployment, "ReplicaSet", "web-v1", []),
        (deployment, "Pod", "web-v1-0", ["n1"]),
        (stateful_set, "StatefulSet", "web", ["n1"]),
        (daemon_set, "DaemonSet", "web", ["n1"]),
    ],
)
def test_a_pod_that_is_replaced_in_place_does_not_block_its_replacement(workload, kind, name, feasible):
    answer = explained(nodes(1), running(workload("web", host_port=80), "n1"), kind=kind, name=name)
    assert (answer.feasible_nodes, bool(answer.assumptions)) == (feasible, bool(feasible))


@pytest.mark.parametrize(
    "workload",
    [
        deployment("web", 0),
        stateful_set("web", 0),
        job("web"),
        cron_job("web"),
        resource("Pod", "web", spec=pod_spec()),
    ],
)
def test_any_workload_has_a_next_pod(workload):
    assert explained(nodes(1), workload, kind=workload["kind"]).feasible_nodes == ["n1"]


def test_an_admission_refusal_and_a_scheduling_gate_are_reported():
    assert "exceeded quota" in explained(nodes(1), deployment("web"), quota({"pods": 0})).refusal
    assert (
        "scheduling gates" in explained(nodes(1), deployment("web", schedulingGates=[{"name": "a"}])).scheduler_message
    )


def test_with_no_nodes_the_message_is_the_schedulers():
    assert explained(deployment("web")).scheduler_message == "no nodes available to schedule pods"


def test_with_no_subject_each_unscheduled_pod_is_judged_alone():
    pods = pod("a", cpu=3), pod("b", cpu=3), pod("bound", "n1"), pod("foreign", schedulerName="volcano")
    result = explain(snapshot_of(nodes(1), pods), PolicySpec())
    assert [(answer.subject.name, answer.feasible_nodes) for answer in result.explanations] == [
        ("a", ["n1"]),
        ("b", ["n1"]),
    ]
    assert [skipped.subject.name for skipped in result.skipped] == ["foreign"]


def refused(message, **spec):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return changed(pod("web", **spec), status={"conditions": [condition]})


TAINT = "node(s) had untolerated taint"


@pytest.mark.parametrize(
    ("reasons", "differences"),
    [
        (f"1 Insufficient cpu, 1 {TAINT}(s).", None),
        (f"7 Insufficient cpu, 2 {TAINT} {{a.io/b: c}}. preemption: 0/9 nodes are available: 9 No victims.", None),
        ("1 node(s) had taint {a: }, that the pod didn't tolerate, 8 Insufficient cpu.", None),
        (f"8 Insufficient nvidia.com/gpu, 1 {TAINT}(s).", (["Insufficient nvidia.com/gpu"], ["Insufficient cpu"])),
        (f"9 {TAINT}(s).", ([], ["Insufficient cpu"])),
    ],
)
def test_the_model_disagrees_over_reasons_but_not_over_counts_or_wording(reasons, differences):
    message = f"0/9 nodes are available: {reasons}"
    answer = explained(node("n1"), node("n2", taints=["a:NoSchedule"]), refused(message, cpu=100), kind="Pod")
    found = answer.disagreement
    assert (found and (found.only_recorded, found.only_modelled)) == differences
    assert (answer.recorded_message, answer.scheduler_message.startswith("0/2 nodes")) == (message, True)


def test_a_workload_shows_the_recorded_message_of_its_pending_pod():
    assert explained(nodes(1), running(deployment("web", cpu=100), None)).recorded_message == "no node fits"


@pytest.fixture
def audits(monkeypatch):
    """Record the names of the victims of each audit that `explain` runs."""
    calls = []

    def recording(snapshot, policy, now, victims):
        calls.append(sorted(victim.name for victim in victims))
        return audit(snapshot, policy, now, victims)

    monkeypatch.setattr("schedaudit.engine.explain.audit", recording)
    return calls


def test_one_audit_gives_every_stuck_pod_its_finding_and_fixes(audits):
    stuck = [running(deployment(name, 2, cpu=100), None, None) for name in "ab"]
    result = explain(snapshot_of(nodes(1), stuck, running(deployment("fine"), "n1")), PolicySpec(), audit_time=NOW)
    assert [each.finding.victim.name for each in result.explanations] == ["a", "a", "b", "b"]
    assert audits == [["a", "b"]]


def test_a_pod_that_fits_needs_no_audit(audits):
    snapshot = snapshot_of(nodes(1), running(deployment("web"), "n1"))
    [answer] = explain(snapshot, PolicySpec(), Ref("Deployment", "default", "web"), audit_time=NOW).explanations
    assert (answer.finding, audits) == (None, [])


@pytest.mark.parametrize(
    ("workload", "verdict"),
    [(deployment("web", 3, cpu=3), "Blocking"), (running(deployment("web", cpu=3), "n1"), "Latent")],
    ids=["only the first of the missing pods fits", "only the pod of a rollout does not fit"],
)
def test_a_named_workload_gets_its_finding_even_if_the_policy_leaves_it_out(workload, verdict):
    policy = PolicySpec(namespaces={"exclude": ["default"]})
    result = explain(snapshot_of(nodes(1), workload), policy, Ref("Deployment", "default", "web"), audit_time=NOW)
    assert result.explanations[0].finding.verdict == verdict
    assert result.explanations[0].finding.fixes


def test_an_unknown_subject_is_an_error():
    with pytest.raises(SourceError, match="Deployment default/web"):
        explained(nodes(1))
