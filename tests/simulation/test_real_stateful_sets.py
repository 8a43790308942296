"""These tests change a StatefulSet on a real control plane, and compare what happens with what was predicted."""

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.engine.audit import audit
from schedaudit.engine.check import check
from schedaudit.sources.live import read_cluster
from testbed import node
from tests import builders as b

pytestmark = pytest.mark.controlplane
POLICY = PolicySpec(triggers=["now"], suggest_fixes=False)


def applied(plane, *objects):
    for obj in objects:
        plane.client.apply(obj)
    plane.settle()
    return read_cluster(str(plane.kubeconfig), None)


def bound_pods(plane):
    return sorted(pod["metadata"]["name"] for pod in plane.client.list("Pod") if pod["spec"].get("nodeName"))


def missing_pods(result):
    return [(f.rule, f.missing_pods) for f in result.findings if f.verdict == "Blocking"]


@pytest.fixture
def cluster(control_plane):
    control_plane.client.create(node("n1"))
    return control_plane


@pytest.mark.parametrize("parallel", [False, True])
def test_pods_beyond_the_replicas_stay_while_a_quota_refuses_a_wanted_one(cluster, parallel):
    store = b.stateful_set("store", 2, parallel=parallel)
    moved = b.changed(store, spec={"ordinals": {"start": 100}})
    before = applied(cluster, b.quota({"pods": "2"}), store)

    predicted = check(before, b.snapshot_of(moved).objects(), POLICY, b.NOW)
    after = applied(cluster, moved)

    assert bound_pods(cluster) == ["store-0", "store-1"]
    assert missing_pods(predicted) == missing_pods(audit(after, POLICY, b.NOW)) == [("quota-exceeded", 2)]


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize(("partition", "placed"), [(10, 5), (4, 4)])
def test_pods_that_are_added_below_the_partition_have_the_old_template(cluster, parallel, partition, placed):
    def store(replicas, cpu):
        return b.stateful_set("store", replicas, parallel=parallel, partition=partition, cpu=cpu)

    applied(cluster, store(2, "100m"))
    before = applied(cluster, store(2, "99"))

    predicted = check(before, b.snapshot_of(store(5, "99")).objects(), POLICY, b.NOW)
    applied(cluster, store(5, "99"))

    assert len(bound_pods(cluster)) == placed
    assert missing_pods(predicted) == [("request-too-large", 5 - placed)] * (placed < 5)


def test_the_pods_below_the_partition_of_a_stuck_rollout_count_as_old(cluster):
    applied(cluster, b.stateful_set("store", 5, partition=3, cpu="100m"))

    after = applied(cluster, b.stateful_set("store", 5, partition=3, cpu="99"))

    [stalled] = (f.stalled_rollout for f in audit(after, POLICY, b.NOW).findings if f.verdict == "Blocking")
    assert (stalled.updated, stalled.wanted, stalled.old_serving) == (0, 5, len(bound_pods(cluster))) == (0, 5, 4)
