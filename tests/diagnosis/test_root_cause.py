"""The root cause is the first culprit, and findings with the same one share its id."""

import re

import pytest

from schedaudit import library
from schedaudit.cluster.node import ZONE
from schedaudit.diagnosis.root_cause.ranking import RANKING_CUT
from schedaudit.limits import Limits
from tests import builders as b
from tests.engine.helpers import ALL_TRIGGERS, incidents
from tests.simulation.random_cluster import random_cluster

GPU = "nvidia.com/gpu"
DOWN = ["node.kubernetes.io/unreachable:NoSchedule"]
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
TWO = b.nodes(2)


def web(*places, **fields):
    """It wants three pods, one on each node."""
    fields = {"repels": [b.term("web")], "unavailable": 1, "cpu": 1} | fields
    return b.running(b.deployment("web", 3, **fields), *(places or ("n1", "n2", None)))


def other(name, *places, **fields):
    return b.running(b.deployment(name, len(places), recreate=True, namespace="default", **fields), *places)


def autoscaler(**target):
    recommendation = {"containerRecommendations": [{"containerName": "main", "target": target}]}
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}}
    return b.resource("VerticalPodAutoscaler", "sizer", spec=spec, status={"recommendation": recommendation})


def finding_of(*objects, victim="web", **policy):
    (finding,) = (f for f in incidents(*objects, **{"triggers": []} | policy) if f.victim.name == victim)
    return finding


ROOT_CAUSES = {
    "a cordon": ([TWO, b.node("n3", cordoned=True), web()], "no-node-in-service", "n3"),
    "an unreachable node": ([TWO, b.node("n3", taints=DOWN), web()], "no-node-in-service", "n3"),
    "a stray taint": ([TWO, b.node("n3", taints=["patching:NoSchedule"]), web()], "untolerated-taint", "n3"),
    "a host port": ([b.nodes(3), other("edge", "n3", host_port=80), web(host_port=80)], "host-port-clash", "edge"),
    "capacity": ([b.nodes(3), other("hog", "n3", cpu=4), web()], "room-reserved", "hog"),
    "the larger of two consumers": (
        [b.nodes(4), other("a", "n3", cpu="3500m"), other("b", "n4", cpu=4), web()],
        "room-reserved",
        "b",
    ),
    "many small consumers": (
        [b.nodes(1), [other(name, "n1", cpu=1) for name in "abcd"], b.deployment("web", cpu=3)],
        "room-reserved",
        "a",
    ),
    "what is broken, before configuration": (
        [b.nodes(3), b.node("n4", cordoned=True), other("db", "n3", repels=[b.term("web")]), web()],
        "no-node-in-service",
        "n4",
    ),
    "configuration, before capacity": (
        [b.nodes(4), other("hog", "n3", cpu=4), other("db", "n4", repels=[b.term("web")]), web()],
        "repelled-label",
        "db",
    ),
    "not a cordoned node that is full anyway": (
        [b.nodes(3), b.node("n0", cordoned=True, cpu="500m"), other("hog", "n3", cpu=4), web()],
        "room-reserved",
        "hog",
    ),
    "not a cordon whose end would be too little": (
        [b.node("n1"), b.node("n2", cordoned=True), web("n1", None, None)],
        "self-repulsion",
        "web",
    ),
    "not a cordoned control plane": (
        [TWO, b.node("cp", cordoned=True, labels={CONTROL_PLANE: ""}), web()],
        "self-repulsion",
        "web",
    ),
    "not a dedicated pool": ([TWO, b.node("g1", taints=[f"{GPU}:NoSchedule"]), web()], "self-repulsion", "web"),
    "not a taint that another workload tolerates": (
        [TWO, b.node("n3", taints=["blue:NoSchedule"]), other("db", "n3", tolerations=[b.toleration("blue")]), web()],
        "self-repulsion",
        "web",
    ),
    "a set, if no single obstacle is enough": (
        [
            b.node("n1"),
            b.node("n2", cordoned=True),
            b.node("n3", taints=["patching:NoSchedule"]),
            web("n1", None, None),
        ],
        "no-node-in-service",
        "n2",
    ),
    "the cordon that keeps its partner away": (
        [
            b.node("n1", cordoned=True, labels={"pool": "a"}),
            b.node("n2"),
            b.deployment("cache", nodeSelector={"pool": "a"}),
            b.deployment("web", seeks=[b.term("cache")]),
        ],
        "no-node-in-service",
        "n1",
    ),
    "the volume, before the anti-affinity": (
        [
            b.nodes(2, zones="ab"),
            b.bound_claim("data-web-1", within={ZONE: "a"}),
            b.bound_claim("data-web-0", within={ZONE: "a"}),
            b.running(b.stateful_set("web", 2, storage_class="x", repels=[b.term("web")]), "n1", None),
        ],
        "volume-out-of-reach",
        "default-data-web-1",
    ),
    "a RuntimeClass": (
        [
            TWO,
            b.resource("RuntimeClass", "kata", overhead={"podFixed": {"cpu": "2"}}),
            b.deployment("web", cpu=3, runtimeClassName="kata"),
        ],
        "request-raised",
        "kata",
    ),
    "a VerticalPodAutoscaler": (
        [TWO, autoscaler(memory="20Gi"), b.deployment("web", memory="1Gi")],
        "request-raised",
        "sizer",
    ),
    "an injected sidecar": (
        [TWO, b.running(b.deployment("web", cpu=3), None, injected=[b.container("proxy", cpu=2)])],
        "request-raised",
        "web",
    ),
    "a unit, before the quota that it exceeds": (
        [TWO, b.quota({"requests.cpu": "8"}), b.deployment("web", cpu=500)],
        "request-too-large",
        "web",
    ),
    "devices that are in the capacity only": (
        [
            b.changed(b.node("g1", resources={GPU: "1"}), status={"capacity": {GPU: "2"}}),
            b.deployment("web", 2, limits={GPU: 1}),
        ],
        "devices-unavailable",
        "g1",
    ),
}


@pytest.mark.parametrize("limits", [Limits(), Limits(counterfactual_pods=0)], ids=["simulated", "by capacity"])
@pytest.mark.parametrize(("cluster", "rule", "culprit"), ROOT_CAUSES.values(), ids=ROOT_CAUSES)
def test_the_root_cause_chooses_the_rule_and_comes_first(cluster, rule, culprit, limits):
    finding = finding_of(cluster, limits=limits)

    assert (finding.rule, finding.culprits[0].name) == (rule, culprit)
    assert culprit in finding.summary


def test_the_event_of_a_trigger_is_no_obstacle():
    finding = finding_of(b.nodes(3), web("n1", "n2", "n3"), triggers=["drain"])

    assert (finding.rule, finding.culprits[0].name) == ("self-repulsion", "web")


def test_the_spread_is_blamed_when_only_it_keeps_the_pod_off_a_free_node():
    spread = web("n1", "n2", "n3", spreads=[b.spread("web")])

    assert finding_of(b.nodes(6, zones="abc"), spread, triggers=["zone-loss"]).rule == "unsatisfiable-spread"


def test_the_device_decides_where_memory_is_just_as_scarce():
    cluster = b.node("g1", resources={GPU: "1"}), b.node("n1"), b.deployment("web", 2, memory="10Gi", limits={GPU: 1})

    assert finding_of(cluster).summary.startswith(f"web requests 1 {GPU}, more than its own pods leave on 1 of 2 nodes")


def test_the_victims_of_one_outage_share_a_cause_and_others_do_not():
    nodes = b.nodes(2, zones="ab"), b.nodes(2, "c", zones="c", taints=DOWN)
    broker = b.bound_claim("data", within={ZONE: "c"}), b.deployment("broker", claims=["data"], recreate=True)

    found = {f.victim.name: f for f in incidents(nodes, web(), broker, b.deployment("typo", cpu=500), triggers=[])}

    assert found["web"].cause == found["broker"].cause == "the zone c is down (2 nodes are unreachable)"
    assert found["web"].cause_id == found["broker"].cause_id != found["typo"].cause_id


def test_two_workloads_that_want_one_port_share_a_cause():
    both = [b.running(b.deployment(name, 2, host_port=80), node, None) for name, node in (("a", "n1"), ("b", "n2"))]

    assert len({(finding.cause_id, finding.cause) for finding in incidents(TWO, both, triggers=[])}) == 1


def test_advice_names_every_zone_that_needs_a_node():
    hog = other("hog", "n1", "n2", cpu=4)
    finding = finding_of(b.nodes(2, zones="ab"), hog, b.deployment("web", 2, cpu=1, repels=[b.term("web", ZONE)]))

    assert finding.advice == ["Add 2 nodes of this shape: 4 cpu, 16Gi memory, 1 in a and 1 in b."]


def test_a_tenant_cannot_confirm_a_hidden_culprit_by_the_id_of_the_cause():
    def shown(name):
        hog = b.running(b.deployment(name, cpu=4, recreate=True, namespace="secret"), "n1")
        finding = finding_of(b.nodes(1), hog, b.deployment("web", cpu=1), hide_other_namespaces=True)
        return finding.cause_id, finding.for_tenant.cause_id, finding.for_tenant.cause

    one, another = shown("merger"), shown("layoffs")

    assert one[0] != another[0]
    assert one[1:] == another[1:]


def test_a_finding_says_when_its_obstacles_were_not_ranked():
    cluster = b.nodes(3), other("hog", "n3", cpu=4), web()

    assert RANKING_CUT in finding_of(cluster, limits=Limits(cause_work=0)).assumptions
    assert RANKING_CUT not in finding_of(cluster).assumptions


def test_a_cordon_is_found_even_after_the_work_limit():
    finding = finding_of(TWO, b.node("n3", cordoned=True), web(), limits=Limits(cause_work=0))

    assert (finding.culprits[0].name, finding.assumptions) == ("n3", [])


def test_a_rollout_that_would_stall_has_a_timeline():
    finding = finding_of(b.nodes(3), web("n1", "n2", "n3", unavailable=0), triggers=["rollout"])

    assert finding.stalled_rollout.to_wire() == {"updated": 0, "wanted": 3, "oldServing": 3}
    assert finding.timeline == [
        "web is rolled out",
        "no node accepts a new pod of web, because web repels app=web per kubernetes.io/hostname",
        "no old pod may stop, since maxUnavailable is or rounds to 0",
    ]


def test_a_plain_shortage_is_no_stalled_rollout():
    finding = finding_of(TWO, web())

    assert (finding.stalled_rollout, finding.timeline) == (None, [])


@pytest.mark.parametrize(
    "nodes",
    [
        pytest.param([b.node("n1", zone="a"), b.node("n2", zone="b", taints=DOWN)], id="a zone that is down"),
        pytest.param(
            [
                b.node("n1", zone="a"),
                b.node("n2", zone="b", cordoned=True, labels={"eks.amazonaws.com/nodegroup": "x"}),
            ],
            id="a cordoned pool",
        ),
    ],
)
def test_no_nodes_are_advised_where_none_can_run(nodes):
    finding = finding_of(
        nodes, b.deployment("web", 2, spreads=[b.spread("web", minDomains=2)], cpu=3, repels=[b.term("web", ZONE)])
    )

    assert (finding.new_nodes.cures, finding.advice) == (False, [])


def test_the_counts_in_the_summary_the_culprit_and_the_node_list_agree():
    compared = 0
    for seed in range(60):
        for finding in b.audit_of(random_cluster(seed), triggers=ALL_TRIGGERS).findings:
            said = re.search(r"(?:rules? out|occupy|on) (\d+) of \d+ nodes", finding.summary)
            word = {
                "self-repulsion": "anti-affinity",
                "repelled-label": "anti-affinity",
                "host-port-clash": "ports",
            }.get(finding.rule)
            listed = sum(group.count for group in finding.nodes if word and word in group.reason)
            if said and listed and sum(culprit.kind != "Node" for culprit in finding.culprits) == 1:
                compared += 1
                assert int(said[1]) == finding.culprits[0].nodes == listed, (seed, finding.summary)
    assert compared > 10


def test_explain_judges_the_member_that_a_stateful_set_lacks():
    volumes = [b.bound_claim(f"data-web-{number}", within={ZONE: zone}) for number, zone in enumerate("ab")]
    nodes = b.node("n1", zone="a"), b.node("n2", zone="b", cordoned=True)
    snapshot = b.snapshot_of(nodes, volumes, b.running(b.stateful_set("web", 2, storage_class="x"), "n1"))

    (explanation,) = library.explain(snapshot, "sts/web").explanations

    assert (explanation.feasible_nodes, explanation.finding.cause) == ([], "n2 is cordoned")
