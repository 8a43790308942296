"""No bound and no cache may change a result."""

import random

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.engine.audit import audit
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.limits import Limits
from schedaudit.scheduler.profiles import Profiles
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.core import decisions
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.proof import certainty, search
from schedaudit.simulation.triggers.now import now_case
from schedaudit.snapshot.snapshot import Deletion, Snapshot
from tests import builders as b
from tests.builders import NOW
from tests.simulation.random_cluster import decoded, random_cluster

POLICY = PolicySpec(triggers=list(Trigger), suggest_fixes=False)
NO_BOUNDS = Limits(use_bounds=False, share_results=False)


@pytest.mark.parametrize("seed", [*range(80), 2110])
def test_bounds_change_no_result(seed):
    objects = random_cluster(seed)
    bounded = audit(Snapshot.of(decoded(objects)), POLICY, NOW)
    assert bounded == audit(Snapshot.of(decoded(objects)), POLICY, NOW, limits=NO_BOUNDS)
    assert (bounded.skipped, bounded.warnings) == ([], [])


@pytest.mark.parametrize("overfull", ["n1", "n2", "n3", "n4"])
@pytest.mark.parametrize("zones", ["abcc", "abcdd", "abbcd", "abcdee"])
@pytest.mark.parametrize("rolling", [{"surge": 1, "unavailable": 0}, {"surge": 0, "unavailable": 1}], ids=str)
def test_bounds_change_no_result_for_pods_that_keep_one_to_a_zone(rolling, zones, overfull):
    quorum = b.deployment("quorum", 3, cpu="1", repels=[b.term("quorum", ZONE)], **rolling)
    objects = b.nodes(len(zones), zones=zones), b.running(quorum, "n1", "n2", "n3"), b.pod("hog", overfull, cpu="4")
    policy = PolicySpec(suggest_fixes=False)

    assert audit(b.snapshot_of(objects), policy, NOW) == audit(b.snapshot_of(objects), policy, NOW, limits=NO_BOUNDS)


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
def test_no_proof_of_a_drain_ends_in_fewer_moves_than_are_reckoned(monkeypatch, neighbours):
    pinned = b.running(b.deployment("pinned", nodeSelector={HOSTNAME: "n1"}), "n1")
    others = [b.running(b.deployment(f"other-{number}"), "n1") for number in range(neighbours)]
    reckon, reckoned = certainty.Certainty._fewest_steps, []

    def is_certain(budget):
        def with_no_shortcut(self, occasion):
            self._budget = budget
            reckoned.append(reckon(self, occasion))
            return 0

        monkeypatch.setattr(certainty.Certainty, "_fewest_steps", with_no_shortcut)
        return b.audit_of(b.nodes(2), pinned, others, triggers=["drain"]).findings[0].certain

    assert is_certain(3000)
    assert reckoned == [(neighbours + 1) * (neighbours + 2) // 2]
    assert not is_certain(reckoned[0] - 1)


@pytest.mark.parametrize("cpu", ["1", "2", "3"])
@pytest.mark.parametrize("zones", ["abc", "aabbcc", "aaabbbccc", "aaaaabbbbbccccc"])
def test_bounds_change_no_result_for_pods_that_volumes_tie_to_the_zones_of_their_spread(zones, cpu):
    homes = [zones.index(zone) for zone in "abcab"]
    store = b.stateful_set("store", 5, storage_class="disks", spreads=[b.spread("store")], cpu="1")
    claims = [b.bound_claim(f"data-store-{n}", within={ZONE: zones[home]}) for n, home in enumerate(homes)]
    others = b.running(b.deployment("others", len(zones), cpu=cpu), *(f"n{n + 1}" for n in range(len(zones))))
    objects = b.nodes(len(zones), zones=zones), b.storage_class("disks"), claims, others
    objects += (b.running(store, *(f"n{home + 1}" for home in homes)),)

    assert audit(b.snapshot_of(objects), POLICY, NOW) == audit(b.snapshot_of(objects), POLICY, NOW, limits=NO_BOUNDS)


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
    assert [(c.name, c.nodes) for c in each.findings[0].culprits][:2] == [("one", 5), ("two", 3)]


@pytest.mark.parametrize("seed", range(30))
def test_a_snapshot_kept_up_by_changes_audits_as_a_fresh_one(seed):
    dice, objects = random.Random(seed), decoded(random_cluster(seed))
    present = set(range(len(objects)))
    snapshot, cache = Snapshot.of(objects), AuditCache()
    for _ in range(3):
        audit(snapshot, POLICY, NOW, cache=cache)
        toggled = dice.sample(range(len(objects)), 3)
        snapshot = snapshot.apply(Deletion(objects[n].ref) if n in present else objects[n] for n in toggled)
        present ^= set(toggled)
    written = random_cluster(seed)
    assert audit(snapshot, POLICY, NOW, cache=cache) == audit(
        Snapshot.of(decoded(written[n] for n in sorted(present))), POLICY, NOW
    )


def test_no_search_finds_a_way_out_where_the_ceiling_says_there_is_none(monkeypatch):
    ceiling, checked = certainty.exceeds_upper_bound, []

    def holds(self, victim, occasion, involved):
        if len(self._participants(victim, occasion, involved)) == 1 and ceiling(
            self._state, victim, occasion, self._departed
        ):
            events = [lambda e=e: e.start(self._state) for e in dict.fromkeys((self._now, occasion))]
            search = certainty.Search(self._state, certainty.Branching.ANY, 300)
            checked.append([self._state.peek(victim).missing() for _ in search.endings(events)])
        return False

    monkeypatch.setattr(certainty.Certainty, "holds", holds)
    for seed in range(60):
        audit(Snapshot.of(decoded(random_cluster(seed))), POLICY, NOW)
    assert len(checked) > 30
    assert all(missing for endings in checked for missing in endings)
