"""No bound and no cache may change a result."""

import random

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.audit.run import audit
from schedaudit.cluster.snapshot import Deletion, Snapshot
from schedaudit.rehearsal import certainty
from schedaudit.rehearsal.trigger import Trigger
from tests.builders import NOW
from tests.rehearsal.random_cluster import decoded, random_cluster

POLICY = PolicySpec(triggers=list(Trigger), suggest_fixes=False)


@pytest.mark.parametrize("seed", range(80))
def test_bounds_change_no_result(seed):
    objects = random_cluster(seed)
    bounded = audit(Snapshot.of(decoded(objects)), POLICY, NOW)
    assert bounded == audit(Snapshot.of(decoded(objects)), POLICY, NOW, use_bounds=False)
    assert (bounded.skipped, bounded.warnings) == ([], [])


@pytest.mark.parametrize("seed", range(30))
def test_a_snapshot_kept_up_by_changes_audits_as_a_fresh_one(seed):
    dice, objects = random.Random(seed), decoded(random_cluster(seed))
    present = set(range(len(objects)))
    snapshot = Snapshot.of(objects)
    for _ in range(3):
        audit(snapshot, POLICY, NOW)
        toggled = dice.sample(range(len(objects)), 3)
        snapshot = snapshot.apply(Deletion(objects[n].ref) if n in present else objects[n] for n in toggled)
        present ^= set(toggled)
    written = random_cluster(seed)
    assert audit(snapshot, POLICY, NOW) == audit(Snapshot.of(decoded(written[n] for n in sorted(present))), POLICY, NOW)


def test_no_search_finds_a_way_out_where_the_ceiling_says_there_is_none(monkeypatch):
    ceiling, checked = certainty.exceeds_ceiling, []

    def holds(self, victim, occasion, involved):
        if len(self._cast(victim, occasion, involved)) == 1 and ceiling(self._world, victim, occasion, self._departed):
            events = [lambda e=e: e.start(self._world) for e in dict.fromkeys((self._now, occasion))]
            search = certainty.Search(self._world, certainty.Freedom.ANY, 300)
            checked.append([self._world.peek(victim).missing() for _ in search.endings(events)])
        return False

    monkeypatch.setattr(certainty.Certainty, "holds", holds)
    for seed in range(60):
        audit(Snapshot.of(decoded(random_cluster(seed))), POLICY, NOW)
    assert len(checked) > 30
    assert all(missing for endings in checked for missing in endings)
