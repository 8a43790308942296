"""`explain node/NAME` lists every obstacle, under the rules of the autoscaler that manages the node."""

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.annotations import DO_NOT_DISRUPT, SAFE_LOCAL_VOLUMES, SAFE_TO_EVICT
from schedaudit.engine.explain_node import explain_node
from schedaudit.errors import SourceError
from schedaudit.render.explanation import explanation_text
from schedaudit.render.terminal import Screen
from tests.autoscaler.helpers import EKS, KARPENTER, Group, node_pool, yaml_status
from tests.builders import NOW, budget, changed, daemon_set, deployment, node, nodes, owner, pod, running, snapshot_of
from tests.scenario.helpers import one_per_node, protected

CLUSTERS = {
    "": nodes(2),
    "Cluster Autoscaler": [nodes(2, labels=EKS), yaml_status(Group("eks-general-1", 2, 2))],
    "Karpenter": [nodes(2, labels=KARPENTER), node_pool(limits={"cpu": "1"})],
}
SCRATCH = [{"name": "cache", "emptyDir": {}}]


def web(annotations=None, workload=deployment, age=120, **fields):
    *owners, own = running(workload("web", **fields), "n1", age=age)
    return [owners, changed(own, metadata={"annotations": annotations or {}})]


def explained(*objects):
    return explain_node(snapshot_of(objects), PolicySpec(), "n1", NOW)


def obstacles(*objects):
    found = explained(objects).node.obstacles
    return [
        " ".join(
            filter(None, [each.kind, "drain" * each.stops_drain, each.drain_flag, "scale-down" * each.stops_scale_down])
        )
        for each in found
    ]


EMPTY_DIR = "local-storage --delete-emptydir-data"
# The columns are for no autoscaler, Cluster Autoscaler and Karpenter.
CASES = {
    "nothing": (web(), [], [], []),
    "budget": (protected("n1"), ["budget drain"], ["budget drain scale-down"], ["budget drain scale-down"]),
    "bare pod": (pod("web", "n1"), ["bare-pod --force"], ["bare-pod --force scale-down"], ["bare-pod --force"]),
    "emptyDir": (web(volumes=SCRATCH), [EMPTY_DIR], [f"{EMPTY_DIR} scale-down"], [EMPTY_DIR]),
    "emptyDir in memory": (web(volumes=[{"name": "cache", "emptyDir": {"medium": "Memory"}}]), *[[EMPTY_DIR]] * 3),
    "a listed volume": (web({SAFE_LOCAL_VOLUMES: "logs, cache"}, volumes=SCRATCH), *[[EMPTY_DIR]] * 3),
    "safe to evict": (web({SAFE_TO_EVICT: "true"}, volumes=SCRATCH), *[[EMPTY_DIR]] * 3),
    "hostPath": (
        web(volumes=[{"name": "logs", "hostPath": {"path": "/var/log"}}]),
        [],
        ["local-storage scale-down"],
        [],
    ),
    "not safe to evict": (web({SAFE_TO_EVICT: "false"}), [], ["safe-to-evict scale-down"], []),
    "do not disrupt": (web({DO_NOT_DISRUPT: "true"}), [], [], ["do-not-disrupt scale-down"]),
    "for a while": (web({DO_NOT_DISRUPT: "3h"}), [], [], ["do-not-disrupt scale-down"]),
    "no longer": (web({DO_NOT_DISRUPT: "1h"}), [], [], []),
    "a DaemonSet's annotations": (
        web({DO_NOT_DISRUPT: "true", SAFE_TO_EVICT: "false"}, daemon_set),
        [],
        [],
        ["do-not-disrupt scale-down"],
    ),
    "a young system pod": (web(namespace="kube-system", age=5), [], ["system-pod scale-down"], []),
    "an old system pod": (web(namespace="kube-system"), [], [], []),
    "another controller": (
        pod("web", "n1", owned_by=owner("Broker", "web", "example.com/v1")),
        [],
        ["custom-controller scale-down"],
        [],
    ),
    "half full": (web(cpu=2), [], ["utilization scale-down"], []),
    "nowhere to go": (one_per_node("n1", "n2"), ["no-other-node"], *[["no-other-node scale-down"]] * 2),
}


@pytest.mark.parametrize("column", range(3), ids=[name or "none" for name in CLUSTERS])
@pytest.mark.parametrize("case", CASES)
def test_obstacles(case, column):
    autoscaler, cluster = list(CLUSTERS.items())[column]
    assert obstacles(cluster, CASES[case][0]) == CASES[case][1 + column]
    assert explained(cluster, CASES[case][0]).node.autoscaler == autoscaler


def test_all_obstacles_are_listed_at_once_with_the_first_fix():
    objects = [
        CLUSTERS["Cluster Autoscaler"],
        protected("n1", name="db"),
        one_per_node("n1", "n2", name="api"),
        pod("debug", "n1"),
        web(volumes=SCRATCH),
    ]
    text = explanation_text(explained(objects), Screen())
    assert text.splitlines()[:2] == [
        "Node n1  cannot be drained",
        "  Cluster Autoscaler will not remove it, for 4 reasons.",
    ]
    for part in (
        "default/db cannot be evicted",
        "api has 1 pod with nowhere else to go",
        "debug has no controller",
        "Fix 1: Set the PodDisruptionBudget db",
    ):
        assert part in text


def test_a_pod_with_nowhere_to_go_stops_the_drain_through_its_budget():
    objects = [
        node("n1"),
        node("n2", cpu=1),
        running(deployment("web", 2, cpu=2), "n1", "n1"),
        budget("web", maxUnavailable=1),
    ]
    assert obstacles(objects) == ["no-other-node drain"]


def test_an_unknown_node_is_an_error():
    with pytest.raises(SourceError, match="there is no node n1; did you mean n11"):
        explained(node("n11"))
