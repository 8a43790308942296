"""These tests compare the core with the real kube-scheduler. `make differential-scheduler` is the long run."""

import pytest

from schedaudit.api.findings import Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.engine.audit import audit
from schedaudit.scheduler.filters import FILTERS
from schedaudit.scheduler.scores import SCORES
from testbed.differential.outcome import Outcome, moment_of, snapshot_of
from testbed.differential.scheduler.compare import compare
from testbed.differential.scheduler.generate import FIRST_LARGE_SEED
from testbed.differential.scheduler.record import record

pytestmark = pytest.mark.controlplane

SEEDS = [*range(4, 8), 5042, FIRST_LARGE_SEED]  # In 5042, a profile ignores host ports.


@pytest.fixture(scope="module")
def recordings():
    return list(record(SEEDS))


@pytest.fixture(scope="module")
def outcome(recordings):
    return sum(map(compare, recordings), Outcome())


def test_the_core_agrees_on_nodes_message_scores_and_preempted_pods(outcome):
    assert outcome.differences == []


def test_a_pod_that_preempts_on_a_large_cluster_is_not_reported_as_blocking(recordings):
    large = recordings[-1]
    cluster = large["cluster"]["items"]
    assert sum(obj["kind"] == "Node" for obj in cluster) >= 150
    preempting = [probe["pod"] for probe in large["probes"] if probe["nominatedNode"]]
    bare_pods = [pod for pod in preempting if "ownerReferences" not in pod["metadata"]]
    assert bare_pods
    policy = PolicySpec(triggers=[], suggest_fixes=False, scheduler_configuration=large["configuration"])
    for pod in bare_pods[:10]:
        subject = Ref("Pod", pod["metadata"]["namespace"], pod["metadata"]["name"])
        result = audit(snapshot_of([*cluster, pod], large["version"]), policy, moment_of([pod]), [subject])
        assert result.judged == 1
        assert [finding.summary for finding in result.findings if finding.verdict is Verdict.BLOCKING] == []


def test_some_pods_have_more_preemption_candidates_than_the_scheduler_compares(outcome):
    assert outcome.counts["preempted among a sample"] > 0


@pytest.mark.parametrize("what", ["refused", "scored", "preempted", "with volumes", "under a random profile"])
def test_the_pods_are_varied(recordings, what):
    assert sum(compare(recording).counts[what] for recording in recordings[:2]) > 0


# The scheduler never sees a pod that names its node, so NodeName cannot fail there. test_devices.py covers the filter
# DynamicResources. Its score and NodeDeclaredFeatures are newer than the test bed's Kubernetes.
NOT_EXERCISED = ("NodeName", "DynamicResources", "NodeDeclaredFeatures")


@pytest.mark.parametrize("plugin", [plugin for plugin in FILTERS if plugin.__name__ not in NOT_EXERCISED])
def test_a_broken_filter_is_noticed(recordings, monkeypatch, plugin):
    monkeypatch.setattr(plugin, "refusals", lambda *_: ())
    assert any(compare(recording).differences for recording in recordings)


@pytest.mark.parametrize("plugin", [plugin for plugin in SCORES if plugin.__name__ not in NOT_EXERCISED])
def test_a_broken_score_plugin_is_noticed(recordings, monkeypatch, plugin):
    monkeypatch.setattr(plugin, "scores", lambda *_: None)
    assert any(compare(recording).differences for recording in recordings)
