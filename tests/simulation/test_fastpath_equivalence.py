"""No shortcut and no cache may change a result. `Limits.exact()` is the oracle."""

import gc
import random
from dataclasses import asdict, replace
from types import ModuleType

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.engine.audit import audit
from schedaudit.engine.evaluation.coverage_warnings import CROWDED
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.limits import Limits
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.core import decisions
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.proof import certainty, search
from schedaudit.simulation.triggers.now import now_case
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import Deletion, Snapshot
from tests import builders as b
from tests.builders import NOW
from tests.simulation.helpers import without_warnings_about_ties
from tests.simulation.random_cluster import decoded, random_cluster

POLICY = PolicySpec(triggers=list(Trigger), suggest_fixes=False)


@pytest.mark.parametrize("seed", [*range(80), 2110])
def test_shortcuts_change_no_result(seed):
    objects = random_cluster(seed)
    bounded = without_warnings_about_ties(audit(Snapshot.of(decoded(objects)), POLICY, NOW))
    assert bounded == audit(Snapshot.of(decoded(objects)), POLICY, NOW, limits=Limits.exact())
    assert (bounded.skipped, [each for each in bounded.warnings if not each.endswith(CROWDED)]) == ([], [])


@pytest.mark.parametrize("overfull", ["n1", "n2", "n3", "n4"])
@pytest.mark.parametrize("zones", ["abcc", "abcdd", "abbcd", "abcdee"])
@pytest.mark.parametrize("rolling", [{"surge": 1, "unavailable": 0}, {"surge": 0, "unavailable": 1}], ids=str)
def test_bounds_change_no_result_for_pods_that_keep_one_to_a_zone(rolling, zones, overfull):
    quorum = b.deployment("quorum", 3, cpu="1", repels=[b.term("quorum", ZONE)], **rolling)
    objects = b.nodes(len(zones), zones=zones), b.running(quorum, "n1", "n2", "n3"), b.pod("hog", overfull, cpu="4")
    policy = PolicySpec(suggest_fixes=False)

    assert audit(b.snapshot_of(objects), policy, NOW) == audit(
        b.snapshot_of(objects), policy, NOW, limits=Limits.exact()
    )


def test_a_search_that_is_given_up_early_could_not_have_ended():
    def completes(budget, limits):
        with AuditCache().placement(b.snapshot_of(b.nodes(6), b.deployment("web"))) as placement:
            state = SimulationState(placement, Profiles(), new_model, limits)
            attempt = search.Search(state, decisions.Branching.ANY, budget)
            endings = len(list(attempt.endings([lambda: now_case(state.workloads).start(state)])))
            return attempt.is_complete, endings

    early = [completes(budget, Limits()) for budget in range(20)]
    late = [completes(budget, Limits.exact()) for budget in range(20)]

    assert [is_complete for is_complete, _ in early] == [is_complete for is_complete, _ in late]
    assert (early[6], late[6], early[-1]) == ((False, 0), (False, 2), (True, 6))


@pytest.mark.parametrize("neighbours", [1, 4, 9])
def test_no_proof_of_a_drain_ends_in_fewer_steps_than_the_lower_bound(monkeypatch, neighbours):
    pinned = b.running(b.deployment("pinned", nodeSelector={HOSTNAME: "n1"}), "n1")
    others = [b.running(b.deployment(f"other-{number}"), "n1") for number in range(neighbours)]
    lower_bound, bounds = certainty.Certainty._fewest_steps, []

    def is_certain(budget):
        def with_no_shortcut(self, case):
            self._budget = budget
            bounds.append(lower_bound(self, case))
            return 0

        monkeypatch.setattr(certainty.Certainty, "_fewest_steps", with_no_shortcut)
        return b.audit_of(b.nodes(2), pinned, others, triggers=["drain"]).findings[0].certain

    assert is_certain(3000)
    assert bounds == [(neighbours + 1) * (neighbours + 2) // 2]
    assert not is_certain(bounds[0] - 1)


@pytest.mark.parametrize("cpu", ["1", "2", "3"])
@pytest.mark.parametrize("zones", ["abc", "aabbcc", "aaabbbccc", "aaaaabbbbbccccc"])
def test_bounds_change_no_result_for_pods_that_volumes_tie_to_the_zones_of_their_spread(zones, cpu):
    homes = [zones.index(zone) for zone in "abcab"]
    store = b.stateful_set("store", 5, storage_class="disks", spreads=[b.spread("store")], cpu="1")
    claims = [b.bound_claim(f"data-store-{n}", within={ZONE: zones[home]}) for n, home in enumerate(homes)]
    others = b.running(b.deployment("others", len(zones), cpu=cpu), *(f"n{n + 1}" for n in range(len(zones))))
    objects = b.nodes(len(zones), zones=zones), b.storage_class("disks"), claims, others
    objects += (b.running(store, *(f"n{home + 1}" for home in homes)),)
    limits = replace(Limits.exact(), use_upper_bound=True)  # Without it, the search runs out of steps here.

    bounded = without_warnings_about_ties(audit(b.snapshot_of(objects), POLICY, NOW))
    assert bounded == audit(b.snapshot_of(objects), POLICY, NOW, limits=limits)


@pytest.mark.parametrize(
    "rule", [{"host_port": 80}, {"repels": [b.term("web")]}, {"labels": {"app": "avoided"}}], ids=str
)
def test_nodes_that_one_examined_node_stands_for_are_counted_as_if_each_were_examined(rule):
    names = [f"n{number}" for number in range(1, 13)]
    held = {"one": names[:7], "two": names[5:10]}
    holders = [b.running(b.deployment(name, len(places), **rule), *places) for name, places in held.items()]
    bare = [b.pod(f"bare-{node}", node, **rule) for node in names[10:]]
    web = b.deployment("web", host_port=80, repels=[b.term("avoided")])
    each = b.audit_of(b.nodes(12), holders, bare, web, triggers=["now"])

    assert b.audit_of(b.nodes(12), holders, bare, web, triggers=["now"], limits=Limits(large_cluster_nodes=0)) == each
    assert [(c.name, c.nodes) for c in each.findings[0].culprits][:2] == [("one", 7), ("two", 5)]


@pytest.mark.parametrize("seed", range(30))
def test_a_snapshot_kept_up_by_changes_audits_as_a_fresh_one(seed):
    rng, objects = random.Random(seed), decoded(random_cluster(seed))
    present = set(range(len(objects)))
    snapshot, cache = Snapshot.of(objects), AuditCache()
    for _ in range(3):
        audit(snapshot, POLICY, NOW, cache=cache)
        toggled = rng.sample(range(len(objects)), 3)
        snapshot = snapshot.apply(Deletion(objects[n].ref) if n in present else objects[n] for n in toggled)
        present ^= set(toggled)
    written = random_cluster(seed)
    assert audit(snapshot, POLICY, NOW, cache=cache) == audit(
        Snapshot.of(decoded(written[n] for n in sorted(present))), POLICY, NOW
    )


def test_no_search_finds_an_escape_where_the_upper_bound_says_there_is_none(monkeypatch):
    prove, checked = certainty.Certainty._prove, []

    def holds(self, victim, case, involved, share=0.5):
        if prove(self, victim, case, involved, share):
            events = [lambda e=e: e.start(self._state) for e in dict.fromkeys((self._now, case))]
            search = certainty.Search(self._state, certainty.Branching.ANY, 300)
            checked.append([self._state.peek(victim).missing() for _ in search.endings(events)])
        return False

    monkeypatch.setattr(certainty.Certainty, "_by_searches", lambda *_: False)
    monkeypatch.setattr(certainty.Certainty, "holds", holds)
    for seed in (*range(60), 705):
        audit(Snapshot.of(decoded(random_cluster(seed))), POLICY, NOW)
    assert len(checked) > 30
    assert all(missing for endings in checked for missing in endings)


def test_exact_mode_sets_every_shortcut_and_sample():
    budgets = ("_steps", "_work", "findings_with_fixes", "scenario_runs")
    unchanged = [name for name, value in asdict(Limits()).items() if getattr(Limits.exact(), name) == value]

    assert [name for name in unchanged if not name.endswith(budgets)] == []


def large_cluster(seed):
    """Build more than 100 full nodes, so that sampling begins, with workloads that must preempt, repel or wait."""
    rng = random.Random(seed)
    names = [f"n{number}" for number in range(1, 106)]
    fillers = [b.running(b.deployment(f"filler-{n}", 35, cpu="3", recreate=True), *names[n::3]) for n in range(3)]
    guard = b.running(b.deployment("guard", 2, cpu="100m", repels=[b.term("web", ZONE)]), *rng.sample(names, 2))
    return [
        b.nodes(len(names), zones="abc"),
        b.priority_class("high", 1000),
        fillers,
        guard,
        b.deployment("web", rng.randint(1, 3), cpu="2"),
        b.deployment("urgent", rng.randint(1, 3), cpu="2", priorityClassName="high"),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_samples_change_no_verdict_in_a_large_cluster(seed):
    """Any of several equal pods may be preempted, so only the certain findings must agree."""

    def certain(limits):
        findings = b.audit_of(large_cluster(seed), triggers=["now"], limits=limits).findings
        short = sum(f.missing_pods for f in findings if f.victim.name.startswith("filler"))
        return short, [(f.id, f.missing_pods, f.culprits) for f in findings if f.victim.name in ("web", "urgent")]

    assert certain(Limits()) == certain(Limits.exact())
    assert all(certain(Limits()))


@pytest.mark.parametrize("replicas", [5, 30, 61])
@pytest.mark.parametrize("rule", [{}, {"repels": [b.term("web")]}, {"spreads": [b.spread("web", HOSTNAME)]}], ids=str)
def test_arithmetic_asks_for_as_many_new_nodes_as_a_simulation(replicas, rule):
    objects = b.nodes(2), b.deployment("web", replicas, cpu="1900m", **rule)

    quick, exact = (b.audit_of(objects, triggers=["now"], limits=each) for each in (Limits(), Limits.exact()))

    assert quick.findings[0].new_nodes == exact.findings[0].new_nodes
    assert quick.findings[0].new_nodes.cures


def test_an_audit_leaves_no_simulation_state_in_its_snapshot():
    snapshot = b.snapshot_of(random_cluster(3))
    before = [encode(obj) for obj in snapshot.objects()]

    assert audit(snapshot, PolicySpec(), NOW).findings

    reachable, seen = [snapshot], {}
    for obj in reachable:
        if id(obj) not in seen and not isinstance(obj, type | ModuleType) and not callable(obj):
            seen[id(obj)] = obj
            reachable += gc.get_referents(obj)
    assert not [obj for obj in seen.values() if isinstance(obj, Placement | SimulationState | AuditRun)]
    assert [encode(obj) for obj in snapshot.objects()] == before


def repelled_pods(seed):
    """Build nearly full nodes, and Pending pods that anti-affinities or a lack of room keep off them."""
    rng, names = random.Random(seed), ["n1", "n2", "n3", "n4"]

    def cpu():
        return f"{rng.choice([300, 500, 900, 1400])}m"

    def placed(name, **fields):
        places = rng.sample(names, rng.randint(1, 2))
        return b.running(b.deployment(name, len(places), cpu=cpu(), **fields), *places)

    key, wide = rng.choice([HOSTNAME, ZONE]), {"tier": "web"}
    waiting = [
        b.deployment("web", rng.randint(1, 3), cpu=cpu(), labels=wide),
        b.deployment("loner", rng.randint(1, 2), cpu=cpu(), repels=[b.term({"tier": "back"}, key)]),
        b.daemon_set("late", cpu=cpu()),
    ]
    return [
        b.nodes(4, zones="aabb"),
        b.priority_class("high", 1000),
        b.running(b.daemon_set("agent", cpu="200m", priorityClassName="high"), *names),
        [placed(f"guard-{n}", repels=[b.term(wide)]) for n in range(2)],
        [placed(f"back-{n}", labels={"tier": "back"}) for n in range(rng.randint(2, 4))],
        rng.sample(waiting, rng.randint(1, 2)),
    ]


def waiting_stateful_set(seed):
    """Build nearly full nodes, and a StatefulSet whose pods wait for room, which need not all be alike."""
    rng, names = random.Random(seed), ["n1", "n2", "n3", "n4", "n5"]

    def cpu():
        return f"{rng.choice([500, 900, 1400, 1900])}m"

    def placed(name, **fields):
        places = rng.sample(names, rng.randint(1, 3))
        return b.running(b.deployment(name, len(places), cpu=cpu(), **fields), *places)

    rule = rng.choice([{}, {"repels": [b.term("store")]}, {"host_port": 80}, {"spreads": [b.spread("store")]}])
    store = b.stateful_set("store", rng.randint(4, 12), parallel=rng.random() < 0.5, cpu=cpu(), **rule)
    one_ordinal = b.term({"statefulset.kubernetes.io/pod-name": f"store-{rng.randint(1, 4)}"}, ZONE)
    return [
        b.nodes(5, zones="aabbc"),
        [placed(f"api-{n}", recreate=rng.random() < 0.3) for n in range(3)],
        placed("guard", repels=rng.choice([[], [b.term("store")], [one_ordinal]])),
        rng.choice([[], [], b.quota({"pods": str(rng.randint(10, 20))})]),
        rng.choice([store, b.running(store, rng.choice(names), None)]),
    ]


@pytest.mark.parametrize("cluster", [repelled_pods, waiting_stateful_set])
@pytest.mark.parametrize("seed", range(25))
def test_shortcuts_change_no_result_where_pending_pods_wait_for_others_to_leave(seed, cluster):
    def verdicts(limits):
        findings = b.audit_of(cluster(seed), limits=limits).findings
        return [(f.id, f.triggers, f.missing_pods, f.certain) for f in findings]

    assert verdicts(Limits()) == verdicts(replace(Limits.exact(), use_upper_bound=True))
