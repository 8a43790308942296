"""The index of a StatefulSet's pods must answer as a plain look at every ordinal does."""

import random
from itertools import islice

import pytest

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.state.undo import UndoLog
from schedaudit.simulation.controllers.ordinals import PodsByOrdinal, ordinal_of

FIRST = 2


def pod(ordinal):
    return Pod(f"store-{ordinal}", None)


def answers(index):
    return index.wanted_count, list(index.absent()), list(map(ordinal_of, index.condemned())), index.has_gaps


def expected(ordinals, wanted):
    condemned = sorted(ordinals.difference(wanted), reverse=True)
    absent = [each for each in wanted if each not in ordinals]
    return len(ordinals) - len(condemned), absent, condemned, sorted(ordinals) != list(wanted[: len(ordinals)])


@pytest.mark.parametrize("seed", range(20))
def test_the_index_follows_any_changes_and_their_undoing(seed):
    rng, undo = random.Random(seed), UndoLog()
    ordinals, wanted = set(rng.sample(range(10), rng.randint(0, 8))), range(FIRST, rng.randint(FIRST, 10))
    index, at_start = PodsByOrdinal(map(pod, ordinals), wanted, undo), expected(ordinals, wanted)

    with undo.fork():
        for _ in range(60):
            action = rng.choice(["add", "add", "remove", "scale"])
            if action == "add":
                added = list(islice(index.absent(), rng.randint(0, 1), 3))
                index.add(map(pod, added))
                ordinals.update(added)
            elif action == "scale":
                index.want(wanted := range(FIRST, rng.randint(FIRST, 10)))
            elif ordinals:
                ordinals.remove(gone := rng.choice(sorted(ordinals)))
                index.remove(pod(gone))
            assert answers(index) == expected(ordinals, wanted)

    assert answers(index) == at_start
