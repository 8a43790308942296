"""The core against the real kube-scheduler. `make differential-scheduler` is the long run."""

import pytest

from schedaudit.scheduler.filters import FILTERS
from schedaudit.scheduler.filters.node_name import NodeName
from schedaudit.scheduler.scores import SCORES
from testbed.differential.scheduler.compare import compare
from testbed.differential.scheduler.record import record

pytestmark = pytest.mark.controlplane

SEEDS = [*range(4, 8), 5042]  # In the last, a profile ignores host ports.


@pytest.fixture(scope="module")
def recordings():
    return list(record(SEEDS))


def test_the_core_agrees_on_nodes_message_scores_and_victims(recordings):
    assert [difference for recording in recordings for difference in compare(recording).differences] == []


@pytest.mark.parametrize("what", ["refused", "scored", "preempted", "with volumes", "under a random profile"])
def test_the_pods_are_varied(recordings, what):
    assert sum(compare(recording).tally[what] for recording in recordings[:2]) > 0


# The scheduler never sees a pod that names its node, so NodeName cannot fail there.
@pytest.mark.parametrize("plugin", [plugin for plugin in FILTERS if plugin is not NodeName])
def test_a_broken_filter_is_noticed(recordings, monkeypatch, plugin):
    monkeypatch.setattr(plugin, "refusals", lambda *_: ())
    assert any(compare(recording).differences for recording in recordings)


@pytest.mark.parametrize("plugin", SCORES)
def test_a_broken_score_plugin_is_noticed(recordings, monkeypatch, plugin):
    monkeypatch.setattr(plugin, "scores", lambda *_: None)
    assert any(compare(recording).differences for recording in recordings)
