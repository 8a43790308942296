"""The shortcuts must also hold on 150 to 300 nodes, where samples begin. `make equivalence` is the long run."""

import dataclasses
import random
from functools import cache

import pytest

from schedaudit.api.findings import FURTHER_PROOF_CUT, PROOF_CUT
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod import Pod
from schedaudit.engine.evaluation.coverage_warnings import CROWDED, TIES_CUT
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.limits import UNLIMITED, Limits
from schedaudit.memo import Memo
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.preemption_candidates import PreemptionCandidates
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.snapshot.apply import apply_manifests
from schedaudit.snapshot.snapshot import Deletion, Snapshot
from tests import builders as b
from tests.engine.test_incremental_equivalence import node_change
from tests.simulation.helpers import without_warnings_about_ties
from tests.simulation.large_cluster import large_cluster, large_seeds, service

POLICY = PolicySpec(suggest_fixes=False)
# No search of this many nodes ends within its budget, so the upper bound stays on. It has a test of its own.
# So has the arithmetic of preemption, without which one audit can take many minutes.
EXACT = dataclasses.replace(Limits.exact(), use_upper_bound=True, use_arithmetic=True)
UNBOUNDED = dict.fromkeys(("search_work", "tie_work", "workload_work"), UNLIMITED)
AMPLE = UNBOUNDED | {steps: 4 * getattr(Limits(), steps) for steps in ("tie_steps", "rollout_tie_steps", "proof_steps")}
TRIGGERS = {"default": POLICY.triggers, "zone-loss": ["zone-loss"], "drain": ["drain"]}


def outcomes(result):
    """Map each victim, verdict and trigger to whether it is certain. The rule and the culprits are left out."""
    found = {}
    for finding in sorted(result.findings, key=lambda finding: finding.certain):
        found |= {(finding.victim.name, finding.verdict, trigger): finding.certain for trigger in finding.triggers}
    return found


def certain(result):
    return {key for key, is_certain in outcomes(result).items() if is_certain}


def unproved(result):
    """Return each victim, verdict and trigger of which a finding says that its proof was cut short."""
    found = set()
    for finding in result.findings:
        notes = " ".join(each for each in finding.assumptions if each.startswith(FURTHER_PROOF_CUT.partition("{}")[0]))
        triggers = finding.triggers if PROOF_CUT in finding.assumptions else [t for t in Trigger if t.value in notes]
        found |= {(finding.victim.name, finding.verdict, trigger) for trigger in triggers}
    return found


@cache  # Several tests compare with the same exact audit, which is slow.
def audited(seed, triggers, limits):
    return b.audit_of(large_cluster(seed), triggers=TRIGGERS[triggers], limits=limits)


def audits(seed, triggers, *limits):
    return (audited(seed, triggers, each) for each in limits)


@pytest.mark.parametrize(
    ("triggers", "seed"),
    [
        *(("default", seed) for seed in large_seeds(0, 1, 2, 3, 4, 5, 7739)),
        *(("zone-loss", seed) for seed in large_seeds(2001, 3006, 7207, 7716, 7818)),
        *(("drain", seed) for seed in large_seeds(0, 1, 7102, 7319, 7437)),
    ],
)
def test_shortcuts_change_no_verdict_and_no_certainty(triggers, seed):
    quick, exact = audits(seed, triggers, Limits(), EXACT)
    assert outcomes(quick) == outcomes(exact)
    assert outcomes(quick)
    assert quick.skipped == []
    assert without_warnings_about_ties(quick).warnings == (exact.warnings if triggers == "zone-loss" else [])


@pytest.mark.parametrize(
    ("triggers", "seed"),
    [(triggers, seed) for seed in large_seeds() for triggers in TRIGGERS]
    or [("default", 7302), ("default", 7313), ("default", 7716), ("zone-loss", 7831)],
)
def test_the_two_modes_differ_only_where_a_search_ran_out_of_budget(triggers, seed):
    quick, exact = audits(seed, triggers, Limits(), EXACT)
    assert certain(quick) <= certain(exact) <= certain(quick) | unproved(quick)
    if outcomes(exact).keys() - outcomes(quick).keys() - unproved(quick):
        assert any(warning.endswith(TIES_CUT) for warning in quick.warnings)
    if difference := outcomes(quick).items() ^ outcomes(exact).items():
        print("Within the usual budgets, the modes differ in", difference)
        quick, exact = audits(seed, triggers, *(dataclasses.replace(each, **AMPLE) for each in (Limits(), EXACT)))
        assert outcomes(quick) == outcomes(exact)


@pytest.mark.parametrize(
    ("triggers", "seed"),
    [(triggers, seed) for seed in large_seeds() for triggers in TRIGGERS] or [("default", 7917), ("zone-loss", 7919)],
)
def test_with_the_budgets_of_the_exact_mode_the_shortcuts_agree_with_it(triggers, seed):
    quick, exact = audits(seed, triggers, Limits(**UNBOUNDED), EXACT)
    assert outcomes(quick) == outcomes(exact)


@pytest.mark.parametrize("seed", large_seeds(2001, 3006, 7207, 7716))
def test_arithmetic_alone_finds_the_certain_victims_of_a_lost_zone_and_warns_of_any_others(seed):
    quick, exact = audits(seed, "zone-loss", Limits(zone_loss_work=0), EXACT)
    assert certain(quick) <= certain(exact) <= certain(quick) | unproved(quick)
    assert outcomes(exact).keys() <= outcomes(quick).keys() or any(each.endswith(CROWDED) for each in quick.warnings)


def test_a_long_proof_leaves_work_for_the_short_ones_that_follow():
    findings = {f.victim.name: f for f in b.audit_of(large_cluster(7813)).findings}
    assert PROOF_CUT in findings["service-0"].assumptions
    assert (findings["service-1"].certain, findings["service-1"].triggers) == (True, ["restart", "rollout"])


def test_a_certain_finding_names_the_triggers_that_the_budget_kept_from_being_proved():
    [finding] = (f for f in b.audit_of(large_cluster(7815)).findings if f.victim.name == "filler-1" and f.triggers)
    assert (finding.certain, finding.triggers) == (True, ["restart"])
    assert finding.assumptions == [FURTHER_PROOF_CUT.format("rollout and scale")]


def test_a_victim_says_so_if_the_budget_kept_its_other_drains_from_being_proved():
    findings = b.audit_of(large_cluster(7107), triggers=["drain"]).findings
    assert {(f.certain, PROOF_CUT in f.assumptions) for f in findings if f.victim.name == "filler-3"} == {(False, True)}


@pytest.mark.parametrize("seed", large_seeds(0, 1, 2, 3))
def test_arithmetic_ranks_preemption_candidates_as_the_filters_do_while_pods_leave(seed):
    rng, snapshot = random.Random(seed), b.snapshot_of(large_cluster(seed))
    specs = [service(rng, f"probe-{number}", "high")["spec"]["template"]["spec"] for number in range(2)]
    probes = b.decoded([b.pod("probe", **spec) for spec in specs], b.pod("probe", cpu="3", priority=1000))
    placement, memo, compared = Placement(snapshot), Memo(), 0
    for probe in probes * 2:
        feasibility = Feasibility.of(probe, placement, Profiles().of(probe.shape))
        quick, exact = (PreemptionCandidates(feasibility, memo, use_arithmetic) for use_arithmetic in (True, False))
        assert quick.nodes.tolist() == exact.nodes.tolist()
        assert not len(quick.nodes) or list(quick) == list(exact)
        compared += len(quick.nodes)
        for pod in rng.sample(list(placement.node_of), 10):
            placement.remove(pod)
    assert compared > 100


@pytest.mark.parametrize("seed", large_seeds(3007, 4004, 5003, 7410, 7431, 8002))
def test_an_incremental_audit_equals_a_whole_one(seed):
    rng, snapshot = random.Random(seed), b.snapshot_of(large_cluster(seed))
    audit_run = AuditRun.of(snapshot, AuditSettings(POLICY, b.NOW))
    pod = rng.choice(sorted(snapshot.every(Pod), key=lambda pod: pod.ref))
    edited = apply_manifests(snapshot, b.decoded(service(rng, f"service-{rng.randrange(4)}")))
    changes = [edited, edited.apply([Deletion(pod.ref)])]
    for _ in range(2):
        changes.append(changes[-1].apply(node_change(rng, changes[-1])))
    for changed in changes:
        audit_run = audit_run.after(changed)
        whole = AuditRun.of(Snapshot.of(changed.objects()), AuditSettings(POLICY, b.NOW))
        assert audit_run.rejudged is not None
        assert outcomes(audit_run.result) == outcomes(whole.result)
