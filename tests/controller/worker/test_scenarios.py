"""The audit process plays scenarios in a child process, and keeps the last results meanwhile."""

import os
import signal
from datetime import UTC, datetime, timedelta

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.redaction import redacted
from schedaudit.controller.worker import scenarios
from schedaudit.controller.worker.scenarios import ScenarioRunner, next_run, play
from tests.builders import NOW, deployment, nodes, running, snapshot_of, term
from tests.scenario.helpers import protected, remove, replace

# The child only computes, so the threads of the test's own process do no harm.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

BLOCKED, FREE = snapshot_of(nodes(2), protected("n1")), snapshot_of(nodes(2), running(deployment("web"), "n1"))


def policy(request="", **spec):
    spec = {"suggestFixes": False, "scenarios": [{"name": "upgrade", "steps": [replace()]}]} | spec
    return Policy("default", "uid", 1, PolicySpec.model_validate(spec), request)


@pytest.fixture
def runner():
    handler = signal.getsignal(signal.SIGCHLD)
    yield ScenarioRunner()
    signal.signal(signal.SIGCHLD, handler)


def finished(runner, wanted, snapshot, now=NOW):
    runner.start_due([wanted], snapshot, now)
    while runner.pipe:
        runner.receive()
    progress, findings = runner.report(wanted, snapshot)
    return progress.played["upgrade"].outcome, len(findings)


def test_a_scenario_is_played_at_first_on_request_and_when_it_is_due(runner):
    progress, _ = runner.report(policy(), BLOCKED)
    assert (progress.is_outdated, progress.unconfirmed) == (True, {"upgrade"})
    assert finished(runner, policy(), BLOCKED) == ("Fails", 1)
    assert finished(runner, policy(), FREE) == ("Fails", 1)
    assert runner.report(policy("now"), FREE)[0].is_outdated
    assert finished(runner, policy("now"), FREE) == ("Completes", 0)
    assert finished(runner, policy("now"), BLOCKED, runner.due) == ("Fails", 1)


def test_it_is_played_early_enough_for_the_digest():
    assert next_run(policy().spec, NOW) == datetime(2030, 1, 2, 1, 25, tzinfo=UTC)
    assert next_run(policy().spec, datetime(2030, 1, 2, 1, 25, tzinfo=UTC)) == datetime(2030, 1, 3, 1, 25, tzinfo=UTC)


def test_a_child_that_is_killed_gives_an_unknown_outcome_and_resolves_nothing(runner, monkeypatch):
    finished(runner, policy(), BLOCKED)
    monkeypatch.setattr(scenarios, "play", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    assert finished(runner, policy("now"), FREE) == ("Unknown", 1)
    assert runner.due == NOW + timedelta(hours=1)


def test_a_deleted_victim_is_left_out_and_a_standby_plays_nothing(runner):
    finished(runner, policy(), BLOCKED)
    assert runner.report(policy(), snapshot_of(nodes(2)))[1] == []
    runner.start_due([], BLOCKED, NOW)
    assert (runner.pipe, runner.due) == (None, None)


def test_a_step_that_selects_nothing_is_no_success():
    spec = policy(scenarios=[{"name": "gone", "steps": [remove("m1")]}]).spec
    status, findings = play(spec.scenarios[0], FREE, spec, NOW)
    assert (status.outcome, status.is_healthy, findings) == ("Unknown", False, [])
    assert "there is no node m1" in status.summary


def test_a_tenant_is_not_told_who_else_is_in_the_way():
    guard = running(deployment("secret-guard", namespace="secret", repels=[term("web", namespaces=["default"])]), "n2")
    objects = snapshot_of(nodes(2), guard, running(deployment("web"), "n1"))
    spec = policy(
        scenarios=[{"name": "less", "steps": [remove("n1")]}], hideOtherNamespaces=True, suggestFixes=True
    ).spec
    [finding] = play(spec.scenarios[0], objects, spec, NOW).findings
    assert "secret" in finding.summary
    assert "secret" not in redacted(finding).model_dump_json()
    assert (redacted(finding).scenario, redacted(finding).fixes[0].summary) == ("less", "First add 1 node like n2")
