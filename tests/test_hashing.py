"""A search recognises a state by a sum of hashes. Neither a collision nor the hash seed may change a result."""

import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path

from schedaudit.hashing import summable_hash
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.core.state import SimulationState
from tests import builders as b

ROOT = Path(__file__).parents[1]


def test_sets_of_similar_values_have_different_sums():
    sums = [sum(summable_hash(("web", node)) for node in nodes) for nodes in combinations(range(24), 4)]
    assert len(set(sums)) == len(sums)


def test_every_choice_of_nodes_gives_another_digest():
    state = SimulationState(Placement(b.snapshot_of(b.nodes(24), b.deployment("web", 4))), Profiles(), new_model)
    [web] = map(state.model, state.workloads)
    pods = [web.new_pod(web.admitted().shape(), f"web-{number}") for number in range(4)]
    digests = []
    for nodes in combinations(range(24), 4):
        with state.undo.fork():
            state.create_bound(dict(zip(pods, nodes, strict=True)))
            digests.append(state.digest)
    assert len(set(digests)) == len(digests)


def test_an_audit_and_its_work_do_not_depend_on_the_hash_seed():
    script = """
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.engine.audit import audit
from schedaudit.engine.incremental.cache import AuditCache
from tests import builders as b
from tests.simulation.random_cluster import random_cluster

policy = PolicySpec(triggers=[each for each in Trigger if each != "scenario"])
for seed in range(9000, 9012):
    cache = AuditCache()
    print(audit(b.snapshot_of(random_cluster(seed)), policy, b.NOW, cache=cache).to_wire(), cache.work)
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, cwd=ROOT)
        for seed in "12"
    )
    assert first == second
    assert b"'fixes': [{" in first
