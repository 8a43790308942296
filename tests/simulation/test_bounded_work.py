"""One odd workload must not stall an audit. Work is counted, and nothing here is timed."""

import pytest

from benchmarks.odd_workloads import NAME, ODDITIES, odd_workload
from schedaudit.api.findings import PROOF_CUT
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import ZONE
from schedaudit.diagnosis.graph import RelationGraph
from schedaudit.engine.audit import audit
from schedaudit.engine.evaluation.coverage_warnings import TIES_CUT
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.limits import UNLIMITED, Limits
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import WorkLimitError, settle
from schedaudit.simulation.runner import TOO_MUCH_WORK
from schedaudit.simulation.triggers.now import now_case
from schedaudit.snapshot.workload import WorkloadIndex
from tests import builders as b

NODES = b.nodes(12, zones="abc")
WEB = Ref("Deployment", "default", "web", "apps")
GUARDED = [b.running(b.deployment("guard", 3, repels=[b.term("web", ZONE)]), "n1", "n2", "n3"), b.deployment("web")]


def shortages(result):
    return {f.victim.name: (f.rule, f.missing_pods, f.certain) for f in result.findings if f.verdict == "Blocking"}


@pytest.mark.parametrize("oddity", ODDITIES)
@pytest.mark.parametrize("seed", range(3))
def test_an_odd_workload_stays_within_the_budgets_and_the_others_keep_their_verdicts(oddity, seed):
    snapshot, cache = b.snapshot_of(NODES, GUARDED, odd_workload(oddity, seed).objects), AuditCache()

    result = audit(snapshot, PolicySpec(), b.NOW, cache=cache)

    assert {each.subject.name for each in result.skipped} <= {NAME}
    assert shortages(result)["web"][1] == 1
    assert cache.work < Limits().search_work + Limits().workload_work


@pytest.mark.parametrize("build", [b.deployment, b.job, b.stateful_set])
@pytest.mark.parametrize(
    ("fields", "fitting"),
    [
        pytest.param({"cpu": "300m"}, 153, id="requests"),
        pytest.param({"cpu": "300m", "spreads": [b.spread("many")]}, 149, id="a spread over zones"),
        pytest.param({"host_port": 80}, 12, id="a host port"),
    ],
)
def test_pods_that_are_placed_in_bulk_leave_as_many_missing_as_pods_placed_singly(build, fields, fitting):
    cluster = NODES, b.pod("resident", "n1", cpu="1"), build("many", 400, **fields)
    for limits in (Limits(), Limits(pods_placed_singly=UNLIMITED)):
        result = b.audit_of(cluster, triggers=["now"], limits=limits)
        missing = [f.missing_pods for f in result.findings] + [each.pods for each in result.waiting]
        assert missing == [400 - fitting]


def test_an_audit_of_one_workload_finds_the_fix_that_a_whole_audit_has_no_budget_for():
    snapshot, typo = (
        b.snapshot_of(NODES, b.deployment("typo", 10**6, cpu="10m", spreads=[b.spread("typo")])),
        Ref("Deployment", "default", "typo", "apps"),
    )
    limits = Limits(cause_fix_work=60_000)
    whole, alone = (audit(snapshot, PolicySpec(), b.NOW, each, limits=limits).findings[0] for each in (None, [typo]))
    assert (whole.is_fix_search_cut, whole.fixes) == (True, [])
    assert [fix.summary for fix in alone.fixes] == ["Lower typo's replicas from 1000000 to 1188"]


def preempted_workloads(replicas, **options):
    others = [b.running(b.deployment(f"api-{n}", 2, cpu="100m"), f"n{n % 12 + 1}", "n1") for n in range(18)]
    urgent = b.deployment("typo", replicas, cpu="100m", priorityClassName="high")
    result = b.audit_of(NODES, b.priority_class("high", 1000), others, urgent, triggers=["now"], **options)
    return [finding for finding in result.findings if finding.rule == "preempted"]


@pytest.mark.parametrize("build", [b.deployment, b.stateful_set, b.job])
@pytest.mark.parametrize("cpu", ["100m", "700m"])
def test_pods_that_preempt_in_bulk_leave_the_same_workloads_short_as_pods_that_preempt_singly(build, cpu):
    sizes = ["300m", "900m", "50m"]
    others = [b.running(b.deployment(f"api-{n}", 2, cpu=sizes[n % 3]), f"n{n % 4 + 1}", "n1") for n in range(6)]
    agent = b.running(b.daemon_set("agent", cpu="200m", priorityClassName="top"), *b.node_names(4))
    classes = b.priority_class("high", 1000), b.priority_class("top", 2000)
    cluster = b.nodes(4, cpu=6), classes, others, agent, build("typo", 10_000, cpu=cpu, priorityClassName="high")

    def verdicts(limits):
        result = b.audit_of(cluster, limits=limits)
        large = (f for f in result.findings if f.victim.name not in ("api-2", "api-5"))  # Those fit in any gap.
        return result.skipped, [(f.victim.name, f.verdict, f.triggers, f.missing_pods) for f in large]

    bulk = verdicts(Limits())
    assert bulk == verdicts(Limits(pods_placed_singly=UNLIMITED))
    assert len(bulk[1]) > 2


def test_the_victims_of_a_preemptor_with_a_mistyped_replica_count_name_that_count():
    assert {finding.cause for finding in preempted_workloads(10_000)} == {
        "typo wants 10000 pods, and the nodes have room for 480"
    }
    assert {finding.cause for finding in preempted_workloads(481)} == {
        "typo has priority 1000, and preempts pods of lower priority"
    }


def test_the_work_for_each_victim_does_not_grow_with_the_pods_that_leave():
    def work(victims, leaving):
        nodes, cache = b.nodes(20), AuditCache()
        shrinking = b.running(b.deployment("shrinking", 0, cpu="1m"), *(f"n{n % 20 + 1}" for n in range(leaving)))
        snapshot = b.snapshot_of(nodes, shrinking, [b.deployment(f"big-{n}", cpu="5") for n in range(victims)])
        limits = Limits(search_work=10_000)
        result = audit(snapshot, PolicySpec(triggers=["now"], suggest_fixes=False), b.NOW, limits=limits, cache=cache)
        assert [finding.certain for finding in result.findings] == [True] * victims
        return cache.work

    assert work(60, 1000) - work(30, 1000) < 2 * (work(60, 10) - work(30, 10))


def test_a_workload_that_takes_too_much_work_is_skipped_and_the_others_are_judged():
    result = b.audit_of(NODES, GUARDED, b.deployment("many", 60), limits=Limits(workload_work=500), triggers=["now"])
    assert [(each.subject.name, each.reason) for each in result.skipped] == [("many", TOO_MUCH_WORK)]
    assert shortages(result) == {"web": ("repelled-label", 1, True)}


@pytest.mark.parametrize(
    ("trigger", "about"), [("rollout", "Deployment default/web: "), ("drain", "for the pods of n1 and n2, ")]
)
def test_a_search_of_ties_that_runs_out_of_work_is_named(trigger, about):
    web = b.deployment("web", 2, cpu="3", spreads=[b.spread("web")], surge=0, unavailable=1)
    cluster = b.nodes(2, zones="ab"), b.running(web, "n1", "n2")
    usual, cut = (b.audit_of(cluster, triggers=[trigger], limits=each) for each in (Limits(), Limits(tie_work=10)))
    assert (usual.warnings, cut.warnings) == ([], [about + TIES_CUT])


def test_pending_pods_that_avoid_every_pod_in_their_zone_are_not_retried_after_each_departure():
    def work(*waiting):
        others = [b.running(b.deployment(f"api-{n}", 12, cpu="100m"), *b.node_names(12)) for n in range(10)]
        snapshot, cache = b.snapshot_of(NODES, others, waiting), AuditCache()
        audit(
            snapshot, PolicySpec(suggest_fixes=False), b.NOW, cache=cache, limits=Limits(use_bounds=False, tie_work=0)
        )
        return cache.work

    everyone = {"topologyKey": ZONE, "labelSelector": {}}
    assert work(b.daemon_set("loner", repels=[everyone])) < 2 * work()


def test_a_simulation_stops_at_its_limit_although_no_pod_finds_a_node():
    snapshot = b.snapshot_of(b.nodes(40), b.daemon_set("huge", cpu="99"))
    state = SimulationState(Placement(snapshot), Profiles(), new_model)
    now_case(state.workloads).start(state)

    with pytest.raises(WorkLimitError):
        settle(state, state.placement.work + 400)

    assert 0 < len(state.queue.unschedulable) < 20


@pytest.mark.parametrize(("quota", "created", "is_exact"), [(900, 900, True), (5000, 16, False)])
def test_pending_pods_are_created_for_a_quotas_sake_only_if_they_can_use_it_up(quota, created, is_exact):
    snapshot = b.snapshot_of(b.nodes(1), b.quota({"pods": str(quota)}), b.deployment("typo", 10**6, cpu="99"))
    state = SimulationState(Placement(snapshot), Profiles(), new_model)
    now_case(state.workloads).start(state)

    settle(state)

    assert (state.pods_made, not state.understates_quota_use) == (created, is_exact)


def test_a_trial_that_must_repeat_more_work_than_it_has_is_not_begun_unless_it_ends_the_competition():
    others = [b.running(b.deployment(f"api-{n}", 12, cpu="100m"), *b.node_names(12)) for n in range(12)]
    cluster, cache = (NODES, others), AuditCache()
    snapshot = b.snapshot_of(cluster, b.deployment("typo", 10**6, cpu="100m"))
    run = AuditRun.of(snapshot, AuditSettings(PolicySpec(), b.NOW, Limits(), cache))
    budget = sum(run.dependencies.coupled.values()) - 1
    trials, before = run.for_trials(PolicySpec()).limited_to(budget), cache.work

    def with_manifest(manifest):
        return snapshot.apply(b.snapshot_of(manifest).objects())

    with pytest.raises(WorkLimitError):
        trials.after(with_manifest(b.deployment("web", cpu="100m")))
    assert cache.work - before < budget / 2
    assert trials.after(with_manifest(b.deployment("typo", 1, cpu="100m"))).result.findings == []


def test_a_finding_says_when_the_budget_left_it_without_a_proof():
    batch = b.running(b.deployment("batch", cpu="3"), "n1")
    urgent = b.deployment("urgent", 60, cpu="50m", priorityClassName="high")
    cluster = b.nodes(1), b.priority_class("high", 1000), batch, urgent
    usual, cut = (
        b.audit_of(cluster, triggers=["now"], limits=limits).findings[0]
        for limits in (Limits(), Limits(search_work=0, use_upper_bound=False))
    )
    assert (usual.certain, PROOF_CUT in usual.assumptions) == (True, False)
    assert (cut.certain, PROOF_CUT in cut.assumptions) == (False, True)
    assert (cut.id, cut.culprits) == (usual.id, usual.culprits)


def test_a_parallel_stateful_set_under_a_quota_is_placed_in_bulk_and_its_replica_count_is_corrected():
    typo = b.stateful_set("typo", 1000, parallel=True, cpu="100m")
    cluster = NODES, b.quota({"pods": "5000"}), typo

    def steps_and_missing(limits):
        state = SimulationState(Placement(b.snapshot_of(cluster)), Profiles(), new_model, limits)
        now_case(state.workloads).start(state)
        return settle(state), [model.missing() for model in state.models.values()]

    (steps, missing), singly = steps_and_missing(Limits()), steps_and_missing(Limits(pods_placed_singly=UNLIMITED))

    assert missing == singly[1] == [520]
    assert steps < 10 < 480 < singly[0]
    [finding] = b.audit_of(cluster, suggest_fixes=True).findings
    assert "Lower typo's replicas from 1000 to 432" in [fix.summary for fix in finding.fixes]


def test_the_restart_of_a_large_stateful_set_is_simulated_once_for_each_node():
    store = b.stateful_set("store", 480, parallel=True, cpu="100m")
    waiting = b.deployment("waiting", cpu="100m")
    cluster = NODES, b.running(store, *b.node_names(12) * 40), waiting

    result = b.audit_of(cluster, triggers=["restart"], limits=Limits(workload_work=15_000))

    assert result.skipped == []
    assert ("store", ["restart"]) in [(each.victim.name, each.triggers) for each in result.findings]


def test_the_graph_keeps_the_terms_of_a_long_list_that_select_a_further_workload():
    def selecting(count):
        terms = [b.term({f"k{n}": "x"}) for n in range(count)]
        guard = b.running(b.deployment("guard", repels=[*terms, b.term("web")]), "n1")
        snapshot = b.snapshot_of(NODES, guard, b.running(b.deployment("web"), "n2"))
        graph = RelationGraph.of(Placement(snapshot), WorkloadIndex(snapshot))
        return len(graph.graph), [str(term.pods) for term in graph.terms_repelling(WEB)]

    assert selecting(500) == selecting(50)
    assert selecting(500)[1] == ["app=web"]
