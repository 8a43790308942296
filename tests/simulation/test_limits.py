"""Each of these clusters goes past one limit, where the limit could change what is certain."""

import dataclasses

import pytest

from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.limits import Limits
from tests import builders as b

EXACT = dataclasses.replace(Limits.exact(), use_upper_bound=True)
both_modes = pytest.mark.parametrize("limits", [Limits(), EXACT], ids=["default", "exact"])


def certain(*objects, trigger, limits, **policy):
    """Map each workload that is certainly short to the number of pods that it lacks."""
    findings = b.audit_of(objects, triggers=[trigger], limits=limits, **policy).findings
    return {f.victim.name: f.missing_pods for f in findings if f.certain and trigger in f.triggers}


@pytest.mark.parametrize(
    ("rival", "quota", "expected"),
    [
        pytest.param({"cpu": "1", "priorityClassName": "high"}, 9, {}, id="it may take the room first"),
        pytest.param({"nodeSelector": {"no": "node"}}, 1, {}, id="it may take the quota first"),
        pytest.param({"nodeSelector": {"no": "node"}}, 9, {"batch": 1}, id="it cannot get in the way"),
    ],
)
def test_a_proof_of_preemption_includes_the_rivals_of_the_preemptor(rival, quota, expected):
    batch = b.running(b.deployment("batch", cpu="2", namespace="jobs"), "n1")
    urgent = b.deployment("urgent", cpu="4", priorityClassName="high")
    cluster = b.nodes(1), b.priority_class("high", 1000), b.quota({"pods": str(quota)}), batch, urgent
    found = certain(cluster, b.deployment("web", **rival), trigger="now", limits=Limits())
    assert {name: missing for name, missing in found.items() if name == "batch"} == expected


@pytest.mark.parametrize("limits", [Limits(), Limits(pending_pods_under_quota=16), EXACT])
def test_a_scale_up_that_a_quota_refuses_is_not_certain_to_preempt(limits):
    batch = b.running(b.deployment("batch", cpu="2", namespace="jobs"), "n1")
    urgent = b.running(b.deployment("urgent", cpu="2", priorityClassName="high", priority=1000), "n1")
    others = b.deployment("stuck", 29, nodeSelector={"no": "node"}), b.quota({"pods": "30"})
    cluster = b.nodes(1), b.priority_class("high", 1000), batch, b.hpa("urgent", 2)
    assert "batch" not in certain(cluster, urgent, others, trigger="scale", limits=limits)


@both_modes
@pytest.mark.parametrize("build", [b.deployment, b.job, lambda *a, **k: b.stateful_set(*a, parallel=True, **k)])
def test_all_pending_pods_of_a_workload_use_up_the_quota(build, limits):
    stuck, web = build("stuck", 29, nodeSelector={"no": "node"}), b.running(b.deployment("web"), "n1")
    assert certain(b.nodes(1), stuck, web, b.quota({"pods": "30"}), trigger="rollout", limits=limits) == {"web": 1}


@both_modes
@pytest.mark.parametrize(("partition", "expected"), [(3, {"store": 2}), (5, {})])
def test_a_scale_up_uses_the_new_template_only_from_the_partition_on(partition, expected, limits):
    _, *pods = b.running(b.stateful_set("store", 2, cpu="100m"), "n1", "n2")
    store, *_ = b.running(b.stateful_set("store", 2, partition=partition, cpu="99"))
    store["status"]["updateRevision"] = "v2"
    scaler = b.changed(b.hpa("store", 5), spec={"scaleTargetRef": {"kind": "StatefulSet"}})
    assert certain(b.nodes(2), store, pods, scaler, trigger="scale", limits=limits) == expected


@both_modes
def test_stateful_set_pods_with_unreachable_volumes_do_not_hold_back_the_others(limits):
    store = b.stateful_set("store", 20, parallel=True, storage_class="disks")
    claims = [b.bound_claim(f"data-store-{n}", within={ZONE: "a" if n == 18 else "gone"}) for n in range(19)]
    findings = b.audit_of(b.nodes(1, zones="a"), b.storage_class("disks"), claims, store, limits=limits).findings
    assert [f.missing_pods for f in findings if f.verdict == "Blocking"] == [18]


def store_on_five_nodes(tied_by):
    """Each pod's volume ties it to its node or zone. The last node is cordoned."""
    nodes = [*b.nodes(4, zones="abcd"), b.node("n5", zone="e", cordoned=True)]
    names = [node["metadata"]["name"] for node in nodes]
    store = b.running(b.stateful_set("store", 5, parallel=True, storage_class="disks", cpu="2"), *names)
    ties = [{key: node["metadata"]["labels"][key]} for node, key in zip(nodes, [tied_by] * 4 + [HOSTNAME], strict=True)]
    claims = [b.bound_claim(f"data-store-{n}", within=tie) for n, tie in enumerate(ties)]
    return [nodes, b.storage_class("disks"), claims, store]


@both_modes
def test_a_certain_case_is_found_after_several_that_are_only_possible(limits):
    rival = b.running(b.deployment("rival", cpu="3"), None)  # It may take the place that a pod of the store leaves.
    assert certain(store_on_five_nodes(HOSTNAME), rival, trigger="restart", limits=limits) == {"store": 1}


@both_modes
def test_cases_that_an_autoscaler_cures_do_not_hide_one_that_it_cannot(limits):
    hogs = [b.pod(f"hog-{n}", f"n{n}", cpu="3") for n in range(1, 5)]
    autoscaler = {"nodeGroups": [{"name": zone, "labels": {ZONE: zone}} for zone in "abcd"]}
    found = certain(store_on_five_nodes(ZONE), hogs, trigger="restart", limits=limits, autoscaler=autoscaler)
    assert found == {"store": 1}


@both_modes
def test_a_long_proof_may_use_its_whole_budget(limits):
    batch = b.running(b.deployment("batch", cpu="3"), "n1")
    urgent = b.deployment("urgent", 60, cpu="50m", priorityClassName="high")
    cluster = b.nodes(1), b.priority_class("high", 1000), batch, urgent
    assert certain(cluster, trigger="now", limits=limits) == {"batch": 1}


def group_of_at_most(nodes):
    return {"nodeGroups": [{"name": "general", "labels": {"pool": "general"}, "maxNodes": nodes}]}


@both_modes
@pytest.mark.parametrize(("most", "expected"), [(1, ["web"]), (2, [])])
def test_a_rollout_is_cured_by_a_node_group_whose_maximum_is_just_enough(most, expected, limits):
    nodes = b.nodes(1, labels={"pool": "general"}), b.node("old", cordoned=True)
    web = b.running(b.deployment("web", 2, cpu="3", surge=1, unavailable=0), "n1", "old")
    findings = b.audit_of(nodes, web, triggers=["rollout"], limits=limits, autoscaler=group_of_at_most(most)).findings
    assert [f.victim.name for f in findings if f.verdict == "Latent"] == expected


@both_modes
def test_a_node_group_is_not_judged_by_its_first_nodes_if_those_also_open_existing_ones(limits):
    nodes = b.nodes(3, labels={"pool": "general"}, zones="abc"), b.nodes(2, "big", zones="ab", cpu="40")
    web = b.deployment("web", 110, cpu="3", spreads=[b.spread("web")])
    assert "web" in certain(nodes, web, trigger="now", limits=limits, autoscaler=group_of_at_most(60))


@both_modes
def test_new_nodes_do_not_cure_a_large_stateful_set_whose_last_volume_is_out_of_reach(limits):
    store = b.stateful_set("store", 30, storage_class="disks", cpu="3")
    claims = [b.bound_claim(f"data-store-{n}", within={ZONE: "a" if n < 29 else "gone"}) for n in range(30)]
    cluster = b.nodes(1, labels={"pool": "general"}, zones="a"), b.storage_class("disks"), claims, store
    assert "store" in certain(cluster, trigger="now", limits=limits, autoscaler=group_of_at_most(None))
