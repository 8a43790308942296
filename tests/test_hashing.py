"""A search recognises a state by a sum of hashes, so equal sums for different states would hide a way out."""

from itertools import combinations

from schedaudit.hashing import summable_hash
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.core.state import SimulationState
from tests import builders as b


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
