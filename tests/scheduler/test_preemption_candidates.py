"""Preemption ranks every node, and allows for the random sample that kube-scheduler compares."""

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.pod import Pod
from schedaudit.engine.audit import audit
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.errors import SourceError
from schedaudit.memo import Memo
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.preemption_candidates import PreemptionCandidates
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from tests import builders as b

HIGH = {"priorityClassName": "high", "priority": 1000}


def with_arguments(**args):
    return {"profiles": [{"pluginConfig": [{"name": "DefaultPreemption", "args": args}]}]}


def possible_priorities(priorities, *more, configuration=None):
    """Put a pod of each priority on a node of its own, and return the priorities that may be evicted, in order."""
    pods = [b.pod(f"p{n}", f"n{n + 1}", cpu="3", priority=p, labels={"p": str(p)}) for n, p in enumerate(priorities)]
    snapshot = b.snapshot_of(b.nodes(len(pods)), pods, b.pod("probe", cpu="3", **HIGH), more)
    probe = snapshot.table(Pod, "default")["probe"]
    feasibility = Feasibility.of(probe, Placement(snapshot), Profiles(configuration).of(probe.shape))
    candidates = PreemptionCandidates(feasibility, Memo(), use_arithmetic=True)
    return [candidates.evicted_from(node)[0].shape.priority for node in candidates]


@pytest.mark.parametrize(
    ("priorities", "possible"),
    [
        pytest.param(range(100, 0, -1), [1], id="100 candidates are all compared"),
        pytest.param(range(103, 0, -1), [1, 2, 3, 4], id="a sample of 100 can lack the three best of 103"),
        pytest.param([9] * 99 + [1] * 51, [1] * 51, id="99 worse nodes do not fill a sample"),
        pytest.param([9] * 100 + [1] * 50, [1] * 50 + [9] * 100, id="100 worse nodes fill a sample"),
        pytest.param([1000] * 200 + [2, 1], [1], id="nodes that are no candidates do not fill a sample"),
    ],
)
def test_a_node_is_possible_if_it_is_the_best_of_some_sample(priorities, possible):
    assert possible_priorities(priorities) == possible


def test_a_sample_always_has_a_node_that_violates_no_budget_if_there_is_one():
    assert possible_priorities([1] * 149 + [9], b.budget({"p": "1"}, minAvailable="100%")) == [9]


@pytest.mark.parametrize(
    ("args", "possible"),
    [
        ({"minCandidateNodesAbsolute": 8}, [1, 2, 3]),
        ({"minCandidateNodesAbsolute": 1, "minCandidateNodesPercentage": 90}, [1, 2]),
        ({"minCandidateNodesAbsolute": None}, [1]),
    ],
)
def test_the_profile_sets_the_size_of_the_sample(args, possible):
    assert possible_priorities(range(1, 11), configuration=with_arguments(**args)) == possible


def test_a_sample_size_that_is_no_number_is_rejected():
    with pytest.raises(SourceError, match="minCandidateNodesAbsolute"):
        Profiles(with_arguments(minCandidateNodesAbsolute="all"))


def two_pools(first_priority, nodes=150):
    """`payments` fills the eight nodes that come first by name, and `batch` fills the others."""
    pools = {"payments": b.nodes(8, "a", labels={"pool": "payments"}), "batch": b.nodes(nodes - 8, "b")}
    fields = {"payments": {"priority": first_priority, "nodeSelector": {"pool": "payments"}}, "batch": {}}
    workloads = [
        b.running(b.deployment(name, len(pool), cpu="3", **fields[name]), *(n["metadata"]["name"] for n in pool))
        for name, pool in pools.items()
    ]
    return [*pools.values(), workloads, b.priority_class("high", 1000)]


def blocked(result):
    return [(finding.victim.name, finding.certain) for finding in result.findings if finding.verdict == "Blocking"]


@pytest.mark.parametrize("nodes", [101, 300])
def test_the_workload_of_lowest_priority_is_preempted_wherever_its_nodes_are(nodes):
    result = b.audit_of(two_pools(100, nodes), b.deployment("urgent", cpu="3", **HIGH), triggers=["now"])
    assert blocked(result) == [("batch", False)]


def test_a_preemption_is_not_certain_if_another_candidate_spares_the_workload():
    result = b.audit_of(two_pools(0), b.deployment("urgent", cpu="3", **HIGH), triggers=["now"])
    assert blocked(result) == [("payments", False)]


def test_a_preemption_is_certain_if_every_candidate_evicts_the_workload():
    urgent = b.deployment("urgent", cpu="3", nodeSelector={"pool": "payments"}, **HIGH)
    assert blocked(b.audit_of(two_pools(0), urgent, triggers=["now"])) == [("payments", True)]


def test_a_cached_placement_follows_a_changed_budget():
    def budget(allowed):
        return b.changed(b.budget("payments", maxUnavailable=1), status={"disruptionsAllowed": allowed})

    snapshot = b.snapshot_of(two_pools(0), b.deployment("urgent", cpu="3", **HIGH), budget(1))
    policy, cache, victims = PolicySpec(triggers=["now"], suggest_fixes=False), AuditCache(), []
    for allowed in (1, 0, 1):
        snapshot = snapshot.apply(b.decoded(budget(allowed)))
        victims += [name for name, _ in blocked(audit(snapshot, policy, b.NOW, cache=cache))]
    assert victims == ["payments", "batch", "payments"]
