import pytest

from schedaudit.errors import SourceError
from tests.builders import bound_claim, node, nodes, pod
from tests.scheduler.helpers import answer, explained

HALF_FULL = [nodes(2), pod("resident", "n2", cpu=2, memory="8Gi")]


def plugins(point, **lists):
    return {"plugins": {point: {state: [{"name": name}] for state, name in lists.items()}}}


def strategy(**fields):
    return {"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": fields}}]}


@pytest.mark.parametrize(
    ("scheduler", "profile", "chosen"),
    [
        ("default-scheduler", None, "n1"),
        ("default-scheduler", strategy(type="MostAllocated"), "n2"),
        ("default-scheduler", {"schedulerName": "packer", **strategy(type="MostAllocated")}, "n1"),
        ("packer", {"schedulerName": "packer", **strategy(type="MostAllocated")}, "n2"),
        ("gke.io/optimize-utilization-scheduler", None, "n2"),
    ],
)
def test_the_pods_scheduler_picks_the_strategy(scheduler, profile, chosen):
    assert answer(HALF_FULL, pod("probe", schedulerName=scheduler), profile=profile).chosen_node == chosen


def test_a_tie_is_broken_by_node_name_and_reported():
    result = answer(node("b"), node("a"), pod("probe"))
    assert (result.chosen_node, result.tied_nodes) == ("a", ["a", "b"])


def test_a_score_plugin_is_found_through_its_entry_point():
    profile = {"plugins": {"score": {"enabled": [{"name": "PreferredNodes", "weight": 5}]}}}
    result = answer(node("a"), node("b", labels={"preferred": "true"}), pod("probe"), profile=profile)
    assert result.chosen_node == "b"
    assert {name: scores["PreferredNodes"] for name, scores in result.scores.items()} == {"a": 0, "b": 500}


def test_a_score_plugin_that_is_not_installed_gives_a_warning():
    result = explained(nodes(2), pod("probe"), profile=plugins("score", enabled="Elsewhere"))
    assert result.warnings == ["the score plugin Elsewhere is not installed, so scores leave it out"]


@pytest.mark.parametrize(
    ("spec", "profile", "reason"),
    [
        ({"schedulerName": "volcano"}, None, "its scheduler, volcano, is unknown"),
        ({}, plugins("filter", enabled="Coscheduling"), "uses the unknown plugin Coscheduling"),
    ],
)
def test_a_pod_under_unknown_filters_is_skipped(spec, profile, reason):
    result = explained(nodes(1), pod("probe", **spec), profile=profile)
    assert result.explanations == []
    assert reason in result.skipped[0].reason


@pytest.mark.parametrize(
    ("version", "profile", "tail"),
    [
        ("1.34.3", plugins("multiPoint", disabled="DefaultPreemption"), " no new claims to deallocate"),
        ("1.34.3", plugins("postFilter", disabled="*"), ""),
        ("1.33.4", plugins("multiPoint", disabled="DefaultPreemption"), ""),
    ],
)
def test_without_preemption_the_message_does_not_mention_it(version, profile, tail):
    result = answer(nodes(1), pod("probe", cpu=5), version=version, profile=profile)
    assert result.scheduler_message == f"0/1 nodes are available: 1 Insufficient cpu.{tail}"


@pytest.mark.parametrize(
    ("point", "reason"), [("filter", 'persistentvolume "default-data" not found'), ("multiPoint", "non-existent pv(s)")]
)
def test_a_plugin_disabled_only_as_a_filter_still_rejects_pods_beforehand(point, reason):
    claim, _ = bound_claim("data")
    result = answer(nodes(1), claim, pod("probe", claims=["data"]), profile=plugins(point, disabled="VolumeZone"))
    assert reason in result.scheduler_message


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        (strategy(type="Fullest"), "scoringStrategy.type is 'Fullest'"),
        (strategy(type="RequestedToCapacityRatio"), "needs a shape"),
        ({"plugins": {"score": {"enabled": "all"}}}, "enabled"),
    ],
)
def test_the_error_for_a_bad_configuration_names_the_problem(profile, cause):
    with pytest.raises(SourceError, match=cause):
        explained(nodes(1), pod("probe"), profile=profile)
