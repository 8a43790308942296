"""These tests check small versions of the benchmarks' clusters. Nothing here is timed."""

from collections import Counter

import pytest

import schedaudit
from benchmarks.generator.cluster import objects
from benchmarks.generator.cluster_spec import ClusterSpec, Form
from benchmarks.generator.dumps import dump_of
from benchmarks.generator.parts import InjectedConflict
from benchmarks.generator.plan import plan_of
from schedaudit.api.policy import PolicySpec


def test_a_seed_decides_the_cluster():
    first, again, other = (list(objects(plan_of(ClusterSpec(6, seed=seed)), True)) for seed in (1, 1, 2))
    assert first == again
    assert first != other


@pytest.mark.parametrize("fullness", [0.6, 0.9, 0.98])
def test_the_cluster_is_as_large_and_as_full_as_asked(fullness):
    plan = plan_of(ClusterSpec(300, fullness))
    tenants = [app for app in plan.apps if app.namespace.startswith("team-")]
    assert sum(len(app.nodes) for app in plan.apps) == pytest.approx(300 * 30, rel=0.01)
    assert len(tenants) == pytest.approx(300 * 3, rel=0.2)
    assert all(m.used_cpu <= m.cpu and m.used_memory <= m.memory for m in plan.nodes)
    assert sum(m.used_cpu for m in plan.nodes) / sum(m.cpu for m in plan.nodes) == pytest.approx(fullness, abs=0.02)
    assert all(max(Counter(app.nodes).values()) == 1 for app in tenants if app.one_per_node)


@pytest.mark.parametrize("form", Form)
def test_the_audit_finds_the_injected_conflicts(form, tmp_path):
    dump = dump_of(ClusterSpec(6, fullness=0.5, form=form), tmp_path)
    policy = PolicySpec(suggest_fixes=False, namespaces={"include": [injected.namespace for injected in dump.injected]})
    result = schedaudit.audit(schedaudit.load(dump.path), policy=policy)
    assert not result.skipped
    assert dump.missed(result.model_dump(mode="json", by_alias=True)["findings"]) == []


def test_a_missed_conflict_or_a_wrong_culprit_is_noticed(tmp_path):
    dump = dump_of(ClusterSpec(3), tmp_path)
    victim = {"namespace": "planted-0", "name": "repelled"}
    finding = {"victim": victim, "rule": "repelled-label", "verdict": "Blocking", "culprits": [{"name": "guard"}]}
    repelled = InjectedConflict("planted-0", "repelled", "repelled-label", "Blocking", "guard")
    assert set(dump.injected) - set(dump.missed([finding])) == {repelled}
    assert repelled in dump.missed([finding | {"culprits": [{"name": "bystander"}]}])
