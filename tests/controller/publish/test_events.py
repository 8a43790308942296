"""Events and alerts are worded from the trimmed findings that the audit process sends."""

from datetime import timedelta

import pytest

from schedaudit.api.findings import AuditResult, Finding, Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.controller.common.audit_summary import summarise
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.publish.events import events_for
from schedaudit.controller.publish.notification_state import NotificationState
from tests.builders import snapshot_of
from tests.controller.alerts.helpers import LAST_RESORT, NOON, STALLED, UNCORDON, finding


def summarised(whole):
    summary = summarise("default", PolicySpec(), snapshot_of(), AuditResult(findings=[whole]), NOON, frozenset())
    return Finding.model_validate_json(summary.findings[0])


@pytest.mark.parametrize(("fixes", "kept"), [([UNCORDON, LAST_RESORT], ["Uncordon c1"]), ([LAST_RESORT], [])])
def test_no_last_resort_reaches_events_or_alerts(fixes, kept):
    assert [fix.summary for fix in summarised(finding("web", fixes=fixes)).fixes] == kept


def messages(whole):
    """Return the messages of the events with which a finding is announced and resolved."""
    state, web = NotificationState(), summarised(whole)
    state.track([web], lambda _: False)
    for present in ([web], []):
        state.advance(present, lambda _: False, {web.victim.ref: ("apps/v1", "1")}, NOON, timedelta(0))
    policy = Policy("default", "uid", 1, PolicySpec())
    return [event["message"] for each in state.pending for event in events_for(each, policy, {})]


def test_the_events_of_a_stalled_rollout_do_not_call_it_short():
    began, ended = messages(finding("web", **STALLED))
    assert began.startswith("This workload has a rollout stuck at 0 of 3 updated; 3 old pods still serve (")
    assert "no longer finds that this workload is stuck in a rollout" in ended


@pytest.mark.parametrize(
    ("verdict", "problem"),
    [(Verdict.BLOCKING, "is holding up a drain."), (Verdict.LATENT, "is at risk of holding up a drain.")],
)
def test_the_events_of_a_refused_eviction_do_not_call_it_short(verdict, problem):
    held = {"verdict": verdict, "missing_pods": 0, "refused_evictions": 1}
    began, ended = messages(finding("web").model_copy(update=held))
    assert "up a drain (" in began
    assert ended.endswith(f"no longer finds that this workload {problem}")


def test_the_event_of_a_scenario_s_finding_names_the_scenario():
    in_scenario = {"verdict": Verdict.LATENT, "triggers": [Trigger.SCENARIO], "scenario": "upgrade"}
    began, _ = messages(finding("web").model_copy(update=in_scenario))
    assert began.startswith("This workload would be short of 1 pod in the scenario upgrade (")
