"""The documented Python API and score plugins, used as a program would use them."""

import json
import sys
from importlib.resources import files

import pytest

import schedaudit
from tests.released.helpers import HERE, PROJECT, losses, read, resolve, run

CLUSTER = HERE / "inputs/conflicts.yaml"


def public(name):
    [reference] = [each for each in read("data/python.json") if each.endswith(f":{name}")]
    return resolve(reference)


def test_the_package_is_typed_and_exports_its_functions():
    assert files("schedaudit").joinpath("py.typed").is_file()
    assert {"load", "audit", "explain", "SourceError"} <= set(schedaudit.__all__)


def test_audit_gives_the_commands_json():
    result = schedaudit.audit(schedaudit.load(CLUSTER))
    assert isinstance(result, public("AuditResult"))
    assert isinstance(result.findings[0], public("Finding"))
    assert isinstance(result.findings[0].victim, public("ObjectRef"))
    assert result.findings[0].verdict == "Blocking"
    assert result.triggers == ["now", "restart", "rollout", "scale"]
    assert result.to_wire() == json.loads(run("audit", "-f", CLUSTER, "-o", "json").stdout)


@pytest.mark.parametrize("form", ["path", "text", "spec"])
def test_audit_takes_its_keywords(form):
    path = HERE / "inputs/policy.yaml"
    policy = {"path": path, "text": str(path), "spec": public("PolicySpec").model_validate(read(path))}[form]
    result = schedaudit.audit(
        snapshot=schedaudit.load(str(CLUSTER)),
        policy=policy,
        triggers=["rollout"],
        namespace="waived",
    )
    assert result.triggers == ["now", "rollout"]
    assert [(each.victim.name, each.waived.reason) for each in result.findings] == [("accepted", "It is accepted.")]


def test_audit_reports_its_progress():
    calls = []
    schedaudit.audit(schedaudit.load(CLUSTER), progress=lambda done, total: calls.append((done, total)))
    assert calls
    assert all(0 <= done <= total for done, total in calls)


def test_explain_gives_the_commands_json():
    result = schedaudit.explain(schedaudit.load(CLUSTER), "deployment/healthy", policy=None, namespace="healthy")
    assert isinstance(result, public("ExplainResult"))
    [explanation] = result.explanations
    assert (explanation.feasible_nodes, explanation.scheduler_message) == (["node-1", "node-2", "node-3"], None)
    assert result.to_wire() == json.loads(run("explain", "deployment/healthy", "-f", CLUSTER, "-o", "json").stdout)


def test_input_that_cannot_be_used_raises_source_error():
    with pytest.raises(schedaudit.SourceError, match="no-such-file"):
        schedaudit.load(HERE / "no-such-file")
    with pytest.raises(schedaudit.SourceError, match="absent"):
        schedaudit.explain(schedaudit.load(CLUSTER), "deployment/absent")
    with pytest.raises(schedaudit.SourceError, match="no-such-trigger"):
        schedaudit.audit(schedaudit.load(CLUSTER), triggers=["no-such-trigger"])


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Puts a distribution with two score plugins on the path."""
    (tmp_path / "users_scores.py").write_text((HERE / "inputs/plugin.txt").read_text())
    (folder := tmp_path / "users_scores-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: users-scores\nVersion: 1\n")
    (folder / "entry_points.txt").write_text((HERE / "inputs/entry_points.txt").read_text())
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("users_scores", None)


def scores(plugin, **args):
    profile = {
        "plugins": {"score": {"enabled": [{"name": plugin, "weight": 2}]}},
        "pluginConfig": [{"name": plugin, "args": args}],
    }
    policy = public("PolicySpec")(scheduler_configuration={"profiles": [profile]})
    [explanation] = schedaudit.explain(schedaudit.load(CLUSTER), "deployment/healthy", policy=policy).explanations
    return {node: by_plugin[plugin] for node, by_plugin in explanation.scores.items()}


def test_a_users_plugin_is_found_and_given_its_arguments(installed):
    assert scores("NamedNode", node="node-2", points=40) == {"node-1": 0, "node-2": 80, "node-3": 0}
    pod, node = sys.modules["users_scores"].SEEN["node-3"]
    released = read("data/plugin_arguments.yaml")
    assert losses(released, {text: eval(text, {"pod": pod, "node": node}) for text in released}) == []


def test_the_example_plugin_works_under_its_documented_path(installed):
    assert scores("PreferredNodes") == {"node-1": 0, "node-2": 0, "node-3": 200}
    assert resolve(PROJECT["entry-points"]["schedaudit.scores"]["PreferredNodes"]) is public("PreferredNodes")
