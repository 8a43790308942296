"""A proof makes a failure certain. No run may contradict it, even one in which nodes are picked at random."""

from dataclasses import replace as replace_fields

import pytest

from schedaudit.engine.scenario import certainty
from schedaudit.scenario import choices
from schedaudit.scenario.proof.symmetry import Symmetry
from schedaudit.simulation.core.decisions import Branching, Decisions
from testbed.differential.random_source import RandomSource
from testbed.nodes import HOSTNAME, ZONE
from tests.builders import budget, deployment, node, nodes, running, spread, term
from tests.scenario.helpers import FEW_RUNS, SSD, guarded, in_place, played, remove, replace, victims

SEEDS = range(60)


def random_case(seed):
    rng = RandomSource(seed)
    names = [f"n{number}" for number in range(rng.randint(2, 4))]
    objects = [
        node(name, zone="ab"[n % 2], cpu=rng.pick(4, 4, 6), labels={"disk": rng.pick("ssd", "hdd")})
        for n, name in enumerate(names)
    ]
    for name in ("web", "api", "db")[: rng.randint(2, 3)]:
        rule = rng.pick(
            {},
            {},
            {"repels": [term(name)]},
            {"spreads": [spread(name, rng.pick(ZONE, HOSTNAME))]},
            {"repels": [term("db")]},
            {"seeks": [term("db", ZONE)]},
        )
        places = rng.sample(names, 2) if rule else rng.choices(names, k=2)
        objects += [
            running(deployment(name, 2, cpu=rng.pick(1, 1, 2), **rule), *places),
            [budget(name, name, maxUnavailable=1)] * rng.chance(0.6),
        ]
    surge, unavailable = rng.pick((1, 0), (0, 1), (0, 1), (0, 2))
    changes = rng.pick(None, None, {"allocatable": {"cpu": "2"}}, {"labels": {ZONE: "a"}})
    upgrade = replace(
        maxSurge=surge,
        maxUnavailable=unavailable,
        cordon=rng.pick("batch", "all"),
        order=rng.pick("any", "name"),
        changes=changes,
    )
    return objects, rng.pick(upgrade, upgrade, upgrade, remove(names[0]))


def certain(result):
    return {finding.victim.ref for finding in result.findings if finding.certain}


@pytest.fixture(scope="module")
def proved():
    """With a single run, no other run can keep a wrong proof from being tried."""
    return {seed: played(*random_case(seed), limits=replace_fields(FEW_RUNS, scenario_runs=1)) for seed in SEEDS}


def test_no_run_spares_a_certain_victim(proved, monkeypatch):
    explorations = []
    initialize = certainty.ScenarioCertainty.__init__
    monkeypatch.setattr(choices, "Decisions", lambda state, _: Decisions(state, Branching.ANY))
    monkeypatch.setattr(
        certainty.ScenarioCertainty,
        "__init__",
        lambda self, each: (explorations.append(each), initialize(self, each))[1],
    )
    failing = {seed: result for seed, result in proved.items() if result.outcome == "Fails"}
    for seed, result in failing.items():
        played(*random_case(seed), limits=replace_fields(FEW_RUNS, scenario_runs=40, scenario_proof_steps=1))
        for run in explorations[-1].played:
            assert run.first_failure, seed
            assert certain(result) <= run.victims, seed
    assert len(failing) >= 15
    assert {result.outcome for result in proved.values()} == {"Completes", "MayFail", "Fails"}


def test_symmetry_changes_no_answer(proved, monkeypatch):
    monkeypatch.setattr(Symmetry, "_kinds", lambda self, pods: list(range(self._placement.nodes.size)))
    limits = replace_fields(FEW_RUNS, scenario_runs=1, scenario_proof_steps=100_000, all_scenario_proof_steps=10**6)
    for seed, result in proved.items():
        if certain(result):
            assert certain(result) <= certain(played(*random_case(seed), limits=limits)), seed


def test_equal_nodes_with_different_pods_are_not_interchangeable():
    """If db goes to n4, no room is left beside it. If it goes to the empty n3, web can follow."""
    web = running(deployment("web", 2, cpu=1, seeks=[term("db")]), "n4", "n1")
    others = running(deployment("api", cpu=1), "n4"), running(deployment("db", cpu=2), "n1")
    result = played([nodes(4), web, others], remove("n1", "n2"))
    assert (result.outcome, victims(result)) == ("MayFail", {"web": "partner-out-of-reach?"})


def test_symmetry_proves_a_failure_in_every_order_of_many_nodes():
    crowded = [running(deployment(f"filler-{n}", cpu=4), f"n{n}") for n in range(2, 21)]
    objects = [
        nodes(20, labels={"pool": "other"})[1:],
        node("n1", labels=SSD),
        crowded,
        guarded("n1", "n1", nodeSelector=SSD),
    ]
    assert played(objects, in_place()).outcome == "Fails"


def test_a_search_that_is_cut_short_leaves_the_failure_uncertain():
    result = played(
        [nodes(1), guarded("n1", "n1")], in_place(), limits=replace_fields(FEW_RUNS, scenario_proof_steps=2)
    )
    assert (result.outcome, victims(result)) == ("MayFail", {"web": "no-node-in-service?"})
    assert "could not be proved" in result.notes[0]
