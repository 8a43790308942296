"""Findings that were stored without a cause are not announced again under the ids that their causes give them."""

from datetime import timedelta

import pytest

from schedaudit.api.findings import finding_id
from schedaudit.controller.publish.notification_state import NotificationState
from schedaudit.controller.publish.notification_store import pack, unpack
from tests.controller.alerts.helpers import NOON, finding

GRACE = timedelta(minutes=2)
WEB = finding("web").victim.ref


def legacy(verdict, rule):
    return finding("web", verdict, rule, id=finding_id(WEB, rule), causeId="", cause="")


def current(verdict, rule, *symptoms):
    return finding("web", verdict, rule, id=finding_id(WEB, rule), causeId=rule, symptomRules=symptoms)


UPGRADES = {
    "renamed": ([legacy("Blocking", "a")], [current("Blocking", "x", "a")]),
    "split in two new ids": ([legacy("Blocking", "a")], [current("Blocking", "x", "a"), current("Latent", "y", "a")]),
    "split beside its id": ([legacy("Latent", "a")], [current("Latent", "a"), current("Latent", "x", "a")]),
    "its id is milder now": ([legacy("Blocking", "a")], [current("Blocking", "x", "a"), current("Potential", "a")]),
    "merged": ([legacy("Blocking", "a"), legacy("Latent", "b")], [current("Blocking", "x", "b", "a")]),
    "merged into a milder id": ([legacy("Blocking", "a"), legacy("Potential", "b")], [current("Blocking", "b", "a")]),
    "absorbs a Potential finding": ([legacy("Latent", "a"), legacy("Potential", "b")], [current("Latent", "x", "a")]),
}


class Events:
    """This plays audits through the notification state, which it stores and reloads each time."""

    def __init__(self):
        self.state, self.now = NotificationState(), NOON

    def after(self, findings, minutes=3):
        """Audit once a minute, and return the rule and verdict of each notification, and whether it resolves."""
        for _ in range(minutes):
            self.state.migrate(findings)
            self.state.track(findings, lambda _: False)
            self.state.advance(findings, lambda _: False, {WEB: ("apps/v1", "1")}, self.now, GRACE)
            self.state, self.now = unpack(pack(self.state)), self.now + timedelta(minutes=1)
        pending, self.state.pending = self.state.pending, []
        assert len({each.series.key for each in pending}) == len(pending)
        return sorted((each.finding.rule, each.series.verdict, each.resolved) for each in pending)


@pytest.mark.parametrize(("before", "after"), UPGRADES.values(), ids=UPGRADES)
def test_an_upgrade_causes_no_event_and_the_end_is_still_announced(before, after):
    events = Events()
    assert events.after(before)
    assert events.after(after, minutes=1) == []
    assert sorted(events.state.announced(after), key=after.index) == after
    assert events.after(after) == []
    assert events.after([]) == sorted((each.rule, each.verdict, True) for each in after if each.verdict != "Potential")


@pytest.mark.parametrize(("before", "after"), UPGRADES.values(), ids=UPGRADES)
def test_an_upgrade_does_not_restart_a_grace_period(before, after):
    events = Events()
    assert events.after(before, minutes=2) == []
    expected = sorted((each.rule, each.verdict, False) for each in after if each.verdict != "Potential")
    assert events.after(after, minutes=1) == expected


@pytest.mark.parametrize(("before", "after"), UPGRADES.values(), ids=UPGRADES)
def test_an_upgrade_causes_no_alert_and_nothing_is_new_or_resolved(start, endpoint, before, after):
    operator = start(immediate=True)
    operator.ask(before)
    operator.restart()
    operator.tick(after, minutes=5)
    operator.restart()
    operator.ask()
    _, digest = endpoint.taken()
    assert digest["counts"] == {"new": 0, "open": len(after), "resolved": 0}


def test_a_finding_that_got_worse_during_the_upgrade_is_announced(start, endpoint):
    before, after = [legacy("Latent", "a")], [current("Blocking", "x", "a")]
    events, operator = Events(), start()
    events.after(before)
    assert events.after(after) == [("x", "Blocking", False)]
    operator.ask(before)
    operator.ask(after)
    assert endpoint.taken()[1]["counts"] == {"new": 1, "open": 0, "resolved": 0}


def test_a_second_cause_that_appears_after_the_upgrade_is_announced(start, endpoint):
    before, upgraded = [legacy("Latent", "a")], [current("Latent", "a")]
    later = [*upgraded, current("Latent", "x", "a")]
    events, operator = Events(), start()
    assert [events.after(each) for each in (before, upgraded, later)][1:] == [[], [("x", "Latent", False)]]
    operator.ask(before)
    operator.tick(upgraded)
    operator.ask(later)
    assert [each["rule"] for each in endpoint.taken()[1]["new"]] == ["x"]


def test_a_receiver_hears_nothing_of_a_split_off_finding_that_it_filters_out(start, endpoint):
    before, after = UPGRADES["split in two new ids"]
    operator = start(verdicts=["Blocking"])
    operator.ask(before)
    operator.tick(after)
    operator.ask(after[:1])
    assert endpoint.taken()[1]["counts"] == {"new": 0, "open": 1, "resolved": 0}
