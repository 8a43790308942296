"""The benchmarks' clusters, at a size that takes moments. Nothing here is timed."""

from collections import Counter

import pytest

import schedaudit
from benchmarks.generator.cluster import objects
from benchmarks.generator.dumps import dump_of
from benchmarks.generator.parts import Planted
from benchmarks.generator.plan import plan_of
from benchmarks.generator.recipe import Form, Recipe
from schedaudit.api.policy import PolicySpec


def test_a_seed_decides_the_cluster():
    first, again, other = (list(objects(plan_of(Recipe(6, seed=seed)), True)) for seed in (1, 1, 2))
    assert first == again
    assert first != other


@pytest.mark.parametrize("fullness", [0.6, 0.9, 0.98])
def test_the_cluster_is_as_large_and_as_full_as_asked(fullness):
    plan = plan_of(Recipe(300, fullness))
    tenants = [app for app in plan.apps if app.namespace.startswith("team-")]
    assert sum(len(app.machines) for app in plan.apps) == pytest.approx(300 * 30, rel=0.01)
    assert len(tenants) == pytest.approx(300 * 3, rel=0.2)
    assert all(m.used_cpu <= m.cpu and m.used_memory <= m.memory for m in plan.machines)
    assert sum(m.used_cpu for m in plan.machines) / sum(m.cpu for m in plan.machines) == pytest.approx(
        fullness, abs=0.02
    )
    assert all(max(Counter(app.machines).values()) == 1 for app in tenants if app.one_per_node)


@pytest.mark.parametrize("form", Form)
def test_the_audit_finds_what_is_planted(form, tmp_path):
    dump = dump_of(Recipe(6, fullness=0.5, form=form), tmp_path)
    policy = PolicySpec(suggest_fixes=False, namespaces={"include": [planted.namespace for planted in dump.planted]})
    result = schedaudit.audit(schedaudit.load(dump.path), policy=policy)
    assert not result.skipped
    assert dump.undiscovered(result.model_dump(mode="json", by_alias=True)["findings"]) == []


def test_a_missed_conflict_or_a_wrong_culprit_is_noticed(tmp_path):
    dump = dump_of(Recipe(3), tmp_path)
    victim = {"namespace": "planted-0", "name": "repelled"}
    finding = {"victim": victim, "rule": "repelled-label", "verdict": "Blocking", "culprits": [{"name": "guard"}]}
    repelled = Planted("planted-0", "repelled", "repelled-label", "Blocking", "guard")
    assert set(dump.planted) - set(dump.undiscovered([finding])) == {repelled}
    assert repelled in dump.undiscovered([finding | {"culprits": [{"name": "bystander"}]}])
