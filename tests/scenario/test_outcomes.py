"""Each case is a small cluster and a scenario, with the outcome and the victims that `simulate` must give."""

import pytest

from schedaudit.errors import SourceError
from schedaudit.snapshot.snapshot import Coverage
from testbed.nodes import HOSTNAME, ZONE
from tests.autoscaler.helpers import EKS, KARPENTER, Group, node_pool, yaml_status
from tests.builders import (
    bound_claim,
    budget,
    daemon_set,
    deployment,
    hpa,
    job,
    node,
    nodes,
    pod,
    quota,
    running,
    spread,
    stateful_set,
)
from tests.scenario.helpers import (
    SSD,
    actions,
    database,
    fail,
    guarded,
    in_place,
    one_per_node,
    played,
    protected,
    remove,
    replace,
    victims,
    web,
)

ZONES = nodes(3, zones="abc")
TAINT = {"taints": [{"key": "dedicated", "value": "x"}]}
FOR_EVER = [{"operator": "Exists"}]


def scale(to):
    return {"scale": {"to": to}}


CASES = {
    "a surge node takes each pod": ([ZONES, one_per_node("n1", "n2", "n3")], [replace()], "Completes", {}),
    "without surge a pod waits for its new node": (
        [ZONES, one_per_node("n1", "n2", "n3")],
        [in_place()],
        "Completes",
        {},
    ),
    "zonal volumes follow their zones": ([ZONES, database(n1="a", n2="b", n3="c")], [replace()], "Completes", {}),
    "a budget allows nothing": ([ZONES, protected("n2")], [replace()], "Fails", {"web": "budget-blocks-drain"}),
    "the budget's node is not drained": ([ZONES, protected("n2")], [replace("n1", "n3")], "Completes", {}),
    "two budgets overlap": (
        [ZONES, guarded("n1", "n2"), budget("web", "second", maxUnavailable=1)],
        [replace()],
        "Fails",
        {"web": "budget-blocks-drain"},
    ),
    "two pods of one budget share the only node": (
        [nodes(1), guarded("n1", "n1")],
        [in_place()],
        "Fails",
        {"web": "no-node-in-service"},
    ),
    "a surge node gives them somewhere to go": ([nodes(1), guarded("n1", "n1")], [replace()], "Completes", {}),
    "the new nodes lack a label": (
        [nodes(2, labels=SSD), web("n1", nodeSelector=SSD)],
        [replace(changes={"labels": {"disk": None}})],
        "Fails",
        {"web": "new-nodes-unsuitable"},
    ),
    "removeLabels does the same": (
        [nodes(2, labels=SSD), web("n1", nodeSelector=SSD)],
        [replace(changes={"removeLabels": ["disk"]})],
        "Fails",
        {"web": "new-nodes-unsuitable"},
    ),
    "the new nodes are tainted": (
        [nodes(2), web("n1")],
        [replace(changes=TAINT)],
        "Fails",
        {"web": "new-nodes-unsuitable"},
    ),
    "the new nodes are too small": (
        [nodes(2), web("n1", cpu=3)],
        [replace(changes={"allocatable": {"cpu": "2"}})],
        "Fails",
        {"web": "new-nodes-unsuitable"},
    ),
    "a zone gets no new node": (
        [ZONES, database(n1="a", n2="b", n3="c")],
        [replace(changes={"labels": {ZONE: "a"}})],
        "Fails",
        {"db": "new-nodes-unsuitable"},
    ),
    "a DaemonSet's pod is too large for the new nodes": (
        [nodes(2), running(daemon_set("agent", cpu=3), "n1", "n2")],
        [replace(changes={"allocatable": {"cpu": "2"}})],
        "Fails",
        {"agent": "new-nodes-unsuitable"},
    ),
    "a DaemonSet follows the nodes": (
        [nodes(2), running(daemon_set("agent", cpu=3), "n1", "n2")],
        [in_place()],
        "Completes",
        {},
    ),
    "a local volume goes with its node": (
        [nodes(2), bound_claim("data", within={HOSTNAME: "n1"}), web("n1", claims=["data"])],
        [replace()],
        "Fails",
        {"web": "volume-out-of-reach"},
    ),
    "a node is named in a selector": (
        [nodes(2), web("n1", nodeSelector={HOSTNAME: "n1"})],
        [replace()],
        "Fails",
        {"web": "no-matching-node"},
    ),
    "a removed node was needed": (
        [ZONES, one_per_node("n1", "n2", "n3")],
        [remove("n3")],
        "Fails",
        {"web": "self-repulsion"},
    ),
    "an added node makes up for it": (
        [ZONES, one_per_node("n1", "n2", "n3")],
        [{"addNodes": {"like": "n1"}}, remove("n3")],
        "Completes",
        {},
    ),
    "a removed zone no longer counts for a spread": (
        [ZONES, web("n1", "n2", "n3", "n3", spreads=[spread("web")])],
        [remove("n3")],
        "Completes",
        {},
    ),
    "a failed zone still counts": (
        [ZONES, web("n1", "n2", "n3", spreads=[spread("web")])],
        [fail("n3")],
        "Fails",
        {"web": "unsatisfiable-spread"},
    ),
    "a Deployment leaves a failed node": ([ZONES, web("n1", "n2")], [fail("n1")], "Completes", {}),
    "a StatefulSet does not": (
        [ZONES, running(stateful_set("db"), "n1")],
        [fail("n1")],
        "Fails",
        {"db": "stuck-terminating"},
    ),
    "until the node is deleted": (
        [ZONES, running(stateful_set("db"), "n1")],
        [fail("n1"), remove("n1")],
        "Completes",
        {},
    ),
    "a pod tolerates a failed node": (
        [ZONES, web("n1", tolerations=FOR_EVER)],
        [fail("n1")],
        "Fails",
        {"web": "pod-on-dead-node"},
    ),
    "a volume stays attached to a failed node": (
        [ZONES, bound_claim("data"), web("n1", claims=["data"])],
        [fail("n1")],
        "Fails",
        {"web": "multi-attach"},
    ),
    "a failure ignores budgets": ([ZONES, protected("n1")], [fail("n1")], "Completes", {}),
    "a quota does not count a failed node's pod": (
        [ZONES, web("n1"), quota({"pods": "1"})],
        [fail("n1")],
        "Completes",
        {},
    ),
    "every HPA is at its maximum": (
        [nodes(2), web("n1", cpu=1), hpa("web", 9)],
        [scale("max")],
        "Fails",
        {"web": "room-reserved"},
    ),
    "a lower maximum fits": ([nodes(2), web("n1", cpu=1), hpa("web", 8)], [scale("max")], "Completes", {}),
    "percentages compound": (
        [nodes(2), web("n1", "n2", cpu=1)],
        [scale("200%"), scale("250%")],
        "Fails",
        {"web": "room-reserved"},
    ),
    "a quota stops a scale-up": (
        [nodes(2), web("n1"), quota({"pods": "2"})],
        [scale(3)],
        "Fails",
        {"web": "quota-exceeded"},
    ),
    "a second replica satisfies the budget": ([nodes(2), protected("n1")], [scale(2), replace()], "Completes", {}),
    "a Job waits for room": (
        [nodes(2), web("n1", cpu=3), running(job("batch", cpu=3), "n2")],
        [remove("n2")],
        "Completes",
        {},
    ),
    "a Job loses its only node": (
        [node("n1"), node("n2", labels=SSD), running(job("batch", nodeSelector=SSD), "n2")],
        [remove("n2")],
        "Fails",
        {"batch": "no-matching-node"},
    ),
    "one of two workloads must go short": (
        [node("n1", cpu=8), node("n2"), web("n1", cpu=3), running(deployment("api", cpu=3), "n1")],
        [remove("n1")],
        "Fails",
        {"web": "room-reserved?", "api": "room-reserved?"},
    ),
    "an autoscaler adds the missing node": (
        [nodes(2, labels=EKS), one_per_node("n1", "n2"), yaml_status(Group("eks-general-1", 2, 2))],
        [remove("n2")],
        "Completes",
        {},
    ),
    "an autoscaler reaches its maximum": (
        [nodes(2, labels=EKS), web("n1", cpu=3), yaml_status(Group("eks-general-1", 2, 3))],
        [scale(4)],
        "Fails",
        {"web": "room-reserved"},
    ),
    "an autoscaler makes the new kind of node": (
        [nodes(2, labels=EKS), web("n1"), yaml_status(Group("eks-general-1", 2, 9))],
        [replace(changes=TAINT)],
        "Fails",
        {"web": "new-nodes-unsuitable"},
    ),
    "Karpenter makes a node for the pod": (
        [nodes(2, labels=KARPENTER), node_pool(), web("n1", cpu=3)],
        [scale(5)],
        "Completes",
        {},
    ),
}


@pytest.mark.parametrize(("objects", "steps", "outcome", "expected"), CASES.values(), ids=list(CASES))
def test_outcome_and_victims(objects, steps, outcome, expected):
    result = played(objects, *steps)
    assert (result.outcome, victims(result)) == (outcome, expected), result.summary
    assert result.judged == result.workloads > 0
    assert (result.stop is None) == (outcome == "Completes")
    assert all(finding.triggers == ["scenario"] for finding in result.findings)


def test_the_summary_leads_with_the_place_and_the_cause():
    result = played(
        [ZONES, database(n1="a", n2="b", n3="c")],
        replace(order="name", procedure="eks", maxSurge=1, changes={"labels": {ZONE: "a"}}),
    )
    assert result.summary == (
        "Fails at node 3 of 3: the PodDisruptionBudget db allows no eviction, because db-1's replacement has no node: "
        f"the new nodes have the label {ZONE}=a in place of b, so they cannot take db's pod (its volume "
        f"is not available there). "
        "At n3, EKS gives up after 15 minutes, and the upgrade fails."
    )
    assert (result.stop.step, result.stop.node, result.stop.effect, result.stop.victim.name) == (1, "n3", "fail", "db")
    assert actions(result)[-1] == "drain n3"
    assert [each.is_stop for each in result.replay.actions].index(True) == len(result.replay.actions) - 1


# Only once n1's larger replacement has joined is there room for the pods that share n2.
BY_ORDER = [node("n1", cpu=1), node("n2", cpu=4), guarded("n2", "n2", cpu=2)]
LARGER = {"allocatable": {"cpu": "4"}}


def test_an_order_that_fails_is_given_and_can_be_played_again():
    result = played(BY_ORDER, in_place(changes=LARGER))
    assert (result.outcome, result.order, result.findings[0].certain) == ("MayFail", ["n2"], False)
    assert "An order that fails begins: n2." in result.notes
    assert 0 < result.failed_runs < result.runs
    assert played(BY_ORDER, in_place("n2", "n1", order="listed", changes=LARGER)).outcome == "Fails"
    assert played(BY_ORDER, in_place(order="name", changes=LARGER)).outcome == "Completes"


def test_in_any_order_every_budget_that_allows_no_eviction_is_reported():
    objects = [ZONES, protected("n1"), protected("n3", name="api")]
    assert set(victims(played(objects, replace()))) == {"web", "api"}
    in_order = played(objects, replace(order="name"))
    assert set(victims(in_order)) == {"web"}
    assert "If the drain were forced, the scenario would go on to hurt default/api." in in_order.notes


def test_the_victim_is_the_workload_whose_eviction_is_refused():
    shared = {"labels": {"tier": "back"}}
    objects = [
        node("n1", labels=SSD),
        node("n2"),
        node("n3"),
        running(deployment("api", nodeSelector=SSD, **shared), "n1"),
        web("n2", **shared),
        budget({"tier": "back"}, maxUnavailable=1),
    ]
    result = played(objects, remove("n1", "n2"))
    finding = next(each for each in result.findings if each.victim.name == "web")
    assert (finding.refused_evictions, finding.missing_pods) == (1, 0)
    assert "because a replacement pod of api has no node" in finding.summary
    assert victims(result) == {"api": "no-matching-node", "web": "no-matching-node"}


def test_a_shortage_between_two_steps_is_potential():
    [finding] = played([ZONES, one_per_node("n1", "n2", "n3")], in_place(order="name")).findings
    assert (finding.verdict, finding.missing_pods) == ("Potential", 1)
    assert finding.summary == "web has only 2 of its 3 pods for a time, after n1 is drained"


def test_losses_are_listed_apart_from_findings():
    scratch = [{"name": "cache", "emptyDir": {}}]
    objects = [
        ZONES,
        web("n1", "n1", volumes=scratch),
        pod("debug", "n2"),
        one_per_node("n1", "n2", name="spread"),
        running(deployment("kept", 2), "n3", "n3"),
        budget("kept", maxUnavailable=1),
        running(daemon_set("agent", volumes=scratch), "n1", "n2", "n3"),
    ]
    result = played(objects, replace(cordon="all"))
    assert (result.outcome, result.findings) == ("Completes", [])
    assert [(each.subject.name, each.pods, each.occasion, each.in_every_run) for each in result.outages] == [
        ("web", 2, "n1 is drained", True)
    ]
    assert [(each.subject.name, each.node) for each in result.lost_pods] == [("debug", "n2")]
    assert [(each.subject.name, each.pods, each.volumes) for each in result.deleted_data] == [("web", 2, ["cache"])]


def test_a_workload_that_was_short_before_is_waiting_and_no_victim():
    result = played([ZONES, web(None, cpu=9)], replace())
    assert (result.outcome, result.findings, [each.subject.name for each in result.waiting]) == (
        "Completes",
        [],
        ["web"],
    )


def test_a_workload_that_cannot_be_judged_is_named_and_keeps_its_room():
    objects = [nodes(2), running(deployment("other", cpu=3, schedulerName="custom"), "n1"), web("n2", cpu=3)]
    result = played(objects, replace())
    assert result.summary.startswith("Completes, apart from 1 workload that could not be judged")
    assert [each.subject.name for each in result.skipped] == ["other"]
    assert played(objects, replace(), remove("n2-new")).outcome != "Completes"


def test_a_budget_holds_up_a_drain_even_if_its_workload_cannot_be_judged():
    assert played([nodes(2), protected("n1", schedulerName="custom")], replace()).outcome == "Fails"


def test_a_workload_out_of_scope_stops_the_drain_without_a_finding():
    result = played(
        [ZONES, protected("n1"), pod("other", "n2", namespace="shop")], replace(), namespaces={"include": ["shop"]}
    )
    assert (result.outcome, result.findings, result.stop.victim.name) == ("Fails", [], "web")


def test_a_waiver_covers_the_finding_and_leaves_the_outcome():
    result = played([ZONES, protected("n1")], replace(), waivers=[{"reason": "known", "name": "web"}])
    assert (result.outcome, result.findings[0].waived.reason) == ("Fails", "known")


def test_files_without_budgets_and_old_snapshots_are_pointed_out():
    result = played(
        [ZONES, web("n1")],
        replace(),
        coverage=Coverage(frozenset({"Node", "Pod", "Deployment", "ReplicaSet"}), has_admission_fields=False),
    )
    assert "The input holds no PodDisruptionBudgets, so no eviction was refused." in result.notes
    assert any("without emptyDir volumes" in each for each in result.warnings)


APPLY = {"apply": {"files": ["release"]}}


@pytest.mark.parametrize(
    ("release", "steps", "expected"),
    [
        (deployment("web", 2, cpu=1), [APPLY, remove("n2")], {}),
        (deployment("web", 2, cpu=3, recreate=True), [APPLY, remove("n2")], {"web": "room-reserved"}),
        (deployment("web", 2, cpu=9), [APPLY], {"web": "request-too-large"}),
        (deployment("web", 2, cpu=1, recreate=True), [remove("n2"), APPLY], {}),
        (deployment("web", 2, cpu=3, recreate=True), [remove("n2"), APPLY], {"web": "room-reserved"}),
        (deployment("web", 2, cpu=3, recreate=True), [replace(), APPLY, replace()], {}),
        (deployment("api", 1, cpu=3), [replace(), remove("n2-new"), APPLY], {"api": "room-reserved"}),
        (budget("web", minAvailable=2), [remove("n2"), APPLY, replace()], {"web": "budget-blocks-drain"}),
    ],
)
def test_manifests_are_applied_where_their_step_stands(release, steps, expected):
    result = played([nodes(2), web("n1", "n2", cpu=1)], *steps, files={"release": release})
    assert {name: rule.rstrip("?") for name, rule in victims(result).items()} == expected, result.summary
    assert (result.outcome == "Completes") == (not expected)


def test_a_pod_stays_on_its_failed_node_across_manifests():
    result = played([ZONES, running(stateful_set("db"), "n1")], fail("n1"), APPLY, files={"release": deployment("web")})
    assert (result.outcome, victims(result)) == ("Fails", {"db": "stuck-terminating"})


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            [{"removeNodes": {"selector": {"matchLabels": {ZONE: "d"}}}}],
            f"{ZONE}=d matches no node; the label {ZONE} has the values a, b and c",
        ),
        (
            [{"failNodes": {"selector": {"matchLabels": {"zone": "a"}}}}],
            f"no node has the label zone, but some have {ZONE}",
        ),
        ([remove("n11")], "step 1 of the scenario: there is no node n11; did you mean n1"),
        ([replace(), remove("n1")], "step 2 of the scenario: an earlier step has replaced the node n1 with n1-new"),
        ([{"addNodes": {"like": "m"}}], "there is no node m"),
        ([scale("max")], "no workload has a HorizontalPodAutoscaler"),
        ([{"scale": {"namespaces": ["shop"], "to": 2}}], "no workload in shop has replicas"),
    ],
)
def test_a_step_that_selects_nothing_is_an_error(steps, message):
    with pytest.raises(SourceError, match=message):
        played([ZONES, web("n1")], *steps)


def test_any_controller_may_lose_the_race_for_an_exceeded_quota():
    apps = [running(deployment(name, 2), "n1", "n2") for name in ("api", "web")]
    result = played([nodes(2), apps, quota({"pods": 3})], remove("n1"))
    assert victims(result) == {"api": "quota-exceeded?", "web": "quota-exceeded?"}
